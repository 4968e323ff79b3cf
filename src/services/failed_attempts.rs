//! Counts the failed attempts at a task, so that no work is tried without end.

use super::threads::keep_note;
use crate::model::text::{one_line, shorten};
use crate::model::thread::CommentKind;
use crate::model::work::{Delivery, Hold, WorkHeader};
use crate::model::{Artifact, Note};
use crate::operation::prelude::*;
use crate::plan::failure_output::most_relevant_line;

/// Puts the work on hold if it has failed as often as `work.attempts` allows. `cause` describes the
/// last failure.
pub fn hold_if_out_of_attempts(
    edit: &LedgerEdit,
    artifact: &mut Artifact,
    cause: &str,
) -> Result<()> {
    let failed = artifact.record().work().failed_attempts();
    if failed < edit.tx.meta.settings().work_attempts() {
        return Ok(());
    }
    let mut reason = count(failed as usize, "failure");
    if !cause.is_empty() {
        reason += &format!("; the last: {}", gist(cause));
    }
    let hold = Hold { by: edit.who().name, at: edit.now(), reason };
    artifact.update_work(|header| _ = header.hold.get_or_insert(hold))
}

/// Shortens the cause of a failure to one line: its first line, which says what failed, and the
/// most telling line of the output after it.
pub fn gist(cause: &str) -> String {
    let (what, output) = cause.trim().split_once('\n').unwrap_or((cause, ""));
    let ends = [Some(what.trim()), most_relevant_line(output)].into_iter().flatten();
    ends.map(|line| shorten(&one_line(line), 300)).collect::<Vec<_>>().join(" ")
}

/// Counts a failure that someone other than the claim's holder found, such as the lander. Work in
/// review is sent back, and work that has no attempts left is put on hold.
pub fn count_setback(edit: &LedgerEdit, artifact: &mut Artifact, cause: &str) -> Result<()> {
    artifact.update_work(|header| {
        header.take_back_submission();
        header.setbacks = header.setbacks.saturating_add(1);
    })?;
    hold_if_out_of_attempts(edit, artifact, cause)?;
    if artifact.is_within_limits() {
        return Ok(());
    }
    // A full header must not keep the work in the queue.
    artifact.update_work(|header| {
        header.sent_back = header.sent_back.as_ref().map(Delivery::essentials);
        header.hold.iter_mut().for_each(|hold| hold.reason = "its header is full".into());
    })
}

/// Counts a failure against the task as `count_setback` does, adds the cause to its thread, and
/// saves it. Returns the new work fields of its header.
pub fn report(edit: &mut LedgerEdit, id: &Id, cause: &Note) -> Result<WorkHeader> {
    keep_note(edit, id, CommentKind::Failure, Some(cause))?;
    let mut artifact = edit.load(id)?.artifact;
    count_setback(edit, &mut artifact, cause.as_str())?;
    edit.save(&mut artifact)?;
    Ok(artifact.record().work().clone())
}

/// Sends back work that conflicts with newer code, and returns the new work fields of its header.
/// Losing such a race counts as a failure only after the tenth time, or if the header is full.
pub fn report_conflict(edit: &mut LedgerEdit, id: &Id, cause: &Note) -> Result<WorkHeader> {
    const MOST_EXCUSED: u32 = 10;
    let mut artifact = edit.load(id)?.artifact;
    let conflicts = artifact.record().work().conflicts.unwrap_or(0).saturating_add(1);
    artifact.update_work(|header| {
        header.take_back_submission();
        header.conflicts = Some(conflicts);
    })?;
    if conflicts > MOST_EXCUSED || !artifact.is_within_limits() {
        return report(edit, id, cause);
    }
    keep_note(edit, id, CommentKind::Failure, Some(cause))?;
    edit.save(&mut artifact)?;
    Ok(artifact.record().work().clone())
}
