//! A diff by word. It suits prose, in which one long line is often a whole paragraph.

use serde::Serialize;
use similar::{ChangeTag, DiffTag, TextDiff};

/// The size beyond which changed lines are shown as replaced whole, since comparing words takes
/// quadratic time.
const MOST_BYTES: usize = 32 << 10;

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

/// Compares two texts, and returns each group of changed lines with two lines of context.
pub fn hunks(old: &str, new: &str) -> Vec<Hunk> {
    let lines =
        TextDiff::configure().timeout(std::time::Duration::from_secs(2)).diff_lines(old, new);
    let runs_of = |op: &similar::DiffOp| {
        let old = lines.old_slices()[op.old_range()].concat();
        let new = lines.new_slices()[op.new_range()].concat();
        if op.tag() == DiffTag::Equal { vec![TextRun::Kept(new)] } else { by_word(old, new) }
    };
    let stretch = |group: Vec<similar::DiffOp>| Hunk {
        line: group.first().map_or(0, |op| op.new_range().start) + 1,
        runs: group.iter().flat_map(runs_of).collect(),
    };
    lines.grouped_ops(2).into_iter().map(stretch).collect()
}

/// Compares two versions of some lines word by word, unless they are too long for that.
fn by_word(old: String, new: String) -> Vec<TextRun> {
    if old.len() + new.len() > MOST_BYTES {
        return vec![TextRun::Removed(old), TextRun::Added(new)];
    }
    let words = TextDiff::from_words(&old, &new);
    let changes: Vec<_> = words.iter_all_changes().collect();
    let runs = changes.chunk_by(|a, b| a.tag() == b.tag()).map(|run| {
        let text = run.iter().map(|change| change.value()).collect();
        match run[0].tag() {
            ChangeTag::Equal => TextRun::Kept(text),
            ChangeTag::Delete => TextRun::Removed(text),
            ChangeTag::Insert => TextRun::Added(text),
        }
    });
    runs.collect()
}

/// Renders the differences between two texts, with `[-removed-]` and `{+added+}` as git marks them.
pub fn diff(old: &str, new: &str) -> String {
    let mut shown = String::new();
    for Hunk { line, runs } in hunks(old, new) {
        shown += &format!("@@ line {line} @@\n");
        shown.extend(runs.iter().map(marked));
        if !shown.ends_with('\n') {
            shown.push('\n');
        }
    }
    shown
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
