//! Keeps working files in step with the ledger. The ledger is the truth, so a copy that cannot be
//! written is a warning and never a failure.

use std::collections::HashSet;

use super::Context;
use crate::ledger::text::Side;
use crate::ledger::{Snapshot, Stored};
use crate::model::layout::{self, ROOT};
use crate::model::text::{count, one_line, sample};
use crate::model::{Artifact, Code, Error, Id, Result};
use crate::plan::rules::Past;
use crate::plan::{Catalog, Summary};
use crate::workdir::{Copy, Edit, Workdir, folder};

/// An artifact as its worktree sees it.
pub struct View {
    pub stored: Stored,
    /// With any unrecorded edits.
    pub artifact: Artifact,
    pub unrecorded: bool,
    /// Why the edits cannot be read.
    pub fault: Option<Error>,
}

impl View {
    /// For checks, which would be wrong about a file that they could not read.
    pub fn readable(self) -> Result<Artifact> {
        self.fault.map_or(Ok(self.artifact), Err)
    }
}

impl Context {
    pub fn workdir(&self) -> Option<Workdir<'_>> {
        Workdir::of(&self.ledger.repo)
    }

    /// Where a person can edit the file at a ledger path.
    pub fn working_file(&self, path: &str) -> Result<std::path::PathBuf> {
        let file = self
            .workdir()
            .filter(|workdir| !workdir.tracked().contains(path))
            .map(|workdir| workdir.file(path));
        file.filter(|file| file.exists()).ok_or_else(|| {
            Error::invalid(format!(
                "{path} has no working file: the repository is bare or read-only, or git tracks \
                 the file"
            ))
            .fix("forgeplan update <ID> --body @FILE")
        })
    }

    fn copy(&self, workdir: &Workdir, path: &str, bytes: Option<&[u8]>) -> Copy {
        workdir.refresh(path, bytes).unwrap_or_else(|error| {
            self.ledger.warn(format!("working files could not be refreshed: {error}"));
            Copy::Current
        })
    }

    /// Refreshes the copies of an artifact and its claim. Says whether edits stood in the way.
    fn copy_out(
        &self,
        snapshot: &Snapshot,
        id: &Id,
        file: Option<(&str, Option<&[u8]>)>,
    ) -> Result<bool> {
        let Some(workdir) = self.workdir() else { return Ok(false) };
        let claim = layout::claim_path(id);
        self.copy(&workdir, &claim, snapshot.bytes(&claim)?.as_deref());
        let Some((path, bytes)) = file else { return Ok(false) };
        let copy = self.copy(&workdir, path, bytes);
        if copy == Copy::Tracked {
            self.ledger.warn(format!(
                "{path} is tracked by git, so it is neither refreshed nor read; to make it a \
                 working file: git rm -r --cached {ROOT}"
            ));
        }
        Ok(copy == Copy::Edited)
    }

    /// For a write that does not record edits. `path` is that of the ID's artifact, if it has or
    /// had one.
    pub fn refresh(&self, snapshot: &Snapshot, id: &Id, path: Option<&str>) -> Result<()> {
        let bytes = path.map(|path| snapshot.bytes(path)).transpose()?.flatten();
        if self.copy_out(snapshot, id, path.map(|path| (path, bytes.as_deref())))? {
            self.ledger.warn(match bytes {
                Some(_) => unrecorded(id),
                None => format!(
                    "{} had unrecorded edits, so it was left in place",
                    path.unwrap_or_default()
                ),
            });
        }
        Ok(())
    }

    /// Refreshes every copy, and removes those whose file has left the ledger. Returns how many
    /// changed.
    pub fn refresh_all(&self, snapshot: &Snapshot) -> Result<usize> {
        let Some(workdir) = self.workdir() else { return Ok(0) };
        let mut paths: Vec<String> =
            snapshot.catalog()?.all().iter().map(|summary| summary.path.clone()).collect();
        paths.extend(snapshot.claim_files()?.0.iter().map(layout::claim_path));
        let wanted: HashSet<String> = paths.iter().cloned().collect();
        for path in workdir.copied().into_iter().chain(workdir.claim_copies()) {
            if !wanted.contains(&path) && !snapshot.has(&path)? {
                paths.push(path);
            }
        }
        let (mut replaced, mut tracked) = (0, 0);
        for (done, path) in paths.iter().enumerate() {
            self.ledger.progress.advanced(
                "refreshing working files",
                done as u64,
                paths.len() as u64,
            );
            match self.copy(&workdir, path, snapshot.bytes(path)?.as_deref()) {
                Copy::Replaced => replaced += 1,
                Copy::Tracked => tracked += 1,
                Copy::Edited if !wanted.contains(path) => {
                    self.ledger.warn(format!(
                        "{path} has left the ledger, but has edits, so it was left in place"
                    ));
                }
                Copy::Current | Copy::Edited => {}
            }
        }
        if tracked > 0 {
            let files = count(tracked, "file");
            self.ledger.warn(format!(
                "git tracks {files} under {ROOT}, which forgeplan leaves alone; to hand over: git \
                 rm -r --cached {ROOT}"
            ));
        }
        Ok(replaced)
    }

    pub fn edit_of(&self, stored: &Stored) -> Result<Option<Edit>> {
        let path = &stored.artifact.path;
        let edit = self.workdir().map_or(Ok(None), |workdir| workdir.edit(path, &stored.bytes));
        edit.map_err(|error| Error::storage(format_args!("read {path}"), error))
    }

    /// The artifacts whose working files have edits.
    pub fn edited<'c>(
        &self,
        snapshot: &Snapshot,
        among: impl IntoIterator<Item = &'c Summary>,
    ) -> Result<Vec<&'c Summary>> {
        let Some(workdir) = self.workdir() else { return Ok(Vec::new()) };
        let mut edited = Vec::new();
        for summary in among.into_iter().filter(|summary| workdir.may_be_edited(&summary.path)) {
            let stored = snapshot.bytes(&summary.path)?.unwrap_or_default();
            if workdir.edit(&summary.path, &stored).is_ok_and(|edit| edit.is_some()) {
                edited.push(summary);
            }
        }
        Ok(edited)
    }

    /// For a read whose answer would differ if the edits to these artifacts were recorded.
    pub fn warn_of_edits<'c>(
        &self,
        snapshot: &Snapshot,
        among: impl IntoIterator<Item = &'c Summary>,
    ) -> Result<()> {
        self.edited(snapshot, among)?
            .iter()
            .for_each(|summary| self.ledger.warn(unrecorded(summary.id())));
        Ok(())
    }

    /// For a read that names an artifact.
    pub fn view(&self, snapshot: &Snapshot, id: &Id) -> Result<View> {
        let stored = snapshot.require(id).inspect_err(|_| self.warn_of_strangers(snapshot))?;
        self.copy_out(snapshot, id, Some((&stored.artifact.path, Some(&stored.bytes))))?;
        let mut view =
            View { artifact: stored.artifact.clone(), stored, unrecorded: false, fault: None };
        let Some(edit) = self.edit_of(&view.stored)? else { return Ok(view) };
        view.unrecorded = true;
        let merged = edit.merge(&view.artifact, None).or_else(|_| {
            let mine = edit.merge(&view.artifact, Some(Side::Mine))?;
            self.ledger.warn(format!(
                "the edits conflict with a newer version, which this hides; `forgeplan update \
                 {id}` shows both"
            ));
            // The caller has not seen the ledger's version, so no revision may vouch for it.
            view.stored.revision = "conflict".into();
            Ok(mine)
        });
        match merged {
            Ok(merged) => {
                view.artifact = merged.artifact;
                self.ledger.warn(format!(
                    "this includes unrecorded edits; record them with `forgeplan update {id}`"
                ));
            }
            Err(fault) => view.fault = Some(fault),
        }
        Ok(view)
    }

    /// Every artifact, for a read that names none. Says what it cannot include.
    pub fn catalog(&self, snapshot: &Snapshot) -> Result<Catalog> {
        let catalog = snapshot.catalog()?;
        const NAMED: usize = 10;
        for broken in catalog.broken.iter().take(NAMED) {
            self.ledger.warn(format!("{}: {}", broken.path, broken.reason));
        }
        if catalog.broken.len() > NAMED {
            self.ledger.warn(format!(
                "{} files are broken in all; `forgeplan health` names each",
                catalog.broken.len()
            ));
        }
        self.warn_of_strangers(snapshot);
        Ok(catalog)
    }

    /// Names the files that look like working files but are not, since edits to them go nowhere.
    pub fn warn_of_strays(&self, snapshot: &Snapshot) {
        let Some(workdir) = self.workdir() else { return };
        let mut paths = workdir.strangers();
        paths.retain(|path| {
            !workdir.tracked().contains(path) && !snapshot.has(path).unwrap_or(false)
        });
        if !paths.is_empty() {
            self.ledger.warn(format!(
                "the ledger has no file at {}, so edits there are not recorded; move or remove \
                 each, or for a new artifact: forgeplan import {ROOT}",
                sample(&paths)
            ));
        }
    }

    /// Lets a person edit a working file. A refresh meanwhile must not move the base from under
    /// them.
    pub fn while_editing<T>(&self, path: &str, edit: impl FnOnce() -> T) -> T {
        let opened =
            self.workdir().and_then(|workdir| workdir.base(path).map(|base| (workdir, base)));
        let result = edit();
        if let Some((workdir, base)) =
            opened.filter(|(workdir, _)| workdir.edit(path, &[]).is_ok_and(|edit| edit.is_some()))
        {
            let _ = workdir.settle(path, &base);
        }
        result
    }

    fn warn_of_strangers(&self, snapshot: &Snapshot) {
        if let Err(error) = self.check_imported(snapshot) {
            self.ledger.warn(format!("{error}; run `{}`", error.fix));
        }
    }

    /// Refuses while `.forgeplan/` holds artifacts that the ledger never had, whose IDs are not
    /// safe.
    pub fn check_imported(&self, snapshot: &Snapshot) -> Result<()> {
        let Some(workdir) = self.workdir().filter(Workdir::is_shared_with_others) else {
            return Ok(());
        };
        let mut paths = workdir.strangers();
        paths.retain(|path| !snapshot.has(path).unwrap_or(false));
        if paths.is_empty() {
            return Ok(());
        }
        let catalog = snapshot.catalog()?;
        let moved: HashSet<&str> =
            catalog.all().iter().filter_map(|s| s.record.renumbered_from.as_deref()).collect();
        let known = |path: &String| {
            let file =
                Artifact::parse(path, &folder::read_file(&workdir.file(path)).ok()??).ok()?;
            let id = file.id();
            let resident = snapshot.find(id).ok()?.or_else(|| snapshot.find_deleted(id).ok()?)?;
            crate::plan::adopt::is_same(&resident, &file).then_some(())
        };
        paths.retain(|path| !moved.contains(path.as_str()) && known(path).is_none());
        if paths.is_empty() {
            return Ok(());
        }
        let names: Vec<String> =
            paths.iter().map(|path| one_line(path.rsplit('/').next().unwrap_or(path))).collect();
        let message = format!(
            "{ROOT}/ holds {} that the ledger never had ({})",
            count(paths.len(), "artifact"),
            sample(&names)
        );
        Err(Error::new(Code::ImportNeeded, message, format!("forgeplan import {ROOT}")))
    }
}

fn unrecorded(id: &Id) -> String {
    format!("{id} has unrecorded edits; record them with `forgeplan update {id}`")
}
