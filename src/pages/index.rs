//! The list of artifacts: what `list` answers, newest first.

use std::cmp::Reverse;
use std::collections::{BTreeSet, HashMap};

use serde::Serialize;

use super::edition::{Card, Edition};
use crate::model::work::State;
use crate::model::{Id, Kind, Result, Tag, Time};
use crate::plan::excerpt::Excerpt;

#[derive(Default, Serialize)]
pub struct Page<'e> {
    entries: Vec<Entry<'e>>,
    has_decisions: bool,
    kinds: BTreeSet<&'e str>,
    statuses: BTreeSet<String>,
    states: BTreeSet<State>,
    tags: BTreeSet<&'e str>,
}

#[derive(Serialize)]
struct Entry<'e> {
    id: &'e Id,
    title: &'e str,
    kind: &'e str,
    status: Option<String>,
    state: Option<State>,
    tags: &'e [Tag],
    author: &'e Option<String>,
    date: Option<Time>,
    is_decision: bool,
    opening: Option<String>,
}

impl<'e> Page<'e> {
    pub fn of(edition: &'e Edition) -> Result<Self> {
        let openings = edition.snapshot.openings()?.into_iter();
        let mut openings: HashMap<Id, String> =
            openings.map(|Excerpt { id, text }| (id, text)).collect();
        let mut page = Self::default();
        for (at, summary) in edition.catalog.all().iter().enumerate() {
            let record = &summary.record;
            let Card { row, shown_status } = edition.card(at);
            let entry = Entry {
                id: &record.id,
                title: &record.title,
                kind: record.kind_name(),
                status: shown_status,
                state: row.state,
                tags: &record.tags,
                author: &record.author,
                date: record.decided_at.or(record.created_at),
                is_decision: record.kind.is_some_and(Kind::is_decision),
                opening: openings.remove(&record.id),
            };
            page.has_decisions |= entry.is_decision;
            page.kinds.insert(entry.kind);
            page.statuses.extend(entry.status.clone());
            page.states.extend(entry.state);
            page.tags.extend(entry.tags.iter().map(Tag::as_str));
            page.entries.push(entry);
        }
        page.entries.sort_by_key(|entry| Reverse((entry.date, entry.id)));
        Ok(page)
    }
}
