//! Interprets the words that teams write as the status of a decision or a task.

use super::adr_references::StatedReference;
use super::dates::time_in;
use super::record::ReferenceKind;
use crate::model::text::words;
use crate::model::{NamedStatus, Status};

/// Each of our statuses, with the words that the ADR formats define for it, and then the words that
/// we guess to mean the same.
#[rustfmt::skip]
const DECISIONS: [(&str, &str, &str); 5] = [
    ("superseded", "superseded superceded", "replaced"),
    ("deprecated", "deprecated", "obsolete retired outdated archived reverted"),
    ("rejected", "rejected", "declined withdrawn abandoned cancelled canceled"),
    ("active", "accepted approved active", "adopted agreed decided implemented done final amended"),
    ("draft", "proposed draft", "pending open wip hold review discussion"),
];

/// A status that was read from a text, and whether the reading is certain.
pub struct StatedStatus {
    pub status: NamedStatus,
    pub is_sure: bool,
}

/// Reads a decision's status from the text of its status section, which states `references`. Each
/// line counts by the first word in it that we know. If several lines state a status, a retirement
/// wins, and otherwise the last line, since adr-tools and its users add lines and remove none.
pub fn decision_status(text: &str, references: &[StatedReference]) -> Option<StatedStatus> {
    let not_struck_out: String = text.split("~~").step_by(2).collect();
    // A template's list of choices says nothing, and nor does a box that is not ticked.
    let lines = not_struck_out
        .lines()
        .filter(|line| line.matches('|').count() < 2 && !line.contains("[ ]"));
    let successors: Vec<&StatedReference> =
        references.iter().filter(|found| found.kind == ReferenceKind::SupersededBy).collect();
    let mut stated: Vec<StatedStatus> = Vec::new();
    for line in lines {
        let is_remark = !stated.is_empty() && is_remark(line, !successors.is_empty());
        stated.extend(status_in_line(line).filter(|_| !is_remark));
    }
    let stated = stated.into_iter().max_by_key(|stated| {
        (stated.is_sure && stated.status.status.is_terminal(), stated.is_sure)
    })?;
    let is_partly_superseded = !successors.is_empty()
        && successors.iter().all(|found| found.is_partial)
        && [Status::Active, Status::Superseded].contains(&stated.status.status);
    if is_partly_superseded {
        return Some(StatedStatus { status: Status::Active.into(), is_sure: false });
    }
    Some(stated)
}

/// Whether a later line of a status section states no status, whatever words it has. That is so for
/// a sentence such as "Rejected options are below", for a link, and for "Superseded by: none".
fn is_remark(line: &str, has_successor: bool) -> bool {
    const CONNECTIVES: &str = "by on in as at for with because since after due see and but per \
        via following from until";
    let lower = line.to_lowercase();
    let start = lower.trim_start_matches(|c: char| !c.is_alphabetic() && c != '[');
    let rest = start.trim_start_matches(char::is_alphabetic).trim_start_matches(['*', '_', ' ']);
    let next = rest.split(|c: char| !c.is_alphabetic()).next().unwrap_or_default();
    let names_nothing = !has_successor
        && next == "by"
        && words(&rest["by".len()..])
            .all(|word| ["n", "a", "na", "none", "nothing"].contains(&word));
    let is_sentence = !next.is_empty()
        && next != "adr"
        && !CONNECTIVES.split(' ').any(|word| word == next)
        && time_in(rest).is_none()
        && words(start).next().is_some_and(|first| known_word(first).is_some());
    let is_link = start.starts_with('[') && start.contains("](") && !start.starts_with("[supers");
    names_nothing || is_sentence || is_link
}

/// Returns the name of the status that a word means, and whether an ADR format defines the word.
fn known_word(word: &str) -> Option<(&'static str, bool)> {
    let has = |list: &str| list.split(' ').any(|known| known == word);
    let (name, defined, _) =
        DECISIONS.iter().find(|(_, defined, alike)| has(defined) || has(alike))?;
    Some((name, has(defined)))
}

