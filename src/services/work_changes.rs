//! Changes the state of the work on an artifact, in the ways that several commands share:
//! finishing, holding, reopening, assigning and asking for a review.

use super::threads::keep_note;
use crate::model::meta::{APPROVAL, LANDING, REVIEW};
use crate::model::text::shorten;
use crate::model::thread::CommentKind;
use crate::model::work::{Assignment, Delivery, Hold, Reopened, WorkHeader};
use crate::model::{Agent, Artifact, Kind, Note};
use crate::operation::prelude::*;
use crate::plan::text_digests::text_digest;

/// Records `done` in the artifact's header, and clears its other work fields. If the header would
/// be too large, only the essentials of `done` are kept.
pub fn mark_finished(artifact: &mut Artifact, done: &Delivery) -> Result<()> {
    artifact.update_work(|header| *header = WorkHeader::default())?;
    let done = &Delivery { text: done.commit.map(|_| text_digest(artifact)), ..done.clone() };
    artifact.set_tidy("done", done)?;
    // The code may be on the target already, so a full header must not keep the work open.
    if artifact.is_within_limits() { Ok(()) } else { artifact.set_tidy("done", done.essentials()) }
}

/// Fails if the work on the artifact is finished.
pub fn check_unfinished(artifact: &Artifact) -> Result<()> {
    let Some(done) = &artifact.record().done else { return Ok(()) };
    let id = artifact.id();
    let message = format!("{id} was finished by {} at {}", done.by, done.at);
    Err(Error::new(ErrorCode::InvalidTransition, message, step("update").on(id).flag("not-done"))
        .with("id", id))
}

/// Puts the work on hold, and adds the reason to its thread. A submission stays, and may land once
/// the hold is lifted.
pub fn put_on_hold(edit: &mut LedgerEdit, artifact: &mut Artifact, reason: &Note) -> Result<()> {
    check_unfinished(artifact)?;
    let mut hold = Hold { by: edit.who().name, at: edit.now(), reason: reason.as_reason()?.into() };
    match artifact.record().work().hold.clone() {
        Some(earlier) if earlier.reason == hold.reason => return Ok(()),
        // Whoever answers an agent's question must see the hold that was there before it.
        Some(earlier) if earlier.by != hold.by && edit.who().explicit_name().is_some() => {
            let reason = format!(
                "{}; and {} adds: {}",
                shorten(&earlier.reason, 2000),
                hold.by,
                shorten(&hold.reason, 2000)
            );
            hold = Hold { reason, by: earlier.by, at: hold.at };
        }
        _ => {}
    }
    if artifact.record().work().review.is_some() {
        edit.tx.meta.require(LANDING);
    }
    artifact.update_work(|header| header.hold = Some(hold))?;
    keep_note(edit, artifact.id(), CommentKind::Hold, Some(reason))
}

/// Ends a hold, and resets the counts of failures. With `fresh`, it forgets the earlier attempts'
/// code too.
pub fn lift_hold(edit: &mut LedgerEdit, artifact: &mut Artifact, fresh: bool) -> Result<()> {
    if fresh {
        check_unfinished(artifact)?;
        edit.tx.meta.require(LANDING);
    }
    artifact.update_work(|header| {
        header.hold = None;
        header.failures = 0;
        header.setbacks = 0;
        header.conflicts = None;
        if fresh {
            header.review = None;
            header.sent_back = None;
            header.attempt = None;
            header.fresh = Some(true);
        }
    })
}

/// Takes back a finish or a submission, and records in the header what was taken back. Does nothing
/// if there is neither.
pub fn reopen(edit: &LedgerEdit, artifact: &mut Artifact) -> Result<()> {
    let record = artifact.record();
    let Some(last) = record.done.as_deref().or(record.work().review.as_ref()).cloned() else {
        return Ok(());
    };
    let was_finished = record.done.is_some();
    artifact.set("done", ())?;
    let reopened = Reopened {
        at: edit.now(),
        after: last.merged_as.or(last.commit).filter(|_| was_finished),
        work: last.commit.map(|_| Box::new(last.without_patch_ids())),
        lost: None,
    };
    artifact.update_work(|header| {
        header.review = None;
        header.reopened = Some(reopened);
    })
}

/// Takes back a finish whose code the target has lost, and puts the work on hold for a person.
pub fn reopen_as_lost(edit: &mut LedgerEdit, artifact: &mut Artifact, cause: &Note) -> Result<()> {
    edit.tx.meta.require(LANDING);
    reopen(edit, artifact)?;
    let hold = Hold { by: edit.who().name, at: edit.now(), reason: cause.to_string() };
    artifact.update_work(|header| {
        header.hold = Some(hold);
        header.reopened.iter_mut().for_each(|reopened| reopened.lost = Some(true));
    })
}

/// Assigns the work to `name`. A blank name removes the assignment.
pub fn assign(edit: &mut LedgerEdit, artifact: &mut Artifact, name: &str) -> Result<()> {
    if name.trim().is_empty() {
        return artifact.update_work(|header| header.assigned = None);
    }
    check_unfinished(artifact)?;
    let assignment = new_assignment(edit, name.parse()?);
    artifact.update_work(|header| {
        // Assigning the same agent again keeps the earlier assignment.
        if header.assigned.as_ref().is_none_or(|old| old.of != assignment.of) {
            header.assigned = Some(assignment);
        }
    })
}

/// Asks each of the `reviewers` for a verdict, in place of any earlier request to them.
pub fn ask_for_review(
    edit: &mut LedgerEdit,
    artifact: &mut Artifact,
    reviewers: &[Agent],
) -> Result<()> {
    for reviewer in reviewers {
        if artifact.record().kind.is_some_and(Kind::is_gated) {
            edit.tx.meta.require(APPROVAL);
        }
        let ask = new_assignment(edit, reviewer.clone());
        artifact.update_work(|header| {
            header.update_review_requests(|asks| {
                asks.retain(|old| !ask.of.means(old.of.as_str()));
                asks.push(ask);
            })
        })?;
    }
    Ok(())
}

/// Takes back every request for review. The gate still knows that there was one.
pub fn withdraw_from_review(edit: &mut LedgerEdit, artifact: &mut Artifact) -> Result<()> {
    let is_gated = artifact.record().kind.is_some_and(Kind::is_gated);
    if is_gated {
        edit.tx.meta.require(APPROVAL);
    }
    artifact.update_work(|header| {
        if is_gated && !header.review_requests().is_empty() {
            header.was_asked_for = Some(true);
        }
        header.asked = None;
    })
}

/// Returns a new, unanswered request from the caller to `assignee`, for work or for a review. It
/// also marks the ledger as needing the feature that stores such requests.
fn new_assignment(edit: &mut LedgerEdit, assignee: Agent) -> Assignment {
    edit.tx.meta.require(REVIEW);
    Assignment { of: assignee, by: edit.who().name, at: edit.now(), answered_at: None }
}
