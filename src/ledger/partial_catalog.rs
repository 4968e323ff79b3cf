//! Builds a small catalog around one artifact, which is quicker than building the whole.

use std::collections::{HashMap, HashSet};

use super::index::RelationKey;
use super::snapshot::Snapshot;
use crate::model::{Artifact, Id, Record, Result};
use crate::plan::hierarchy::declared_containers;
use crate::plan::rules::LedgerView;
use crate::plan::{ArtifactSummary, Catalog};

/// The number of files beyond which the whole catalog is quicker.
const MOST_NEIGHBOURS: usize = 200;

/// Something that a catalog must be able to tell about an artifact.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum CatalogQuestion {
    /// Its backlinks and its score.
    Score,
    /// The containers that it is inside, and what it and they wait for.
    Waits,
    /// Whether its parts are done.
    Parts,
}

/// Returns a catalog with at least all that these questions about `artifact` need. It holds the
/// artifact as it is passed in, even if the ledger has another version.
pub fn catalog_for(
    snapshot: &Snapshot,
    artifact: &Artifact,
    questions: &[CatalogQuestion],
) -> Result<Catalog> {
    let mut catalog = match gather(snapshot, artifact.record(), questions)? {
        Some(summaries) => Catalog::new(summaries, Vec::new()),
        None => snapshot.catalog()?,
    };
    catalog.overlay(artifact);
    Ok(catalog)
}

/// Follows links outward from `start`, and returns the summaries that the questions need. Returns
/// None if there are too many, or a file is broken.
fn gather(
    snapshot: &Snapshot,
    start: &Record,
    questions: &[CatalogQuestion],
) -> Result<Option<Vec<ArtifactSummary>>> {
    let tables = snapshot.all_relations()?;
    if tables.iter().any(|table| table.has_broken()) {
        return Ok(None);
    }
    let mut loaded: HashMap<Id, Option<ArtifactSummary>> = HashMap::new();
    let mut asked: HashSet<(Id, CatalogQuestion)> =
        questions.iter().map(|question| (start.id.clone(), *question)).collect();
    let mut pending: Vec<(Record, CatalogQuestion)> =
        questions.iter().map(|question| (start.clone(), *question)).collect();
    while let Some((record, question)) = pending.pop() {
        let mut ids = Vec::new();
        if question != CatalogQuestion::Waits {
            let linking =
                tables.iter().flat_map(|table| RelationKey::To(&record.id).find_in(table));
            ids.extend(linking.map(|relations| relations.id).take(MOST_NEIGHBOURS + 1));
        }
        if question != CatalogQuestion::Parts {
            let linked = record.links.iter().map(|link| &link.target);
            ids.extend(linked.chain(declared_containers(&record)).cloned());
        }
        if loaded.len() + ids.len() > MOST_NEIGHBOURS {
            return Ok(None);
        }
        for id in ids {
            if !loaded.contains_key(&id) {
                loaded.insert(id.clone(), snapshot.find(&id)?.as_ref().map(ArtifactSummary::new));
            }
            let Some(Some(other)) = loaded.get(&id) else { continue };
            if let Some(next) = follow_up(&record, question, &other.record)
                && asked.insert((id, next))
            {
                pending.push((other.record.clone(), next));
            }
        }
    }
    Ok(Some(loaded.into_values().flatten().collect()))
}

/// Returns what must be asked about the neighbour `other`, if anything, to answer `question` about
/// `record`.
fn follow_up(
    record: &Record,
    question: CatalogQuestion,
    other: &Record,
) -> Option<CatalogQuestion> {
    let is_inside =
        |part: &Record, whole: &Record| declared_containers(part).any(|id| *id == whole.id);
    match question {
        // A score goes on only through what it depends on, and only while that is in force.
        CatalogQuestion::Score => {
            (record.links_to(&other.id) && other.status.is_in_force()).then_some(question)
        }
        CatalogQuestion::Waits if is_inside(record, other) => Some(question),
        CatalogQuestion::Waits => other.blocks().then_some(CatalogQuestion::Parts),
        CatalogQuestion::Parts => (is_inside(other, record) && other.blocks()).then_some(question),
    }
}
