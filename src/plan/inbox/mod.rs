//! Finds the things that need a person's attention. They are derived from the ledger, so an item
//! disappears once it is dealt with.
//!
//! Each artifact's needs are worked out for everyone at once, each with the people who can meet it.
//! One person's inbox is only a selection from those, so no need can fall between two people.

mod need;
mod reviews;
mod work;

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};

pub use self::need::{InboxItem, InboxReason};
use self::need::{Need, Subject};
use super::catalog::Catalog;
use super::discussion::ThreadSummary;
use super::landing::Waits;
use super::ledger_view::LedgerView;
use crate::model::{Agent, Id, Identity, Result, Slot, Time};

/// The state of a ledger, from which the inboxes follow.
pub struct Inboxes<'i> {
    pub ledger: &'i dyn LedgerView,
    pub catalog: &'i Catalog,
    pub threads: &'i [ThreadSummary],
    /// Why each submission that may not land has to wait.
    pub waits: &'i Waits,
    pub now: Time,
}

impl Inboxes<'_> {
    /// Returns one item for each artifact that needs `who`, the most pressing and then the oldest
    /// first.
    pub fn items_for(&self, who: &Identity) -> Result<Vec<InboxItem>> {
        let mut needs = self.needs(who.explicit_name())?;
        needs.retain(|need| need.is_for(who));
        // Of an artifact's needs, the item shows the most pressing, and of those the newest.
        needs.sort_by_key(|need| (need.item.need, Reverse(need.item.since)));
        let mut items: Vec<InboxItem> = Vec::new();
        let mut positions = HashMap::new();
        for Need { item, .. } in needs {
            let position = *positions.entry(item.id.clone()).or_insert(items.len());
            match items.get_mut(position) {
                Some(first) => {
                    first.more += usize::from(
                        item.need.is_discussion() && first.need != InboxReason::Answered,
                    )
                }
                None => items.push(item),
            }
        }
        items.sort_by_key(|item| (item.need, item.since));
        Ok(items)
    }

    /// Returns everybody's needs. `agent` is the name that their commands pass as `--agent`.
    fn needs(&self, agent: Option<&Agent>) -> Result<Vec<Need>> {
        let claims: BTreeMap<Id, Slot> = self.ledger.claims(self.now)?;
        let threads: HashMap<&Id, &ThreadSummary> =
            self.threads.iter().map(|thread| (&thread.id, thread)).collect();
        let is_fleet_at_work = claims
            .values()
            .filter_map(Slot::live)
            .any(|claim| claim.run.is_some() || claim.id == Id::land_queue());
        let mut needs = Vec::new();
        for thread in self.threads {
            needs.extend(reviews::overridden_verdicts(thread, self.catalog, agent));
        }
        for summary in self.catalog.all().iter().filter(|summary| summary.record.is_current()) {
            let id = summary.id();
            let subject = Subject {
                ledger: self.ledger,
                catalog: self.catalog,
                summary,
                thread: threads.get(id).copied(),
                slot: claims.get(id).unwrap_or(&Slot::Empty),
                is_fleet_at_work,
                agent,
            };
            needs.extend(reviews::needs(&subject)?);
            needs.extend(work::needs(&subject, self.waits.get(id))?);
        }
        Ok(needs)
    }
}
