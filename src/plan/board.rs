//! Which work is ready, and why the rest is not. `dispatch`, `next` and the watch view share this.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::fmt;

use super::overlap::{Overlaps, Threshold};
use super::{Catalog, Summary, graph};
use crate::model::text::{label, sample};
use crate::model::{Agent, Id, Record, Slot};

#[derive(Clone, Debug, PartialEq)]
pub enum Standing {
    Ready,
    Finished,
    Claimed(Agent),
    /// Its claim cannot be read, and so cannot be taken for free.
    Unreadable,
    /// Its header has a value that we cannot read, under this key.
    NotUnderstood(String),
    Blocked(Vec<Id>),
    /// Its files are under the claim on another artifact.
    Covered(Id),
}

impl fmt::Display for Standing {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Ready => write!(f, "ready"),
            Self::Finished => write!(f, "finished"),
            Self::Claimed(agent) => write!(f, "claimed by {agent}"),
            Self::Unreadable => write!(f, "its claim is unreadable"),
            Self::NotUnderstood(key) => write!(f, "this forgeplan cannot read its `{key}`"),
            Self::Blocked(blockers) => write!(f, "blocked by {}", sample(blockers)),
            Self::Covered(id) => write!(f, "its files are under the claim on {id}"),
        }
    }
}

pub struct Item<'a> {
    pub summary: &'a Summary,
    pub standing: Standing,
    /// How many others wait for it. Counted for ready work only.
    pub unblocks: usize,
}

pub struct Board<'a> {
    catalog: &'a Catalog,
    claims: &'a BTreeMap<Id, Slot>,
    /// What unblocks most comes first, then ID order.
    pub items: Vec<Item<'a>>,
}

impl<'a> Board<'a> {
    pub fn new(
        catalog: &'a Catalog,
        claims: &'a BTreeMap<Id, Slot>,
        threshold: Threshold,
        wanted: impl Fn(&Record) -> bool,
    ) -> Self {
        let chosen: Vec<&Summary> = catalog.all().iter().filter(|s| wanted(&s.record)).collect();
        let held: Vec<&Summary> = claims
            .iter()
            .filter(|(_, slot)| !slot.is_free())
            .filter_map(|(id, _)| catalog.get(id))
            .collect();
        let overlaps = Overlaps::new(held.iter().chain(&chosen).map(|summary| &summary.files[..]));
        let mut under_claim = overlaps.group();
        for at in 0..held.len() {
            under_claim.add(at);
        }

        let standing = |at: usize, summary: &Summary| {
            let record = &summary.record;
            match claims.get(summary.id()) {
                _ if record.done.is_some() => return Standing::Finished,
                Some(Slot::Live(claim)) => return Standing::Claimed(claim.agent_id.clone()),
                Some(Slot::Unreadable(_)) => return Standing::Unreadable,
                _ => {}
            }
            if let Some(value) = record.unknown.iter().find(|value| value.may_hold_work) {
                return Standing::NotUnderstood(value.key.clone());
            }
            let blockers = graph::blockers(catalog, record);
            if !blockers.is_empty() {
                return Standing::Blocked(blockers);
            }
            match under_claim.conflict(held.len() + at, threshold) {
                Some(other) => Standing::Covered(held[other].id().clone()),
                None => Standing::Ready,
            }
        };
        let mut items: Vec<Item> = (chosen.iter().enumerate())
            .map(|(at, summary)| {
                let standing = standing(at, summary);
                let unblocks = match standing {
                    Standing::Ready => graph::waiting_for(catalog, summary.id()).len(),
                    _ => 0,
                };
                Item { summary, standing, unblocks }
            })
            .collect();
        items.sort_by_key(|item| Reverse(item.unblocks));
        Self { catalog, claims, items }
    }

    pub fn ready(&self) -> impl Iterator<Item = &Item<'a>> {
        self.items.iter().filter(|item| item.standing == Standing::Ready)
    }

    pub fn count(&self, test: impl Fn(&Standing) -> bool) -> usize {
        self.items.iter().filter(|item| test(&item.standing)).count()
    }

    /// The live claims whose end could make some of this work ready.
    pub fn awaited(&self) -> Vec<&'a crate::model::Claim> {
        let matters = |id: &Id| {
            let unfinished = self.catalog.get(id).is_some_and(|summary| summary.record.blocks());
            let waiting =
                if unfinished { graph::waiting_for(self.catalog, id) } else { Default::default() };
            self.items.iter().any(|item| match &item.standing {
                Standing::Claimed(_) => item.summary.id() == id,
                Standing::Covered(by) => by == id,
                Standing::Blocked(_) => waiting.contains(item.summary.id()),
                _ => false,
            })
        };
        self.claims.values().filter_map(Slot::live).filter(|claim| matters(&claim.id)).collect()
    }
}

/// An agent with no skills takes anything, and work with no domain goes to anyone.
pub fn suits(skills: &[String], record: &Record) -> bool {
    let has = |domain: &String| skills.iter().any(|skill| label(skill) == *domain);
    skills.is_empty() || record.domain.as_ref().is_none_or(has)
}
