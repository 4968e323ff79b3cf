//! Gives other tools' records their IDs in a ledger, and turns them into artifacts.

use std::collections::{HashMap, HashSet};

use serde_yaml::Value;

use super::earlier_imports;
use super::record::{GuessedStatus, ParsedSource, ReferenceKind, SourceRecord, SourceWork};
use super::record_links::RecordFiles;
use crate::model::text::{normalize, quoted, shorten};
use crate::model::thread::{Comment, MAX_COMMENT_BYTES};
use crate::model::work::{Assignment, Delivery, Hold};
use crate::model::{
    Agent, Artifact, Document, Id, Kind, Link, Meta, Record, Relation, Result, Status, Tag, Time,
    Title, layout,
};
use crate::plan::id_collisions::Renumbered;

/// The artifacts that a source's records have become, and what the report should say about them.
#[derive(Default)]
pub struct Converted {
    /// The artifacts that are new to the ledger, each with its comments.
    pub added: Vec<(Artifact, Vec<Comment>)>,
    /// The records that an earlier import has brought already.
    pub known: Vec<AlreadyImported>,
    pub renumbered: Vec<Renumbered>,
    pub guessed: Vec<GuessedStatus>,
    pub warnings: Vec<String>,
}

/// A record that an earlier import has brought, converted again from the source as it is now.
pub struct AlreadyImported {
    pub artifact: Artifact,
    pub comments: Vec<Comment>,
    /// Whether the user has now said what the record's status word means.
    pub is_explained: bool,
}

/// The references among all records, resolved. Each record is identified by its position in the
/// list.
#[derive(Default)]
struct ResolvedReferences {
    links: HashMap<usize, Vec<(Relation, usize)>>,
    container: HashMap<usize, usize>,
    superseded_by: HashMap<usize, usize>,
}

/// Turns a source's records into artifacts, with their IDs, links and containers.
///
/// `imported_before` are the artifacts that earlier imports have brought, including deleted ones.
/// `is_taken` says whether an ID is in use, or ever was. New numbers are taken from the counters in
/// `meta`.
pub fn convert(
    parsed: &ParsedSource,
    imported_before: &[Artifact],
    is_taken: impl Fn(&Id) -> bool,
    meta: &mut Meta,
    now: Time,
) -> Result<Converted> {
    let records = &parsed.records;
    let mut converted = Converted::default();
    let earlier = earlier_imports::find(parsed, imported_before);
    let earlier_ids: Vec<Option<Id>> = earlier
        .iter()
        .map(|earlier_artifact| {
            earlier_artifact.map(|earlier_artifact| earlier_artifact.id().clone())
        })
        .collect();
    let ids = assign_ids(records, &earlier_ids, is_taken, meta)?;
    let references = ResolvedReferences::resolve(records, &mut converted.warnings);

    let mut built = Vec::new();
    for ((record, id), earlier_artifact) in records.iter().zip(&ids).zip(&earlier) {
        let mut artifact = build(record, id, now, &mut converted.warnings)
            .map_err(|error| error.within(&record.place))?;
        artifact.path = earlier_artifact
            .map_or(artifact.path, |earlier_artifact| earlier_artifact.path.clone());
        built.push(artifact);
    }
    let paths: Vec<String> = built.iter().map(|artifact| artifact.path.clone()).collect();
    let places = records.iter().map(|record| record.place.as_str());
    let files = RecordFiles::new(&parsed.folder, places.zip(paths.iter().map(String::as_str)));

    for (at, (record, mut artifact)) in records.iter().zip(built).enumerate() {
        let id = &ids[at];
        if record.body.contains("](") || record.body.contains("]:") {
            artifact.set_body(&files.redirect_links(&record.place, &record.body))?;
        }
        if !record.is_identified_by_file() {
            artifact.set("imported_source", &parsed.source)?;
        }
        let links = references.links.get(&at).into_iter().flatten();
        let links: Vec<Link> =
            links.map(|(relation, to)| Link::new(*relation, &ids[*to])).collect();
        artifact.set("links", links)?;
        artifact.set("part_of", references.container.get(&at).map(|container| &ids[*container]))?;
        if let Some(by) = references.superseded_by.get(&at) {
            // A proposal supersedes nothing until it is accepted.
            let successor = records[*by].status;
            let is_in_force = successor.status != Status::Draft && !successor.is_rejected;
            if is_in_force || record.status.status.is_terminal() {
                artifact.set("superseded_by", &ids[*by])?;
            }
            if is_in_force && record.status.status == Status::Active {
                artifact.set("status", Status::Superseded)?;
                let said = Some(format!("accepted, but {} supersedes it", records[*by].place));
                converted.guessed.push(GuessedStatus {
                    file: record.place.clone(),
                    said,
                    taken_as: "superseded".into(),
                });
            }
        }

        let comments = record.comments.iter().flat_map(split_long_comment).collect();
        if earlier_ids[at].is_some() {
            converted.known.push(AlreadyImported {
                artifact,
                comments,
                is_explained: record.is_explained,
            });
            continue;
        }
        if record.number.is_none_or(|number| *id != Id::Numbered(record.kind, number)) {
            let from = record.old_id.clone();
            let title = artifact.record().title.clone();
            converted.renumbered.push(Renumbered {
                from,
                to: id.clone(),
                title,
                path: record.place.clone(),
            });
        }
        converted.added.push((artifact, comments));
    }
    Ok(converted)
}

