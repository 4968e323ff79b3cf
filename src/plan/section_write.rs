//! Writes text into one section of a body, and changes nothing outside that section.

use super::outline::{Outline, Section};
use crate::model::text::{folded, list, plain_spaces, quoted};
use crate::model::{Depth, Error, Kind, Result};

/// Whether the text replaces a section's content, or is added to it.
#[derive(Clone, Copy, PartialEq)]
pub enum SectionMode {
    Replace,
    Append,
}

/// The result of writing to a section.
pub struct SectionWrite {
    pub body: String,
    /// The lines that were under the heading before. None if the section is new.
    pub replaced: Option<String>,
    /// A message for each thing that was not done exactly as asked.
    pub remarks: Vec<String>,
}

/// The body that is being written to, both parsed and as its original lines.
struct ParsedBody<'a> {
    outline: Outline,
    lines: Vec<&'a str>,
}

/// Returns `body` with `text` written to the section called `name`, which is added at the end if it
/// is missing. Appended text goes before any subsections. Headings in the text are made deeper if
/// that is needed to keep them in the section.
pub fn write(body: &str, name: &str, text: &str, mode: SectionMode) -> Result<SectionWrite> {
    let name = name.trim();
    let name = name.strip_prefix('#').map_or(name, |rest| rest.trim_start_matches('#').trim());
    let title = title_of(&format!("## {name}")).unwrap_or_default();
    if name.contains(['\n', '\r']) || !title.contains(char::is_alphanumeric) {
        return Err(Error::invalid("a section's name is one line with a letter or a digit in it"));
    }
    let old =
        ParsedBody { outline: Outline::parse(body), lines: body.split_inclusive('\n').collect() };
    let text = without_heading(text, &title);
    let mut remarks = Vec::new();
    let section = old.find(&title, text, &mut remarks)?;
    let level = section.map_or(old.level_for_new(), |section| section.level);
    let nested = nest(text, level)?;
    if nested != text {
        remarks
            .push("the text's headings were made deeper, so that they stay in the section".into());
    }
    check_closed(&nested)?;

    // An unclosed block hides the headings after it, so what seems to be the last section may not
    // be.
    if section.is_none_or(|section| section.content.end >= old.lines.len()) {
        check_closed(body).map_err(|error| error.within("the body").fix("edit the file"))?;
    }
    let Some(section) = section else {
        remarks.push(format!("there was no section {}, so it was added", quoted(name)));
        let heading = format!("{} {name}", "#".repeat(level));
        let body = paragraphs(&paragraphs(body, &heading, ""), &nested, "");
        return Ok(SectionWrite { body, replaced: None, remarks });
    };
    let mut range = section.content.clone();
    if mode == SectionMode::Append {
        range.end = old.first_subsection(section).unwrap_or(range.end);
        if !old.has_only_guidance(range.clone()) {
            range.start = range.end;
        }
    }
    let before = old.text(0..range.start);
    let after = old.text(range.end..old.lines.len());
    let replaced = Some(old.text(section.content.clone()));
    Ok(SectionWrite { body: paragraphs(&before, &nested, &after), replaced, remarks })
}

/// Puts a text between two others, with a blank line on each side.
pub fn paragraphs(before: &str, text: &str, after: &str) -> String {
    let mut joined = before.to_owned();
    for part in [text, after].into_iter().filter(|part| !part.is_empty()) {
        while !joined.is_empty() && !joined.ends_with("\n\n") {
            joined.push('\n');
        }
        joined.push_str(part);
    }
    if !joined.ends_with('\n') {
        joined.push('\n');
    }
    joined
}

