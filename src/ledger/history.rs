//! Reads the events that the ledger's commits record in their messages.

use std::collections::HashMap;

use crate::git::{Commit, ObjectId, Objects, ledger_diff};
use crate::model::layout::{CLAIMS, LedgerPath, THREADS};
use crate::model::text::one_line;
use crate::model::{Action, Event, Id, Result};
use crate::plan::rules::FileChange;
use crate::plan::timeline::LedgerCommit;

/// Returns the event that a commit's message records, or None for a commit that forgeplan did not
/// write.
pub fn event_of(commit: &Commit) -> Option<Event> {
    Event::parse(&commit.message())
}

/// A commit of the ledger, with what its message records.
pub struct RecordedEvent<'s> {
    pub(super) commit: Commit<'s>,
    /// The commit's hash, time, author, subject and event.
    pub info: LedgerCommit,
}

impl<'s> RecordedEvent<'s> {
    /// Reads a commit's time, author, subject and event.
    pub(super) fn from_commit(commit: Commit<'s>) -> Self {
        let revision = LedgerCommit {
            hash: commit.id().to_string(),
            time: commit.time(),
            author: one_line(&commit.author()),
            email: commit.emails().into_iter().next().unwrap_or_default(),
            subject: one_line(commit.message().trim_start().lines().next().unwrap_or_default()),
            event: event_of(&commit),
        };
        Self { commit, info: revision }
    }

    /// Returns the revision that this commit gave an artifact, or None if it did not write the
    /// artifact's file. `changes` are the commit's changes.
    pub fn revision_of(&self, id: &Id, changes: &[FileChange]) -> Result<Option<String>> {
        let is_its_file = |change: &&FileChange| match LedgerPath::parse(&change.path) {
            Some(path @ LedgerPath::Artifact { .. }) => path.is_valid_for(id),
            _ => false,
        };
        let Some(change) = changes.iter().find(is_its_file) else { return Ok(None) };
        Ok(self.commit.node(&change.path)?.map(|node| node.id.short()))
    }

    /// Returns as many of the commit's changes as a `TimelineBuilder` needs. For most commits, that
    /// is only those in the small folders of claims and threads.
    pub fn changes_to_narrate(&self) -> Result<Vec<FileChange>> {
        match &self.info.event {
            Some(event) if event.action != Action::Finish => {
                ledger_diff::changes_in(&self.commit, &[CLAIMS, THREADS])
            }
            _ => self.changes(),
        }
    }

    /// Returns every file that the commit changed.
    pub fn changes(&self) -> Result<Vec<FileChange>> {
        ledger_diff::changes(&self.commit)
    }
}

/// Returns the events in the history of `tip` whose sequence number is above `since`, newest first,
/// each with its commit.
pub fn events_since(
    objects: Objects,
    tip: Option<ObjectId>,
    since: u64,
) -> Result<Vec<(ObjectId, Event)>> {
    let mut events = Vec::new();
    let Some(tip) = tip else { return Ok(events) };
    for commit in objects.commit(tip)?.first_parents() {
        let commit = commit?;
        match event_of(&commit) {
            Some(event) if event.sequence <= since => break,
            Some(event) => events.push((commit.id(), event)),
            None => {}
        }
    }
    Ok(events)
}

/// Returns the commit of each operation in the history of `tip` whose sequence number is above
/// `since`, by the operation's ID.
pub fn operations_since(
    objects: Objects,
    tip: Option<ObjectId>,
    since: u64,
) -> Result<HashMap<String, ObjectId>> {
    let events = events_since(objects, tip, since)?;
    Ok(events.into_iter().map(|(commit, event)| (event.operation, commit)).collect())
}
