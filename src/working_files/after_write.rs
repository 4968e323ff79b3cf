//! Updates the worktree after a write: it refreshes the working files that the write touched, and
//! notes what the caller has now seen.

use std::collections::BTreeMap;

use super::last_seen::LastSeen;
use super::refresh::Refresher;
use super::{FileEdit, Workdir};
use crate::ledger::Snapshot;
use crate::model::{Artifact, Error, Id, Identity, Result};
use crate::operation::context::Context;
use crate::plan::text_digests::TextDigests;

/// What the worktree must be told once a write is stored. A command collects this while it decides
/// the write.
pub struct AfterWrite {
    who: Identity,
    /// The IDs that the command names, each with its artifact's path.
    pub named: BTreeMap<Id, Option<String>>,
    /// The edits in working files that the write has stored.
    pub recorded: Vec<FileEdit>,
    /// The body that the caller now knows of each artifact, by the artifact's path.
    pub seen: BTreeMap<String, String>,
    pub rewritten: Vec<Rewritten>,
}

/// An artifact before and after the write changed it.
pub struct Rewritten {
    pub old: Artifact,
    pub new: Artifact,
}

impl AfterWrite {
    pub fn new(who: Identity) -> Self {
        Self {
            who,
            named: BTreeMap::new(),
            recorded: Vec::new(),
            seen: BTreeMap::new(),
            rewritten: Vec::new(),
        }
    }

    /// Updates the worktree to match the ledger `after` the write. The write is stored already, so
    /// a failure here is only a warning.
    pub fn apply(self, cx: &Context, after: &Snapshot) {
        self.note_what_was_seen(&LastSeen::for_caller(cx, &self.who));
        let Some(workdir) = cx.workdir() else { return };
        if let Err(error) = self.refresh(cx, &workdir, after) {
            cx.warn(error.message);
        }
    }

    /// Notes the bodies that the caller has seen, including the result of their own changes.
    fn note_what_was_seen(&self, last_seen: &LastSeen) {
        let mut seen = self.seen.clone();
        // A caller who had seen the old version also knows the result of their own change.
        for Rewritten { old, new } in &self.rewritten {
            if last_seen.bodies(&old.path).iter().any(|body| body == old.body()) {
                seen.insert(old.path.clone(), new.body().to_owned());
            }
            if last_seen.last_read(&old.path) == Some(TextDigests::new(old)) {
                last_seen.note_read(new);
            }
        }
        for (path, body) in seen {
            last_seen.note(&path, &body);
        }
    }

    /// Marks the recorded edits as stored, and refreshes the files of the IDs that the command
    /// named.
    fn refresh(&self, cx: &Context, workdir: &Workdir, after: &Snapshot) -> Result<()> {
        for edit in &self.recorded {
            let settled = workdir.note_recorded(edit);
            settled.map_err(|error| Error::storage("note what was recorded", error))?;
        }
        let refresher = Refresher::new(cx);
        for (id, path) in &self.named {
            refresher.refresh(after, id, path.as_deref())?;
        }
        Ok(())
    }
}
