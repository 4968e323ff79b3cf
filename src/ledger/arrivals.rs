//! Finds when artifacts came into the ledger.

use std::collections::{HashMap, HashSet};

use super::history::event_of;
use super::snapshot::Snapshot;
use crate::model::{Action, CommitId, Id, Result, Time};

/// The moment at which an artifact got its ID in this ledger.
pub struct Arrival {
    pub at: Time,
    /// The commit of the code that its creator had checked out.
    pub checked_out: Option<CommitId>,
}

/// Finds when each of these artifacts was last created, imported or brought in by a join, in one
/// walk back through the history. An ID that never was is left out.
pub fn find<'i>(
    ledger: &Snapshot,
    ids: impl Iterator<Item = &'i Id>,
) -> Result<HashMap<Id, Arrival>> {
    const CREATING: [Action; 4] = [Action::New, Action::Import, Action::Join, Action::Reopen];
    let mut wanted: HashSet<&Id> = ids.collect();
    let mut arrivals = HashMap::new();
    for commit in ledger.commits() {
        if wanted.is_empty() {
            break;
        }
        let commit = commit?;
        let Some(event) = event_of(&commit) else { continue };
        if !CREATING.iter().any(|action| event.action == *action) {
            continue;
        }
        for id in &event.ids {
            if wanted.contains(id) && !Snapshot::at(ledger.store, commit.parent_id())?.exists(id)? {
                wanted.remove(id);
                let checked_out = event.position.commit.as_ref().and_then(|hash| hash.parse().ok());
                arrivals.insert(id.clone(), Arrival { at: commit.time(), checked_out });
            }
        }
    }
    Ok(arrivals)
}
