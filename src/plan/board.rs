//! Lists work in the order in which it is handed out. `dispatch`, `next` and `board` share this.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::ledger_view::LedgerView;
use super::urgency::WaitGraph;
use super::work_state::{self, StateRules, WorkState};
use super::{ArtifactSummary, Catalog, stop, validate};
use crate::model::text::normalize_label;
use crate::model::work::Priority;
use crate::model::{Agent, Id, Record, Result, Slot};

/// One artifact on the board, with its state and what decides its place in the order.
pub struct BoardItem<'a> {
    /// Its position in the catalog.
    pub at: usize,
    pub summary: &'a ArtifactSummary,
    pub work_state: WorkState,
    /// The most urgent priority among this artifact and all that wait for it.
    pub urgency: Priority,
    /// How many others wait for it. Counted for ready work only.
    pub unblocks: usize,
}

/// A selection of artifacts with their work states, in the order in which work is handed out.
pub struct Board<'a> {
    catalog: &'a Catalog,
    claims: &'a BTreeMap<Id, Slot>,
    wait_graph: WaitGraph<'a>,
    /// The items: the most urgent first, then those that unblock the most, then by ID.
    pub items: Vec<BoardItem<'a>>,
}

impl<'a> Board<'a> {
    /// Builds a board of the artifacts for which `wanted` is true.
    pub fn new(
        catalog: &'a Catalog,
        claims: &'a BTreeMap<Id, Slot>,
        rules: StateRules,
        wanted: impl Fn(&Record) -> bool,
    ) -> Self {
        let all = catalog.all();
        let chosen: Vec<usize> = (0..all.len()).filter(|at| wanted(&all[*at].record)).collect();
        let wait_graph = WaitGraph::new(catalog);
        let urgencies = wait_graph.urgencies();
        let mut items: Vec<BoardItem> =
            (chosen.iter().zip(work_state::for_positions(catalog, claims, &chosen, rules)))
                .map(|(&at, state)| BoardItem {
                    at,
                    summary: &all[at],
                    work_state: state,
                    urgency: urgencies[at],
                    unblocks: 0,
                })
                .collect();

        let is_ready = |item: &BoardItem| item.work_state == WorkState::Ready;
        let ready: Vec<usize> =
            items.iter().filter(|item| is_ready(item)).map(|item| item.at).collect();
        let counts = wait_graph.unblocked_by_each(&ready);
        for (item, count) in items.iter_mut().filter(|item| is_ready(item)).zip(counts) {
            item.unblocks = count;
        }
        items.sort_by_key(|item| (item.urgency, Reverse(item.unblocks)));
        Self { catalog, claims, wait_graph, items }
    }

    /// Adjusts the board for one agent: ready work that is assigned to someone else becomes
    /// `Assigned`, and work assigned to this agent moves to the front.
    pub fn for_agent(mut self, who: Option<&Agent>) -> Self {
        let is_this_agent = |name: &Agent| who.is_some_and(|who| name.means(who.as_str()));
        for item in self.items.iter_mut().filter(|item| item.work_state == WorkState::Ready) {
            if let Some(assigned) = &item.summary.record.work().assigned
                && !is_this_agent(&assigned.of)
            {
                item.work_state = WorkState::Assigned(assigned.of.clone());
            }
        }
        let is_theirs = |item: &BoardItem| {
            let assigned = item.summary.record.work().assigned.as_ref();
            assigned.is_some_and(|assigned| is_this_agent(&assigned.of))
        };
        self.items.sort_by_key(|item| !is_theirs(item));
        self
    }

    /// Marks the ready items that a person has stopped as `Stopped`. That reads each item's thread,
    /// so it ends once `enough` items are known to be ready.
    pub fn without_stopped(mut self, ledger: &dyn LedgerView, enough: usize) -> Result<Self> {
        let mut ready = 0;
        for item in self.items.iter_mut().filter(|item| item.work_state == WorkState::Ready) {
            match stop::before_handing_out(ledger, self.catalog, item.at)? {
                Some((id, stop)) => {
                    item.work_state =
                        WorkState::Stopped(Some(id).filter(|id| id != item.summary.id()), stop)
                }
                None => ready += 1,
            }
            if ready == enough {
                break;
            }
        }
        Ok(self)
    }

    /// Marks the ready documents that nobody has written anything into as `Unfilled`.
    pub fn without_unfilled(mut self, ledger: &dyn LedgerView) -> Result<Self> {
        let may_be_unfilled =
            |item: &&mut BoardItem| item.work_state == WorkState::Ready && item.summary.is_stub;
        for item in self.items.iter_mut().filter(may_be_unfilled) {
            let Some(artifact) = ledger.find(item.summary.id())? else { continue };
            if validate::is_blank(&artifact, ledger.template_of(artifact.record())?.as_ref()) {
                item.work_state = WorkState::Unfilled;
            }
        }
        Ok(self)
    }

    pub fn ready(&self) -> impl Iterator<Item = &BoardItem<'a>> {
        self.items.iter().filter(|item| item.work_state == WorkState::Ready)
    }

    pub fn count(&self, test: impl Fn(&WorkState) -> bool) -> usize {
        self.items.iter().filter(|item| test(&item.work_state)).count()
    }

    /// Returns the IDs that are claimed or in review, and whose end could make some of this board's
    /// work ready.
    pub fn awaited(&self) -> Vec<&Id> {
        let blocked =
            self.items.iter().filter(|item| matches!(item.work_state, WorkState::Blocked(_)));
        let is_needed = self.wait_graph.needed_by(blocked.map(|item| item.at));
        let needed = self.catalog.all().iter().zip(is_needed).filter(|(_, is_needed)| *is_needed);
        let is_claimed = |id: &Id| self.claims.get(id).is_some_and(|slot| slot.live().is_some());
        let may_be_merged = |id: &Id| {
            let work = self.catalog.get(id).map(|summary| summary.record.work());
            work.is_some_and(|work| work.review.is_some() && work.hold.is_none())
        };
        let mut awaited: Vec<&Id> = (needed.map(|(summary, _)| &summary.record))
            .filter(|record| {
                is_claimed(&record.id)
                    || may_be_merged(&record.id)
                    || !record.work().review_requests().is_empty()
            })
            .map(|record| &record.id)
            .collect();
        for item in &self.items {
            match &item.work_state {
                WorkState::Claimed(_) => awaited.push(item.summary.id()),
                WorkState::Covered(by) if is_claimed(by) => awaited.push(by),
                WorkState::Behind(by) if may_be_merged(by) => awaited.push(by),
                _ => {}
            }
        }
        awaited.sort();
        awaited.dedup();
        awaited
    }
}

/// Whether an agent with these skills may take the work. An agent with no skills takes anything,
/// and work with no domain goes to anyone.
pub fn has_skill_for(skills: &[String], record: &Record) -> bool {
    let has_skill = |domain: &String| skills.iter().any(|skill| normalize_label(skill) == *domain);
    skills.is_empty() || record.domain.as_ref().is_none_or(has_skill)
}
