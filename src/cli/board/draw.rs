//! Draws the board on the screen.

use ansi_to_tui::IntoText;
use ratatui::Frame;
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Rect};
use ratatui::style::Style;
use ratatui::widgets::{Block, Borders, Padding};

use super::keys::HELP;
use super::rows::{Row, Tab};
use super::view::{BoardScreen, Preview, Prompt};
use crate::cli::ask::LineInput;
use crate::model::Time;
use crate::model::time::format_span;
use crate::terminal::{Render, Screen, Styled, TextOutput, Tone};

/// The width from which the preview is beside the list, and not below it.
const WIDE: u16 = 110;
/// The age at which the last read of the ledger is shown as stale, since the remote must be slow to
/// answer.
const STALE_SECONDS: i64 = 45;
const MOST_NOTICE_LINES: usize = 6;

/// Draws the whole board: the header, then the help, the reader or the list with its preview, then
/// the notices and the last line.
pub fn board(frame: &mut Frame, view: &mut BoardScreen) {
    let notices = notices(view, frame.area().width.into());
    let parts = Layout::vertical([Length(1), Fill(1), Length(notices.len() as u16), Length(1)]);
    let [top, middle, notice_area, bottom] = parts.areas(frame.area());
    draw_lines(frame, top, [header(view, top.width.into())]);
    draw_lines(frame, notice_area, notices);
    last_line(frame, bottom, view);

    let middle = framed(frame, middle, Block::new().borders(Borders::TOP | Borders::BOTTOM));
    if view.shows_help {
        return draw_lines(
            frame,
            middle,
            HELP.map(|(keys, meaning)| Tone::Name.on(format!(" {keys:10}")) + meaning),
        );
    }
    if view.opened.is_some() {
        view.page_size = middle.height.saturating_sub(1).into();
        return preview(frame, middle, view);
    }
    let (halves, divider) = match middle.width >= WIDE {
        true => (
            Layout::horizontal([Fill(6), Fill(5)]),
            Block::new().borders(Borders::LEFT).padding(Padding::left(1)),
        ),
        false => (Layout::vertical([Fill(6), Fill(5)]), Block::new().borders(Borders::TOP)),
    };
    let [first, second] = halves.areas(middle);
    list(frame, first, view);
    let second = framed(frame, second, divider);
    preview(frame, second, view);
}

/// Draws a block's borders, and returns the area inside them.
fn framed(frame: &mut Frame, area: Rect, block: Block) -> Rect {
    let inside = block.inner(area);
    let style = if console::colors_enabled() { Style::new().dim() } else { Style::new() };
    frame.render_widget(block.border_style(style), area);
    inside
}

/// Draws the lines in the area, each cut to its width.
fn draw_lines(frame: &mut Frame, area: Rect, lines: impl IntoIterator<Item = Styled>) {
    let painted = lines.into_iter().map(|line| line.cut(area.width.into()).painted());
    draw_ansi_lines(frame, area, &Vec::from_iter(painted));
}

/// Draws lines that have ANSI colour codes, one in each row of the area.
fn draw_ansi_lines(frame: &mut Frame, area: Rect, lines: &[String]) {
    for (line, row) in lines.iter().zip(area.rows()) {
        frame.render_widget(line.into_text().unwrap_or_default(), row);
    }
}

/// Returns the top line: the project, the tabs, the filter, the user's name, and how fresh the
/// contents are.
fn header(view: &BoardScreen, width: usize) -> Styled {
    let tab = |tab, name: &str| match view.tab == tab {
        true => Tone::Strong.on(format!("[{name}]")),
        false => Tone::Faint.on(format!(" {name} ")),
    };
    let mut left = Tone::Strong.on(&view.project).cut(width / 4)
        + "  "
        + tab(Tab::Work, "Work")
        + " "
        + tab(Tab::All, "All")
        + " "
        + tab(Tab::Inbox, &format!("Inbox {}", view.contents.inbox.len()))
        + Tone::Faint.on(" (Tab)");
    if !view.filter.text().is_empty() {
        left.push(Tone::Caution.on(format!("  /{}", view.filter.text())));
    }
    let right = Styled::dotted([Tone::Faint.on(&view.me).cut(width / 4), freshness(view)]);
    let room = width.saturating_sub(right.width());
    left.cut(room.saturating_sub(1)).padded(room) + right
}

/// Returns the label that says how recently the ledger was read.
fn freshness(view: &BoardScreen) -> Styled {
    match view.read_at.map(|at| view.now.since(at)) {
        None if view.read_error.is_some() => Tone::Bad.on("STALE: from the mirror"),
        None => Tone::Caution.on("from the mirror; asking the remote"),
        Some(age) if view.read_error.is_some() || age > STALE_SECONDS => {
            Tone::Bad.on(format!("STALE: as of {} ago", format_span(age)))
        }
        Some(age @ 5..) => Tone::Faint.on(format!("as of {} ago", format_span(age))),
        Some(_) => Tone::Good.on("live"),
    }
}

/// Returns the lines that say how the last write went, or else why the board is stale.
fn notices(view: &BoardScreen, width: usize) -> Vec<Styled> {
    if view.write_report.lines.is_empty() {
        return Vec::from_iter(
            view.read_error
                .as_ref()
                .map(|read_error| Tone::Bad.on(format!("Not current: {read_error}"))),
        );
    }
    view.write_report
        .lines
        .iter()
        .flat_map(|line| line.wrapped(width))
        .take(MOST_NOTICE_LINES)
        .collect()
}

