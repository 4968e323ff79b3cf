//! Walks the ledger's whole history once, for the commands that need all of it.

use super::removed_comments::RemovedComments;
use crate::ledger::Snapshot;
use crate::model::{Result, Time};
use crate::plan::claim_history::{ClaimHistory, ClaimPeriod, WorkLocations};
use crate::plan::rules::{FileChange, LedgerView};
use crate::plan::timeline::{LedgerCommit, LogEntry, TimelineBuilder};

/// A visitor of the history, for what a command wants to know besides who claimed what. It is
/// called for the newest commit first.
pub trait Listener {
    /// Whether the listener needs this commit's changes to artifacts, which take longer to find.
    fn wants_artifacts(&self, _: &LedgerCommit) -> bool {
        false
    }

    /// Visits a commit and its changes, before its log entries.
    fn commit(&mut self, _: &LedgerCommit, _: &[FileChange]) {}

    /// Visits one log entry, with its commit if it has one. Returns the locations of work that the
    /// entry's claim period is to keep.
    fn entry(
        &mut self,
        entry: &LogEntry,
        commit: Option<(&LedgerCommit, &[FileChange])>,
    ) -> WorkLocations;
}

/// Walks the history, shows each commit and log entry to `listener`, and returns every period
/// during which an agent had a claim.
pub fn read(
    snapshot: &Snapshot,
    now: Time,
    listener: &mut impl Listener,
) -> Result<Vec<ClaimPeriod>> {
    let mut timeline = TimelineBuilder::new(snapshot.claims(now)?.values());
    let mut claim_history = ClaimHistory::default();
    let mut visit_entry =
        |listener: &mut dyn Listener,
         entry: LogEntry,
         commit: Option<(&LedgerCommit, &[FileChange])>| {
            let locations = listener.entry(&entry, commit.filter(|_| entry.commit_hash.is_some()));
            claim_history.add(entry, locations);
        };
    let mut removed_comments = RemovedComments::new(snapshot);
    for recorded in snapshot.history() {
        let recorded = recorded?;
        let revision = &recorded.info;
        let mut changes = if listener.wants_artifacts(revision) {
            recorded.changes()?
        } else {
            recorded.changes_to_narrate()?
        };
        removed_comments.leave_out_of_changes(&mut changes)?;
        listener.commit(revision, &changes);
        let mut entries = timeline.entries_for(revision, &changes);
        removed_comments.leave_out_of_entries(&mut entries)?;
        for entry in entries {
            visit_entry(listener, entry, Some((revision, &changes)));
        }
    }
    for entry in timeline.expiries_after(Time::from_unix(0)) {
        visit_entry(listener, entry, None);
    }
    Ok(claim_history.finish())
}
