//! Derives and describes the state of the work on one artifact, reading no more of the ledger than
//! that takes.

use std::collections::BTreeMap;

use serde::Serialize;

use crate::ledger::Snapshot;
use crate::ledger::path_claims::{PathClaim, claims_covering, submitted_covering};
use crate::model::text::count;
use crate::model::work::{Delivery, Hold, Priority, State};
use crate::model::{Agent, Id, Result, Time};
use crate::plan::landing::WaitReason;
use crate::plan::rules::LedgerView;
use crate::plan::work_state::{self, StateRules, WorkState};
use crate::plan::{Catalog, urgency};

/// The words that say why some work is in its state. In JSON it is a plain string.
#[derive(Clone, Serialize, derive_more::Display)]
#[serde(transparent)]
#[display("{text}")]
pub struct StateReason {
    text: String,
    /// The length of the opening words that only repeat the state's name.
    #[serde(skip)]
    lead_length: usize,
    /// Whether the text includes the state's name.
    #[serde(skip)]
    names_state: bool,
}

impl StateReason {
    /// Makes a reason from someone's own words, such as a claim's note.
    pub fn from_note(note: impl ToString) -> Self {
        Self { text: note.to_string(), lead_length: 0, names_state: false }
    }

    /// Returns the text without any opening words that only repeat the state's name.
    pub fn without_lead(&self) -> &str {
        self.text.get(self.lead_length..).unwrap_or(&self.text)
    }

    /// Gives access to the text, for a reply that must shorten it.
    pub fn text_mut(&mut self) -> &mut String {
        &mut self.text
    }
}

impl std::ops::Deref for StateReason {
    type Target = str;

    fn deref(&self) -> &str {
        &self.text
    }
}

/// The state of the work on one artifact, as replies show it.
#[derive(Serialize)]
pub struct WorkFacts {
    pub state: Option<State>,
    /// Why the work is in that state, if there is more to say than its name.
    pub reason: Option<StateReason>,
    /// Why the submission may not land yet, if there is one that may not.
    pub waits: Option<String>,
    pub priority: Priority,
    pub part_of: Option<Id>,
    pub parts: Vec<Id>,
    pub review: Option<Delivery>,
    pub sent_back: Option<Delivery>,
    pub attempt: Option<Delivery>,
    pub hold: Option<Hold>,
    pub failures: u32,
    pub assignee: Option<Agent>,
    /// Those who were asked for a review, and have not answered.
    pub reviewers: Vec<Agent>,
}

impl WorkFacts {
    /// Derives the facts about one artifact, reading only the claims and submissions that touch it
    /// or its files. Artifacts that this needs are added to `catalog`, which must already be able
    /// to answer `WaitReasons` and `Parts` for the artifact.
    pub fn load(snapshot: &Snapshot, catalog: &mut Catalog, id: &Id, now: Time) -> Result<Self> {
        let files = catalog.get(id).map(|summary| summary.files.clone()).unwrap_or_default();
        let mut claims = BTreeMap::from([(id.clone(), snapshot.slot(id, now)?)]);
        let path_claims = claims_covering(snapshot, &files, now)?;
        claims.extend(path_claims.into_iter().map(|PathClaim { id, slot, .. }| (id, slot)));
        for other in claims.keys().chain(&submitted_covering(snapshot, &files)?) {
            if catalog.get(other).is_none()
                && let Ok(Some(artifact)) = snapshot.find(other)
            {
                catalog.overlay(&artifact);
            }
        }
        let at = catalog.position(id).ok_or_else(|| id.not_found())?;
        let state = work_state::for_positions(catalog, &claims, &[at], StateRules::default()).pop();
        let state = state.filter(|_| work_state::has_state(catalog, at));
        Ok(Self::from_catalog(catalog, at, state.as_ref()))
    }

    /// Adds the reason why the submission may not land yet, if there is one.
    pub fn with_wait_reason(self, wait: Option<&WaitReason>) -> Self {
        Self {
            reason: with_wait(self.reason, self.state, wait),
            waits: wait.map(WaitReason::to_string),
            ..self
        }
    }

    /// Builds the facts about the artifact at position `at` of the catalog, whose state is derived
    /// already.
    pub fn from_catalog(catalog: &Catalog, at: usize, work_state: Option<&WorkState>) -> Self {
        let id_at = |at: &usize| catalog.all()[*at].id().clone();
        let work = catalog.all()[at].record.work().clone();
        let failures = work.failed_attempts();
        Self {
            state: work_state.map(WorkState::state),
            reason: work_state.and_then(|work_state| reason(catalog, at, work_state)),
            waits: None,
            priority: urgency::priority(catalog, at),
            part_of: catalog.hierarchy().containers(at).first().map(id_at),
            parts: catalog.hierarchy().parts(at).iter().map(id_at).collect(),
            reviewers: work.open_review_requests().map(|request| request.of.clone()).collect(),
            assignee: work.assigned.map(|assigned| assigned.of),
            review: work.review,
            sent_back: work.sent_back,
            attempt: work.attempt,
            hold: work.hold,
            failures,
        }
    }
}

/// Returns what there is to say about the work's state beyond its name, such as "sent back for
/// changes".
pub fn reason(catalog: &Catalog, at: usize, work_state: &WorkState) -> Option<StateReason> {
    let work = catalog.all()[at].record.work();
    let text = match work_state {
        WorkState::Finished => match work_state::dropped(catalog, at) {
            0 => None,
            dropped => Some(format!(
                "{dropped} of {} dropped",
                count(catalog.hierarchy().parts(at).len(), "part")
            )),
        },
        WorkState::Proposed => None,
        WorkState::Ready if work.assigned.is_some() => {
            work.assigned.as_ref().map(|assigned| format!("assigned to {}", assigned.of))
        }
        WorkState::Ready if work.sent_back.is_some() => Some("sent back for changes".into()),
        WorkState::Ready if work.failed_attempts() > 0 => {
            Some(format!("after {}", count(work.failed_attempts() as usize, "failure")))
        }
        WorkState::Ready => None,
        _ => Some(work_state.to_string()),
    };
    Some(StateReason {
        text: text?,
        lead_length: work_state.lead().len(),
        names_state: work_state.describes_itself(),
    })
}

/// Appends to `reason` why the submission may not land, if the work is in review. The reason of any
/// other state says that already.
pub fn with_wait(
    reason: Option<StateReason>,
    state: Option<State>,
    wait: Option<&WaitReason>,
) -> Option<StateReason> {
    match (reason, wait.filter(|_| state == Some(State::Review))) {
        (Some(reason), Some(wait)) => {
            Some(StateReason { text: format!("{reason}; waits: {wait}"), ..reason })
        }
        (reason, _) => reason,
    }
}

/// Returns a state and its reason as one phrase. Most reasons name their state already.
pub fn phrase(state: State, reason: Option<&StateReason>) -> String {
    match reason {
        Some(reason) if reason.names_state => reason.to_string(),
        Some(reason) => format!("{state} ({reason})"),
        None => state.to_string(),
    }
}
