//! One reading of the whole history, for the commands that need all of it.

use crate::ledger::Snapshot;
use crate::model::{Result, Time};
use crate::plan::claim_history::{ClaimHistory, ClaimPeriod, WorkLocations};
use crate::plan::rules::{FileChange, LedgerView};
use crate::plan::timeline::{LedgerCommit, LogEntry, TimelineBuilder};

/// What a command wants to know besides who held what. It is told newest first.
pub trait Listener {
    /// Whether it needs the commit's changes to artifacts, which take longer to find.
    fn wants_artifacts(&self, _: &LedgerCommit) -> bool {
        false
    }

    fn commit(&mut self, _: &LedgerCommit, _: &[FileChange]) {}

    /// Returns what the entry's holding is to remember of it.
    fn entry(
        &mut self,
        entry: &LogEntry,
        commit: Option<(&LedgerCommit, &[FileChange])>,
    ) -> WorkLocations;
}

/// Who held what, from the first claim on.
pub fn read(
    snapshot: &Snapshot,
    now: Time,
    listener: &mut impl Listener,
) -> Result<Vec<ClaimPeriod>> {
    let mut narrator = TimelineBuilder::new(snapshot.claims(now)?.values());
    let mut holdings = ClaimHistory::default();
    let mut tell = |listener: &mut dyn Listener,
                    entry: LogEntry,
                    commit: Option<(&LedgerCommit, &[FileChange])>| {
        let traces = listener.entry(&entry, commit.filter(|_| entry.commit_hash.is_some()));
        holdings.add(entry, traces);
    };
    for recorded in snapshot.history() {
        let recorded = recorded?;
        let revision = &recorded.revision;
        let changes = if listener.wants_artifacts(revision) {
            recorded.changes()?
        } else {
            recorded.changes_to_narrate()?
        };
        listener.commit(revision, &changes);
        for entry in narrator.narrate(revision, &changes) {
            tell(listener, entry, Some((revision, &changes)));
        }
    }
    for entry in narrator.expiries_after(Time::from_unix(0)) {
        tell(listener, entry, None);
    }
    Ok(holdings.finish())
}
