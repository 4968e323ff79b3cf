//! The rules that protect an accepted decision. They came with the feature `approval`.

use super::proposed_commit::ProposedCommit;
use crate::model::{Action, Artifact, Id, Result, Status};
use crate::plan::gate;
use crate::plan::text_digests::{has_text, is_altered, text_digest, was_accepted};

/// Whether an edit records a changed text of an accepted decision as accepted, which only the gate
/// may do.
pub fn accepts_new_text(before: &Artifact, after: &Artifact) -> bool {
    let accepted = before.record().accepted_as.clone().unwrap_or_else(|| text_digest(before));
    was_accepted(before) && was_accepted(after) && !is_altered(after) && !has_text(after, &accepted)
}

/// Checks that an edit leaves who decided and when as they were, unless it makes or restores the
/// decision. If it retires an approved decision, that takes an approved successor or recorded
/// force.
pub fn check_edit(commit: &ProposedCommit, before: &Artifact, after: &Artifact) -> Result<()> {
    let id = after.id();
    let old = before.record();
    let new = after.record();
    let is_decided_now = old.status == Status::Draft || accepts_new_text(before, after);
    require!(
        is_decided_now
            || commit.event.action == Action::Restore
            || (old.decided_at == new.decided_at && old.deciders == new.deciders),
        "it changes who decided {id}, or when"
    );
    if !new.status.is_terminal() {
        return Ok(());
    }
    let successor =
        after.header_text("superseded_by").and_then(|by| find_after(commit, &by.parse().ok()?));
    match successor {
        Some(successor) if gate::may_replace(&successor, before, commit.parent)? => Ok(()),
        _ => check_retirement(commit, before),
    }
}

/// Checks that the commit records force if it deletes or retires an approved decision. Call it when
/// no approved decision takes that one's place.
pub fn check_retirement(commit: &ProposedCommit, decision: &Artifact) -> Result<()> {
    require!(
        commit.event.forced || gate::approvers_in_force(decision, commit.parent)?.is_empty(),
        "it retires the approved {} with no recorded force",
        decision.id()
    );
    Ok(())
}

/// Returns an artifact as the commit leaves it.
fn find_after(commit: &ProposedCommit, id: &Id) -> Option<Artifact> {
    let mut written = commit
        .changes
        .iter()
        .filter_map(|change| Artifact::parse(&change.path, change.after.as_ref()?).ok());
    written.find(|artifact| artifact.id() == id).or_else(|| commit.parent.find(id).ok()?)
}
