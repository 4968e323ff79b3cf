//! Which claims cover some paths.

use super::snapshot::Snapshot;
use crate::model::{Id, Result, Slot, Time, layout};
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
    let wanted: Vec<(&String, Vec<Pattern>)> =
        paths.iter().map(|path| (path, Pattern::readings(path))).collect();
    let first_touching = |others: &[String]| {
        let others: Vec<Pattern> = others.iter().flat_map(|text| Pattern::readings(text)).collect();
        let touches = |pattern: &Pattern| others.iter().any(|other| other.touches(pattern));
        wanted.iter().find(|(_, readings)| readings.iter().any(touches)).map(|(path, _)| *path)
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
