//! The lines of a code commit's message that forgeplan reads and writes.

use crate::model::Id;

/// Returns the line by which a commit says that it finishes a task.
pub fn closing_line(id: &Id) -> String {
    format!("Closes: {id}")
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
