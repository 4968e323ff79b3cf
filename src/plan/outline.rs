//! Parses a Markdown body into sections and lines, with comments blanked and code marked as code.

use std::ops::Range;

use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};

use super::plain_text::without_markup;
use crate::model::Id;
use crate::model::document::without_header;
use crate::model::text::plain_spaces;

/// The extensions to CommonMark that a body may use when it is shown.
pub const MARKDOWN: Options =
    Options::ENABLE_TABLES.union(Options::ENABLE_STRIKETHROUGH).union(Options::ENABLE_TASKLISTS);

/// The kind of Markdown block that a line belongs to.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum LineRole {
    Prose,
    Heading,
    Code,
    Table,
    /// The second header that ForgePlan 0.31 leaves at the top of a body.
    InnerHeader,
}

/// One line of a body, trimmed and with its comments blanked.
pub struct OutlineLine {
    /// The line's index in the body, from 0.
    pub index: usize,
    pub text: String,
    pub role: LineRole,
}

/// A heading, and the lines under it.
pub struct Section {
    pub title: String,
    pub level: usize,
    /// The index of the heading's line.
    pub index: usize,
    /// The lines under the heading, subsections included.
    pub(super) content: Range<usize>,
}

/// The lines and sections of a Markdown body.
pub struct Outline {
    pub lines: Vec<OutlineLine>,
    sections: Vec<Section>,
    pub has_unclosed_comment: bool,
}

impl Outline {
    /// Parses a body. If it starts with its only level-1 heading, that is its title and not a
    /// section.
    pub fn parse(body: &str) -> Self {
        let skipped = body.len() - without_header(body).len();
        let mut starts = vec![0];
        starts.extend(body.match_indices('\n').map(|(at, _)| at + 1).filter(|at| *at < body.len()));
        let lines_of = |bytes: &Range<usize>| {
            let first = starts.partition_point(|start| *start <= bytes.start) - 1;
            first..starts.partition_point(|start| *start < bytes.end).max(first)
        };

        let mut roles = vec![LineRole::Prose; starts.len()];
        roles[lines_of(&(0..skipped))].fill(LineRole::InnerHeader);
        let mut visible = body.as_bytes().to_vec();
        let mut has_unclosed_comment = false;
        let mut sections: Vec<Section> = Vec::new();
        let mut in_heading = false;
        let parser = Parser::new_ext(&body[skipped..], Options::ENABLE_TABLES);
        for (event, range) in parser.into_offset_iter() {
            let range = range.start + skipped..range.end + skipped;
            match event {
                Event::Start(Tag::Heading { level, .. }) => {
                    let lines = lines_of(&range);
                    let level = level as usize;
                    let content = lines.end..starts.len();
                    sections.push(Section {
                        title: String::new(),
                        level,
                        index: lines.start,
                        content,
                    });
                    roles[lines].fill(LineRole::Heading);
                    in_heading = true;
                }
                Event::End(TagEnd::Heading(_)) => in_heading = false,
                Event::Text(text) | Event::Code(text) if in_heading => {
                    if let Some(last) = sections.last_mut() {
                        last.title.push_str(&text);
                    }
                }
                Event::Start(Tag::CodeBlock(_)) => roles[lines_of(&range)].fill(LineRole::Code),
                Event::Start(Tag::Table(_)) => roles[lines_of(&range)].fill(LineRole::Table),
                Event::Start(Tag::HtmlBlock) | Event::InlineHtml(_) => {
                    has_unclosed_comment |=
                        !blank_comments(&body[range.clone()], &mut visible[range]);
                }
                _ => {}
            }
        }

        let lines = (String::from_utf8_lossy(&visible).lines().zip(roles).enumerate())
            .map(|(index, (text, role))| OutlineLine { index, text: text.trim().to_owned(), role })
            .collect();
        Self { lines, sections: close_sections(sections), has_unclosed_comment }
    }

    /// Returns the sections whose heading starts with one of the names, which must be in lower
    /// case.
    pub fn sections<'a>(&'a self, names: &'a [&str]) -> impl Iterator<Item = &'a Section> {
        self.sections.iter().filter(|section| {
            let title = section.name();
            names.iter().any(|name| title.starts_with(name))
        })
    }

    /// Returns the sections with exactly this heading, ignoring case, numbering and a final colon.
    pub fn sections_called<'a>(
        &'a self,
        heading: &str,
    ) -> impl Iterator<Item = &'a Section> + use<'a> {
        let bare = |title: &str| normalize_heading(title).trim_end_matches([':', ' ']).to_owned();
        let wanted = bare(heading);
        self.sections.iter().filter(move |section| bare(&section.title) == wanted)
    }

    /// Returns the lines under a section's heading, subsections included.
    pub fn content(&self, section: &Section) -> &[OutlineLine] {
        self.lines.get(section.content.clone()).unwrap_or_default()
    }

    /// Whether a section has any line with real content.
    pub fn is_filled(&self, section: &Section) -> bool {
        self.content(section).iter().any(OutlineLine::has_content)
    }

    /// Returns the body without its comments, and without the blank lines that they leave.
    pub fn without_comments(body: &str) -> String {
        let mut kept = String::new();
        for (original, line) in body.lines().zip(Self::parse(body).lines) {
            let text = if original.trim() == line.text { original } else { &line.text };
            let is_surplus = text.is_empty()
                && line.role != LineRole::Code
                && (kept.is_empty() || kept.ends_with("\n\n"));
            if !is_surplus {
                kept.extend([text, "\n"]);
            }
        }
        kept
    }

    /// Returns the body without its comments, and without the headings that have nothing under
    /// them.
    pub fn without_empty_sections(body: &str) -> String {
        let body = Self::without_comments(body);
        let outline = Self::parse(&body);
        let is_blank = |line: &OutlineLine| {
            line.role == LineRole::Heading
                || line.text.trim_matches(['-', '[', ']', ' ']).is_empty()
        };
        let mut is_kept = vec![true; outline.lines.len()];
        for section in
            outline.sections.iter().filter(|section| outline.content(section).iter().all(is_blank))
        {
            is_kept
                .iter_mut()
                .take(section.content.end)
                .skip(section.index)
                .for_each(|is_kept| *is_kept = false);
        }
        body.lines()
            .zip(is_kept)
            .filter(|(_, is_kept)| *is_kept)
            .flat_map(|(line, _)| [line, "\n"])
            .collect()
    }

    pub fn all_sections(&self) -> &[Section] {
        &self.sections
    }
}

