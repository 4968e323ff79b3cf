//! Finding one file of a snapshot, by its path or by an artifact's ID.

use std::collections::BTreeSet;
use std::rc::Rc;

use super::folders::StoredArtifact;
use super::index::{Key, Table};
use super::snapshot::Snapshot;
use crate::git::Node;
use crate::model::hint::prose;
use crate::model::layout::{self, ROOT};
use crate::model::text::one_line;
use crate::model::{Artifact, Error, ErrorCode, Id, Kind, Readable, Result};
use crate::plan::rules::LedgerView;
use crate::plan::trust::is_past_gate;

impl Snapshot<'_> {
    /// A table that is quicker to search than the folder's tree, and has all of its files.
    fn shortcut(&self, folder: &str) -> Option<Rc<Table>> {
        let holds_artifacts = Kind::ALL.iter().any(|kind| kind.folder() == folder);
        holds_artifacts
            .then(|| self.index().saved_ties(folder))?
            .filter(|table| !table.has_broken())
    }

    pub(super) fn node(&self, path: &str) -> Result<Option<Node>> {
        let inside = path.strip_prefix(ROOT).unwrap_or(path).trim_start_matches('/');
        let Some((folder, name)) = inside.split_once('/') else {
            return Ok(self.folders.node(inside));
        };
        match Id::leading(name).and_then(|id| Some((self.shortcut(folder)?, id))) {
            Some((table, id)) => {
                let mut rows = table.keyed(&Key::Of(&id).to_string());
                Ok(rows.find(|row| row.name == name).map(|row| row.node))
            }
            None => Ok(self.folders.open(folder)?.and_then(|tree| tree.get(name))),
        }
    }

    fn read_artifact(&self, path: &str, node: Node) -> Result<Readable<StoredArtifact>> {
        let stored = self.folders.read_artifact(path, node)?;
        Ok(stored.and_then(|stored| self.typo_in(stored.artifact.record()).map_or(Ok(stored), Err)))
    }

    pub fn has(&self, path: &str) -> Result<bool> {
        Ok(self.node(path)?.is_some())
    }

    /// For a path that the catalog lists, which is quicker than to look for an ID.
    pub fn artifact_at(&self, path: &str) -> Result<Artifact> {
        self.as_trusted(Artifact::parse(path, &self.bytes(path)?.unwrap_or_default())?)
    }

    /// The folders that could hold any of these artifacts.
    pub(super) fn folders_of<'i>(&self, ids: impl Iterator<Item = &'i Id>) -> Vec<String> {
        // Release 0.1 imported a task as a kind that it did not know.
        let tasks_are_at_home = self.folders.node(layout::OTHER).is_none();
        let home = |id: &Id| match id {
            Id::Numbered(kind, _) if tasks_are_at_home || !id.is_task() => Some(kind.folder()),
            _ => None,
        };
        match ids.map(home).collect::<Option<BTreeSet<&str>>>() {
            Some(homes) => homes.into_iter().map(String::from).collect(),
            None => self.folders.of_artifacts(),
        }
    }

    /// The paths that could hold the artifact, going by their names.
    fn candidates(&self, id: &Id) -> Result<Vec<(String, Node)>> {
        let mut found = Vec::new();
        for folder in self.folders_of([id].into_iter()) {
            let files = match self.shortcut(&folder) {
                Some(table) => {
                    let rows = table.keyed(&Key::Of(id).to_string());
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
            Id::Numbered(..) => Ok(!self.candidates(id)?.is_empty()),
            Id::Other(_) => Ok(self.stored(id)?.is_some()),
        }
    }

    /// The files that are named for the ID and cannot be read.
    pub fn broken_files(&self, id: &Id) -> Result<Vec<String>> {
        let mut broken = Vec::new();
        for (path, node) in self.candidates(id)? {
            if self.read_artifact(&path, node)?.is_err() {
                broken.push(path);
            }
        }
        Ok(broken)
    }

    pub fn stored(&self, id: &Id) -> Result<Option<StoredArtifact>> {
        let mut fault = None;
        for (path, node) in self.candidates(id)? {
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
