//! Which artifact an earlier import made of each record.

use std::collections::{HashMap, HashSet};

use super::record::{ParsedSource, SourceRecord};
use crate::model::{Artifact, Kind, Record};
use crate::plan::markdown_links;

pub fn earlier<'r>(reading: &ParsedSource, residents: &'r [Artifact]) -> Vec<Option<&'r Artifact>> {
    let key =
        |origin: &str, old_id: &str| (folder_and_name(origin).1.to_owned(), old_id.to_lowercase());
    let mut by_key: HashMap<_, Vec<(String, &Artifact)>> = HashMap::new();
    for resident in residents {
        if let Some((origin, old_id)) =
            resident.text("imported_from").zip(resident.record().imported_id.as_ref())
        {
            by_key.entry(key(&origin, old_id)).or_default().push((origin, resident));
        }
    }
    let home = |record: &SourceRecord| {
        let candidates = by_key.get_mut(&key(&record.origin, &record.old_id))?;
        let is_it = |(origin, resident): &(String, &Artifact)| {
            is_same_record(reading, record, origin, resident)
        };
        let in_place = candidates
            .iter()
            .position(|candidate| candidate.0 == record.origin && is_it(candidate));
        let at = in_place.or_else(|| candidates.iter().position(is_it))?;
        Some(candidates.remove(at).1)
    };
    let mut homes: Vec<_> = reading.records.iter().map(home).collect();

    // What is left may be a decision whose file has been renamed.
    let present: HashSet<&String> = reading.records.iter().map(|record| &record.origin).collect();
    let mut gone: HashMap<String, Vec<(String, &Artifact)>> = HashMap::new();
    for (origin, resident) in
        by_key.into_values().flatten().filter(|(origin, _)| !present.contains(origin))
    {
        gone.entry(folder_and_name(&origin).0.to_owned()).or_default().push((origin, resident));
    }
    for (record, home) in reading.records.iter().zip(&mut homes).filter(|(_, home)| home.is_none())
    {
        let Some(candidates) = gone.get_mut(folder_and_name(&record.origin).0) else { continue };
        let renamed = candidates.iter().position(|(_, resident)| is_renamed(record, resident));
        *home = renamed.map(|at| candidates.remove(at).1);
    }
    homes
}

fn folder_and_name(origin: &str) -> (&str, &str) {
    origin.rsplit_once('/').unwrap_or(("", origin))
}

/// An import changes where links lead, and nothing else.
fn has_same_text(record: &SourceRecord, resident: &Artifact) -> bool {
    let without_addresses =
        |text: &str| markdown_links::redirect(text.trim(), |_| Some(String::new()));
    without_addresses(&record.body) == without_addresses(resident.body())
}

fn is_renamed(record: &SourceRecord, resident: &Artifact) -> bool {
    let Record { title, imported_id, .. } = resident.record();
    let has_title = *title == record.title;
    let has_id = imported_id.as_ref() == Some(&record.old_id);
    let is_in_our_repository = record.origin.starts_with('/');
    record.kind == Kind::Adr
        && (has_title || has_id)
        && ((has_title && has_id && is_in_our_repository) || has_same_text(record, resident))
}

/// The two have the same old ID and file name. But two projects may each have a task-1, or an
/// `0002-database.md`.
fn is_same_record(
    reading: &ParsedSource,
    record: &SourceRecord,
    origin: &str,
    resident: &Artifact,
) -> bool {
    let Record { title, created_at, .. } = resident.record();
    let has_title = *title == record.title;
    let has_date = *created_at == record.created_at;
    if !record.is_known_by_file() {
        // Two records may well be of one day, but hardly of one second.
        let is_to_the_second = created_at.is_some_and(|at| at.unix() % 60 != 0);
        return match resident.text("imported_source") {
            source if source == reading.source => has_title || has_date,
            None => has_title || (has_date && created_at.is_some()),
            Some(_) => {
                has_date && (is_to_the_second || (has_title && has_same_text(record, resident)))
            }
        };
    }
    let are_both_in_our_repository = origin.starts_with('/') && record.origin.starts_with('/');
    let is_in_place = origin == record.origin;
    let looks_alike = has_date && (has_title || (is_in_place && created_at.is_some()));
    (if are_both_in_our_repository { is_in_place } else { looks_alike })
        || has_same_text(record, resident)
}
