//! Finds one file of a snapshot, by its path or by an artifact's ID.

use std::collections::BTreeSet;
use std::rc::Rc;

use super::folders::StoredArtifact;
use super::index::{RelationKey, Table};
use super::snapshot::Snapshot;
use crate::git::Node;
use crate::model::hint::prose;
use crate::model::layout::{self, ROOT};
use crate::model::text::one_line;
use crate::model::{Artifact, Error, ErrorCode, Id, Kind, Readable, Result};
use crate::plan::rules::LedgerView;
use crate::plan::signature_trust::is_past_gate;

impl Snapshot<'_> {
    /// Returns the index's table for a folder of artifacts, if it is current and has no broken
    /// file. It then has all of the folder's files, and is quicker to search than the tree.
    fn lookup_table(&self, folder: &str) -> Option<Rc<Table>> {
        let holds_artifacts = Kind::ALL.iter().any(|kind| kind.folder() == folder);
        if !holds_artifacts {
            return None;
        }
        self.index().saved_relations(folder).filter(|table| !table.has_broken())
    }

    /// Returns the entry at a path in `.forgeplan/`, or None if there is none.
    pub(super) fn node(&self, path: &str) -> Result<Option<Node>> {
        let inside = path.strip_prefix(ROOT).unwrap_or(path).trim_start_matches('/');
        let Some((folder, name)) = inside.split_once('/') else {
            return Ok(self.folders.node(inside));
        };
        if let Some(id) = Id::leading(name)
            && let Some(table) = self.lookup_table(folder)
        {
            let mut rows = table.rows_with_key(&RelationKey::Of(&id).to_string());
            return Ok(rows.find(|row| row.name == name).map(|row| row.node));
        }
        Ok(self.folders.open(folder)?.and_then(|tree| tree.get(name)))
    }

    /// Reads the artifact at a path. The inner error says what is wrong with the file, which in
    /// format 1 includes a value that we do not know.
    fn read_artifact(&self, path: &str, node: Node) -> Result<Readable<StoredArtifact>> {
        let stored = self.folders.read_artifact(path, node)?;
        Ok(stored.and_then(|stored| self.typo_in(stored.artifact.record()).map_or(Ok(stored), Err)))
    }

    /// Whether the ledger has a file or folder at this path.
    pub fn has(&self, path: &str) -> Result<bool> {
        Ok(self.node(path)?.is_some())
    }

    /// Reads the artifact at a path that the catalog lists, corrected by what the keys vouch for.
    /// That is quicker than looking for its ID.
    pub fn artifact_at(&self, path: &str) -> Result<Artifact> {
        self.as_trusted(Artifact::parse(path, &self.bytes(path)?.unwrap_or_default())?)
    }

    /// Returns the folders that could hold any of these artifacts.
    pub(super) fn folders_of<'i>(&self, ids: impl Iterator<Item = &'i Id>) -> Vec<String> {
        // Release 0.1 imported a task as a kind that it did not know.
        let tasks_are_in_their_folder = self.folders.node(layout::OTHER).is_none();
        let folder_of = |id: &Id| match id {
            Id::Numbered(kind, _) if tasks_are_in_their_folder || !id.is_task() => {
                Some(kind.folder())
            }
            _ => None,
        };
        match ids.map(folder_of).collect::<Option<BTreeSet<&str>>>() {
            Some(folders) => folders.into_iter().map(String::from).collect(),
            None => self.folders.artifact_folders(),
        }
    }

    /// Returns the files whose names say that they could hold the artifact, each with its path.
    fn candidate_files(&self, id: &Id) -> Result<Vec<(String, Node)>> {
        let mut found = Vec::new();
        for folder in self.folders_of([id].into_iter()) {
            let files = match self.lookup_table(&folder) {
                Some(table) => {
                    let rows = table.rows_with_key(&RelationKey::Of(id).to_string());
                    let named = rows.filter(|row| id.names_file(row.name));
                    named.map(|row| (row.name.to_owned(), row.node)).collect()
                }
                None => match self.folders.open(&folder)? {
                    Some(tree) => tree.entries_named(|name| id.names_file(name)),
                    None => continue,
                },
            };
            for (name, node) in files {
                found.push((layout::path(&folder, &name), node));
            }
        }
        Ok(found)
    }

    /// Whether the ID has a file, readable or not.
    pub fn exists(&self, id: &Id) -> Result<bool> {
        match id {
            Id::Numbered(..) => Ok(!self.candidate_files(id)?.is_empty()),
            Id::Other(_) => Ok(self.stored(id)?.is_some()),
        }
    }

    /// Returns the paths of the files that are named for the ID and cannot be read.
    pub fn broken_files(&self, id: &Id) -> Result<Vec<String>> {
        let mut broken = Vec::new();
        for (path, node) in self.candidate_files(id)? {
            if self.read_artifact(&path, node)?.is_err() {
                broken.push(path);
            }
        }
        Ok(broken)
    }

    /// Returns the artifact with its bytes and revision, corrected by what the keys vouch for, or
    /// None if the ledger lacks it. Fails if a numbered ID has only a file that cannot be read.
    pub fn stored(&self, id: &Id) -> Result<Option<StoredArtifact>> {
        let mut fault = None;
        for (path, node) in self.candidate_files(id)? {
            match self.read_artifact(&path, node)? {
                Ok(mut stored) if stored.artifact.id() == id => {
                    if is_past_gate(stored.artifact.record())
                        && self.trust()?.correct(&mut stored.artifact)?
                    {
                        stored.bytes = stored.artifact.document().render().into_bytes();
                    }
                    return Ok(Some(stored));
                }
                Err(reason) if matches!(id, Id::Numbered(..)) => {
                    fault = Some(format!("{}: {reason}", one_line(&path)));
                }
                _ => {}
            }
        }
        let Some(fault) = fault else { return Ok(None) };
        let fix = prose("see who broke it with `")
            .step("log")
            .on(id)
            .flag("patch")
            .prose("`; `")
            .step("delete")
            .on(id)
            .flag("yes")
            .prose("` clears it");
        Err(Error::new(ErrorCode::UnreadableArtifact, fault, fix).with("id", id))
    }
}
