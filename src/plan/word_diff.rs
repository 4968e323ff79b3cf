//! A diff by word, for prose, in which one long line is often a whole paragraph.

use serde::Serialize;
use similar::{ChangeTag, DiffTag, TextDiff};

/// Beyond this, a changed stretch is shown as replaced whole. Comparing words is quadratic.
const MOST_BYTES: usize = 32 << 10;

/// Some changed lines, with a few around them.
#[derive(Serialize)]
pub struct Stretch {
    /// Where it starts in the new text.
    line: usize,
    runs: Vec<Run>,
}

#[derive(Serialize)]
#[serde(tag = "change", content = "text", rename_all = "snake_case")]
enum Run {
    Kept(String),
    Removed(String),
    Added(String),
}

pub fn stretches(old: &str, new: &str) -> Vec<Stretch> {
    let lines =
        TextDiff::configure().timeout(std::time::Duration::from_secs(2)).diff_lines(old, new);
    let runs_of = |op: &similar::DiffOp| {
        let old = lines.old_slices()[op.old_range()].concat();
        let new = lines.new_slices()[op.new_range()].concat();
        if op.tag() == DiffTag::Equal { vec![Run::Kept(new)] } else { by_word(old, new) }
    };
    let stretch = |group: Vec<similar::DiffOp>| Stretch {
        line: group.first().map_or(0, |op| op.new_range().start) + 1,
        runs: group.iter().flat_map(runs_of).collect(),
    };
    lines.grouped_ops(2).into_iter().map(stretch).collect()
}

fn by_word(old: String, new: String) -> Vec<Run> {
    if old.len() + new.len() > MOST_BYTES {
        return vec![Run::Removed(old), Run::Added(new)];
    }
    let words = TextDiff::from_words(&old, &new);
    let changes: Vec<_> = words.iter_all_changes().collect();
    let runs = changes.chunk_by(|a, b| a.tag() == b.tag()).map(|run| {
        let text = run.iter().map(|change| change.value()).collect();
        match run[0].tag() {
            ChangeTag::Equal => Run::Kept(text),
            ChangeTag::Delete => Run::Removed(text),
            ChangeTag::Insert => Run::Added(text),
        }
    });
    runs.collect()
}

/// The changed stretches, with `[-removed-]` and `{+added+}` as git marks them.
pub fn diff(old: &str, new: &str) -> String {
    let mut shown = String::new();
    for Stretch { line, runs } in stretches(old, new) {
        shown += &format!("@@ line {line} @@\n");
        shown.extend(runs.iter().map(marked));
        if !shown.ends_with('\n') {
            shown.push('\n');
        }
    }
    shown
}

/// Each line has marks of its own.
fn marked(run: &Run) -> String {
    let (open, text, close) = match run {
        Run::Kept(text) => return text.clone(),
        Run::Removed(text) => ("[-", text, "-]"),
        Run::Added(text) => ("{+", text, "+}"),
    };
    let lines = text
        .split('\n')
        .map(|line| if line.is_empty() { String::new() } else { format!("{open}{line}{close}") });
    lines.collect::<Vec<_>>().join("\n")
}
