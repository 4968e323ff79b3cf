//! Gives other tools' records their IDs in a ledger, and makes artifacts of them.

use std::collections::{HashMap, HashSet};

use serde_yaml::Value;

use super::earlier_imports;
use super::record::{Guess, ParsedSource, SourceRecord, Tie, Work};
use crate::model::text::{normalize, quoted, shorten};
use crate::model::thread::{Comment, MAX_COMMENT_BYTES};
use crate::model::work::{Delivery, Hold};
use crate::model::{
    Agent, Artifact, Document, Id, Kind, Link, Meta, Record, Relation, Result, Status, Tag, Time,
    Title, layout,
};
use crate::plan::adopt::Renumbered;
use crate::plan::markdown_links;

#[derive(Default)]
pub struct Converted {
    pub added: Vec<(Artifact, Vec<Comment>)>,
    /// Those that an earlier import brought, as they would be now.
    pub known: Vec<Known>,
    pub renumbered: Vec<Renumbered>,
    pub guessed: Vec<Guess>,
    pub warnings: Vec<String>,
}

pub struct Known {
    pub artifact: Artifact,
    pub comments: Vec<Comment>,
    /// Whether the user has now said what its status means.
    pub is_explained: bool,
}

/// The references of all records, by their positions.
#[derive(Default)]
struct Ties {
    links: HashMap<usize, Vec<(Relation, usize)>>,
    container: HashMap<usize, usize>,
    superseded_by: HashMap<usize, usize>,
}

/// `residents` are the artifacts that imports have brought, deleted ones too. `is_taken` says
/// whether an ID is in use, or ever was.
pub fn convert(
    reading: &ParsedSource,
    residents: &[Artifact],
    is_taken: impl Fn(&Id) -> bool,
    meta: &mut Meta,
    now: Time,
) -> Result<Converted> {
    let records = &reading.records;
    let mut fitted = Converted::default();
    let earlier = earlier_imports::earlier(reading, residents);
    let homes: Vec<Option<Id>> =
        earlier.iter().map(|home| home.map(|home| home.id().clone())).collect();
    let ids = assign_ids(records, &homes, is_taken, meta)?;
    let ties = Ties::of(records, &mut fitted.warnings);

    let mut built = Vec::new();
    for ((record, id), home) in records.iter().zip(&ids).zip(&earlier) {
        let mut artifact = build(record, id, now, &mut fitted.warnings)
            .map_err(|error| error.within(&record.place))?;
        artifact.path = home.map_or(artifact.path, |home| home.path.clone());
        built.push(artifact);
    }
    let paths: Vec<String> = built.iter().map(|artifact| artifact.path.clone()).collect();
    let paths = records
        .iter()
        .zip(&paths)
        .map(|(record, path)| (record.place.as_str(), path.as_str()))
        .collect();

    for (at, (record, mut artifact)) in records.iter().zip(built).enumerate() {
        let id = &ids[at];
        if record.body.contains("](") || record.body.contains("]:") {
            artifact.set_body(&follow_links(record, &paths))?;
        }
        if !record.is_known_by_file() {
            artifact.set("imported_source", &reading.source)?;
        }
        let links = ties.links.get(&at).into_iter().flatten();
        let links: Vec<Link> =
            links.map(|(relation, to)| Link::new(*relation, &ids[*to])).collect();
        artifact.set("links", links)?;
        artifact.set("part_of", ties.container.get(&at).map(|container| &ids[*container]))?;
        if let Some(by) = ties.superseded_by.get(&at) {
            // A proposal supersedes nothing until it is accepted.
            let successor = records[*by].status;
            let is_in_force = successor.status != Status::Draft && !successor.is_rejected;
            if is_in_force || record.status.status.is_terminal() {
                artifact.set("superseded_by", &ids[*by])?;
            }
            if is_in_force && record.status.status == Status::Active {
                artifact.set("status", Status::Superseded)?;
                let said = Some(format!("accepted, but {} supersedes it", records[*by].place));
                fitted.guessed.push(Guess {
                    file: record.place.clone(),
                    said,
                    taken_as: "superseded".into(),
                });
            }
        }

        let comments = record.comments.iter().flat_map(within_limit).collect();
        if homes[at].is_some() {
            fitted.known.push(Known { artifact, comments, is_explained: record.is_explained });
            continue;
        }
        if record.number.is_none_or(|number| *id != Id::Numbered(record.kind, number)) {
            let from = record.old_id.clone();
            let title = artifact.record().title.clone();
            fitted.renumbered.push(Renumbered {
                from,
                to: id.clone(),
                title,
                path: record.place.clone(),
            });
        }
        fitted.added.push((artifact, comments));
    }
    Ok(fitted)
}

