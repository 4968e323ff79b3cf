//! Which claims, and which work in review, cover some paths.

use super::index::{Hold, Key, Ties};
use super::snapshot::Snapshot;
use crate::model::{Id, Result, Slot, Time};
use crate::plan::path_set::PathSet;
use crate::plan::pattern::Pattern;

pub struct PathClaim<'p> {
    pub id: Id,
    /// Live, or unreadable.
    pub slot: Slot,
    /// The first of the paths that it reserves, or that its artifact lists.
    pub path: &'p String,
}

/// Each way to read each path, with that path's position.
fn readings(paths: &[String]) -> Vec<(usize, Pattern)> {
    let of_one = |(at, path): (usize, &String)| {
        Pattern::readings(path).into_iter().map(move |reading| (at, reading))
    };
    paths.iter().enumerate().flat_map(of_one).collect()
}

fn first_touching(wanted: &PathSet, others: &[Pattern]) -> Option<usize> {
    others.iter().filter_map(|other| wanted.touching(other).min()).min()
}

pub fn claims_covering<'p>(
    snapshot: &Snapshot,
    paths: &'p [String],
    now: Time,
) -> Result<Vec<PathClaim<'p>>> {
    let mut covers = Vec::new();
    if paths.is_empty() {
        return Ok(covers);
    }
    let readings = readings(paths);
    let wanted = PathSet::of(readings.iter().map(|(at, reading)| (*at, reading)));
    let mut holds = snapshot.holds()?;
    holds.retain(|hold| !hold.has_ended(now));
    let tables = snapshot.ties_in(&snapshot.folders_of(holds.iter().map(|hold| &hold.id)))?;

    for Hold { id, reserved, .. } in holds {
        let ties = tables.iter().find_map(|table| Key::Of(&id).ties(table).next());
        let listed = ties.map(|ties| ties.listed).unwrap_or_default();
        let first = first_touching(&wanted, &listed).or_else(|| first_touching(&wanted, &reserved));
        let Some(at) = first else { continue };
        let slot = snapshot.slot(&id, now)?;
        covers.extend((!slot.is_free()).then(|| PathClaim { id, slot, path: &paths[at] }));
    }
    Ok(covers)
}

/// The work in review that has any of these paths.
pub fn submitted_covering(snapshot: &Snapshot, paths: &[String]) -> Result<Vec<Id>> {
    let mut found = Vec::new();
    if paths.is_empty() {
        return Ok(found);
    }
    let readings = readings(paths);
    let wanted = PathSet::of(readings.iter().map(|(at, reading)| (*at, reading)));
    for table in snapshot.all_ties()? {
        for Ties { id, listed, kept, .. } in Key::InReview.ties(&table) {
            found.extend(listed.iter().chain(&kept).any(|path| wanted.touches(path)).then_some(id));
        }
    }
    Ok(found)
}