/// Ends each section at the next heading of its level or above, and drops the document's title.
fn close_sections(mut sections: Vec<Section>) -> Vec<Section> {
    let mut open: Vec<usize> = Vec::new();
    for at in 0..sections.len() {
        while let Some(outer) = open.pop_if(|outer| sections[*outer].level >= sections[at].level) {
            sections[outer].content.end = sections[at].index.max(sections[outer].content.start);
        }
        open.push(at);
    }
    let top_level = sections.iter().filter(|section| section.level == 1).count();
    if top_level == 1 && sections[0].level == 1 {
        sections.remove(0);
    }
    sections
}

/// Overwrites each comment of `html` with spaces in `visible`, which is a copy of its bytes.
/// Returns false if a comment is never closed.
fn blank_comments(html: &str, visible: &mut [u8]) -> bool {
    let mut from = 0;
    while let Some(start) = html[from..].find("<!--").map(|at| from + at) {
        let end = html[start + 2..].find("-->").map(|at| start + 2 + at + 3);
        from = end.unwrap_or(html.len());
        for byte in visible[start..from].iter_mut().filter(|byte| **byte != b'\n') {
            *byte = b' ';
        }
        if end.is_none() {
            return false;
        }
    }
    true
}

/// Returns a heading in lower case, without the numbering or emoji that it may start with.
fn normalize_heading(title: &str) -> String {
    plain_spaces(title.trim_start_matches(|c: char| !c.is_alphabetic())).to_lowercase()
}

impl Section {
    /// Returns the heading in the normalized form in which it is compared.
    pub(super) fn name(&self) -> String {
        normalize_heading(&self.title)
    }
}

impl OutlineLine {
    /// Whether the line has real content. It has none if it is blank, a heading, a code fence, or a
    /// placeholder such as `...`, `TBD` or `{name}`.
    pub fn has_content(&self) -> bool {
        let text = self.text.trim_start_matches(['-', '*', '>', ' ']).trim_start_matches("[ ] ");
        let word = text.trim_matches(|c: char| !c.is_alphanumeric());
        let is_placeholder = word.is_empty()
            || ["tbd", "todo", "fixme", "xxx"].iter().any(|stub| stub.eq_ignore_ascii_case(word))
            || (text.starts_with('{') && text.ends_with('}'))
            || (text.ends_with(':') && !text.contains(' '));
        match self.role {
            LineRole::Prose | LineRole::Table => !is_placeholder,
            LineRole::Code => {
                !word.is_empty() && !text.starts_with("```") && !text.starts_with("~~~")
            }
            LineRole::Heading | LineRole::InnerHeader => false,
        }
    }
}

/// Returns the numbered IDs that a text or a branch name mentions.
pub fn mentions(text: &str) -> impl Iterator<Item = Id> {
    mentions_with_ranges(text).map(|(_, id)| id)
}

/// Returns the numbered IDs that a text mentions, each with its byte range.
pub fn mentions_with_ranges(text: &str) -> impl Iterator<Item = (Range<usize>, Id)> {
    let starts_word = |at: usize| !text[..at].ends_with(char::is_alphanumeric);
    text.char_indices()
        .filter(move |(at, c)| c.is_ascii_alphabetic() && starts_word(*at))
        .filter_map(|(at, _)| {
            let rest = &text[at..];
            let prefix = rest.bytes().take_while(u8::is_ascii_alphabetic).count();
            let tail = rest[prefix..].strip_prefix('-')?;
            let number = tail.bytes().take_while(u8::is_ascii_alphanumeric).count();
            let place = at..at + prefix + 1 + number;
            Some((place.clone(), Id::leading(&text[place])?))
        })
}

/// Returns a body for display under its title: without an inner header, comments, or a first
/// heading that repeats the title.
pub fn for_reading(body: &str, title: &str) -> String {
    let body = without_header(body);
    // An unclosed comment is a mistake, and is escaped so that it does not hide the rest.
    let body = match Outline::parse(body).has_unclosed_comment {
        true => {
            let (closed, rest) = body.split_at(body.rfind("-->").unwrap_or(0));
            Outline::without_comments(&(closed.to_owned() + &rest.replacen("<!--", "\\<!--", 1)))
        }
        false => Outline::without_comments(body),
    };
    let (first, rest) = body.split_once('\n').unwrap_or_default();
    let repeats_title = first.starts_with("# ")
        && (first.trim_end().ends_with(title) || without_markup(first).ends_with(title));
    if repeats_title { rest.trim_start_matches('\n').to_owned() } else { body }
}
