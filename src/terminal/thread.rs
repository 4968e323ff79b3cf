//! Renders the comments of a thread for a terminal or a pipe.

use super::markdown;
use super::output::{TextOutput, cell};
use super::screen::Screen;
use super::styled::{Styled, Tone};
use crate::model::text::{one_line, shorten};
use crate::model::thread::{Comment, CommentKind};
use crate::plan::discussion::Annotation;
use crate::plan::outline;

const MARGIN: &str = "  ┃ ";

/// Adds the comments under the heading "Thread", unless there are none.
pub fn thread(out: &mut TextOutput, comments: &[Comment]) {
    if comments.is_empty() {
        return;
    }
    out.heading("Thread");
    for comment in comments {
        match out.screen {
            Some(screen) => render_comment(out, comment, screen),
            None => out.block(&comment.to_string()),
        }
    }
    out.line("");
}

/// Adds an artifact's body, with each open discussion below the words that it quotes.
pub fn annotated_body(out: &mut TextOutput, body: &str, title: &str, annotations: &[Annotation]) {
    let mut shown = None;
    for annotation in annotations {
        let after = annotation.after.unwrap_or(body.len());
        if shown.is_none_or(|shown| after > shown) {
            part_of_body(out, &body[shown.unwrap_or(0)..after], title, shown.is_none());
            shown = Some(after);
        }
        let state = if annotation.outdated { ", which is outdated" } else { "" };
        let quote = shorten(&one_line(&annotation.quote), 200);
        out.hanging(Tone::Caution.on(MARGIN), Tone::Caution.on(format!("On \"{quote}\"{state}")));
        for entry in &annotation.entries {
            let lead =
                Tone::Faint.on(format!("#{} ", cell(&entry.number))) + Tone::Name.on(&entry.author);
            for (at, line) in entry.text.lines().enumerate() {
                let line =
                    if at == 0 { lead.clone() + ": " + line } else { Styled::from("  ") + line };
                out.hanging(Tone::Caution.on(MARGIN), line);
            }
        }
        out.line("");
    }
    part_of_body(out, &body[shown.unwrap_or(0)..], title, shown.is_none());
}

/// Adds the part of a body that lies between two discussions.
fn part_of_body(out: &mut TextOutput, text: &str, title: &str, is_first: bool) {
    match out.screen {
        _ if is_first => return out.body(text, title),
        _ if text.trim().is_empty() => return,
        Some(_) => out.markdown(&outline::for_reading(text, title)),
        None => out.block(text.trim_start_matches('\n')),
    }
    out.line("");
}

/// Adds one comment at a terminal: its number, author, kind and age, and then its text. The text is
/// indented, so that none of it can pass for another comment.
fn render_comment(out: &mut TextOutput, comment: &Comment, screen: Screen) {
    let kind = comment.kind.to_string().replace('_', " ");
    let kind = match comment.kind.known() {
        Some(CommentKind::Comment) => Styled::default(),
        Some(CommentKind::Approved | CommentKind::Done) => Tone::Good.on(kind),
        Some(CommentKind::ChangesRequested | CommentKind::Failure | CommentKind::Hold) => {
            Tone::Bad.on(kind)
        }
        _ => kind.into(),
    };
    let when = Tone::Faint.on(screen.age(comment.at));
    let acting_person = comment.person.as_ref().map(|person| format!(" (by {person})"));
    let who = Tone::Faint.on(format!("#{} ", cell(&comment.number)))
        + Tone::Name.on(&comment.author)
        + cell(&acting_person);
    out.hanging("", Styled::dotted([who, kind, cell(&comment.describe_reference()).into(), when]));
    let with_its_line_breaks = comment.text.replace('\n', "  \n");
    for line in markdown::lines(&with_its_line_breaks, screen.width.saturating_sub(2)) {
        out.line(Styled::from("  ") + line);
    }
}
