//! Finds the claims, and the work in review, that cover some paths.

use super::index::{ClaimSummary, RelationKey, Relations};
use super::snapshot::Snapshot;
use crate::model::{Id, Result, Slot, Time};
use crate::plan::path_set::PathSet;
use crate::plan::pattern::Pattern;

/// A claim that covers one of the paths that were asked about.
pub struct PathClaim<'p> {
    pub id: Id,
    /// The claim, which is live or unreadable.
    pub slot: Slot,
    /// The first of the paths asked about that its artifact lists, or else that the claim reserves.
    pub path: &'p String,
}

/// Returns each pattern that a path may stand for, with that path's position in `paths`.
fn readings(paths: &[String]) -> Vec<(usize, Pattern)> {
    let mut readings = Vec::new();
    for (position, path) in paths.iter().enumerate() {
        readings
            .extend(Pattern::interpretations(path).into_iter().map(|reading| (position, reading)));
    }
    readings
}

/// Returns the position of the first wanted path that overlaps any of `others`.
fn first_touching(wanted: &PathSet, others: &[Pattern]) -> Option<usize> {
    others.iter().filter_map(|other| wanted.touching(other).min()).min()
}

/// Returns the live or unreadable claims that reserve any of these paths, or whose artifact lists
/// one.
pub fn claims_covering<'p>(
    snapshot: &Snapshot,
    paths: &'p [String],
    now: Time,
) -> Result<Vec<PathClaim<'p>>> {
    let mut found = Vec::new();
    if paths.is_empty() {
        return Ok(found);
    }
    let readings = readings(paths);
    let wanted = PathSet::new(readings.iter().map(|(position, reading)| (*position, reading)));
    let mut claims = snapshot.claim_summaries()?;
    claims.retain(|claim| !claim.has_expired(now));
    let tables =
        snapshot.relations_in(&snapshot.folders_of(claims.iter().map(|claim| &claim.id)))?;

    for ClaimSummary { id, reserved, .. } in claims {
        let relations = tables.iter().find_map(|table| RelationKey::Of(&id).find_in(table).next());
        let listed = relations.map(|relations| relations.listed).unwrap_or_default();
        let first = first_touching(&wanted, &listed).or_else(|| first_touching(&wanted, &reserved));
        let Some(position) = first else { continue };
        let slot = snapshot.slot(&id, now)?;
        if !slot.is_free() {
            found.push(PathClaim { id, slot, path: &paths[position] });
        }
    }
    Ok(found)
}

/// Returns the IDs of the work in review that lists, or had reserved, any of these paths.
pub fn submitted_covering(snapshot: &Snapshot, paths: &[String]) -> Result<Vec<Id>> {
    let mut found = Vec::new();
    if paths.is_empty() {
        return Ok(found);
    }
    let readings = readings(paths);
    let wanted = PathSet::new(readings.iter().map(|(at, reading)| (*at, reading)));
    for table in snapshot.all_relations()? {
        for Relations { id, listed, kept, .. } in RelationKey::InReview.find_in(&table) {
            if listed.iter().chain(&kept).any(|path| wanted.touches(path)) {
                found.push(id);
            }
        }
    }
    Ok(found)
}
