//! Reads of the ledger as this worktree sees it.

use super::refresh::Refresher;
use super::unimported::Unimported;
use crate::git::text::Side;
use crate::ledger::{Snapshot, StoredArtifact};
use crate::model::{Artifact, Error, Id, Result};
use crate::operation::context::Context;
use crate::plan::Catalog;

/// An artifact together with its working file.
pub struct WorktreeView {
    pub stored: StoredArtifact,
    /// With any unrecorded edits.
    pub artifact: Artifact,
    pub unrecorded: bool,
    /// Why the edits cannot be read.
    pub fault: Option<Error>,
}

impl WorktreeView {
    pub fn of(stored: StoredArtifact) -> Self {
        Self { artifact: stored.artifact.clone(), stored, unrecorded: false, fault: None }
    }

    /// For checks, which would be wrong about a file that they could not read.
    pub fn readable(self) -> Result<Artifact> {
        self.fault.map_or(Ok(self.artifact), Err)
    }
}

impl Context {
    /// For a read that names an artifact.
    pub fn view(&self, snapshot: &Snapshot, id: &Id) -> Result<WorktreeView> {
        let stored = snapshot.require(id).inspect_err(|_| self.warn_of_unimported(snapshot))?;
        if self.invocation.caller.page.is_some() {
            return Ok(WorktreeView::of(stored));
        }
        let copies = Refresher::of(self);
        copies.refresh_claim(snapshot, id)?;
        copies.refresh_artifact(snapshot, &stored.artifact.path, Some(&stored.bytes));
        let edit = copies.edit_of(snapshot, &stored)?;
        let mut view = WorktreeView { unrecorded: edit.is_some(), ..WorktreeView::of(stored) };
        let Some(edit) = edit else { return Ok(view) };

        let mut merged = edit.merge(&view.artifact, None);
        if merged.is_err() {
            merged = edit.merge(&view.artifact, Some(Side::Mine));
            if merged.is_ok() {
                self.warn(format!(
                    "the edits conflict with a newer version, which this hides; `forgeplan update \
                     {id}` shows both"
                ));
                // The caller has not seen the ledger's version, so no revision may vouch for it.
                view.stored.revision = "conflict".into();
            }
        }
        match merged {
            Ok(merged) => {
                view.artifact = merged.artifact;
                self.warn(format!(
                    "this includes unrecorded edits; record them with `forgeplan update {id}`"
                ));
            }
            Err(fault) => view.fault = Some(fault),
        }
        Ok(view)
    }

    /// Every artifact, for a read that names none. Says what it cannot include.
    pub fn catalog(&self, snapshot: &Snapshot) -> Result<Catalog> {
        const NAMED: usize = 10;
        let catalog = snapshot.catalog()?;
        for broken in catalog.broken.iter().take(NAMED) {
            self.warn(format!("{}: {}", broken.path, broken.reason));
        }
        let broken = catalog.broken.len();
        if broken > NAMED {
            self.warn(format!("{broken} files are broken in all; `forgeplan health` names each"));
        }
        self.warn_of_unimported(snapshot);
        Ok(catalog)
    }

    /// The same, with the unrecorded edits of the artifact that the read names, if it names one.
    pub fn catalog_with_edits(&self, snapshot: &Snapshot, id: Option<&Id>) -> Result<Catalog> {
        let mut catalog = self.catalog(snapshot)?;
        if let Some(id) = id {
            catalog.overlay(&self.view(snapshot, id)?.artifact);
        }
        Ok(catalog)
    }

    fn warn_of_unimported(&self, snapshot: &Snapshot) {
        if let Err(error) = Unimported::read(self).and_then(|files| files.check(snapshot)) {
            self.warn(format!("{error}; run `{}`", error.fix));
        }
    }
}
