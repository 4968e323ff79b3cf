//! Checks whether a text has the edits that lead from one version of it to another.

use std::ops::Range;

use super::text;

/// A run of lines that is removed, with the lines that take its place.
struct LineEdit<'t> {
    /// The numbers of the removed lines in the old text, counted from 0.
    removed: Range<usize>,
    added: Vec<&'t str>,
}

/// Whether `target` has every edit that leads from `before` to `after`, each in its own place.
pub(super) fn has_edits(before: &str, after: &str, target: &str) -> bool {
    let merged = text::merge(before, target, after, None);
    if merged.is_ok_and(|merged| merged.as_deref() == Ok(target)) {
        return true;
    }
    // The merge also conflicts where the target only has more lines right beside an edit, so the
    // edits are compared one by one.
    let Some((wanted, made)) = edits(before, after).zip(edits(before, target)) else {
        return false;
    };
    wanted.iter().all(|LineEdit { removed, added }| {
        let first = made.partition_point(|other| other.removed.end < removed.start);
        let last = made.partition_point(|other| other.removed.start <= removed.end);
        let near = &made[first..last.max(first)];
        let is_removed = removed.is_empty()
            || near.iter().any(|other| {
                other.removed.start <= removed.start && removed.end <= other.removed.end
            });
        let mut lines_near = near.iter().flat_map(|other| &other.added);
        is_removed && added.iter().all(|line| lines_near.any(|other| other == line))
    })
}

/// Returns the edits from one text to another, in order.
fn edits<'t>(before: &str, after: &'t str) -> Option<Vec<LineEdit<'t>>> {
    let lines: Vec<&str> = after.lines().collect();
    let edit = |change: text::Replacement| {
        Some(LineEdit { removed: change.old, added: lines.get(change.new)?.to_vec() })
    };
    text::replacements(before, after).ok()?.into_iter().map(edit).collect()
}

#[cfg(test)]
mod tests {
    use super::has_edits;

    #[test]
    fn an_edit_counts_only_in_its_own_place_and_spelling() {
        let lines =
            |text: &str| text.split(',').map(|line| format!("{line}\n")).collect::<String>();
        for (after, target, has_it) in [
            ("a,b,new,c,d", "a,b,new,c,D", true),
            ("a,b,new,c,d", "a,b,fix,new,more,c,d", true),
            ("a,b,new,c,d", "a,b,c,d,new", false),
            ("a,b,new,c,d", "a,b,  new,c,d", false),
            ("a,b,one,two,c,d", "a,b,one,c,d", false),
            ("a,c,d", "a,C,d", true),
            ("a,c,d", "A,b,c,d", false),
        ] {
            assert_eq!(
                has_edits(&lines("a,b,c,d"), &lines(after), &lines(target)),
                has_it,
                "{target}"
            );
        }
    }
}
