//! Reads artifacts as this worktree sees them, which includes the unrecorded edits in their working
//! files.

use super::refresh::Refresher;
use super::unimported::Unimported;
use crate::git::text::Side;
use crate::ledger::{Snapshot, StoredArtifact};
use crate::model::hint::step;
use crate::model::{Artifact, Error, Id, Result};
use crate::operation::context::Context;
use crate::plan::Catalog;

/// An artifact as the ledger has it, and as it would be with the edits in its working file.
pub struct WorktreeView {
    pub stored: StoredArtifact,
    /// The artifact with any unrecorded edits applied.
    pub artifact: Artifact,
    pub unrecorded: bool,
    /// The reason why the edits cannot be read, if they cannot.
    pub error: Option<Error>,
}

impl WorktreeView {
    /// Makes the view of an artifact that has no edits.
    pub fn unedited(stored: StoredArtifact) -> Self {
        Self { artifact: stored.artifact.clone(), stored, unrecorded: false, error: None }
    }

    /// Returns the artifact with its edits, or an error if those cannot be read. A check must not
    /// pass on a file that it could not read.
    pub fn readable(self) -> Result<Artifact> {
        self.error.map_or(Ok(self.artifact), Err)
    }
}

impl Context {
    /// Reads one artifact with its unrecorded edits, and refreshes its working file.
    pub fn view(&self, snapshot: &Snapshot, id: &Id) -> Result<WorktreeView> {
        let stored = snapshot.require(id).inspect_err(|_| self.warn_of_unimported(snapshot))?;
        if self.invocation.caller.page.is_some() {
            return Ok(WorktreeView::unedited(stored));
        }
        let refresher = Refresher::new(self);
        refresher.refresh_claim(snapshot, id)?;
        refresher.refresh_artifact(snapshot, &stored.artifact.path, Some(&stored.bytes));
        let edit = refresher.edit_of(snapshot, &stored)?;
        let mut view =
            WorktreeView { unrecorded: edit.is_some(), ..WorktreeView::unedited(stored) };
        let Some(edit) = edit else { return Ok(view) };

        let mut merged = edit.merge(&view.artifact, None);
        if merged.is_err() {
            merged = edit.merge(&view.artifact, Some(Side::Mine));
            if merged.is_ok() {
                self.warn(format!(
                    "the edits conflict with a newer version, which this hides; `{}` shows both",
                    step("update").on(id)
                ));
                // The caller has not seen the ledger's version, so no revision may vouch for it.
                view.stored.revision = "conflict".into();
            }
        }
        match merged {
            Ok(merged) => {
                view.artifact = merged.artifact;
                self.warn(format!(
                    "this includes unrecorded edits; record them with `{}`",
                    step("update").on(id)
                ));
            }
            Err(fault) => view.error = Some(fault),
        }
        Ok(view)
    }

    /// Returns the catalog of all artifacts, and warns of the broken and unimported files that it
    /// lacks.
    pub fn catalog(&self, snapshot: &Snapshot) -> Result<Catalog> {
        const NAMED: usize = 10;
        let catalog = snapshot.catalog()?;
        for broken in catalog.broken.iter().take(NAMED) {
            self.warn(format!("{}: {}", broken.path, broken.reason));
        }
        let broken = catalog.broken.len();
        if broken > NAMED {
            self.warn(format!("{broken} files are broken in all; `{}` names each", step("health")));
        }
        self.warn_of_unimported(snapshot);
        Ok(catalog)
    }

    /// Returns the catalog with the unrecorded edits of the artifact `id` applied, if one is given.
    pub fn catalog_with_edits(&self, snapshot: &Snapshot, id: Option<&Id>) -> Result<Catalog> {
        let mut catalog = self.catalog(snapshot)?;
        if let Some(id) = id {
            catalog.overlay(&self.view(snapshot, id)?.artifact);
        }
        Ok(catalog)
    }

    /// Warns if `.forgeplan/` holds artifacts that the ledger never had.
    fn warn_of_unimported(&self, snapshot: &Snapshot) {
        if let Err(error) = Unimported::read(self).and_then(|files| files.check(snapshot)) {
            self.warn(format!("{error}; run `{}`", error.fix));
        }
    }
}
