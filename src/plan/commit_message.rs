//! The lines of a code commit's message that forgeplan reads and writes.

use crate::model::{CommitId, Id};

/// Returns the line by which a commit says that it finishes a task.
pub fn closing_line(id: &Id) -> String {
    format!("Closes: {id}")
}

/// Returns the IDs that a message closes. Each is on a line that has only a closing keyword and
/// IDs. The line may be anywhere, since a squash indents the messages that it gathers.
pub fn closed_ids(message: &str) -> impl Iterator<Item = Id> {
    message.lines().filter_map(ids_closed_by).flatten()
}

/// Returns the IDs on a line such as `Closes TASK-1 and TASK-2`, or None unless the line is only
/// closing keywords and IDs.
fn ids_closed_by(line: &str) -> Option<Vec<Id>> {
    // These are the words that git hosts take.
    const KEYWORDS: [&str; 9] =
        ["close", "closes", "closed", "fix", "fixes", "fixed", "resolve", "resolves", "resolved"];
    let is_keyword = |word: &str| KEYWORDS.iter().any(|keyword| keyword.eq_ignore_ascii_case(word));
    let words = line.trim_end().trim_end_matches('.').split([':', ',', ' ', '\t']);
    let mut words = words.filter(|word| !word.is_empty());
    words.next().filter(|word| is_keyword(word))?;
    // Any word could be an outside ticket, so an ID must have a number.
    let id = |word: &str| word.parse().ok().filter(|_| word.contains(|c: char| c.is_ascii_digit()));
    words.filter(|word| *word != "and" && !is_keyword(word)).map(id).collect()
}

/// Returns the subject of a commit that does a task. A title in the form of Conventional Commits
/// stays at the start, where a `commit-msg` hook looks for it.
pub fn subject_for(id: &Id, title: &str) -> String {
    let kind = title.split_once(": ").and_then(|(start, _)| start.split(['(', '!']).next());
    if kind
        .is_some_and(|kind| !kind.is_empty() && kind.bytes().all(|byte| byte.is_ascii_lowercase()))
    {
        format!("{title} ({id})")
    } else {
        format!("{id}: {title}")
    }
}

/// Returns the commits that a message says it reverts, in the words of `git revert` and of GitLab.
pub fn reverted_commits(message: &str) -> impl Iterator<Item = CommitId> {
    message.lines().filter_map(|line| {
        let rest = line.trim_start().strip_prefix("This reverts commit ")?;
        rest.split(|c: char| !c.is_ascii_hexdigit()).next()?.parse().ok()
    })
}

/// Whether a message's subject calls its commit a revert.
pub fn is_worded_as_revert(message: &str) -> bool {
    let subject = message.lines().next().unwrap_or_default().to_lowercase();
    ["revert", "back out", "roll back", "rollback"].iter().any(|words| subject.starts_with(words))
}

/// Adds a trailer to a message. git reads trailers only in the last paragraph, so the new one joins
/// any that are there.
pub fn with_trailer(message: &str, trailer: &str) -> String {
    let message = message.trim_end();
    let last_paragraph = message.rsplit_once("\n\n").map(|(_, paragraph)| paragraph);
    let has_trailers = last_paragraph.is_some_and(|paragraph| {
        paragraph.lines().any(|line| line.starts_with("Signed-off-by: "))
            || paragraph.lines().all(|line| is_trailer(line) || line.starts_with([' ', '\t']))
    });
    match last_paragraph {
        Some(paragraph) if paragraph.lines().any(|line| line == trailer) => format!("{message}\n"),
        _ if has_trailers => format!("{message}\n{trailer}\n"),
        _ => format!("{message}\n\n{trailer}\n"),
    }
}

/// Whether git would take a line for a trailer.
fn is_trailer(line: &str) -> bool {
    let is_key = |key: &str| key.chars().all(|c| c.is_ascii_alphanumeric() || c == '-');
    line.split_once(':').is_some_and(|(key, _)| is_key(key))
        || line.starts_with("(cherry picked from commit ")
}

/// Returns the lines that credit a person, which a squash must keep.
pub fn credits(message: &str) -> impl Iterator<Item = String> {
    message.lines().filter_map(|line| {
        let (key, person) = line.split_once(':')?;
        let known = ["Co-authored-by", "Signed-off-by"];
        let key = known.iter().find(|known| known.eq_ignore_ascii_case(key))?;
        Some(format!("{key}: {}", person.trim()))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_line_of_a_keyword_and_ids_closes() {
        for (message, expected) in [
            ("Do it\n\nCloses: TASK-001", "TASK-001"),
            ("Squashed\r\n\r\n    closes task-1, TASK-2 and #7.\r\n", "TASK-001 TASK-002 ISSUE-7"),
            ("Fixes TASK-1, resolves TASK-2", "TASK-001 TASK-002"),
            ("Closes TASK-1 once the API is there", ""),
            ("Closes: TASK-1, but not TASK-2", ""),
            ("This no longer\ncloses TASK-1 by itself", ""),
            ("Nearly closes TASK-1", ""),
            ("Fix typo", ""),
        ] {
            assert_eq!(crate::model::text::joined(closed_ids(message), " "), expected, "{message}");
        }
    }

    #[test]
    fn a_trailer_joins_those_that_are_there() {
        for (message, expected) in [
            ("Add one\n", "Add one\n\nCloses: X\n"),
            ("fix: one", "fix: one\n\nCloses: X\n"),
            ("Add one\n\nIt was missing.", "Add one\n\nIt was missing.\n\nCloses: X\n"),
            ("Add one\n\nAcked-by: Ben\n", "Add one\n\nAcked-by: Ben\nCloses: X\n"),
            (
                "One\n\nSigned-off-by: A\n[B: a typo]",
                "One\n\nSigned-off-by: A\n[B: a typo]\nCloses: X\n",
            ),
            ("Add one\n\nCloses: X", "Add one\n\nCloses: X\n"),
        ] {
            assert_eq!(with_trailer(message, "Closes: X"), expected);
        }
    }
}
