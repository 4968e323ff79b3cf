//! The other artifacts on an artifact's page: its links in both directions, and its parts.

use std::collections::BTreeMap;

use serde::Serialize;

use super::edition::{Card, Edition, Mention};
use super::templates::Place;
use crate::model::work::State;
use crate::model::{Id, MaybeKnown, Record, Relation};
use crate::plan::hierarchy;
use crate::plan::work_state::WorkState;

/// What needs a person comes first.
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

#[derive(Serialize)]
pub struct Group<'e> {
    name: String,
    others: Vec<Other<'e>>,
}

#[derive(Serialize)]
struct Other<'e> {
    #[serde(flatten)]
    mention: Mention<'e>,
    card: Option<Card>,
    /// Why it is in its state, as HTML.
    reason: Option<String>,
}

fn group<'e>(edition: &'e Edition, name: String, ids: Vec<&Id>) -> Group<'e> {
    let around = edition.around(Place::AmongArtifacts, None);
    let other = |id: &Id| {
        let card = edition.catalog.position(id).map(|at| edition.card(at));
        let reason = card.as_ref().and_then(|card| Some(around.note(card.row.reason.as_ref()?)));
        Other { mention: edition.mention(id), card, reason }
    };
    Group { name, others: ids.into_iter().map(other).collect() }
}

/// Those that `step` leads to from an artifact, and on from those. Three steps reach from an epic
/// to the tasks of its RFCs, and keep a long chain from filling every page on it.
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

/// By state. A part that has none was accepted or retired, and goes by its status.
pub fn parts<'e>(edition: &'e Edition, at: usize) -> Vec<Group<'e>> {
    let catalog = &edition.catalog;
    let mut groups: BTreeMap<(usize, String), Vec<&Id>> = BTreeMap::new();
    for part in nearby(at, |at| catalog.family().parts(at)) {
        let record = &catalog.all()[part].record;
        let state = edition.standings[part].as_ref().map(WorkState::state);
        let rank = MOST_STUCK_FIRST.iter().position(|known| Some(*known) == state);
        let name = state.map_or_else(|| record.status_name(), |state| state.to_string());
        groups.entry((rank.unwrap_or(usize::MAX), name)).or_default().push(&record.id);
    }
    groups.into_iter().map(|((_, name), ids)| group(edition, name, ids)).collect()
}

/// Grouped by what they mean to this artifact. `successor` is what has in fact superseded it.
pub fn links<'e>(
    edition: &'e Edition,
    at: usize,
    record: &Record,
    successor: Option<&Id>,
) -> Vec<Group<'e>> {
    let catalog = &edition.catalog;
    let mut groups: BTreeMap<String, Vec<&Id>> = BTreeMap::new();
    let mut add = |name: String, id| groups.entry(name).or_default().push(id);
    for container in catalog.family().containers(at) {
        add("Part of".into(), catalog.all()[*container].id());
    }
    for link in record.links.iter().filter(|link| !hierarchy::is_containment(record, link)) {
        let is_proposal = link.relation == Relation::Supersedes
            && catalog.get(&link.target).is_some_and(|old| !old.record.status.is_terminal());
        let name = if is_proposal { "Would supersede".into() } else { names_of(&link.relation).0 };
        add(name, &link.target);
    }
    let parts = catalog.family().parts(at);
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
    groups.into_iter().map(|(name, ids)| group(edition, name, ids)).collect()
}

/// What a relation is called at its source, and at its target.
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