/// Returns an ID for each record. A record keeps the ID from an earlier import, or else its own
/// number if that is free. The others get new numbers afterwards, oldest first, so that they cannot
/// take a number that another record could have kept.
fn assign_ids(
    records: &[SourceRecord],
    earlier_ids: &[Option<Id>],
    is_taken: impl Fn(&Id) -> bool,
    meta: &mut Meta,
) -> Result<Vec<Id>> {
    let mut ids = earlier_ids.to_vec();
    let mut kept = HashSet::new();
    for (record, id) in records.iter().zip(&mut ids).filter(|(_, id)| id.is_none()) {
        let wanted = record.number.map(|number| Id::Numbered(record.kind, number));
        *id = wanted.filter(|wanted| !is_taken(wanted) && kept.insert(wanted.clone()));
        id.iter().for_each(|id| meta.reserve(id));
    }

    let mut rest: Vec<usize> = (0..records.len()).filter(|at| ids[*at].is_none()).collect();
    rest.sort_by_key(|at| {
        (records[*at].number.is_none(), records[*at].number, records[*at].created_at)
    });
    for at in rest {
        while ids[at].as_ref().is_none_or(&is_taken) {
            ids[at] = Some(meta.allocate_id(records[at].kind)?);
        }
    }
    Ok(ids.into_iter().flatten().collect())
}

impl ResolvedReferences {
    /// Resolves every record's references by name, and warns of those that name no record.
    fn resolve(records: &[SourceRecord], warnings: &mut Vec<String>) -> Self {
        let mut by_name: HashMap<&str, Vec<usize>> = HashMap::new();
        for (at, record) in records.iter().enumerate() {
            record.names.iter().for_each(|name| by_name.entry(name).or_default().push(at));
        }
        let folder = |at: usize| records[at].place.rsplit_once('/').map(|(folder, _)| folder);

        let mut references = Self::default();
        let mut waits = Vec::new();
        for (at, record) in records.iter().enumerate() {
            for reference in &record.references {
                let records_with_name =
                    reference.names.iter().find_map(|name| by_name.get(name.as_str()));
                // Each subfolder may count from 1.
                let target = records_with_name.and_then(|all| {
                    all.iter().find(|other| folder(**other) == folder(at)).or(all.first())
                });
                match (reference.kind, target.copied().filter(|target| *target != at)) {
                    (ReferenceKind::PartOf | ReferenceKind::Milestone, Some(container)) => {
                        _ = references.container.entry(at).or_insert(container)
                    }
                    (ReferenceKind::SupersededBy, Some(by)) => references.supersede(at, by),
                    (ReferenceKind::Link(Relation::Supersedes), Some(old)) => {
                        references.supersede(old, at)
                    }
                    (ReferenceKind::Link(Relation::BasedOn), Some(target)) => {
                        let is_for_parts =
                            records[target].kind == Kind::Epic && record.kind != Kind::Epic;
                        waits.push((at, target, is_for_parts))
                    }
                    (ReferenceKind::AfterParts, Some(target)) => waits.push((at, target, true)),
                    (ReferenceKind::Link(relation), Some(target)) => {
                        references.link(at, relation, target)
                    }
                    (ReferenceKind::Milestone, None) => {}
                    (_, None) => {
                        let name = quoted(reference.names.first().map_or("", String::as_str));
                        warnings.push(format!(
                            "{}: it refers to {name}, which is not among the records",
                            record.place
                        ));
                    }
                }
            }
        }
        references.detach_parts_of_open_tasks(records, warnings);
        references.add_dependencies(records, waits);
        references
    }

