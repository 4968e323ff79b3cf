//! The state of the work on each artifact, with the reason for it.

use std::collections::BTreeMap;
use std::fmt;

use super::overlap::{Overlaps, Threshold};
use super::stop::Stop;
use super::{ArtifactSummary, Catalog, graph};
use crate::model::text::{one_line, sample, shorten};
use crate::model::work::State;
use crate::model::{Agent, Id, Kind, Slot, Status};

#[derive(Clone, Debug, PartialEq)]
pub enum WorkState {
    Finished,
    Claimed(Agent),
    /// Its claim cannot be read, and so cannot be taken for free.
    Unreadable,
    /// With who submitted it.
    InReview(Agent),
    /// Reviews were asked for. These people have not answered yet.
    Asked(Vec<Agent>),
    Proposed,
    /// `with` is the container whose hold it shares.
    Held {
        reason: String,
        with: Option<Id>,
    },
    Open {
        done: usize,
        parts: usize,
    },
    /// Its header has a value that we cannot read, under this key.
    NotUnderstood(String),
    /// A person has stopped it or, if there is an ID, that container of it.
    Stopped(Option<Id>, Stop),
    /// It is still a template that nobody has filled in, which `run` does not take.
    Unfilled,
    Blocked(Vec<Id>),
    /// Its files are under the claim on another ID.
    Covered(Id),
    /// Its files are those of work that is in review, and not yet merged.
    Behind(Id),
    /// Ready, but for someone other than the agent who asks.
    Assigned(Agent),
    Ready,
}

impl WorkState {
    pub fn state(&self) -> State {
        match self {
            Self::Finished => State::Done,
            Self::Claimed(_) | Self::Unreadable => State::Claimed,
            Self::InReview(_) | Self::Asked(_) => State::Review,
            Self::Proposed => State::Proposed,
            Self::Held { .. } => State::Held,
            Self::Open { .. } => State::Open,
            Self::Stopped(..)
            | Self::Unfilled
            | Self::NotUnderstood(_)
            | Self::Blocked(_)
            | Self::Covered(_)
            | Self::Behind(_) => State::Blocked,
            Self::Ready | Self::Assigned(_) => State::Ready,
        }
    }
}

impl fmt::Display for WorkState {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let short = |text: &str| shorten(&one_line(text), 200);
        match self {
            Self::Finished => write!(f, "finished"),
            Self::Claimed(agent) => write!(f, "claimed by {agent}"),
            Self::Unreadable => write!(f, "its claim is unreadable"),
            Self::InReview(agent) => write!(f, "in review, from {agent}"),
            Self::Asked(waiting) if waiting.is_empty() => {
                write!(f, "in review, with every verdict in")
            }
            Self::Asked(waiting) => write!(f, "in review, waiting for {}", sample(waiting)),
            Self::Proposed => write!(f, "proposed"),
            Self::Held { reason, with: None } => write!(f, "held: {}", short(reason)),
            Self::Held { reason, with: Some(id) } => write!(f, "held with {id}: {}", short(reason)),
            Self::Open { parts: 0, .. } => write!(f, "an epic with no parts"),
            Self::Open { done, parts } => write!(f, "{done} of {parts} parts done"),
            Self::NotUnderstood(key) => write!(f, "this forgeplan cannot read its `{key}`"),
            Self::Stopped(container, stop) => f.write_str(&stop.describe(container.as_ref())),
            Self::Unfilled => write!(f, "its template is not filled in"),
            Self::Blocked(blockers) => write!(f, "blocked by {}", sample(blockers)),
            Self::Covered(id) => write!(f, "its files are under the claim on {id}"),
            Self::Behind(id) => write!(f, "its files are those of {id}, which is in review"),
            Self::Assigned(agent) => write!(f, "assigned to {agent}"),
            Self::Ready => write!(f, "ready"),
        }
    }
}

/// The paths that a claim covers: those that it reserves, and those that its artifact lists.
pub fn covered_by(slot: &Slot, summary: Option<&ArtifactSummary>) -> Vec<String> {
    let reserved = slot.live().into_iter().flat_map(|claim| &claim.files);
    reserved.chain(summary.into_iter().flat_map(|summary| &summary.files)).cloned().collect()
}

/// Only drafts, finished work and what has parts have a state.
pub fn has_state(catalog: &Catalog, at: usize) -> bool {
    let record = &catalog.all()[at].record;
    record.status == Status::Draft
        || record.done.is_some()
        || (record.is_current() && record.work().open_asks().next().is_some())
        || !catalog.family().parts(at).is_empty()
}

/// How many of its parts were rejected or retired before anyone finished them.
pub fn dropped(catalog: &Catalog, at: usize) -> usize {
    let parts = catalog.family().parts(at).iter().map(|part| &catalog.all()[*part].record);
    parts.filter(|part| part.status.is_terminal() && part.done.is_none()).count()
}

