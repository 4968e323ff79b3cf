//! Work in the order in which it is handed out. `dispatch`, `next` and `board` share this.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::ledger_view::LedgerView;
use super::urgency::WaitGraph;
use super::work_state::{self, StateRules, WorkState};
use super::{ArtifactSummary, Catalog, stop, validate};
use crate::model::text::label;
use crate::model::work::Priority;
use crate::model::{Agent, Id, Record, Result, Slot};

pub struct Item<'a> {
    /// Its position in the catalog.
    pub at: usize,
    pub summary: &'a ArtifactSummary,
    pub standing: WorkState,
    pub urgency: Priority,
    /// How many others wait for it. Counted for ready work only.
    pub unblocks: usize,
}

pub struct Board<'a> {
    catalog: &'a Catalog,
    claims: &'a BTreeMap<Id, Slot>,
    waiting: WaitGraph<'a>,
    /// The most urgent first, then what unblocks most, then by ID.
    pub items: Vec<Item<'a>>,
}

impl<'a> Board<'a> {
    pub fn new(
        catalog: &'a Catalog,
        claims: &'a BTreeMap<Id, Slot>,
        rules: StateRules,
        wanted: impl Fn(&Record) -> bool,
    ) -> Self {
        let all = catalog.all();
        let chosen: Vec<usize> = (0..all.len()).filter(|at| wanted(&all[*at].record)).collect();
        let waiting = WaitGraph::of(catalog);
        let urgencies = waiting.urgencies();
        let mut items: Vec<Item> =
            (chosen.iter().zip(work_state::of(catalog, claims, &chosen, rules)))
                .map(|(&at, standing)| Item {
                    at,
                    summary: &all[at],
                    standing,
                    urgency: urgencies[at],
                    unblocks: 0,
                })
                .collect();

        let is_ready = |item: &Item| item.standing == WorkState::Ready;
        let ready: Vec<usize> =
            items.iter().filter(|item| is_ready(item)).map(|item| item.at).collect();
        let counts = waiting.unblocked_by_each(&ready);
        for (item, count) in items.iter_mut().filter(|item| is_ready(item)).zip(counts) {
            item.unblocks = count;
        }
        items.sort_by_key(|item| (item.urgency, Reverse(item.unblocks)));
        Self { catalog, claims, waiting, items }
    }

    /// Work that is assigned to another is not ready for this agent, whose own comes first.
    pub fn for_agent(mut self, who: Option<&Agent>) -> Self {
        let is_theirs = |item: &Item| {
            let assigned = item.summary.record.work().assigned.as_ref()?;
            Some(who.is_some_and(|who| assigned.of.means(who.as_str())))
        };
        for item in self.items.iter_mut().filter(|item| item.standing == WorkState::Ready) {
            let assigned = item.summary.record.work().assigned.as_ref();
            if let Some(assigned) = assigned.filter(|_| is_theirs(item) == Some(false)) {
                item.standing = WorkState::Assigned(assigned.of.clone());
            }
        }
        self.items.sort_by_key(|item| is_theirs(item) != Some(true));
        self
    }

    /// Takes what a person has stopped out of the ready work. That reads each item's thread, so it
    /// ends once `enough` items are known to be ready.
    pub fn without_stopped(mut self, ledger: &dyn LedgerView, enough: usize) -> Result<Self> {
        let mut ready = 0;
        for item in self.items.iter_mut().filter(|item| item.standing == WorkState::Ready) {
            match stop::before_handing_out(ledger, self.catalog, item.at)? {
                Some((id, stop)) => {
                    item.standing =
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

    /// Takes the documents that nobody has written yet out of the ready work.
    pub fn without_unfilled(mut self, ledger: &dyn LedgerView) -> Result<Self> {
        let may_be_unfilled =
            |item: &&mut Item| item.standing == WorkState::Ready && item.summary.is_stub;
        for item in self.items.iter_mut().filter(may_be_unfilled) {
            let Some(artifact) = ledger.find(item.summary.id())? else { continue };
            if validate::is_blank(&artifact, ledger.template_of(artifact.record())?.as_ref()) {
                item.standing = WorkState::Unfilled;
            }
        }
        Ok(self)
    }

    pub fn ready(&self) -> impl Iterator<Item = &Item<'a>> {
        self.items.iter().filter(|item| item.standing == WorkState::Ready)
    }

    pub fn count(&self, test: impl Fn(&WorkState) -> bool) -> usize {
        self.items.iter().filter(|item| test(&item.standing)).count()
    }

    /// The IDs, claimed or in review, whose end could make some of this work ready.
    pub fn awaited(&self) -> Vec<&Id> {
        let blocked =
            self.items.iter().filter(|item| matches!(item.standing, WorkState::Blocked(_)));
        let is_needed = self.waiting.needed_by(blocked.map(|item| item.at));
        let needed = self.catalog.all().iter().zip(is_needed).filter(|(_, is_needed)| *is_needed);
        let is_claimed = |id: &Id| self.claims.get(id).is_some_and(|slot| slot.live().is_some());
        let may_be_merged = |id: &Id| {
            let marks = self.catalog.get(id).map(|summary| summary.record.work());
            marks.is_some_and(|marks| marks.review.is_some() && marks.hold.is_none())
        };
        let mut awaited: Vec<&Id> = (needed.map(|(summary, _)| &summary.record))
            .filter(|record| {
                is_claimed(&record.id)
                    || may_be_merged(&record.id)
                    || !record.work().asks().is_empty()
            })
            .map(|record| &record.id)
            .collect();
        for item in &self.items {
            match &item.standing {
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

/// An agent with no skills takes anything, and work with no domain goes to anyone.
pub fn suits(skills: &[String], record: &Record) -> bool {
    let has = |domain: &String| skills.iter().any(|skill| label(skill) == *domain);
    skills.is_empty() || record.domain.as_ref().is_none_or(has)
}
