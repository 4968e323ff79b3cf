//! The page that lists all artifacts, newest first.

use std::cmp::Reverse;
use std::collections::{BTreeSet, HashMap};

use serde::Serialize;

use super::page_data::{ArtifactCard, PageData};
use crate::model::work::State;
use crate::model::{Id, Kind, Result, Tag, Time};
use crate::plan::excerpt::Excerpt;

/// The data for the template of the list, with the values that its filters offer.
#[derive(Default, Serialize)]
pub struct IndexPage<'e> {
    entries: Vec<IndexEntry<'e>>,
    has_decisions: bool,
    kinds: BTreeSet<&'e str>,
    statuses: BTreeSet<String>,
    states: BTreeSet<State>,
    tags: BTreeSet<&'e str>,
}

/// One artifact in the list.
#[derive(Serialize)]
struct IndexEntry<'e> {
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

impl<'e> IndexPage<'e> {
    /// Gathers the list of all artifacts, each with the opening words of its text.
    pub fn load(data: &'e PageData) -> Result<Self> {
        let excerpts = data.snapshot.excerpts()?.into_iter();
        let mut excerpts: HashMap<Id, String> =
            excerpts.map(|Excerpt { id, text }| (id, text)).collect();
        let mut page = Self::default();
        for (at, summary) in data.catalog.all().iter().enumerate() {
            let record = &summary.record;
            let ArtifactCard { row, shown_status } = data.card(at);
            let entry = IndexEntry {
                id: &record.id,
                title: &record.title,
                kind: record.kind_name(),
                status: shown_status,
                state: row.state,
                tags: &record.tags,
                author: &record.author,
                date: record.decided_at.or(record.created_at),
                is_decision: record.kind.is_some_and(Kind::is_decision),
                opening: excerpts.remove(&record.id),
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
