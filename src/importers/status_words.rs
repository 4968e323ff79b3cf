//! What teams write where a status goes.

use crate::model::text::words;
use crate::model::{NamedStatus, Status};

/// The words that the formats themselves define, and then those that we take to mean the same.
#[rustfmt::skip]
const DECISIONS: [(&str, &str, &str); 5] = [
    ("superseded", "superseded superceded", "replaced"),
    ("deprecated", "deprecated", "obsolete retired outdated archived reverted"),
    ("rejected", "rejected", "declined withdrawn abandoned cancelled canceled"),
    ("active", "accepted approved active", "adopted agreed decided implemented done final amended"),
    ("draft", "proposed draft", "pending open wip hold review discussion"),
];

pub struct Said {
    pub status: NamedStatus,
    pub is_sure: bool,
}

/// Each line counts by its first word that we know. Of several, a retirement wins, and then the
/// last, since adr-tools and its users add to the section and take nothing away.
pub fn of_decision(text: &str) -> Option<Said> {
    let not_struck_out: String = text.split("~~").step_by(2).collect();
    // A template's list of choices says nothing, and nor does a box that is not ticked.
    let lines = not_struck_out
        .lines()
        .filter(|line| line.matches('|').count() < 2 && !line.contains("[ ]"));
    let said: Vec<Said> = lines.filter_map(of_line).collect();
    said.into_iter()
        .max_by_key(|said| (said.is_sure && said.status.status.is_terminal(), said.is_sure))
}

fn of_line(line: &str) -> Option<Said> {
    let lower = line.to_lowercase();
    let words: Vec<&str> = words(&lower)
        .filter(|word| word.starts_with(char::is_alphabetic) && !["status", "x"].contains(word))
        .collect();
    let (at, name, is_defined) = words.iter().take(3).enumerate().find_map(|(at, word)| {
        let has = |list: &str| list.split(' ').any(|known| known == *word);
        let (name, defined, _) =
            DECISIONS.iter().find(|(_, defined, alike)| has(defined) || has(alike))?;
        Some((at, *name, has(defined)))
    })?;
    let is_partial =
        words.iter().take(at + 3).any(|word| ["partially", "partly", "part"].contains(word));
    let status = match name {
        _ if words[..at].contains(&"not") => Status::Draft.into(),
        "superseded" | "deprecated" if is_partial => Status::Active.into(),
        // As in "Accepted, superseded by 7".
        "active" if lower.contains("superseded by") && !lower.contains("part") => {
            Status::Superseded.into()
        }
        name => name.parse().ok()?,
    };
    Some(Said { status, is_sure: is_defined && at == 0 && !is_partial })
}

#[derive(Clone, Copy, PartialEq)]
pub enum Progress {
    Open,
    Held,
    Done,
    Dropped,
    Unknown,
}

/// Also returns whether the word is one that Backlog.md or beads defines.
pub fn of_task(text: &str) -> (Progress, bool) {
    let lower = text.lines().next().unwrap_or_default().to_lowercase();
    // As in "Done (March)" or "Done - see the notes".
    let start =
        lower.split(['(', ',', ';', '—']).next().and_then(|start| start.split(" - ").next());
    let word: String = words(start.unwrap_or_default())
        .filter(|word| word.starts_with(char::is_alphabetic))
        .collect();
    match word.as_str() {
        "" if lower.trim().is_empty() => (Progress::Open, false),
        "todo" | "open" | "inprogress" | "hooked" => (Progress::Open, true),
        "done" | "closed" => (Progress::Done, true),
        "deferred" | "draft" => (Progress::Held, true),
        "complete" | "completed" | "finished" | "resolved" | "merged" | "shipped" => {
            (Progress::Done, false)
        }
        "wontdo" | "wontfix" | "cancelled" | "canceled" | "rejected" | "dropped" | "duplicate" => {
            (Progress::Dropped, false)
        }
        "blocked" | "onhold" | "hold" | "waiting" | "review" | "inreview" => {
            (Progress::Held, false)
        }
        _ => (Progress::Unknown, false),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_decision_s_status_is_read_as_teams_write_it() {
        for (text, wanted) in [
            ("Accepted", "active"),
            ("✅ **APPROVED** (2024-03-01)", "active"),
            ("Accepted\nAmended by [9. Help](0009-help.md)", "active"),
            ("Accepted\nSuperceded by [7. Next](0007-next.md)", "superseded"),
            ("Accepted, superseded by ADR-7", "superseded"),
            ("Accepted\nSupersedes [3. Rejected ideas](0003-ideas.md)", "active"),
            ("~~Accepted~~ Deprecated", "deprecated"),
            ("2024-01-01 Proposed\n2024-02-01 Rejected", "rejected"),
            ("Proposed\nAccepted", "active"),
            ("Partially superseded by 12", "active?"),
            ("[ ] Proposed\n[ ] Accepted\n[x] Rejected", "rejected"),
            ("on hold", "draft?"),
            ("Not accepted", "draft?"),
            ("Implemented", "active?"),
            ("{proposed | rejected | accepted}", "none"),
            ("Banana", "none"),
        ] {
            let read = of_decision(text).map_or("none".into(), |said| {
                format!("{}{}", said.status, if said.is_sure { "" } else { "?" })
            });
            assert_eq!(read, wanted, "{text}");
        }
    }
}
