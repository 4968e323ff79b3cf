//! An imported record speaks of the others by the numbers that they had before the import.

use std::collections::HashMap;

use crate::ledger::Snapshot;
use crate::model::{Artifact, Id, Result};
use crate::plan::Catalog;

/// By the folder that it came from and its old ID. None where two came with the same.
pub struct Imports(HashMap<(String, Id), Option<Id>>);

fn folder_of(artifact: &Artifact) -> Option<String> {
    let origin = artifact.text("imported_from")?;
    Some(origin.rsplit_once('/').map_or("", |(folder, _)| folder).to_owned())
}

impl Imports {
    pub fn of(snapshot: &Snapshot, catalog: &Catalog) -> Result<Self> {
        let mut homes = HashMap::new();
        for summary in catalog.all() {
            let Some(Ok(old)) = summary.record.imported_id.as_deref().map(str::parse) else {
                continue;
            };
            let Some(folder) = folder_of(&snapshot.artifact_at(&summary.path)?) else { continue };
            homes
                .entry((folder, old))
                .and_modify(|home| *home = None)
                .or_insert(Some(summary.id().clone()));
        }
        Ok(Self(homes))
    }

    /// The artifact that `writer` means by this ID, unless that cannot be told.
    pub fn meant_by(&self, writer: &Artifact, id: &Id) -> Option<Id> {
        let home = folder_of(writer).and_then(|folder| self.0.get(&(folder, id.clone())));
        home.cloned().unwrap_or(Some(id.clone()))
    }
}
