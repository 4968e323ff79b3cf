//! Resolves the IDs in an imported record's text. Such a record refers to the others by the numbers
//! that they had before the import.

use std::cell::OnceCell;
use std::collections::HashMap;

use crate::ledger::Snapshot;
use crate::model::{Artifact, Id};
use crate::plan::Catalog;

/// A map from each ID before an import to the catalog positions of the artifacts that had it. It is
/// built on first use.
#[derive(Default)]
pub struct ImportedIds(OnceCell<HashMap<Id, Vec<usize>>>);

/// Returns the folder that an artifact was imported from, if it was imported.
fn folder_of(artifact: &Artifact) -> Option<String> {
    let origin = artifact.header_text("imported_from")?;
    Some(origin.rsplit_once('/').map_or("", |(folder, _)| folder).to_owned())
}

/// Maps each old ID to the catalog positions of the imported artifacts that had it.
fn by_old_id(catalog: &Catalog) -> HashMap<Id, Vec<usize>> {
    let mut found: HashMap<Id, Vec<usize>> = HashMap::new();
    for (at, summary) in catalog.all().iter().enumerate() {
        if let Some(Ok(old)) = summary.record.imported_id.as_deref().map(str::parse) {
            found.entry(old).or_default().push(at);
        }
    }
    found
}

impl ImportedIds {
    /// Returns the present ID of the artifact that the text of `source` calls `id`. If a record
    /// from the same folder had that ID before the import, it is that record's. Returns `None` if
    /// two had it.
    pub fn meant_by(
        &self,
        snapshot: &Snapshot,
        catalog: &Catalog,
        source: &Artifact,
        id: &Id,
    ) -> Option<Id> {
        let Some(folder) = folder_of(source) else { return Some(id.clone()) };
        let namesakes = self.0.get_or_init(|| by_old_id(catalog)).get(id).into_iter().flatten();
        let namesakes =
            namesakes.filter_map(|at| snapshot.artifact_at(&catalog.all()[*at].path).ok());
        let from_same_folder: Vec<Artifact> =
            namesakes.filter(|other| folder_of(other).as_ref() == Some(&folder)).collect();
        match &from_same_folder[..] {
            [] => Some(id.clone()),
            [only] => Some(only.id().clone()),
            _ => None,
        }
    }
}