    /// Takes the finished parts out of each task that is still open in the source, and links them
    /// to it instead. In forgeplan a task is done once all its parts are, so it would otherwise
    /// come in as done.
    fn detach_parts_of_open_tasks(&mut self, records: &[SourceRecord], warnings: &mut Vec<String>) {
        let is_open = |at: usize| {
            records[at].status.status == Status::Draft
                && !matches!(records[at].work, SourceWork::Done { .. })
        };
        let open_parts = self.container.iter().filter(|(part, _)| is_open(**part));
        let still_going: HashSet<usize> = open_parts.map(|(_, container)| *container).collect();
        let mut named = HashSet::new();
        for part in 0..records.len() {
            let Some(&task) = self.container.get(&part) else { continue };
            if records[task].kind == Kind::Task && is_open(task) && !still_going.contains(&task) {
                self.container.remove(&part);
                self.link(part, Relation::Informs, task);
                if named.insert(task) {
                    warnings.push(format!(
                        "{}: it is open though its parts are done, so they only link to it",
                        records[task].place
                    ));
                }
            }
        }
    }

    /// Adds a link for each dependency, given as the waiting record, its target, and whether it
    /// waits for the target's parts. A `based_on` link to an epic would mean being inside that
    /// epic, so such a record gets a link to each of the epic's unfinished parts.
    fn add_dependencies(&mut self, records: &[SourceRecord], waits: Vec<(usize, usize, bool)>) {
        const MOST_PARTS: usize = 200;
        let mut parts: HashMap<usize, Vec<usize>> = HashMap::new();
        for (part, container) in
            (0..records.len()).filter_map(|part| Some((part, *self.container.get(&part)?)))
        {
            parts.entry(container).or_default().push(part);
        }
        for (at, target, is_for_parts) in waits {
            if !is_for_parts {
                self.link(at, Relation::BasedOn, target);
                continue;
            }
            self.link(at, Relation::Informs, target);
            let is_open = |part: &&usize| !matches!(records[**part].work, SourceWork::Done { .. });
            let parts =
                parts.get(&target).filter(|parts| !parts.contains(&at)).into_iter().flatten();
            for part in parts.filter(is_open).take(MOST_PARTS) {
                self.link(at, Relation::BasedOn, *part);
            }
        }
    }

    fn supersede(&mut self, old: usize, by: usize) {
        self.superseded_by.entry(old).or_insert(by);
        self.link(by, Relation::Supersedes, old);
    }

    fn link(&mut self, from: usize, relation: Relation, to: usize) {
        let links = self.links.entry(from).or_default();
        if !links.contains(&(relation, to)) {
            links.push((relation, to));
        }
    }
}

