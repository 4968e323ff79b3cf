//! Reads one item of a checklist, such as `- [ ] T014 [P] [US1] Add the service (depends on T012)`.

use crate::model::text::one_line;

/// One item of a checklist.
pub struct Item {
    pub mark: Mark,
    /// The item's number in the file, such as `T014` or `1.2`.
    pub label: Option<String>,
    /// Whether it is marked `[P]`, and so may run beside its neighbours that are too.
    pub is_parallel: bool,
    /// The user stories that it is marked with, such as `US1`.
    pub stories: Vec<String>,
    /// The first paragraph, on one line, without the marks above.
    pub title: String,
    /// All of its text, with any list inside it.
    pub text: String,
    /// The labels that follow "depends on". Each is a range, which may be of one label.
    pub depends_on: Vec<(String, String)>,
    /// How many headings come before it in the file.
    pub section: usize,
    /// The headings that it is under, from the outermost.
    pub headings: Vec<String>,
}

/// What is in an item's box.
#[derive(Clone, Copy, PartialEq)]
pub enum Mark {
    Open,
    Ticked,
    /// A sign such as `~` or `-`, which may mean begun, skipped or dropped.
    Other(char),
}

/// Whether the items of a checklist start with labels, such as `T014` or `1.2`.
#[derive(Clone, Copy, PartialEq)]
pub enum Numbering {
    Numbered,
    Plain,
}

impl Item {
    /// Parses the Markdown of a list item. Returns `None` if it has no box, or no words.
    pub fn parse(
        source: &str,
        section: usize,
        headings: Vec<String>,
        numbering: Numbering,
    ) -> Option<Self> {
        let (_bullet, rest) = source.trim().split_once(char::is_whitespace)?;
        let (mark, mut rest) = take_box(rest.trim_start())?;
        let mut label = None;
        let mut is_parallel = false;
        let mut stories = Vec::new();
        while let Some((word, after)) = rest.trim_start().split_once(char::is_whitespace) {
            let word = word.trim_matches(['*', '`', ':']);
            let bracketed = word.strip_prefix('[').and_then(|word| word.strip_suffix(']'));
            match bracketed.map(str::to_uppercase) {
                Some(tag) if tag == "P" => is_parallel = true,
                Some(tag) if tag.strip_prefix("US").is_some_and(starts_with_digit) => {
                    stories.push(tag)
                }
                _ if numbering == Numbering::Numbered
                    && label.is_none()
                    && is_label(bracketed.unwrap_or(word)) =>
                {
                    label = Some(bracketed.unwrap_or(word).trim_end_matches('.').to_uppercase());
                }
                _ => break,
            }
            rest = after;
        }
        let text = without_indentation(rest.trim());
        let title = one_line(&first_paragraph(&text).replace("**", ""));
        let depends_on = dependencies_in(&text);
        let item =
            Self { mark, label, is_parallel, stories, title, text, depends_on, section, headings };
        Some(item).filter(|item| item.title.contains(char::is_alphanumeric))
    }
}

/// Splits the box off the start of a text.
fn take_box(text: &str) -> Option<(Mark, &str)> {
    let (inside, rest) = text.strip_prefix('[')?.split_once(']')?;
    let mark = match inside.trim() {
        "" => Mark::Open,
        "x" | "X" | "✓" | "✔" | "✅" => Mark::Ticked,
        sign => Mark::Other(sign.parse().ok().filter(char::is_ascii_punctuation)?),
    };
    Some((mark, rest)).filter(|_| !rest.starts_with(['(', '[']))
}

fn starts_with_digit(text: &str) -> bool {
    text.starts_with(|c: char| c.is_ascii_digit())
}

/// Whether a word numbers a task, as `T014`, `T014a`, `1.2` and `3.` do.
fn is_label(word: &str) -> bool {
    let is_plain = word.chars().all(|c| c.is_ascii_alphanumeric() || ".-".contains(c));
    let is_dotted = starts_with_digit(word) && word.contains('.');
    is_plain && (is_dotted || word.strip_prefix(['T', 't']).is_some_and(starts_with_digit))
}

/// Removes the indentation that all lines after the first have in common.
fn without_indentation(text: &str) -> String {
    let indentation = |line: &str| line.len() - line.trim_start_matches([' ', '\t']).len();
    let later_lines = text.lines().skip(1).filter(|line| !line.trim().is_empty());
    let common = later_lines.map(indentation).min().unwrap_or(0);
    let lines = text.lines().map(|line| &line[indentation(line).min(common)..]);
    Vec::from_iter(lines).join("\n")
}

/// Returns the lines before the first blank line, list or code, joined by spaces.
fn first_paragraph(text: &str) -> String {
    let ends_it = |line: &str| {
        let is_numbered =
            line.split_once(". ").is_some_and(|(number, _)| number.parse::<u8>().is_ok());
        line.is_empty()
            || is_numbered
            || ["- ", "* ", "+ ", "```"].iter().any(|start| line.starts_with(start))
    };
    let lines = text.lines().map(str::trim).enumerate();
    let paragraph = lines.take_while(|(index, line)| *index == 0 || !ends_it(line));
    Vec::from_iter(paragraph.map(|(_, line)| line)).join(" ")
}

/// Returns the labels and ranges of labels that follow a phrase such as "depends on".
fn dependencies_in(text: &str) -> Vec<(String, String)> {
    const PHRASES: [&str; 6] =
        ["DEPENDS ON", "DEPEND ON", "DEPENDS:", "DEPENDENCIES:", "DEPS:", "BLOCKED BY"];
    let text = text.to_uppercase().replace('–', "-").replace("-T", " - T");
    let mut ranges: Vec<(String, String)> = Vec::new();
    let places = PHRASES.iter().flat_map(|phrase| text.match_indices(phrase));
    let is_negated = |at: usize| {
        ["NOT", "N'T", "NO LONGER"].iter().any(|word| text[..at].trim_end().ends_with(word))
    };
    for rest in
        places.filter(|(at, _)| !is_negated(*at)).map(|(at, phrase)| &text[at + phrase.len()..])
    {
        let words = rest.split(|c: char| c.is_whitespace() || ",;:()[]*`/&+".contains(c));
        let mut ends_range = false;
        for word in words.map(|word| word.trim_end_matches('.')).filter(|word| !word.is_empty()) {
            match (word, ranges.last_mut()) {
                ("AND" | "TASK" | "TASKS", _) => {}
                ("-" | "TO" | "THROUGH", _) => ends_range = true,
                _ if !is_label(word) => break,
                (_, Some((_, last))) if std::mem::take(&mut ends_range) => *last = word.into(),
                _ => {
                    let (first, last) = word
                        .split_once('-')
                        .filter(|(_, last)| is_label(last))
                        .unwrap_or((word, word));
                    ranges.push((first.into(), last.into()));
                }
            }
        }
    }
    ranges
}
