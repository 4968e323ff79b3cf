//! Refreshes the working files from the ledger, and finds the edits in them. The ledger is what
//! counts, so a file that cannot be written causes a warning and never a failure.

use std::collections::HashSet;
use std::io;
use std::path::PathBuf;

use super::{FileEdit, RefreshOutcome, Workdir, base_version};
use crate::ledger::{Snapshot, StoredArtifact};
use crate::model::hint::step;
use crate::model::layout::{self, ROOT};
use crate::model::text::{count, sample};
use crate::model::{Error, Id, Result};
use crate::operation::context::Context;
use crate::plan::rules::LedgerView;
use crate::plan::{ArtifactSummary, markdown_links};
use crate::sys::replace_file;

/// Keeps one worktree's working files up to date with the ledger, and warns the caller of what it
/// cannot refresh.
pub struct Refresher<'c> {
    cx: &'c Context,
    /// The working files. A bare repository has none, and then there is nothing to do.
    workdir: Option<Workdir<'c>>,
}

impl<'c> Refresher<'c> {
    pub fn new(cx: &'c Context) -> Self {
        Self { cx, workdir: cx.workdir() }
    }

    /// Returns the place on disk where a person can edit the file at a ledger path, or an error if
    /// it has no working file.
    pub fn editable_file(&self, path: &str) -> Result<PathBuf> {
        if let Some(workdir) = &self.workdir
            && !workdir.tracked().contains(path)
            && workdir.file(path).exists()
        {
            return Ok(workdir.file(path));
        }
        let message = format!(
            "{path} has no working file: the repository is bare or read-only, or git tracks the file"
        );
        Err(Error::invalid(message).fix(step("update").on("<ID>").with("body", "@FILE")))
    }

    /// Writes the ledger's `bytes` to the working file at `path`, with the pictures that they show,
    /// or removes the file if there are no bytes. A file with edits is left alone.
    fn copy_out(&self, snapshot: &Snapshot, path: &str, bytes: Option<&[u8]>) -> RefreshOutcome {
        let Some(workdir) = &self.workdir else { return RefreshOutcome::Current };
        let refresh = || -> io::Result<RefreshOutcome> {
            for name in
                markdown_links::stored_pictures(&String::from_utf8_lossy(bytes.unwrap_or_default()))
            {
                let stored = || snapshot.picture(&name).ok().flatten().map(|picture| picture.bytes);
                workdir.add_if_absent(&layout::picture_path(&name), stored)?;
            }
            let copy = workdir.refresh(path, bytes)?;
            // What looks like an edit may be an older version from the ledger. Looking for the edit
            // then corrects the file's base, after which the refresh succeeds.
            if copy == RefreshOutcome::Edited
                && self.find_edit(snapshot, path, bytes.unwrap_or_default())?.is_none()
            {
                return workdir.refresh(path, bytes);
            }
            Ok(copy)
        };
        refresh().unwrap_or_else(|error| {
            self.cx.warn(format!("working files could not be refreshed: {error}"));
            RefreshOutcome::Current
        })
    }

    /// Returns the unrecorded edits in the working file at `path`, and backs them up. If the file
    /// turns out to come from another version than its base, this corrects the base first.
    fn find_edit(
        &self,
        snapshot: &Snapshot,
        path: &str,
        stored: &[u8],
    ) -> io::Result<Option<FileEdit>> {
        let Some(workdir) = &self.workdir else { return Ok(None) };
        let edit = match workdir.unrecorded_edit(path, stored)? {
            Some(edit) if base_version::correct_base(self.cx, workdir, snapshot, &edit) => {
                workdir.unrecorded_edit(path, stored)?
            }
            edit => edit,
        };
        Ok(edit.inspect(|_| self.back_up(path)))
    }

    /// Backs up a draft or an edited working file, so that it survives `git clean`.
    pub fn back_up(&self, path: &str) {
        if let Some(Err(error)) = self.workdir.as_ref().map(|workdir| workdir.back_up(path)) {
            self.cx.warn(format!("{path} is the only copy, since no spare could be kept: {error}"));
        }
    }

    /// Writes conflict markers into a working file whose body conflicts with the ledger's, so that
    /// a person can resolve them in an editor. Returns whether it did.
    pub fn mark_conflict(&self, snapshot: &Snapshot, stored: &StoredArtifact) -> Result<bool> {
        let marked =
            self.edit_of(snapshot, stored)?.and_then(|edit| edit.with_both_sides(&stored.artifact));
        let Some((workdir, marked)) = self.workdir.as_ref().zip(marked) else { return Ok(false) };
        let path = &stored.artifact.path;
        replace_file(&workdir.file(path), marked.as_bytes())
            .and_then(|()| workdir.set_base(path, &stored.bytes))
            .map_err(|error| Error::storage(format_args!("write {path}"), error))?;
        Ok(true)
    }

    /// Refreshes the copy of an ID's claim file.
    pub fn refresh_claim(&self, snapshot: &Snapshot, id: &Id) -> Result<()> {
        let path = layout::claim_path(id);
        self.copy_out(snapshot, &path, snapshot.bytes(&path)?.as_deref());
        Ok(())
    }

