//! Leaves the words of removed comments out of the views of the ledger's history.

use std::collections::HashMap;

use crate::ledger::Snapshot;
use crate::model::layout::{self, LedgerPath};
use crate::model::meta::PEOPLE;
use crate::model::removed_words::{REMOVED, without_words};
use crate::model::text::one_line;
use crate::model::thread::{Comment, Thread};
use crate::model::{Id, Result};
use crate::plan::rules::{FileChange, LedgerView};
use crate::plan::timeline::LogEntry;

/// The comments that have been removed by now. Each thread is read when it is first needed.
pub struct RemovedComments<'r, 's> {
    now: &'r Snapshot<'s>,
    by_id: HashMap<Id, Vec<Comment>>,
}

impl<'r, 's> RemovedComments<'r, 's> {
    pub fn new(now: &'r Snapshot<'s>) -> Self {
        Self { now, by_id: HashMap::new() }
    }

    /// Returns the removed comments on `id`, with their texts.
    fn on(&mut self, id: &Id) -> Result<&[Comment]> {
        if !self.now.meta().has_feature(PEOPLE) {
            return Ok(&[]);
        }
        if !self.by_id.contains_key(id) {
            let file = self.now.bytes(&layout::thread_path(id))?.unwrap_or_default();
            self.by_id.insert(id.clone(), Thread::removed_comments(&file));
        }
        Ok(&self.by_id[id])
    }

    /// Takes their words out of one version of the ledger's file at `path`.
    pub fn leave_out_of_file(&mut self, path: &str, file: &mut Vec<u8>) -> Result<()> {
        let place = LedgerPath::parse(path);
        let id = match &place {
            Some(LedgerPath::Thread(id) | LedgerPath::Claim(id)) => Some(id.clone()),
            Some(LedgerPath::Artifact { name, .. }) => Id::leading(name),
            _ => None,
        };
        let Some(id) = id else { return Ok(()) };
        let removed = self.on(&id)?;
        if !matches!(place, Some(LedgerPath::Thread(_))) {
            removed.iter().for_each(|comment| *file = without_words(file, &comment.text));
        } else if !removed.is_empty() {
            let numbers = removed.iter().filter_map(|comment| comment.number).collect();
            *file = Thread::read(file).without_texts(&numbers).as_str().into();
        }
        Ok(())
    }

    /// Takes their words out of both sides of each change.
    pub fn leave_out_of_changes(&mut self, changes: &mut [FileChange]) -> Result<()> {
        if !self.now.meta().has_feature(PEOPLE) {
            return Ok(());
        }
        for FileChange { path, before, after } in changes {
            for file in before.iter_mut().chain(after) {
                self.leave_out_of_file(path, file)?;
            }
        }
        Ok(())
    }

    /// Replaces the reason of a change to `id`, if it was also a comment that has been removed.
    pub fn leave_out_of_reason(&mut self, id: &Id, reason: &mut Option<String>) -> Result<()> {
        let Some(words) = reason else { return Ok(()) };
        if self.on(id)?.iter().any(|comment| one_line(&comment.text) == one_line(words)) {
            *words = REMOVED.into();
        }
        Ok(())
    }

    /// Takes their words out of the reasons of log entries.
    pub fn leave_out_of_entries(&mut self, entries: &mut [LogEntry]) -> Result<()> {
        for LogEntry { artifact_id, reason, .. } in entries {
            artifact_id.iter().try_for_each(|id| self.leave_out_of_reason(id, reason))?;
        }
        Ok(())
    }
}
