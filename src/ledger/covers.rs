//! Which claims cover some paths.

use super::snapshot::Snapshot;
use crate::model::{Id, Result, Slot, Time, layout};
use crate::plan::path_set::PathSet;
use crate::plan::pattern::Pattern;
use crate::plan::rules::Past;

pub struct Cover<'p> {
    pub id: Id,
    /// Live, or unreadable.
    pub slot: Slot,
    /// The first of the paths that it reserves, or that its artifact lists.
    pub path: &'p String,
}

pub fn claims_covering<'p>(
    snapshot: &Snapshot,
    paths: &'p [String],
    now: Time,
) -> Result<Vec<Cover<'p>>> {
    let readings: Vec<Vec<Pattern>> = paths.iter().map(|path| Pattern::readings(path)).collect();
    let numbered = readings.iter().enumerate();
    let wanted = PathSet::of(
        numbered.flat_map(|(at, readings)| readings.iter().map(move |reading| (at, reading))),
    );
    let first_touching = |others: &[String]| {
        let others = others.iter().flat_map(|text| Pattern::readings(text));
        others.filter_map(|other| wanted.touching(&other).min()).min().map(|at| &paths[at])
    };
    let mut covers = Vec::new();
    if paths.is_empty() {
        return Ok(covers);
    }
    for id in snapshot.claim_files()?.0 {
        let listed = first_touching(&snapshot.affected_by(&id));
        // Most claims reserve nothing, and need not be parsed.
        let bytes = snapshot.bytes(&layout::claim_path(&id))?.unwrap_or_default();
        if listed.is_none() && memchr::memmem::find(&bytes, b"files").is_none() {
            continue;
        }
        let slot = Slot::read(&id, &bytes, now);
        let path = listed.or_else(|| first_touching(&slot.live()?.files));
        covers.extend(path.filter(|_| !slot.is_free()).map(|path| Cover { id, slot, path }));
    }
    Ok(covers)
}