    /// Refreshes an artifact's working file, and warns if git tracks it.
    pub fn refresh_artifact(
        &self,
        snapshot: &Snapshot,
        path: &str,
        bytes: Option<&[u8]>,
    ) -> RefreshOutcome {
        let copy = self.copy_out(snapshot, path, bytes);
        if copy == RefreshOutcome::Tracked {
            self.cx.warn(format!(
                "{path} is tracked by git, so it is neither refreshed nor read; to make it a \
                 working file: git rm -r --cached {ROOT}"
            ));
        }
        copy
    }

    /// Refreshes an ID's claim file and its working file after a write, and warns of edits that are
    /// in the way. `path` is the path of the ID's artifact, if it has or had one.
    pub fn refresh(&self, snapshot: &Snapshot, id: &Id, path: Option<&str>) -> Result<()> {
        self.refresh_claim(snapshot, id)?;
        let Some(path) = path else { return Ok(()) };
        let bytes = snapshot.bytes(path)?;
        if self.refresh_artifact(snapshot, path, bytes.as_deref()) == RefreshOutcome::Edited {
            self.cx.warn(match bytes {
                Some(_) => unrecorded_edits_warning(id),
                None => format!("{path} had unrecorded edits, so it was left in place"),
            });
        }
        Ok(())
    }

    /// Refreshes every working file, and removes those whose artifact or claim has left the ledger.
    /// Returns how many changed.
    pub fn refresh_all(&self, snapshot: &Snapshot) -> Result<usize> {
        let Some(workdir) = &self.workdir else { return Ok(0) };
        let mut paths: Vec<String> =
            snapshot.catalog()?.all().iter().map(|summary| summary.path.clone()).collect();
        paths.extend(snapshot.claim_files()?.0.iter().map(layout::claim_path));
        let wanted: HashSet<String> = paths.iter().cloned().collect();
        for path in workdir.paths_with_base().into_iter().chain(workdir.claim_copies()) {
            if !wanted.contains(&path) && !snapshot.has(&path)? {
                paths.push(path);
            }
        }
        let mut replaced = 0;
        let mut tracked = 0;
        for (done, path) in paths.iter().enumerate() {
            self.cx.store.progress.advanced(
                "refreshing working files",
                done as u64,
                paths.len() as u64,
            );
            match self.copy_out(snapshot, path, snapshot.bytes(path)?.as_deref()) {
                RefreshOutcome::Replaced => replaced += 1,
                RefreshOutcome::Tracked => tracked += 1,
                RefreshOutcome::Edited if !wanted.contains(path) => self.cx.warn(format!(
                    "{path} has left the ledger, but has edits, so it was left in place"
                )),
                RefreshOutcome::Current | RefreshOutcome::Edited => {}
            }
        }
        if tracked > 0 {
            let files = count(tracked, "file");
            self.cx.warn(format!(
                "git tracks {files} under {ROOT}, which forgeplan leaves alone; to hand over: git \
                 rm -r --cached {ROOT}"
            ));
        }
        Ok(replaced)
    }

    /// Returns the unrecorded edits in an artifact's working file, if it has any.
    pub fn edit_of(
        &self,
        snapshot: &Snapshot,
        stored: &StoredArtifact,
    ) -> Result<Option<FileEdit>> {
        let path = &stored.artifact.path;
        self.find_edit(snapshot, path, &stored.bytes)
            .map_err(|error| Error::storage(format_args!("read {path}"), error))
    }

    /// Returns those of the given artifacts whose working files have unrecorded edits.
    pub fn edited<'s>(
        &self,
        snapshot: &Snapshot,
        among: impl IntoIterator<Item = &'s ArtifactSummary>,
    ) -> Result<Vec<&'s ArtifactSummary>> {
        let Some(workdir) = &self.workdir else { return Ok(Vec::new()) };
        let mut edited = Vec::new();
        for summary in among.into_iter().filter(|summary| workdir.may_be_edited(&summary.path)) {
            let stored = snapshot.bytes(&summary.path)?.unwrap_or_default();
            if self.find_edit(snapshot, &summary.path, &stored).is_ok_and(|edit| edit.is_some()) {
                edited.push(summary);
            }
        }
        Ok(edited)
    }

    /// Warns of unrecorded edits to any of these artifacts. A read calls this if its answer would
    /// differ once they were recorded.
    pub fn warn_of_edits<'s>(
        &self,
        snapshot: &Snapshot,
        among: impl IntoIterator<Item = &'s ArtifactSummary>,
    ) -> Result<()> {
        for summary in self.edited(snapshot, among)? {
            self.cx.warn(unrecorded_edits_warning(summary.id()));
        }
        Ok(())
    }

    /// Warns of files that look like working files but match no file in the ledger, since edits to
    /// them are never recorded.
    pub fn warn_of_misplaced(&self, snapshot: &Snapshot) {
        let Some(workdir) = &self.workdir else { return };
        let mut paths = workdir.files_from_elsewhere();
        paths.retain(|path| {
            !workdir.tracked().contains(path) && !snapshot.has(path).unwrap_or(false)
        });
        if !paths.is_empty() {
            self.cx.warn(format!(
                "the ledger has no file at {}, so edits there are not recorded; move or remove \
                 each, or for a new artifact: forgeplan import {ROOT}",
                sample(&paths)
            ));
        }
    }
}

fn unrecorded_edits_warning(id: &Id) -> String {
    format!("{id} has unrecorded edits; record them with `{}`", step("update").on(id))
}
