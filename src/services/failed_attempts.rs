//! Counting failed attempts, so that no work is tried without end.

use super::threads::keep_note;
use crate::model::text::{one_line, shorten};
use crate::model::thread::CommentKind;
use crate::model::work::{Delivery, Hold, WorkHeader};
use crate::model::{Artifact, Note};
use crate::operation::prelude::*;
use crate::plan::failure_output::telling_line;

/// Holds the work once it has used up `work.attempts`. `cause` is that of the last failure.
pub fn hold_if_spent(w: &LedgerEdit, artifact: &mut Artifact, cause: &str) -> Result<()> {
    let failed = artifact.record().work().failed_attempts();
    if failed < w.tx.meta.settings().work_attempts() {
        return Ok(());
    }
    let mut reason = count(failed as usize, "failure");
    if !cause.is_empty() {
        reason += &format!("; the last: {}", gist(cause));
    }
    let hold = Hold { by: w.who().name, at: w.now(), reason };
    artifact.mark_work(|marks| _ = marks.hold.get_or_insert(hold))
}

/// Returns a cause in one line. It starts with what failed, and its output says why.
pub fn gist(cause: &str) -> String {
    let (what, output) = cause.trim().split_once('\n').unwrap_or((cause, ""));
    let ends = [Some(what.trim()), telling_line(output)].into_iter().flatten();
    ends.map(|line| shorten(&one_line(line), 300)).collect::<Vec<_>>().join(" ")
}

/// Counts a failure that someone other than the holder found. Work in review is sent back.
pub fn count_setback(w: &LedgerEdit, artifact: &mut Artifact, cause: &str) -> Result<()> {
    artifact.mark_work(|marks| {
        marks.take_back_submission();
        marks.setbacks = marks.setbacks.saturating_add(1);
    })?;
    hold_if_spent(w, artifact, cause)?;
    if artifact.fits() {
        return Ok(());
    }
    // A full header must not keep the work in the queue.
    artifact.mark_work(|marks| {
        marks.sent_back = marks.sent_back.as_ref().map(Delivery::essentials);
        marks.hold.iter_mut().for_each(|hold| hold.reason = "its header is full".into());
    })
}

/// The same, with the cause in the thread.
pub fn report(w: &mut LedgerEdit, id: &Id, cause: &Note) -> Result<WorkHeader> {
    keep_note(w, id, CommentKind::Failure, Some(cause))?;
    let mut artifact = w.load(id)?.artifact;
    count_setback(w, &mut artifact, cause.as_str())?;
    w.save(&mut artifact)?;
    Ok(artifact.record().work().clone())
}

/// Sends work back that conflicts with newer code. Losing a race is no failure, unless it never ends.
pub fn report_conflict(w: &mut LedgerEdit, id: &Id, cause: &Note) -> Result<WorkHeader> {
    const MOST_EXCUSED: u32 = 10;
    let mut artifact = w.load(id)?.artifact;
    let conflicts = artifact.record().work().conflicts.unwrap_or(0).saturating_add(1);
    artifact.mark_work(|marks| {
        marks.take_back_submission();
        marks.conflicts = Some(conflicts);
    })?;
    if conflicts > MOST_EXCUSED || !artifact.fits() {
        return report(w, id, cause);
    }
    keep_note(w, id, CommentKind::Failure, Some(cause))?;
    w.save(&mut artifact)?;
    Ok(artifact.record().work().clone())
}
