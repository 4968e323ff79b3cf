//! Matches a source's records with the artifacts that an earlier import made of them, so that a
//! second import adds no duplicates.

use std::collections::{BTreeMap, HashMap, HashSet};

use super::checklist::SECTION_KEY;
use super::record::{CHECKLIST, ParsedSource, SourceRecord};
use crate::model::text::{folded, words};
use crate::model::{Artifact, Kind, Record};
use crate::plan::markdown_links;

/// Returns, for each record, the artifact that an earlier import made of it, if there is one.
pub fn find<'r>(
    parsed: &ParsedSource,
    imported_before: &'r [Artifact],
) -> Vec<Option<&'r Artifact>> {
    if parsed.records.iter().any(|record| record.origin == CHECKLIST) {
        return find_checklist_items(parsed, imported_before);
    }
    let key =
        |origin: &str, old_id: &str| (folder_and_name(origin).1.to_owned(), old_id.to_lowercase());
    let mut by_key: HashMap<_, Vec<(String, &Artifact)>> = HashMap::new();
    for imported in imported_before {
        if let Some((origin, old_id)) =
            imported.header_text("imported_from").zip(imported.record().imported_id.as_ref())
        {
            by_key.entry(key(&origin, old_id)).or_default().push((origin, imported));
        }
    }
    let matching = |record: &SourceRecord| {
        let candidates = by_key.get_mut(&key(&record.origin, &record.old_id))?;
        let is_match = |(origin, imported): &(String, &Artifact)| {
            is_same_record(parsed, record, origin, imported)
        };
        let in_place = candidates
            .iter()
            .position(|candidate| candidate.0 == record.origin && is_match(candidate));
        let at = in_place.or_else(|| candidates.iter().position(is_match))?;
        Some(candidates.remove(at).1)
    };
    let mut matches: Vec<_> = parsed.records.iter().map(matching).collect();

    // What is left may be a decision whose file has been renamed.
    let present: HashSet<&String> = parsed.records.iter().map(|record| &record.origin).collect();
    let mut gone: HashMap<String, Vec<(String, &Artifact)>> = HashMap::new();
    for (origin, imported) in
        by_key.into_values().flatten().filter(|(origin, _)| !present.contains(origin))
    {
        gone.entry(folder_and_name(&origin).0.to_owned()).or_default().push((origin, imported));
    }
    for (record, matching) in
        parsed.records.iter().zip(&mut matches).filter(|(_, matching)| matching.is_none())
    {
        let Some(candidates) = gone.get_mut(folder_and_name(&record.origin).0) else { continue };
        let renamed = candidates.iter().position(|(_, imported)| is_renamed(record, imported));
        *matching = renamed.map(|at| candidates.remove(at).1);
    }
    matches
}

/// Matches a checklist's items with the tasks that were imported from the same file, even if that
/// has been moved since.
fn find_checklist_items<'r>(
    parsed: &ParsedSource,
    imported_before: &'r [Artifact],
) -> Vec<Option<&'r Artifact>> {
    let mut by_file: BTreeMap<_, Vec<&Artifact>> = BTreeMap::new();
    for task in imported_before {
        if task.header_text("imported_from").as_deref() == Some(CHECKLIST) {
            by_file.entry(task.header_text("imported_source")).or_default().push(task);
        }
    }
    if let Some(tasks) = by_file.remove(&parsed.source) {
        return match_items(&parsed.records, tasks);
    }
    // Two short lists may be alike by chance, but not nearly all of a longer one.
    let is_same_list = |matches: &Vec<Option<&Artifact>>| {
        matches.len() >= 4 && 5 * matches.iter().flatten().count() >= 4 * matches.len()
    };
    let mut candidates = by_file.into_values().map(|tasks| match_items(&parsed.records, tasks));
    candidates.find(is_same_list).unwrap_or_else(|| vec![None; parsed.records.len()])
}

