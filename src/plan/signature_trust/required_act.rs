//! Works out which act a commit's changes amount to. A writer states that act, and `verify` looks
//! for the statement.

use super::{Trust, is_past_gate};
use crate::model::layout::{LedgerPath, META};
use crate::model::settings::Gates;
use crate::model::statement::{Act, Texts, Verdict};
use crate::model::thread::{Comment, CommentKind, Thread};
use crate::model::{Action, Artifact, Event, Id, Meta};
use crate::plan::rules::FileChange;
use crate::plan::text_digests::{has_text, text_digest};

impl Trust {
    /// Returns the act that a commit with this event and these changes must state, or None if it
    /// needs no statement. A commit that brings in approvals other than as one comment, or that
    /// accepts a text outside the gate, needs `Force`.
    pub fn required_act(&self, event: &Event, changes: &[FileChange]) -> Option<Act> {
        if !self.has_keys() {
            return None;
        }
        if let Some(commit) = event.accepts.clone() {
            return Some(Act::AcceptBreach { commit });
        }
        if let Some(gates) = new_gates(changes).filter(|gates| *gates != self.gates) {
            return Some(Act::SetGates(gates));
        }
        let texts: Texts =
            changes.iter().filter_map(|change| self.newly_accepted(change)).collect();
        let mut verdicts: Vec<Act> =
            changes.iter().flat_map(|change| self.verdicts_in(change)).collect();
        // Force lets a commit remove the comments of others, so it must be an admin's.
        let removals = changes.iter().filter(|_| event.forced).flat_map(removals_in);
        let mut removals = Vec::from_iter(removals);
        match removals.len() {
            0 => {}
            1 if texts.is_empty() && verdicts.is_empty() => return removals.pop(),
            _ => return Some(Act::Force(texts)),
        }
        if event.action == Action::Comment && texts.is_empty() && verdicts.len() == 1 {
            return verdicts.pop();
        }
        let brings_approvals = verdicts.iter().any(Act::needs_signature);
        let uses_gate = matches!(
            event.action.known(),
            Some(Action::Activate | Action::Update | Action::Extend)
        );
        if texts.is_empty() && !brings_approvals {
            None
        } else if uses_gate && !event.forced && !brings_approvals {
            Some(Act::Activate(texts))
        } else {
            Some(Act::Force(texts))
        }
    }

    /// Returns an act for each verdict or dismissal that a change appends to a thread.
    fn verdicts_in(&self, change: &FileChange) -> Vec<Act> {
        let Some((id, added)) = added_to_thread(change) else { return Vec::new() };
        added
            .verdicts()
            .into_iter()
            .map(|comment| self.act_for_verdict(id.clone(), comment))
            .collect()
    }

    /// Returns the act that one verdict or dismissal amounts to. Someone without a key who
    /// dismisses their own objection withdraws it.
    fn act_for_verdict(&self, id: Id, comment: Comment) -> Act {
        let by = comment.reviewer().clone();
        match comment.dismissed().cloned() {
            Some(name) if name.is(by.as_str()) && !self.has_key_of(&name) => {
                Act::Withdraw { id, name }
            }
            Some(name) => Act::Dismiss { id, name },
            None => {
                let Comment { digest, commit, involvement, .. } = comment;
                let verdict = Verdict { id, by, digest, commit, involvement };
                if comment.kind == CommentKind::Approved {
                    Act::Approve(verdict)
                } else {
                    Act::RequestChanges(verdict)
                }
            }
        }
    }

    /// Returns the ID and the text digest of an artifact whose acceptance needs a statement: the
    /// change makes it accepted, with a text that no earlier statement has accepted. Returns None
    /// for an edit that leaves `accepted_as` alone, since that is only an amendment.
    fn newly_accepted(&self, change: &FileChange) -> Option<(Id, String)> {
        let Some(LedgerPath::Artifact { .. }) = LedgerPath::parse(&change.path) else {
            return None;
        };
        let artifact = Artifact::parse(&change.path, change.after.as_ref()?).ok()?;
        let id = artifact.id();
        let digest_in_header = artifact.record().accepted_as.clone();
        let is_new = match (self.accepted.get(id), &digest_in_header) {
            (None, _) => true,
            (Some(_), None) => false,
            (Some(known), Some(in_header)) => in_header != known && !has_text(&artifact, known),
        };
        if !is_new || !is_past_gate(artifact.record()) {
            return None;
        }
        Some((id.clone(), digest_in_header.unwrap_or_else(|| text_digest(&artifact))))
    }
}

/// Returns the ID of the thread that a change is to, and the entries that it appends. A rewritten
/// thread counts as adding nothing here, since the rules for threads refuse it.
fn added_to_thread(change: &FileChange) -> Option<(Id, Thread)> {
    let Some(LedgerPath::Thread(id)) = LedgerPath::parse(&change.path) else { return None };
    let [before, after] =
        [&change.before, &change.after].map(|bytes| bytes.as_deref().unwrap_or_default());
    Some((id, Thread::read(after.strip_prefix(before).unwrap_or_default())))
}

/// Returns an act for each removal of a comment that a change appends to a thread.
fn removals_in(change: &FileChange) -> Vec<Act> {
    let Some((id, added)) = added_to_thread(change) else { return Vec::new() };
    let numbers = added.entries().flatten().filter_map(|entry| entry.removes);
    numbers.map(|number| Act::RemoveComment { id: id.clone(), number }).collect()
}

/// Returns the new gate settings, if the changes alter those in `ledger.yaml`.
fn new_gates(changes: &[FileChange]) -> Option<Gates> {
    let change = changes.iter().find(|change| change.path == META)?;
    let gates =
        |bytes: &Option<Vec<u8>>| Some(Meta::parse(bytes.as_ref()?).ok()?.settings().gates());
    // Repairing a broken file changes no gate, whatever its last good version says.
    let before = gates(&change.before)?;
    gates(&change.after).filter(|after| *after != before)
}