/// Reads the status that one line states within its first three words. What follows a word such as
/// "supersedes" is about another record.
fn status_in_line(line: &str) -> Option<StatedStatus> {
    let lower = line.to_lowercase();
    let words: Vec<&str> = words(&lower)
        .filter(|word| word.starts_with(char::is_alphabetic) && !["status", "x"].contains(word))
        .take_while(|word| !["supersedes", "supercedes", "replaces", "amends"].contains(word))
        .collect();
    let (at, (name, is_defined)) =
        words.iter().take(3).enumerate().find_map(|(at, word)| Some((at, known_word(word)?)))?;
    let beside = words.iter().take(at + 3).take_while(|word| !["by", "adr"].contains(word));
    let is_partial = beside.into_iter().any(|word| ["partially", "partly", "part"].contains(word));
    let status = match name {
        _ if words[..at].contains(&"not") => Status::Draft.into(),
        "superseded" | "deprecated" if is_partial => Status::Active.into(),
        name => name.parse().ok()?,
    };
    // As in "Accepted, superseded by a later decision".
    let is_retired = name == "active" && words[at + 1..].starts_with(&["superseded", "by"]);
    let is_retired = is_retired && !matches!(words.get(at + 3), None | Some(&("none" | "n")));
    let status = if is_retired { Status::Superseded.into() } else { status };
    Some(StatedStatus { status, is_sure: is_defined && at == 0 && !is_partial })
}

/// What a task's status means for the work on it.
#[derive(Clone, Copy, PartialEq)]
pub enum TaskProgress {
    Open,
    Held,
    Done,
    Dropped,
    Unknown,
}

/// Returns what a task's status means, and whether the word is one that Backlog.md or beads
/// defines.
pub fn task_progress(text: &str) -> (TaskProgress, bool) {
    let lower = text.lines().next().unwrap_or_default().to_lowercase();
    // As in "Done (March)" or "Done - see the notes".
    let start =
        lower.split(['(', ',', ';', '—']).next().and_then(|start| start.split(" - ").next());
    let word: String = words(start.unwrap_or_default())
        .filter(|word| word.starts_with(char::is_alphabetic))
        .collect();
    match word.as_str() {
        "" if lower.trim().is_empty() => (TaskProgress::Open, false),
        "todo" | "open" | "inprogress" | "hooked" => (TaskProgress::Open, true),
        "done" | "closed" => (TaskProgress::Done, true),
        "deferred" | "draft" => (TaskProgress::Held, true),
        "complete" | "completed" | "finished" | "resolved" | "merged" | "shipped" => {
            (TaskProgress::Done, false)
        }
        "wontdo" | "wontfix" | "cancelled" | "canceled" | "rejected" | "dropped" | "duplicate" => {
            (TaskProgress::Dropped, false)
        }
        "blocked" | "onhold" | "hold" | "waiting" | "review" | "inreview" => {
            (TaskProgress::Held, false)
        }
        _ => (TaskProgress::Unknown, false),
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
            ("Accepted\nRejected options are listed below.", "active"),
            ("Accepted\nDeprecated APIs go in March.", "active"),
            ("Accepted\nDeprecated March 4, 2021", "deprecated"),
            ("Accepted\nSuperseded by: N/A", "active"),
            ("Accepted\n[Rejected ideas](0003-ideas.md)", "active"),
            ("Supersedes [3. Rejected ideas](0003-ideas.md)", "none"),
            ("Superseded by [Part numbers](0003-parts.md)", "superseded"),
        ] {
            let read = decision_status(text, &[]).map_or("none".into(), |stated| {
                format!("{}{}", stated.status, if stated.is_sure { "" } else { "?" })
            });
            assert_eq!(read, wanted, "{text}");
        }
    }
}
