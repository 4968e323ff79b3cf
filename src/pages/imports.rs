//! An imported record speaks of the others by the numbers that they had before the import.

use std::cell::OnceCell;
use std::collections::HashMap;

use crate::ledger::Snapshot;
use crate::model::{Artifact, Id};
use crate::plan::Catalog;

/// For each old ID, the catalog's positions of the records that had it.
#[derive(Default)]
pub struct Imports(OnceCell<HashMap<Id, Vec<usize>>>);

fn folder_of(artifact: &Artifact) -> Option<String> {
    let origin = artifact.text("imported_from")?;
    Some(origin.rsplit_once('/').map_or("", |(folder, _)| folder).to_owned())
}

fn by_old_id(catalog: &Catalog) -> HashMap<Id, Vec<usize>> {
    let mut found: HashMap<Id, Vec<usize>> = HashMap::new();
    for (at, summary) in catalog.all().iter().enumerate() {
        if let Some(Ok(old)) = summary.record.imported_id.as_deref().map(str::parse) {
            found.entry(old).or_default().push(at);
        }
    }
    found
}

impl Imports {
    /// The artifact that `writer` means by this ID. None if two came with it from its folder.
    pub fn meant_by(
        &self,
        snapshot: &Snapshot,
        catalog: &Catalog,
        writer: &Artifact,
        id: &Id,
    ) -> Option<Id> {
        let Some(folder) = folder_of(writer) else { return Some(id.clone()) };
        let namesakes = self.0.get_or_init(|| by_old_id(catalog)).get(id).into_iter().flatten();
        let namesakes =
            namesakes.filter_map(|at| snapshot.artifact_at(&catalog.all()[*at].path).ok());
        let neighbours: Vec<Artifact> =
            namesakes.filter(|other| folder_of(other).as_ref() == Some(&folder)).collect();
        match &neighbours[..] {
            [] => Some(id.clone()),
            [only] => Some(only.id().clone()),
            _ => None,
        }
    }
}
