//! Derives the state of the work on each artifact, with the reason for it.

use std::collections::BTreeMap;
use std::fmt;

use super::overlap::{Overlaps, Threshold};
use super::stop::Stop;
use super::{ArtifactSummary, Catalog, graph};
use crate::model::text::{one_line, sample, shorten};
use crate::model::work::State;
use crate::model::{Agent, Id, Kind, Slot, Status};

/// The state of the work on an artifact, with the details that explain it. `State` is its coarser
/// form.
#[derive(Clone, Debug, PartialEq)]
pub enum WorkState {
    Finished,
    Claimed(Agent),
    /// Its claim file cannot be read, so it must not be treated as free.
    Unreadable,
    /// This agent has submitted it for review.
    InReview(Agent),
    /// Reviews were asked for. These people have not answered yet.
    Asked(Vec<Agent>),
    /// It is a draft ADR, which people decide and agents do not take.
    Proposed,
    /// It is on hold. `with` is the container whose hold it inherits, if the hold is not its own.
    Held {
        reason: String,
        with: Option<Id>,
    },
    /// It is a container, whose parts are the work. `done` of its `parts` are done.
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
    /// It waits for these unfinished dependencies.
    Blocked(Vec<Id>),
    /// Its files are under the claim on another ID.
    Covered(Id),
    /// Its files are those of work that is in review, and not yet merged.
    Behind(Id),
    /// It is ready, but is assigned to this person, who is not the agent that asks.
    Assigned(Agent),
    Ready,
}

impl WorkState {
    /// Returns the coarse state, without the reason.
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

    /// Whether the state's description includes the name of its coarse state, as "claimed by Ana"
    /// does.
    pub fn describes_itself(&self) -> bool {
        matches!(
            self,
            Self::Claimed(_)
                | Self::InReview(_)
                | Self::Asked(_)
                | Self::Held { .. }
                | Self::Blocked(_)
        )
    }

    /// Returns the opening words of the description if they only repeat the state's name.
    pub fn lead(&self) -> &'static str {
        match self {
            Self::InReview(_) | Self::Asked(_) => "in review, ",
            Self::Held { with: None, .. } => "held: ",
            _ => "",
        }
    }
}

