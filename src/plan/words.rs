//! A diff by word, for prose, in which one long line is often a whole paragraph.

use similar::{ChangeTag, DiffTag, TextDiff};

/// Beyond this, a changed stretch is shown as replaced whole. Comparing words is quadratic.
const MOST_BYTES: usize = 32 << 10;

/// The changed stretches, with `[-removed-]` and `{+added+}` as git marks them.
pub fn diff(old: &str, new: &str) -> String {
    let lines =
        TextDiff::configure().timeout(std::time::Duration::from_secs(2)).diff_lines(old, new);
    let mut shown = String::new();
    for group in lines.grouped_ops(2) {
        let first_line = group.first().map_or(0, |op| op.new_range().start) + 1;
        shown += &format!("@@ line {first_line} @@\n");
        for op in group {
            let (old, new) = (
                lines.old_slices()[op.old_range()].concat(),
                lines.new_slices()[op.new_range()].concat(),
            );
            shown += &if op.tag() == DiffTag::Equal { new } else { marked(&old, &new) };
            if !shown.ends_with('\n') {
                shown.push('\n');
            }
        }
    }
    shown
}

fn marked(old: &str, new: &str) -> String {
    if old.len() + new.len() > MOST_BYTES {
        return mark(ChangeTag::Delete, old) + &mark(ChangeTag::Insert, new);
    }
    let words = TextDiff::from_words(old, new);
    let changes: Vec<_> = words.iter_all_changes().collect();
    let runs = changes.chunk_by(|a, b| a.tag() == b.tag());
    runs.map(|run| mark(run[0].tag(), &run.iter().map(|change| change.value()).collect::<String>()))
        .collect()
}

/// Each line has marks of its own.
fn mark(tag: ChangeTag, text: &str) -> String {
    let (open, close) = match tag {
        ChangeTag::Equal => return text.to_owned(),
        ChangeTag::Delete => ("[-", "-]"),
        ChangeTag::Insert => ("{+", "+}"),
    };
    let lines = text
        .split('\n')
        .map(|line| if line.is_empty() { String::new() } else { format!("{open}{line}{close}") });
    lines.collect::<Vec<_>>().join("\n")
}
