//! Groups the related artifacts that an artifact's page lists: its links in both directions, and
//! its parts.

use std::collections::BTreeMap;

use serde::Serialize;

use super::page_data::{ArtifactCard, Mention, PageData};
use super::templates::PageLocation;
use crate::model::work::State;
use crate::model::{Id, MaybeKnown, Record, Relation};
use crate::plan::hierarchy;
use crate::plan::work_state::WorkState;

/// The states in the order in which pages show them. Those that need a person come first.
pub const MOST_STUCK_FIRST: [State; 8] = [
    State::Held,
    State::Review,
    State::Proposed,
    State::Blocked,
    State::Claimed,
    State::Ready,
    State::Open,
    State::Done,
];

/// Related artifacts under one heading.
#[derive(Serialize)]
pub struct RelatedGroup<'e> {
    name: String,
    others: Vec<RelatedArtifact<'e>>,
}

/// One related artifact.
#[derive(Serialize)]
struct RelatedArtifact<'e> {
    #[serde(flatten)]
    mention: Mention<'e>,
    card: Option<ArtifactCard>,
    /// Why its work is in its state, as HTML.
    reason: Option<String>,
}

/// Makes a group with the heading `name` from a list of IDs.
fn group<'e>(data: &'e PageData, name: String, ids: Vec<&Id>) -> RelatedGroup<'e> {
    let resolver = data.link_resolver(PageLocation::AmongArtifacts, None);
    let other = |id: &Id| {
        let card = data.catalog.position(id).map(|at| data.card(at));
        let reason = card.as_ref().and_then(|card| Some(resolver.note(card.row.reason.as_ref()?)));
        RelatedArtifact { mention: data.mention(id), card, reason }
    };
    RelatedGroup { name, others: ids.into_iter().map(other).collect() }
}

/// Returns the catalog positions that are up to three `step`s away from `at`, such as its parts and
/// their parts. Three steps reach from an epic to the tasks of its RFCs, and keep a long chain from
/// filling every page on it.
pub fn nearby<'f>(at: usize, step: impl Fn(usize) -> &'f [usize]) -> Vec<usize> {
    let mut found = Vec::new();
    let mut last = vec![at];
    for _ in 0..3 {
        last = last.iter().flat_map(|at| step(*at)).copied().collect();
        last.sort_unstable();
        last.dedup();
        found.extend(&last);
    }
    found.sort_unstable();
    found.dedup();
    found
}

/// Returns an artifact's parts, grouped by their state. A part without a state has been accepted or
/// retired, and is grouped by its status.
pub fn parts<'e>(data: &'e PageData, at: usize) -> Vec<RelatedGroup<'e>> {
    let catalog = &data.catalog;
    let mut groups: BTreeMap<(usize, String), Vec<&Id>> = BTreeMap::new();
    for part in nearby(at, |at| catalog.hierarchy().parts(at)) {
        let record = &catalog.all()[part].record;
        let state = data.work_states[part].as_ref().map(WorkState::state);
        let rank = MOST_STUCK_FIRST.iter().position(|known| Some(*known) == state);
        let name = state.map_or_else(|| record.status_name(), |state| state.to_string());
        groups.entry((rank.unwrap_or(usize::MAX), name)).or_default().push(&record.id);
    }
    groups.into_iter().map(|((_, name), ids)| group(data, name, ids)).collect()
}

/// Returns an artifact's links in both directions, grouped by what they mean to this artifact.
/// `successor` is the artifact that has in fact superseded it.
pub fn links<'e>(
    data: &'e PageData,
    at: usize,
    record: &Record,
    successor: Option<&Id>,
) -> Vec<RelatedGroup<'e>> {
    let catalog = &data.catalog;
    let mut groups: BTreeMap<String, Vec<&Id>> = BTreeMap::new();
    let mut add = |name: String, id| groups.entry(name).or_default().push(id);
    for container in catalog.hierarchy().containers(at) {
        add("Part of".into(), catalog.all()[*container].id());
    }
    for link in record.links.iter().filter(|link| !hierarchy::is_containment(record, link)) {
        let is_proposal = link.relation == Relation::Supersedes
            && catalog.get(&link.target).is_some_and(|old| !old.record.status.is_terminal());
        let name = if is_proposal { "Would supersede".into() } else { names_of(&link.relation).0 };
        add(name, &link.target);
    }
    let parts = catalog.hierarchy().parts(at);
    let is_part = |id| catalog.position(id).is_some_and(|at| parts.binary_search(&at).is_ok());
    for (source, relation) in catalog.incoming(&record.id) {
        match source.id() {
            id if relation.is_blocking() && is_part(id) => {}
            id if *relation == Relation::Supersedes && Some(id) == successor => {
                add("Superseded by".into(), id);
            }
            id => add(names_of(relation).1, id),
        }
    }
    groups.into_iter().map(|(name, ids)| group(data, name, ids)).collect()
}

/// Returns the headings for a relation, as seen from its source and from its target.
fn names_of(relation: &MaybeKnown<Relation>) -> (String, String) {
    let (outgoing, incoming) = match relation.known() {
        Some(Relation::Informs) => ("Informs", "Informed by"),
        Some(Relation::BasedOn) => ("Based on", "Basis of"),
        Some(Relation::Supersedes) => ("Supersedes", "Proposed successor"),
        Some(Relation::Contradicts) => ("Contradicts", "Contradicted by"),
        Some(Relation::Refines) => ("Refines", "Refined by"),
        Some(Relation::Supports) => ("Supports", "Supported by"),
        None => return (format!("Links to ({relation})"), format!("Linked from ({relation})")),
    };
    (outgoing.into(), incoming.into())
}