/// How many of its parts are done, and how many it has.
pub fn progress(catalog: &Catalog, at: usize) -> (usize, usize) {
    let parts = catalog.family().parts(at);
    let settled = parts.iter().filter(|part| !graph::is_pending(catalog, **part)).count();
    (settled.saturating_sub(dropped(catalog, at)), parts.len())
}

#[derive(Clone, Copy)]
pub struct StateRules {
    pub threshold: Threshold,
    /// Whether an epic with no parts is work like any other.
    pub takes_epics: bool,
    /// Whether a draft ADR is, and not a proposal.
    pub takes_adrs: bool,
}

impl Default for StateRules {
    fn default() -> Self {
        Self { threshold: Threshold::ANY, takes_epics: false, takes_adrs: false }
    }
}

/// The standing of each artifact in the catalog that has a state.
pub fn of_all(catalog: &Catalog, claims: &BTreeMap<Id, Slot>) -> Vec<Option<WorkState>> {
    let chosen: Vec<usize> =
        (0..catalog.all().len()).filter(|at| has_state(catalog, *at)).collect();
    let mut all = vec![None; catalog.all().len()];
    for (at, standing) in chosen.iter().zip(of(catalog, claims, &chosen, StateRules::default())) {
        all[*at] = Some(standing);
    }
    all
}

/// The standing of the artifacts at these positions.
pub fn of(
    catalog: &Catalog,
    claims: &BTreeMap<Id, Slot>,
    chosen: &[usize],
    rules: StateRules,
) -> Vec<WorkState> {
    let mut standings: Vec<WorkState> =
        chosen.iter().map(|at| apart_from_files(catalog, claims, *at, rules)).collect();
    let mut covers: Vec<(&Id, Vec<String>)> = (claims.iter().filter(|(_, slot)| !slot.is_free()))
        .map(|(id, slot)| (id, covered_by(slot, catalog.get(id))))
        .collect();
    let claimed = covers.len();
    covers.extend(catalog.all().iter().filter_map(|summary| {
        let reserved = summary.record.in_review()?.files.iter().flatten();
        Some((summary.id(), reserved.chain(&summary.files).cloned().collect()))
    }));
    if covers.iter().all(|(_, files)| files.is_empty()) {
        return standings;
    }
    let ready: Vec<usize> =
        (0..chosen.len()).filter(|index| standings[*index] == WorkState::Ready).collect();
    let files = ready.iter().map(|index| &catalog.all()[chosen[*index]].files[..]);
    let overlaps = Overlaps::new(covers.iter().map(|(_, files)| &files[..]).chain(files));
    let mut under_claim = overlaps.group();
    for cover in (0..covers.len()).filter(|cover| !covers[*cover].1.is_empty()) {
        under_claim.add(cover);
    }
    for (list, index) in (covers.len()..).zip(ready) {
        // A claim on a container does not cover its parts.
        let is_outside = |cover: usize| {
            let above = catalog.family().above(chosen[index]);
            catalog.position(covers[cover].0).is_none_or(|holder| !above.contains(&holder))
        };
        if let Some(cover) = under_claim.conflict_among(list, rules.threshold, is_outside) {
            let by = covers[cover].0.clone();
            standings[index] =
                if cover < claimed { WorkState::Covered(by) } else { WorkState::Behind(by) };
        }
    }
    standings
}

fn apart_from_files(
    catalog: &Catalog,
    claims: &BTreeMap<Id, Slot>,
    at: usize,
    rules: StateRules,
) -> WorkState {
    let record = &catalog.all()[at].record;
    match claims.get(&record.id) {
        _ if catalog.family().is_done(at) => return WorkState::Finished,
        Some(Slot::Live(claim)) => return WorkState::Claimed(claim.agent_id.clone()),
        Some(Slot::Unreadable(_)) => return WorkState::Unreadable,
        _ => {}
    }
    match (&record.work().review, &record.work().hold) {
        (Some(_), Some(hold)) => {
            return WorkState::Held { reason: hold.reason.clone(), with: None };
        }
        (Some(review), None) => return WorkState::InReview(review.by.clone()),
        (None, _) => {}
    }
    if !record.work().asks().is_empty() {
        return WorkState::Asked(record.work().open_asks().map(|ask| ask.of.clone()).collect());
    }
    for holder in std::iter::once(at).chain(catalog.family().givers(at)) {
        let held = &catalog.all()[holder].record;
        if let Some(hold) = &held.work().hold {
            let with = (holder != at).then(|| held.id.clone());
            return WorkState::Held { reason: hold.reason.clone(), with };
        }
    }
    let (done, parts) = progress(catalog, at);
    if parts > 0 || (record.is(Kind::Epic) && !rules.takes_epics) {
        return WorkState::Open { done, parts };
    }
    if let Some(value) = record.unknown.iter().find(|value| value.may_hold_work) {
        return WorkState::NotUnderstood(value.key.clone());
    }
    match graph::blockers(catalog, record) {
        none if none.is_empty() && record.is(Kind::Adr) && !rules.takes_adrs => WorkState::Proposed,
        none if none.is_empty() => WorkState::Ready,
        blockers => WorkState::Blocked(blockers),
    }
}