/// Draws the bottom line: the open prompt, or else the keys that apply.
fn last_line(frame: &mut Frame, area: Rect, view: &BoardScreen) {
    let keys = |lead: String, keys: &[(&str, &str)]| {
        let add = |line, (key, what): &(&str, &str)| {
            line + Tone::Name.on(key) + Tone::Faint.on(format!(" {what}  "))
        };
        keys.iter().fold(Tone::Strong.on(lead), add)
    };
    let actions =
        [("e", "edit"), ("c", "claim"), ("r", "release"), ("m", "comment"), ("a", "approve")];
    let line = match &view.prompt {
        Some(Prompt::Filter) => return draw_input(frame, area, "Filter: ", &view.filter),
        Some(Prompt::Comment(id)) => {
            return draw_input(frame, area, &format!("Comment on {id}: "), &view.comment.input);
        }
        Some(Prompt::Approve(id)) => {
            keys(format!("Approve {id}?  "), &[("Enter", "yes"), ("Esc", "no")])
        }
        Some(Prompt::Release(id)) => {
            let endings =
                [("d", "done"), ("v", "for review"), ("Enter", "unfinished"), ("Esc", "keep it")];
            keys(format!("Release {id}:  "), &endings)
        }
        None if view.shows_help => Tone::Faint.on("Any key goes back."),
        None if view.opened.is_some() => {
            keys(String::new(), &[&actions[..], &[("↑↓", "scroll"), ("Esc", "back")]].concat())
        }
        None => {
            let wide = [("Enter", "read")];
            let wide = if area.width >= 90 { &wide[..] } else { &[] };
            keys(
                String::new(),
                &[wide, &actions, &[("/", "filter"), ("?", "keys"), ("q", "quit")]].concat(),
            )
        }
    };
    draw_lines(frame, area, [line]);
}

/// Draws a prompt with the text that is being typed, and places the cursor.
fn draw_input(frame: &mut Frame, area: Rect, prompt: &str, typing: &LineInput) {
    let lead = Tone::Strong.on(prompt);
    let (text, cursor) = typing.visible(usize::from(area.width).saturating_sub(lead.width()));
    frame.set_cursor_position((area.x + (lead.width() + cursor) as u16, area.y));
    draw_lines(frame, area, [lead + text]);
}

/// Draws the rows of the current tab, and scrolls them to keep the selection in view.
fn list(frame: &mut Frame, area: Rect, view: &mut BoardScreen) {
    let height = usize::from(area.height);
    let width = usize::from(area.width);
    if view.rows.is_empty() {
        let why = match view.tab {
            _ if !view.filter.text().is_empty() => "Nothing here matches. Esc clears the filter.",
            Tab::Work => "No work is waiting. Tab shows all artifacts.",
            Tab::Inbox => "Nothing needs you.",
            Tab::All => "There are no artifacts yet. `forgeplan new` makes one.",
        };
        return draw_lines(frame, area, [why.into()]);
    }
    // The row above the selection stays in view, since it may be its heading.
    let first = view
        .first_shown
        .min(view.rows.len().saturating_sub(height))
        .min(view.selected.saturating_sub(1));
    view.first_shown = first.max((view.selected + 1).saturating_sub(height));
    view.page_size = height.saturating_sub(1);

    let shown = view.rows.iter().enumerate().skip(view.first_shown).take(height);
    let id_width =
        shown.clone().filter_map(|(_, row)| row.id()).map(|id| id.to_string().len()).max();
    let aside_width = match view.tab {
        Tab::All => 18,
        Tab::Work => width * 3 / 10,
        Tab::Inbox => width / 2,
    };
    let line = |(at, row): (usize, &Row)| match row {
        Row::Heading(heading) => heading.clone(),
        Row::Item { id, title, aside } => {
            let (mark, tone) =
                if at == view.selected { ("❯ ", Tone::Strong) } else { ("  ", Tone::Plain) };
            let start = Tone::Good.on(mark) + Tone::Name.on(id).padded(id_width.unwrap_or(0) + 1);
            let room = width.saturating_sub(start.width() + aside_width + 2);
            start + tone.on(title).cut(room).padded(room + 1) + aside.cut(aside_width)
        }
    };
    draw_lines(frame, area, shown.map(line));
}

/// Draws the current artifact's preview, if it is loaded. Its layout is kept until the width
/// changes.
fn preview(frame: &mut Frame, area: Rect, view: &mut BoardScreen) {
    let current = view.current().cloned();
    let now = view.now;
    let Some(preview) =
        view.preview.as_mut().filter(|preview| Some(&preview.id) == current.as_ref())
    else {
        return;
    };
    let height = usize::from(area.height);
    let width = usize::from(area.width);
    let lines = match preview.laid_out.take() {
        Some((at_width, lines)) if at_width == width => lines,
        _ => lay_out(preview, width, now),
    };
    preview.scroll = preview.scroll.min(lines.len().saturating_sub(height));
    draw_ansi_lines(frame, area, &lines[preview.scroll..]);
    preview.laid_out = Some((width, lines));
}

/// Returns the preview's lines at this width, as `get` shows the artifact.
fn lay_out(preview: &Preview, width: usize, now: Time) -> Vec<String> {
    let mut out = TextOutput::new(Some(Screen { width, height: 0, now }));
    match &preview.got {
        Ok(got) => got.render(&mut out),
        Err(error) => out.hanging("", Tone::Faint.on(error)),
    }
    out.text.lines().map(String::from).collect()
}
