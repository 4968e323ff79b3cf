//! Finds the versions that one artifact has had.

use super::folders::StoredArtifact;
use super::history::RecordedEvent;
use super::snapshot::Snapshot;
use crate::model::hint::step;
use crate::model::text::quoted;
use crate::model::time::PastTime;
use crate::model::{Error, ErrorCode, Id, Result, Time};
use crate::plan::timeline::LedgerCommit;

/// The fewest hex digits that name a revision. Fewer could be an age, such as `7d`, and could soon
/// mean two things.
const FEWEST_DIGITS: usize = 7;

/// One version of an artifact.
pub struct ArtifactVersion<'s> {
    pub stored: StoredArtifact,
    /// The commit that made it.
    pub made: LedgerCommit,
    /// The ledger just after.
    pub ledger: Snapshot<'s>,
}

/// Iterates over an artifact's versions, newest first.
pub fn list<'a, 's>(
    snapshot: &'a Snapshot<'s>,
    id: &'a Id,
) -> impl Iterator<Item = Result<ArtifactVersion<'s>>> + 'a {
    snapshot.history().filter_map(|recorded| {
        recorded.and_then(|recorded| made_by(snapshot, recorded, id)).transpose()
    })
}

/// Returns the version of an artifact that a commit made, or None if it made none that can be read.
fn made_by<'s>(
    snapshot: &Snapshot<'s>,
    recorded: RecordedEvent,
    id: &Id,
) -> Result<Option<ArtifactVersion<'s>>> {
    let names_it = recorded.info.event.as_ref().is_none_or(|event| event.ids.contains(id));
    if !names_it || recorded.revision_of(id, &recorded.changes()?)?.is_none() {
        return Ok(None);
    }
    let ledger = snapshot.after(&recorded)?;
    let stored = ledger.stored(id).ok().flatten();
    Ok(stored.map(|stored| ArtifactVersion { stored, made: recorded.info, ledger }))
}

/// Returns the ledger as it was when the artifact got this revision. The hash of a ledger commit
/// will do as well.
pub fn at_revision<'s>(snapshot: &Snapshot<'s>, id: &Id, revision: &str) -> Result<Snapshot<'s>> {
    let wanted = revision.trim().to_lowercase();
    let fix = step("log").on(id);
    if !is_revision(&wanted) {
        let message = format!(
            "{} is not a revision, which is {FEWEST_DIGITS} or more hex digits",
            quoted(revision)
        );
        return Err(Error::invalid(message).fix(fix));
    }
    for recorded in snapshot.history() {
        let recorded = recorded?;
        if recorded.info.hash.starts_with(&wanted) {
            return snapshot.after(&recorded);
        }
        if let Some(ArtifactVersion { stored, ledger, .. }) = made_by(snapshot, recorded, id)?
            && (stored.revision.starts_with(&wanted) || wanted.starts_with(&stored.revision))
        {
            return Ok(ledger);
        }
    }
    Err(Error::new(
        ErrorCode::NotFound,
        format!("{id} never had the revision {}", quoted(revision)),
        fix,
    )
    .with("id", id))
}

/// Returns the ledger at a `point` that the user typed, which is a time or a revision of the
/// artifact, and the time of that point.
pub fn at<'s>(
    snapshot: &Snapshot<'s>,
    id: &Id,
    point: &str,
    now: Time,
) -> Result<(Snapshot<'s>, Time)> {
    if is_revision(point.trim()) {
        let ledger = at_revision(snapshot, id, point)?;
        let time = ledger.time().unwrap_or(now);
        return Ok((ledger, time));
    }
    let moment: PastTime = point.parse().map_err(|mut error: Error| {
        error.message += ", or a revision";
        error.fix(step("log").on(id))
    })?;
    Ok((snapshot.as_of(moment.latest(now))?, moment.latest(now)))
}

/// Whether a text has the form of a revision: enough hex digits, and nothing else.
fn is_revision(text: &str) -> bool {
    text.len() >= FEWEST_DIGITS && text.bytes().all(|byte| byte.is_ascii_hexdigit())
}
