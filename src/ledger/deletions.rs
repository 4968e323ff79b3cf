//! Finds out who deleted an artifact that a snapshot lacks, and when.

use std::collections::HashMap;

use super::folders::StoredArtifact;
use super::history::event_of;
use super::snapshot::Snapshot;
use crate::git::ObjectId;
use crate::model::hint::step;
use crate::model::{Action, Agent, Error, ErrorCode, Id, Result, Time};
use crate::plan::rules::LedgerView;

/// The deletion of one artifact, as the history records it.
pub struct Deletion<'s> {
    pub by: Agent,
    pub at: Time,
    /// The artifacts that lost a link to it.
    pub unlinked: Vec<Id>,
    /// The ledger just before.
    pub before: Snapshot<'s>,
}

impl<'s> Snapshot<'s> {
    /// Returns the artifact, or an error that says whether it was deleted or never existed.
    pub fn require(&self, id: &Id) -> Result<StoredArtifact> {
        if let Some(stored) = self.stored(id)? {
            return Ok(stored);
        }
        let Some(Deletion { by, at, .. }) = self.deletion(id)? else { return Err(id.not_found()) };
        let message = format!("{id} was deleted by {by} at {at}");
        let error = Error::new(ErrorCode::NotFound, message, step("restore").on(id));
        Err(error.with("id", id).with("deleted_by", by).with("deleted_at", at))
    }

    /// Returns the artifact's latest deletion, if it was ever deleted.
    pub fn deletion(&self, id: &Id) -> Result<Option<Deletion<'s>>> {
        if matches!(id, Id::Numbered(..)) && !self.meta().covers(id) {
            return Ok(None);
        }
        let Some(commit) = self.deletions()?.get(id) else { return Ok(None) };
        let commit = self.store.objects().commit(*commit)?;
        let Some(event) = event_of(&commit) else { return Ok(None) };
        Ok(Some(Deletion {
            by: event.agent.name,
            at: commit.time(),
            unlinked: event.ids.into_iter().skip(1).collect(),
            before: Self::at(self.store, commit.parent_id())?,
        }))
    }

    /// Returns every ID that was ever deleted, even if it was restored since.
    pub fn deleted_ids(&self) -> Result<Vec<Id>> {
        Ok(self.deletions()?.keys().cloned().collect())
    }

    /// Returns, for each ID that was ever deleted, the last commit that deleted it. The first call
    /// walks the whole history.
    fn deletions(&self) -> Result<&HashMap<Id, ObjectId>> {
        if let Some(deletions) = self.deletions.get() {
            return Ok(deletions);
        }
        let mut deletions = HashMap::new();
        for commit in self.commits() {
            let commit = commit?;
            // A delete names the deleted artifact first, then those that lost a link to it.
            if let Some(event) = event_of(&commit)
                && event.action == Action::Delete
                && let Some(id) = event.ids.into_iter().next()
            {
                deletions.entry(id).or_insert(commit.id());
            }
        }
        Ok(self.deletions.get_or_init(|| deletions))
    }
}
