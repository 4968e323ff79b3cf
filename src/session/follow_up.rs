//! What the worktree has to learn from a write, once it has happened.

use std::collections::BTreeMap;

use super::context::Context;
use super::copies::Copies;
use crate::ledger::Snapshot;
use crate::model::{Error, Id, Result};
use crate::workdir::{Edit, Workdir};

#[derive(Default)]
pub struct FollowUp {
    /// The IDs that the command names, each with its artifact's path.
    pub(super) named: BTreeMap<Id, Option<String>>,
    pub(super) recorded: Vec<Edit>,
    /// Paths, each with the body that the caller now knows it by.
    pub(super) seen: BTreeMap<String, String>,
    pub(super) rewritten: Vec<Rewritten>,
}

/// A body that the write itself changed.
pub(super) struct Rewritten {
    pub path: String,
    pub old_body: String,
    pub new_body: String,
}

impl FollowUp {
    /// Nothing here may turn the write into a failure.
    pub fn apply(self, cx: &Context, after: &Snapshot) {
        let Some(workdir) = cx.workdir() else { return };
        self.note_what_was_seen(&workdir);
        if let Err(error) = self.refresh(cx, &workdir, after) {
            cx.warn(error.message);
        }
    }

    fn note_what_was_seen(&self, workdir: &Workdir) {
        let mut seen = self.seen.clone();
        // A caller who knew the body knows it still, after a change of their own.
        for Rewritten { path, old_body, new_body } in &self.rewritten {
            if workdir.seen(path).as_ref() == Some(old_body) {
                seen.insert(path.clone(), new_body.clone());
            }
        }
        for (path, body) in seen {
            workdir.note_seen(&path, &body);
        }
    }

    fn refresh(&self, cx: &Context, workdir: &Workdir, after: &Snapshot) -> Result<()> {
        for edit in &self.recorded {
            let settled = workdir.settle(&edit.path, edit.bytes());
            settled.map_err(|error| Error::storage("note what was recorded", error))?;
        }
        let copies = Copies::of(cx);
        for (id, path) in &self.named {
            copies.refresh(after, id, path.as_deref())?;
        }
        Ok(())
    }
}