/// Returns the task that each item became, if any. The title and the heading count for more than the
/// label, since inserting an item renumbers those after it.
fn match_items<'r>(
    items: &[SourceRecord],
    mut unmatched: Vec<&'r Artifact>,
) -> Vec<Option<&'r Artifact>> {
    let without_numbers = |heading: &str| folded(heading).replace(|c: char| !c.is_alphabetic(), "");
    let has_heading = |item: &SourceRecord, task: &Artifact| {
        let heading = item.extras.get(SECTION_KEY).and_then(|heading| heading.as_str());
        heading.map(without_numbers)
            == task.header_text(SECTION_KEY).as_deref().map(without_numbers)
    };
    let has_label = |item: &SourceRecord, task: &Artifact| {
        task.record().imported_id.as_ref() == Some(&item.old_id)
    };
    let has_title =
        |item: &SourceRecord, task: &Artifact| folded(&task.record().title) == folded(&item.title);
    type Test<'t> = &'t dyn Fn(&SourceRecord, &Artifact) -> bool;
    let tests_from_surest: [Test; 4] = [
        &|item, task| has_label(item, task) && has_title(item, task) && has_heading(item, task),
        &|item, task| has_title(item, task) && has_heading(item, task),
        &has_title,
        &|item, task| {
            has_label(item, task)
                && has_heading(item, task)
                && is_reworded(&task.record().title, &item.title)
        },
    ];
    let mut matches = vec![None; items.len()];
    for is_same in tests_from_surest {
        for (item, task) in items.iter().zip(&mut matches).filter(|(_, task)| task.is_none()) {
            let at = unmatched.iter().position(|task| is_same(item, task));
            *task = at.map(|at| unmatched.remove(at));
        }
    }
    matches
}

/// Whether more than half of the words of the shorter title are in the other one too.
fn is_reworded(old: &str, new: &str) -> bool {
    let [old, new] = [old, new].map(|title| HashSet::<String>::from_iter(words(title).map(folded)));
    2 * old.intersection(&new).count() > old.len().min(new.len())
}

fn folder_and_name(origin: &str) -> (&str, &str) {
    origin.rsplit_once('/').unwrap_or(("", origin))
}

/// Whether a record and an artifact have the same body. The addresses of links are ignored, since
/// an import changes those.
fn has_same_text(record: &SourceRecord, imported: &Artifact) -> bool {
    let without_addresses =
        |text: &str| markdown_links::redirect(text.trim(), |_| Some(String::new()));
    without_addresses(&record.body) == without_addresses(imported.body())
}

/// Whether a decision record is the one that `imported` was made of, although its file has a new
/// name.
fn is_renamed(record: &SourceRecord, imported: &Artifact) -> bool {
    let Record { title, imported_id, .. } = imported.record();
    let has_title = *title == record.title;
    let has_id = imported_id.as_ref() == Some(&record.old_id);
    let is_in_our_repository = record.origin.starts_with('/');
    record.kind == Kind::Adr
        && (has_title || has_id)
        && ((has_title && has_id && is_in_our_repository) || has_same_text(record, imported))
}

/// Whether `imported`, which came from `origin`, was made of this record. The caller has found that
/// both have the same old ID and file name. That is not enough, since two projects may each have a
/// task-1 or an `0002-database.md`.
fn is_same_record(
    parsed: &ParsedSource,
    record: &SourceRecord,
    origin: &str,
    imported: &Artifact,
) -> bool {
    let Record { title, created_at, .. } = imported.record();
    let has_title = *title == record.title;
    let has_date = *created_at == record.created_at;
    if !record.is_identified_by_file() {
        // Two records may well be created on the same day, but hardly in the same second.
        let is_to_the_second = created_at.is_some_and(|at| at.unix() % 60 != 0);
        return match imported.header_text("imported_source") {
            source if source == parsed.source => has_title || has_date,
            None => has_title || (has_date && created_at.is_some()),
            Some(_) => {
                has_date && (is_to_the_second || (has_title && has_same_text(record, imported)))
            }
        };
    }
    let are_both_in_our_repository = origin.starts_with('/') && record.origin.starts_with('/');
    let is_in_place = origin == record.origin;
    let looks_alike = has_date && (has_title || (is_in_place && created_at.is_some()));
    (if are_both_in_our_repository { is_in_place } else { looks_alike })
        || has_same_text(record, imported)
}