/// Has each link to another record lead to that record's artifact.
fn follow_links(record: &SourceRecord, paths: &HashMap<&str, &str>) -> String {
    markdown_links::redirect(&record.body, |target| {
        let file = target.file().filter(|_| !target.is_picture)?;
        let mut parts: Vec<&str> = record.place.split('/').collect();
        parts.pop();
        for part in file.split('/').filter(|part| !["", "."].contains(part)) {
            match part {
                ".." => _ = parts.pop()?,
                name => parts.push(name),
            }
        }
        let place = parts.join("/");
        let path = paths.get(place.as_str()).or(paths.get(format!("{place}.md").as_str()))?;
        let section =
            target.address.split_once('#').map(|(_, name)| format!("#{}", name.replace(' ', "-")));
        Some(format!("../{}{}", layout::inside(path), section.unwrap_or_default()))
    })
}

/// Those that keep their numbers go first, so that no other takes one. The rest follow by age.
fn assign_ids(
    records: &[SourceRecord],
    homes: &[Option<Id>],
    is_taken: impl Fn(&Id) -> bool,
    meta: &mut Meta,
) -> Result<Vec<Id>> {
    let mut ids = homes.to_vec();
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
            ids[at] = Some(meta.take(records[at].kind)?);
        }
    }
    Ok(ids.into_iter().flatten().collect())
}

impl Ties {
    fn of(records: &[SourceRecord], warnings: &mut Vec<String>) -> Self {
        let mut by_name: HashMap<&str, Vec<usize>> = HashMap::new();
        for (at, record) in records.iter().enumerate() {
            record.names.iter().for_each(|name| by_name.entry(name).or_default().push(at));
        }
        let folder = |at: usize| records[at].place.rsplit_once('/').map(|(folder, _)| folder);

        let mut ties = Self::default();
        let mut waits = Vec::new();
        for (at, record) in records.iter().enumerate() {
            for reference in &record.references {
                let bearers = reference.names.iter().find_map(|name| by_name.get(name.as_str()));
                // Each subfolder may count from 1.
                let target = bearers.and_then(|all| {
                    all.iter().find(|other| folder(**other) == folder(at)).or(all.first())
                });
                match (reference.tie, target.copied().filter(|target| *target != at)) {
                    (Tie::PartOf | Tie::Milestone, Some(container)) => {
                        _ = ties.container.entry(at).or_insert(container)
                    }
                    (Tie::SupersededBy, Some(by)) => ties.supersede(at, by),
                    (Tie::Link(Relation::Supersedes), Some(old)) => ties.supersede(old, at),
                    (Tie::Link(Relation::BasedOn), Some(target)) => {
                        let is_for_parts =
                            records[target].kind == Kind::Epic && record.kind != Kind::Epic;
                        waits.push((at, target, is_for_parts))
                    }
                    (Tie::AfterParts, Some(target)) => waits.push((at, target, true)),
                    (Tie::Link(relation), Some(target)) => ties.link(at, relation, target),
                    (Tie::Milestone, None) => {}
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
        ties.keep_open(records, warnings);
        ties.add_waits(records, waits);
        ties
    }

    /// Here a task is done once its parts are. One that is open there must stay so, and so its parts
    /// only link to it.
    fn keep_open(&mut self, records: &[SourceRecord], warnings: &mut Vec<String>) {
        let is_open = |at: usize| {
            records[at].status.status == Status::Draft
                && !matches!(records[at].work, Work::Done { .. })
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

    /// A based_on link to an epic would mean being inside it, so that wait is for its parts.
    fn add_waits(&mut self, records: &[SourceRecord], waits: Vec<(usize, usize, bool)>) {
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
            let is_open = |part: &&usize| !matches!(records[**part].work, Work::Done { .. });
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
        document.put(own_key(key, value, &document), Some(value.clone()));
    }
    document.set_body(&record.body)?;

    let mut artifact = Artifact::new(layout::artifact_path(&Record::read(&document)?), document)?;
    let someone = |name: Option<&String>| {
        Agent::from_prose(name.or(record.author.as_ref()).unwrap_or(&record.origin))
    };
    let mut hold = |reason: &str| {
        let hold = Hold { by: someone(None), at: now, reason: shorten(reason, 200) };
        artifact.mark_work(|marks| marks.hold = Some(hold))
    };
    match &record.work {
        Work::Deferred(until) if *until > now => {
            hold(&format!("it was deferred until {}", until.day()))?
        }
        Work::Open | Work::Deferred(_) => {}
        Work::Held(reason) => hold(reason)?,
        Work::Done { by, at, note } => {
            let done = Delivery::new(someone(by.as_ref()), at.or(record.created_at).unwrap_or(now));
            artifact.set_tidy("done", Delivery { note: note.clone(), ..done })?;
        }
    }
    Ok(artifact)
}

/// Another tool's key keeps its name, unless we would take it for something else.
fn own_key(key: &Value, value: &Value, document: &Document) -> Value {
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

/// A longer comment becomes several.
fn within_limit(comment: &Comment) -> Vec<Comment> {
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