impl ParsedBody<'_> {
    fn text(&self, lines: std::ops::Range<usize>) -> String {
        self.lines.get(lines).unwrap_or_default().concat()
    }

    /// Finds the section to write `text` to: the one with this heading, or else one whose heading
    /// starts with it and that has no content to lose. Returns None if a section must be added, and
    /// fails if several match.
    fn find(&self, title: &str, text: &str, remarks: &mut Vec<String>) -> Result<Option<&Section>> {
        let wanted = HeadingKey::parse(title);
        // A section may have a subsection of the same name, so only the outermost count.
        let sections_where = |test: &dyn Fn(&HeadingKey) -> bool| -> Vec<&Section> {
            let mut found: Vec<&Section> = Vec::new();
            for section in self.outline.all_sections() {
                let is_inside =
                    found.last().is_some_and(|outer| outer.content.contains(&section.index));
                if !is_inside && test(&HeadingKey::parse(&section.title)) {
                    found.push(section);
                }
            }
            found
        };
        let near = sections_where(&|heading| heading.words.starts_with(&wanted.words));
        let mut exact = sections_where(&|heading| *heading == wanted);
        if exact.is_empty() {
            exact = sections_where(&|heading| heading.is_same_but_for_number(&wanted));
        }
        let has_nothing_to_lose = |section: &Section| {
            let content = section.content.clone();
            self.has_only_guidance(content.clone())
                || nest(text, section.level)
                    .is_ok_and(|text| self.text(content).trim() == text.trim())
        };
        let titles =
            |sections: &[&Section]| list(sections.iter().map(|section| quoted(&section.title)));
        match (&exact[..], &near[..]) {
            ([section], _) => Ok(Some(section)),
            ([], []) => Ok(None),
            ([], [section]) if has_nothing_to_lose(section) => {
                remarks.push(format!("the text went under {}", quoted(&section.title)));
                Ok(Some(section))
            }
            ([], [_]) => {
                remarks.push(format!("{} is another section, and was left alone", titles(&near)));
                Ok(None)
            }
            ([], several) | (several, _) => {
                let message = format!("{} could mean {}", quoted(title), titles(several));
                Err(Error::invalid(message).fix("give the whole heading, or edit the file"))
            }
        }
    }

    /// Whether these lines are blank, or have only the comments that a built-in template put there.
    fn has_only_guidance(&self, lines: std::ops::Range<usize>) -> bool {
        let text = self.text(lines);
        let is_in_template = |kind: &Kind| kind.template(Depth::Deep).contains(text.trim());
        let visible = Outline::parse(&text).lines;
        visible.iter().all(|line| line.text.is_empty()) && Kind::ALL.iter().any(is_in_template)
    }

    /// Returns the line of the first heading inside a section.
    fn first_subsection(&self, section: &Section) -> Option<usize> {
        let mut starts = self.outline.all_sections().iter().map(|other| other.index);
        starts.find(|start| section.content.contains(start))
    }

    /// Returns the heading level for a new section: 2, or 1 if the body has such sections, so that
    /// it does not fall inside the last one.
    fn level_for_new(&self) -> usize {
        self.outline.all_sections().iter().map(|section| section.level).fold(2, usize::min)
    }
}

/// A heading in the form in which it is compared: case-folded, with its outline number split off.
#[derive(PartialEq)]
struct HeadingKey {
    /// An outline number, such as `2.1`. A date or a year is not one.
    number: Option<String>,
    words: String,
}

impl HeadingKey {
    /// Normalizes a heading's text, and splits off its outline number.
    fn parse(title: &str) -> Self {
        let title = folded(&plain_spaces(title));
        let title = title.trim_start_matches(|c: char| !c.is_alphanumeric());
        let title = title.trim_end_matches([':', ' ']);
        if let Some((first, rest)) = title.split_once(' ') {
            let number = first.trim_end_matches(['.', ')']);
            if number.split('.').all(|part| part.len() <= 2 && part.parse::<u8>().is_ok()) {
                return Self { number: Some(number.into()), words: rest.into() };
            }
        }
        Self { number: None, words: title.into() }
    }

    /// Whether two headings have the same words, and at most one of them has a number. `1. Step`
    /// matches `Step`, but not `2. Step`.
    fn is_same_but_for_number(&self, other: &Self) -> bool {
        self.words == other.words && (self.number.is_none() || other.number.is_none())
    }
}

/// Parses a text after `PADDING` empty headings, so that its first heading is not taken for a
/// document's title.
fn padded_outline(text: &str) -> Outline {
    Outline::parse(&format!("#\n#\n{text}"))
}
/// How many lines, each an empty heading, `padded_outline` puts before a text.
const PADDING: usize = 2;

/// Returns the text of the heading on a line, or None if the line is not a heading.
fn title_of(line: &str) -> Option<String> {
    padded_outline(line).all_sections().get(PADDING).map(|section| section.title.clone())
}

