//! The changes to the state of work that several commands make.

use super::threads::keep_note;
use crate::model::meta::{LANDING, REVIEW};
use crate::model::text::shorten;
use crate::model::thread::CommentKind;
use crate::model::work::{Assignment, Delivery, Hold, Reopened, WorkHeader};
use crate::model::{Agent, Artifact, Note};
use crate::operation::prelude::*;
use crate::plan::text_digests::text_digest;

pub fn mark_finished(artifact: &mut Artifact, done: &Delivery) -> Result<()> {
    artifact.mark_work(|marks| *marks = WorkHeader::default())?;
    let done = &Delivery { text: done.commit.map(|_| text_digest(artifact)), ..done.clone() };
    artifact.set_tidy("done", done)?;
    // The code may be on the target already, so a full header must not keep the work open.
    if artifact.fits() { Ok(()) } else { artifact.set_tidy("done", done.essentials()) }
}

pub fn check_unfinished(artifact: &Artifact) -> Result<()> {
    let (id, Some(done)) = (artifact.id(), &artifact.record().done) else { return Ok(()) };
    let message = format!("{id} was finished by {} at {}", done.by, done.at);
    Err(Error::new(ErrorCode::InvalidTransition, message, step("update").on(id).flag("not-done"))
        .with("id", id))
}

/// Holds the work. A submission stays, and may land once the hold is lifted.
pub fn put_on_hold(w: &mut LedgerEdit, artifact: &mut Artifact, reason: &Note) -> Result<()> {
    check_unfinished(artifact)?;
    let mut hold = Hold { by: w.who().name, at: w.now(), reason: reason.as_reason()?.into() };
    match artifact.record().work().hold.clone() {
        Some(held) if held.reason == hold.reason => return Ok(()),
        // Whoever answers an agent's question must see the hold that was there before it.
        Some(held) if held.by != hold.by && w.who().given_name().is_some() => {
            let reason = format!(
                "{}; and {} adds: {}",
                shorten(&held.reason, 2000),
                hold.by,
                shorten(&hold.reason, 2000)
            );
            hold = Hold { reason, by: held.by, at: hold.at };
        }
        _ => {}
    }
    if artifact.record().work().review.is_some() {
        w.tx.meta.require(LANDING);
    }
    artifact.mark_work(|marks| marks.hold = Some(hold))?;
    keep_note(w, artifact.id(), CommentKind::Hold, Some(reason))
}

/// Ends a hold, and forgets the failures. With `fresh`, it forgets the earlier attempts' code too.
pub fn lift_hold(w: &mut LedgerEdit, artifact: &mut Artifact, fresh: bool) -> Result<()> {
    if fresh {
        check_unfinished(artifact)?;
        w.tx.meta.require(LANDING);
    }
    artifact.mark_work(|marks| {
        marks.hold = None;
        marks.failures = 0;
        marks.setbacks = 0;
        marks.conflicts = None;
        if fresh {
            marks.review = None;
            marks.sent_back = None;
            marks.attempt = None;
            marks.fresh = Some(true);
        }
    })
}

/// Takes back a finish or a submission.
pub fn reopen(w: &LedgerEdit, artifact: &mut Artifact) -> Result<()> {
    let record = artifact.record();
    let Some(last) = record.done.as_deref().or(record.work().review.as_ref()).cloned() else {
        return Ok(());
    };
    let was_finished = record.done.is_some();
    artifact.set("done", ())?;
    let reopened = Reopened {
        at: w.now(),
        after: last.merged_as.or(last.commit).filter(|_| was_finished),
        work: last.commit.map(|_| Box::new(last.without_patch_ids())),
        lost: None,
    };
    artifact.mark_work(|marks| {
        marks.review = None;
        marks.reopened = Some(reopened);
    })
}

/// Takes back a finish whose code the target has lost, and holds the work for a person.
pub fn reopen_as_lost(w: &mut LedgerEdit, artifact: &mut Artifact, cause: &Note) -> Result<()> {
    w.tx.meta.require(LANDING);
    reopen(w, artifact)?;
    let hold = Hold { by: w.who().name, at: w.now(), reason: cause.to_string() };
    artifact.mark_work(|marks| {
        marks.hold = Some(hold);
        marks.reopened.iter_mut().for_each(|reopened| reopened.lost = Some(true));
    })
}

/// A blank name takes the assignment back.
pub fn assign(w: &mut LedgerEdit, artifact: &mut Artifact, name: &str) -> Result<()> {
    if name.trim().is_empty() {
        return artifact.mark_work(|marks| marks.assigned = None);
    }
    check_unfinished(artifact)?;
    let ask = new_ask(w, name.parse()?);
    artifact.mark_work(|marks| {
        marks.assigned = marks.assigned.take().filter(|old| old.of == ask.of).or(Some(ask))
    })
}

pub fn new_ask(w: &mut LedgerEdit, of: Agent) -> Assignment {
    w.tx.meta.require(REVIEW);
    Assignment { of, by: w.who().name, at: w.now(), answered_at: None }
}
