//! Records the landings that this clone has begun to push, and has not yet announced.
//!
//! A push may land although its answer is lost, or the lander is killed. The next lander in this
//! clone then finds it here, and runs the hook. Only the holder of the lander's lock may use it.

use serde::{Deserialize, Serialize};

use crate::ledger::Snapshot;
use crate::model::{CommitId, Error, Id, Result};
use crate::operation::context::Context;
use crate::plan::ledger_view::LedgerView;

const FILE: &str = "landings-in-doubt.json";

/// One submission in a push to the target.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct JournalEntry {
    pub id: Id,
    pub target: String,
    /// The submitted commit, and its branch.
    pub commit: CommitId,
    pub branch: Option<String>,
    /// The commit that brings it to the target.
    pub landed_as: CommitId,
}

/// Returns the journal's entries, or none if it is missing or unreadable.
pub fn read(cx: &Context) -> Vec<JournalEntry> {
    let bytes = cx.repo().shared_state().read(FILE).unwrap_or_default();
    serde_json::from_slice(&bytes).unwrap_or_default()
}

/// Reads the journal, lets `change` edit its entries, and writes it back.
pub fn update(cx: &Context, change: impl FnOnce(&mut Vec<JournalEntry>)) -> Result<()> {
    let mut entries = read(cx);
    change(&mut entries);
    let json = serde_json::to_vec(&entries).map_err(Error::internal)?;
    cx.repo()
        .shared_state()
        .write(FILE, &json)
        .map_err(|error| Error::storage("note a landing", error))
}

/// What the ledger says became of an entry.
#[derive(PartialEq)]
pub enum LandingStatus {
    Landed,
    /// The submission is still in review, so its push may yet arrive.
    InDoubt,
    /// The task has moved on in another way.
    Obsolete,
}

impl JournalEntry {
    /// Returns what became of this landing, by the task's record in the ledger.
    pub fn status(&self, ledger: &Snapshot) -> LandingStatus {
        let Ok(Some(artifact)) = ledger.find(&self.id) else { return LandingStatus::Obsolete };
        let record = artifact.record();
        match (&record.done, record.in_review()) {
            (Some(done), _) if done.merged_as == Some(self.landed_as) && done.check.is_some() => {
                LandingStatus::Landed
            }
            (_, Some(work)) if work.commit == Some(self.commit) => LandingStatus::InDoubt,
            _ => LandingStatus::Obsolete,
        }
    }
}