/// Trims a text, and drops its first line if that repeats the section's heading, as people often
/// send it along.
fn without_heading<'t>(text: &'t str, title: &str) -> &'t str {
    let text = text.trim_start_matches('\n').trim_end();
    let (first, rest) = text.split_once('\n').unwrap_or((text, ""));
    let wanted = HeadingKey::parse(title);
    match title_of(first).map(|title| HeadingKey::parse(&title)) {
        Some(sent) if sent == wanted || sent.is_same_but_for_number(&wanted) => {
            rest.trim_start_matches('\n')
        }
        _ => text,
    }
}

/// Makes the text's headings deeper than `level`, all by the same amount.
fn nest(text: &str, level: usize) -> Result<String> {
    const DEEPEST: usize = 6;
    let outline = padded_outline(text);
    let headings = outline.all_sections().get(PADDING..).unwrap_or_default();
    let highest = headings.iter().map(|heading| heading.level).min().unwrap_or(usize::MAX);
    let shift = (level + 1).saturating_sub(highest);
    let mut lines: Vec<String> = text.split('\n').map(String::from).collect();
    for heading in headings.iter().rev().filter(|_| shift > 0) {
        let first = heading.index - PADDING;
        let end = heading.content.start - PADDING;
        let is_underlined = end > first + 1;
        if heading.level + shift > DEEPEST {
            let message = format!("the heading {} would end the section", quoted(&heading.title));
            return Err(Error::invalid(message).fix("write each section with a command of its own"));
        } else if is_underlined {
            let words = plain_spaces(&lines[first..end - 1].join(" "));
            lines.splice(first..end, [format!("{} {words}", "#".repeat(heading.level + shift))]);
        } else if let Some(line) = lines.get_mut(first) {
            *line = line.replacen('#', &"#".repeat(shift + 1), 1);
        }
    }
    Ok(lines.join("\n"))
}

/// Refuses a text that would swallow the headings after it.
fn check_closed(text: &str) -> Result<()> {
    let followed = padded_outline(&format!("{text}\n\n# End"));
    let last_line = followed.lines.len() - 1;
    if followed.all_sections().last().is_some_and(|section| section.index == last_line) {
        return Ok(());
    }
    Err(Error::invalid(
        "the text opens a code fence, a comment or an HTML block, and never closes it",
    )
    .fix("close it, and run the command again"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_write_goes_to_the_section_that_it_names() {
        // `|` stands for a blank line.
        let cases = [
            ("## A|x|## B|y", "a", "new", "## A|new|## B|y"),
            ("## 2. Goals|x", "goals", "## Goals|new", "## 2. Goals|new"),
            ("## Non\u{a0}Goals|x", "Non Goals", "new", "## Non\u{a0}Goals|new"),
            ("## Decision Drivers|x", "Decision", "new", "## Decision Drivers|x|## Decision|new"),
            ("## Options Considered|## B", "Options", "new", "## Options Considered|new|## B"),
            ("## Risks|<!-- mine -->", "Risk", "new", "## Risks|<!-- mine -->|## Risk|new"),
            (
                "## 2026-12-01 Log|x",
                "2026-12-02 Log",
                "y",
                "## 2026-12-01 Log|x|## 2026-12-02 Log|y",
            ),
            ("## 1. Step|x", "2. Step", "y", "## 1. Step|x|## 2. Step|y"),
            ("## A|x|## B|y", "A", "## B|z", "## A|### B|z|## B|y"),
            ("## A|x|## B|y", "A", "### A plan|z", "## A|### A plan|z|## B|y"),
            ("## A|x|## B|y", "A", "", "## A|## B|y"),
            ("## A|x|## B|y", "A", "```\ncode", "never closes"),
            ("## A|<!-- todo|## B|y", "A", "new", "never closes"),
            ("## A|x|## A|y", "A", "new", "could mean"),
        ];
        for (body, name, text, expected) in cases {
            let [body, text] = [body, text].map(|text| text.replace('|', "\n\n"));
            match write(&body, name, &text, SectionMode::Replace) {
                Ok(written) => assert_eq!(written.body.trim().replace("\n\n", "|"), expected),
                Err(error) => assert!(error.message.contains(expected), "{error}"),
            }
        }
    }

    #[test]
    fn an_append_goes_ahead_of_the_subsections() {
        let written = write("## A\n\nx\n\n### B\n\ny\n", "A", "new", SectionMode::Append).unwrap();
        assert_eq!(written.body, "## A\n\nx\n\nnew\n\n### B\n\ny\n");
    }
}
