//! A diff by word. It suits prose, in which one long line is often a whole paragraph.

use serde::Serialize;

use super::text::{Replacement, replacements};
use crate::model::Result;

/// The number of unchanged lines that are shown before and after a change.
const CONTEXT: usize = 2;

/// Some changed lines, with a few around them.
#[derive(Serialize)]
pub struct Hunk {
    /// The line of the new text on which it starts, from 1.
    line: usize,
    runs: Vec<TextRun>,
}

/// A run of text that is kept, removed or added.
#[derive(Serialize)]
#[serde(tag = "change", content = "text", rename_all = "snake_case")]
enum TextRun {
    Kept(String),
    Removed(String),
    Added(String),
}

/// Compares two texts, and returns each group of changed lines with its context.
pub fn hunks(old: &str, new: &str) -> Result<Vec<Hunk>> {
    let old_lines: Vec<&str> = old.split_inclusive('\n').collect();
    let new_lines: Vec<&str> = new.split_inclusive('\n').collect();
    let changes = replacements(old, new)?;
    let are_close = |a: &Replacement, b: &Replacement| b.new.start - a.new.end <= 2 * CONTEXT;
    let mut hunks = Vec::new();
    for group in changes.chunk_by(are_close) {
        let start = group[0].new.start.saturating_sub(CONTEXT);
        let mut runs = Vec::new();
        let mut shown = start;
        for change in group {
            runs.extend(run(TextRun::Kept, &new_lines[shown..change.new.start]));
            let removed = old_lines[change.old.clone()].concat();
            let added = new_lines[change.new.clone()].concat();
            runs.extend(by_word(&removed, &added)?);
            shown = change.new.end;
        }
        runs.extend(run(TextRun::Kept, &new_lines[shown..new_lines.len().min(shown + CONTEXT)]));
        hunks.push(Hunk { line: start + 1, runs });
    }
    Ok(hunks)
}

/// Compares two versions of some lines word by word. git compares lines, so each word is given to
/// it as a line of its own.
fn by_word(old: &str, new: &str) -> Result<Vec<TextRun>> {
    let old_words = words_and_spaces(old);
    let new_words = words_and_spaces(new);
    let as_lines =
        |words: &[&str]| String::from_iter(words.iter().map(|word| format!("{word:?}\n")));
    let mut runs = Vec::new();
    let mut shown = 0;
    for change in replacements(&as_lines(&old_words), &as_lines(&new_words))? {
        runs.extend(run(TextRun::Kept, &new_words[shown..change.new.start]));
        shown = change.new.end;
        runs.extend(run(TextRun::Removed, &old_words[change.old]));
        runs.extend(run(TextRun::Added, &new_words[change.new]));
    }
    runs.extend(run(TextRun::Kept, &new_words[shown..]));
    Ok(runs)
}

/// Splits a text wherever white space starts or ends.
fn words_and_spaces(mut text: &str) -> Vec<&str> {
    let mut pieces = Vec::new();
    while !text.is_empty() {
        let is_space = text.starts_with(char::is_whitespace);
        let end = text.find(|c: char| c.is_whitespace() != is_space).unwrap_or(text.len());
        pieces.push(&text[..end]);
        text = &text[end..];
    }
    pieces
}

/// Joins some pieces of text into one run of the given kind, unless there are none.
fn run(kind: fn(String) -> TextRun, pieces: &[&str]) -> Option<TextRun> {
    (!pieces.is_empty()).then(|| kind(pieces.concat()))
}

/// Renders the differences between two texts, with `[-removed-]` and `{+added+}` as git marks them.
pub fn diff(old: &str, new: &str) -> Result<String> {
    let mut shown = String::new();
    for Hunk { line, runs } in hunks(old, new)? {
        shown += &format!("@@ line {line} @@\n");
        shown.extend(runs.iter().map(marked));
        if !shown.ends_with('\n') {
            shown.push('\n');
        }
    }
    Ok(shown)
}

/// Renders a run with git's marks for removed or added text. Each line gets marks of its own.
fn marked(run: &TextRun) -> String {
    let (open, text, close) = match run {
        TextRun::Kept(text) => return text.clone(),
        TextRun::Removed(text) => ("[-", text, "-]"),
        TextRun::Added(text) => ("{+", text, "+}"),
    };
    let lines = text
        .split('\n')
        .map(|line| if line.is_empty() { String::new() } else { format!("{open}{line}{close}") });
    lines.collect::<Vec<_>>().join("\n")
}

#[cfg(test)]
mod tests {
    use super::diff;

    #[test]
    fn changed_words_are_marked_with_two_lines_around_them() {
        for (old, new, expected) in [
            ("same\n", "same\n", ""),
            ("a b c\n", "a x c\n", "@@ line 1 @@\na [-b-]{+x+} c\n"),
            ("", "new\n", "@@ line 1 @@\n{+new+}\n"),
            ("a\nb", "a\n", "@@ line 1 @@\na\n[-b-]\n"),
            ("1\n2\n3\n4\n", "1\n2\n3\nfour\n", "@@ line 2 @@\n2\n3\n[-4-]{+four+}\n"),
            (
                "a\n1\n2\n3\n4\n5\nb\n",
                "x\n1\n2\n3\n4\n5\ny\n",
                "@@ line 1 @@\n[-a-]{+x+}\n1\n2\n@@ line 5 @@\n4\n5\n[-b-]{+y+}\n",
            ),
        ] {
            assert_eq!(diff(old, new).unwrap(), expected, "{old:?} to {new:?}");
        }
    }
}