impl fmt::Display for WorkState {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let short = |text: &str| shorten(&one_line(text), 200);
        f.write_str(self.lead())?;
        match self {
            Self::Finished => write!(f, "finished"),
            Self::Claimed(agent) => write!(f, "claimed by {agent}"),
            Self::Unreadable => write!(f, "its claim is unreadable"),
            Self::InReview(agent) => write!(f, "from {agent}"),
            Self::Asked(waiting) if waiting.is_empty() => {
                write!(f, "with every verdict in")
            }
            Self::Asked(waiting) => write!(f, "waiting for {}", sample(waiting)),
            Self::Proposed => write!(f, "proposed"),
            Self::Held { reason, with: None } => f.write_str(&short(reason)),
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

/// Returns the paths that a claim covers: those that it reserves, and those that its artifact
/// lists.
pub fn covered_by(slot: &Slot, summary: Option<&ArtifactSummary>) -> Vec<String> {
    let reserved = slot.live().into_iter().flat_map(|claim| &claim.files);
    reserved.chain(summary.into_iter().flat_map(|summary| &summary.files)).cloned().collect()
}

/// Whether an artifact has a work state: it is a draft, is finished, awaits a review, or has parts.
pub fn has_state(catalog: &Catalog, at: usize) -> bool {
    let record = &catalog.all()[at].record;
    record.status == Status::Draft
        || record.done.is_some()
        || (record.is_current() && record.work().open_review_requests().next().is_some())
        || !catalog.hierarchy().parts(at).is_empty()
}

/// Counts an artifact's parts that were rejected or retired before anyone finished them.
pub fn dropped(catalog: &Catalog, at: usize) -> usize {
    let parts = catalog.hierarchy().parts(at).iter().map(|part| &catalog.all()[*part].record);
    parts.filter(|part| part.status.is_terminal() && part.done.is_none()).count()
}

/// Returns how many of an artifact's parts are done, and how many it has. Dropped parts count only
/// in the total.
pub fn progress(catalog: &Catalog, at: usize) -> (usize, usize) {
    let parts = catalog.hierarchy().parts(at);
    let settled = parts.iter().filter(|part| !graph::is_pending(catalog, **part)).count();
    (settled.saturating_sub(dropped(catalog, at)), parts.len())
}

/// The options that decide which work counts as ready.
#[derive(Clone, Copy)]
pub struct StateRules {
    /// How far the files of some work may overlap those of other work before it has to wait.
    pub threshold: Threshold,
    /// Whether an epic with no parts is work like any other.
    pub takes_epics: bool,
    /// Whether a draft ADR is work like any other, and not a proposal.
    pub takes_adrs: bool,
}

impl Default for StateRules {
    fn default() -> Self {
        Self { threshold: Threshold::ANY, takes_epics: false, takes_adrs: false }
    }
}

/// Returns the work state of every artifact by position, or None for one that has no state.
pub fn for_all(catalog: &Catalog, claims: &BTreeMap<Id, Slot>) -> Vec<Option<WorkState>> {
    let chosen: Vec<usize> =
        (0..catalog.all().len()).filter(|at| has_state(catalog, *at)).collect();
    let mut all = vec![None; catalog.all().len()];
    for (at, state) in
        chosen.iter().zip(for_positions(catalog, claims, &chosen, StateRules::default()))
    {
        all[*at] = Some(state);
    }
    all
}

/// Returns the work states of the artifacts at the `chosen` positions, in that order. Work that is
/// otherwise ready has to wait if its files overlap those of a claim or of a submission in review.
pub fn for_positions(
    catalog: &Catalog,
    claims: &BTreeMap<Id, Slot>,
    chosen: &[usize],
    rules: StateRules,
) -> Vec<WorkState> {
    let mut states: Vec<WorkState> =
        chosen.iter().map(|at| state_ignoring_files(catalog, claims, *at, rules)).collect();
    // The files of each claim come first, and then those of each submission in review.
    let mut in_use: Vec<(&Id, Vec<String>)> = (claims.iter().filter(|(_, slot)| !slot.is_free()))
        .map(|(id, slot)| (id, covered_by(slot, catalog.get(id))))
        .collect();
    let claim_count = in_use.len();
    in_use.extend(catalog.all().iter().filter_map(|summary| {
        let reserved = summary.record.in_review()?.files.iter().flatten();
        Some((summary.id(), reserved.chain(&summary.files).cloned().collect()))
    }));
    if in_use.iter().all(|(_, files)| files.is_empty()) {
        return states;
    }
    let ready: Vec<usize> =
        (0..chosen.len()).filter(|index| states[*index] == WorkState::Ready).collect();
    let files = ready.iter().map(|index| &catalog.all()[chosen[*index]].files[..]);
    let overlaps = Overlaps::new(in_use.iter().map(|(_, files)| &files[..]).chain(files));
    let mut taken = overlaps.group();
    for entry in (0..in_use.len()).filter(|entry| !in_use[*entry].1.is_empty()) {
        taken.add(entry);
    }
    for (list, index) in (in_use.len()..).zip(ready) {
        // A claim on a container does not cover its parts.
        let is_outside = |entry: usize| {
            let above = catalog.hierarchy().ancestors(chosen[index]);
            catalog.position(in_use[entry].0).is_none_or(|position| !above.contains(&position))
        };
        if let Some(entry) = taken.conflict_among(list, rules.threshold, is_outside) {
            let by = in_use[entry].0.clone();
            states[index] =
                if entry < claim_count { WorkState::Covered(by) } else { WorkState::Behind(by) };
        }
    }
    states
}

/// Returns the work state of one artifact, without considering whether its files overlap those of
/// other work.
fn state_ignoring_files(
    catalog: &Catalog,
    claims: &BTreeMap<Id, Slot>,
    at: usize,
    rules: StateRules,
) -> WorkState {
    let record = &catalog.all()[at].record;
    match claims.get(&record.id) {
        _ if catalog.hierarchy().is_done(at) => return WorkState::Finished,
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
    if !record.work().review_requests().is_empty() {
        return WorkState::Asked(
            record.work().open_review_requests().map(|ask| ask.of.clone()).collect(),
        );
    }
    for position in std::iter::once(at).chain(catalog.hierarchy().inherits_from(at)) {
        let container = &catalog.all()[position].record;
        if let Some(hold) = &container.work().hold {
            let with = (position != at).then(|| container.id.clone());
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
    let blockers = graph::blockers(catalog, record);
    if !blockers.is_empty() {
        WorkState::Blocked(blockers)
    } else if record.is(Kind::Adr) && !rules.takes_adrs {
        WorkState::Proposed
    } else {
        WorkState::Ready
    }
}
