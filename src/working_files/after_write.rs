//! What the worktree has to learn from a write, once it has happened.

use std::collections::BTreeMap;

use super::last_seen::LastSeen;
use super::refresh::Refresher;
use super::{FileEdit, Workdir};
use crate::ledger::Snapshot;
use crate::model::{Artifact, Error, Id, Identity, Result};
use crate::operation::context::Context;
use crate::plan::text_digests::TextDigests;

pub struct AfterWrite {
    who: Identity,
    /// The IDs that the command names, each with its artifact's path.
    pub named: BTreeMap<Id, Option<String>>,
    pub recorded: Vec<FileEdit>,
    /// Paths, each with the body that the caller now knows it by.
    pub seen: BTreeMap<String, String>,
    pub rewritten: Vec<Rewritten>,
}

/// An artifact that the write itself changed.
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

    /// Nothing here may turn the write into a failure.
    pub fn apply(self, cx: &Context, after: &Snapshot) {
        self.note_what_was_seen(&LastSeen::by(cx, &self.who));
        let Some(workdir) = cx.workdir() else { return };
        if let Err(error) = self.refresh(cx, &workdir, after) {
            cx.warn(error.message);
        }
    }

    fn note_what_was_seen(&self, known: &LastSeen) {
        let mut seen = self.seen.clone();
        // A caller who knew the body knows it still, after a change of their own.
        for Rewritten { old, new } in &self.rewritten {
            if known.bodies(&old.path).iter().any(|body| body == old.body()) {
                seen.insert(old.path.clone(), new.body().to_owned());
            }
            if known.last_read(&old.path) == Some(TextDigests::of(old)) {
                known.note_read(new);
            }
        }
        for (path, body) in seen {
            known.note(&path, &body);
        }
    }

    fn refresh(&self, cx: &Context, workdir: &Workdir, after: &Snapshot) -> Result<()> {
        for edit in &self.recorded {
            let settled = workdir.note_recorded(edit);
            settled.map_err(|error| Error::storage("note what was recorded", error))?;
        }
        let copies = Refresher::of(cx);
        for (id, path) in &self.named {
            copies.refresh(after, id, path.as_deref())?;
        }
        Ok(())
    }
}
