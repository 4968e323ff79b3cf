//! A small catalog around one artifact, which is quicker to make than the whole.

use std::collections::HashSet;

use super::snapshot::Snapshot;
use crate::model::{Artifact, Result};
use crate::plan::rules::Past;
use crate::plan::{Catalog, Summary};

/// Beyond this many files, the whole catalog is quicker.
const MOST_NEIGHBOURS: usize = 200;

/// A catalog with at least all that an artifact's backlinks and score depend on.
pub fn catalog_around(snapshot: &Snapshot, artifact: &Artifact) -> Result<Catalog> {
    let Some(listings) = snapshot.all_listings()? else { return snapshot.catalog() };
    let mut summaries = Vec::new();
    let mut loaded = HashSet::from([artifact.id().clone()]);
    let mut followed = loaded.clone();
    let mut pending = vec![artifact.record().clone()];
    while let Some(record) = pending.pop() {
        let sources = listings.iter().flat_map(|listing| listing.linking_to(&record.id));
        let targets = record.links.iter().map(|link| link.target.clone());
        for id in sources.chain(targets) {
            if loaded.len() > MOST_NEIGHBOURS {
                return snapshot.catalog();
            }
            let Some(other) = snapshot.find(&id)? else { continue };
            // A score goes on only through what it depends on, and only while that is in force.
            let is_dependency = record.links_to(&id) && other.record().status.is_in_force();
            if is_dependency && followed.insert(id.clone()) {
                pending.push(other.record().clone());
            }
            if loaded.insert(id) {
                summaries.push(Summary::of(&other));
            }
        }
    }
    Ok(Catalog::new(summaries, Vec::new()))
}