/// Makes the artifact for one record, without its links and its container.
fn build(
    record: &SourceRecord,
    id: &Id,
    now: Time,
    warnings: &mut Vec<String>,
) -> Result<Artifact> {
    let title = Title::from_prose(&record.title).or_else(|_| Title::from_prose(&record.old_id))?;
    let (tags, odd_tags): (Vec<_>, Vec<_>) =
        record.tags.iter().partition(|tag| tag.parse::<Tag>().is_ok());
    let mut document = Document::default();
    document.set("id", id);
    document.set("kind", record.kind);
    document.set("title", &title);
    document.set("status", record.status.status);
    document.set("rejected", record.status.is_rejected.then_some(true));
    document.set("depth", record.kind.default_depth());
    document.set("author", &record.author);
    document.set("created_at", record.created_at);
    document.set("decided_at", record.decided_at);
    document.set("deciders", &record.deciders);
    document.set("tags", tags);
    document.set("priority", record.priority);
    document.set("imported_from", &record.origin);
    document.set("imported_id", &record.old_id);
    if !odd_tags.is_empty() || title.as_str() != record.title.trim() {
        warnings.push(format!(
            "{}: its title or a label does not fit; the header keeps it as it was",
            record.place
        ));
        document.set("imported_tags", odd_tags);
        document
            .set("imported_title", Some(&record.title).filter(|old| old.trim() != title.as_str()));
    }
    for (key, value) in &record.extras {
        document.put(header_key(key, value, &document), Some(value.clone()));
    }
    document.set_body(&record.body)?;

    let mut artifact = Artifact::new(layout::artifact_path(&Record::read(&document)?), document)?;
    let agent_named = |name: Option<&String>| {
        Agent::from_prose(name.or(record.author.as_ref()).unwrap_or(&record.origin))
    };
    let mut hold = |reason: &str| {
        let hold = Hold { by: agent_named(None), at: now, reason: shorten(reason, 200) };
        artifact.update_work(|work| work.hold = Some(hold))
    };
    match &record.work {
        SourceWork::Deferred(until) if *until > now => {
            hold(&format!("it was deferred until {}", until.day()))?
        }
        SourceWork::Open | SourceWork::Deferred(_) => {}
        SourceWork::Held(reason) => hold(reason)?,
        SourceWork::Done { by, at, note } => {
            let done =
                Delivery::new(agent_named(by.as_ref()), at.or(record.created_at).unwrap_or(now));
            artifact.set_tidy("done", Delivery { note: note.clone(), ..done })?;
        }
    }
    let is_open = record.status.status == Status::Draft && artifact.record().done.is_none();
    if let Some(name) = record.assignee.as_ref().filter(|_| is_open) {
        let of = Agent::from_prose(name.trim().trim_start_matches('@'));
        let assignment = Assignment { of, by: agent_named(None), at: now, answered_at: None };
        artifact.update_work(|work| work.assigned = Some(assignment))?;
    }
    Ok(artifact)
}

/// Returns the name under which the header keeps one of the other tool's keys. The key keeps its
/// name, unless forgeplan would misread it; then it gets the prefix `original_`.
fn header_key(key: &Value, value: &Value, document: &Document) -> Value {
    const SAME_MEANING: [&str; 4] = ["affected_files", "valid_until", "domain", "updated_at"];
    let name = key.as_str().unwrap_or_default().to_lowercase();
    if SAME_MEANING.contains(&name.as_str()) {
        let mut probe = document.clone();
        probe.put(key.clone(), Some(value.clone()));
        if Record::read(&probe).is_ok_and(|record| record.unknown.is_empty()) {
            return key.clone();
        }
    }
    let is_ours = Record::KEYS.contains(&name.as_str()) || document.get(key.clone()).is_some();
    if is_ours { format!("original_{name}").into() } else { key.clone() }
}

/// Splits a comment that is over the size limit into several comments.
fn split_long_comment(comment: &Comment) -> Vec<Comment> {
    let text = normalize(&comment.text);
    let mut rest = text.trim();
    let mut pieces = Vec::new();
    while !rest.is_empty() {
        let end = (0..=rest.len().min(MAX_COMMENT_BYTES))
            .rfind(|at| rest.is_char_boundary(*at))
            .unwrap_or(rest.len());
        pieces.push(Comment { text: rest[..end].to_owned(), ..comment.clone() });
        rest = &rest[end..];
    }
    pieces
}
