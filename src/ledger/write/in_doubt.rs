//! Tracks the writes that are in doubt: they have left this clone, and may land without our hearing
//! of it.

use serde::{Deserialize, Serialize};

use super::offers::FetchedOffers;
use super::request::WriteRequest;
use super::transaction::Author;
use crate::git::ObjectId;
use crate::ledger::history::events_since;
use crate::ledger::membership::LedgerChoice;
use crate::ledger::mirror::Mirror;
use crate::ledger::remote::LedgerRemote;
use crate::ledger::snapshot::Snapshot;
use crate::ledger::store::Store;
use crate::ledger::transport::Wanted;
use crate::model::time::ASSUMED_SKEW;
use crate::model::{Agent, Error, Result, Time};

const FILE: &str = "doubts.json";

/// An operation that was pushed or offered, with the agent that it is for.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct SentOperation {
    pub operation: String,
    agent: Agent,
}

impl SentOperation {
    pub fn for_author(author: &Author) -> Self {
        Self { operation: author.operation.clone(), agent: author.agent.name.clone() }
    }
}

/// The writes of this clone that may still land, as saved in a state file.
#[derive(Default, Serialize, Deserialize)]
pub struct WritesInDoubt {
    /// The mirror's tip when this was read.
    pub base: Option<ObjectId>,
    /// The writes that were pushed with a lease on `base` and got no answer, or none yet. They can
    /// land until the remote moves. Each is here once for each push that carried it.
    pub pushed: Vec<SentOperation>,
    /// The offers that could not be withdrawn.
    pub offered: Vec<WriteRequest>,
}

impl WritesInDoubt {
    /// Loads the writes that can still land, given that the mirror is at the tip `mirror`.
    pub fn read(store: &Store, mirror: Option<ObjectId>) -> Result<Self> {
        let bytes = store.release_state().read(FILE).unwrap_or_default();
        let saved: Self = serde_json::from_slice(&bytes).unwrap_or_default();
        let pushed = if saved.base == mirror { saved.pushed } else { Vec::new() };
        let mut offered = Vec::new();
        for request in saved.offered {
            if can_offer_land(store, mirror, &request)? {
                offered.push(request);
            }
        }
        Ok(Self { base: mirror, pushed, offered })
    }

    pub fn save(&self, store: &Store) -> Result<()> {
        let bytes = serde_json::to_vec(self).map_err(Error::internal)?;
        let written = store.release_state().write(FILE, &bytes);
        written.map_err(|error| Error::storage("note the push", error))
    }

    /// Iterates over the operations in doubt, both pushed and offered.
    fn all(&self) -> impl Iterator<Item = SentOperation> {
        let offered = self.offered.iter().map(|request| SentOperation::for_author(&request.author));
        self.pushed.iter().cloned().chain(offered)
    }

    /// Whether any write of this agent's is in doubt.
    pub fn has_any_of(&self, agent: &Agent) -> bool {
        self.all().any(|sent| sent.agent == *agent)
    }
}

/// Whether an offer could yet land, on a ledger with this tip.
fn can_offer_land(store: &Store, tip: Option<ObjectId>, offer: &WriteRequest) -> Result<bool> {
    // A carrier decides before the deadline, and its lease fails once a later commit has landed.
    let is_late = |latest: Time| latest.since(offer.stamp.deadline) > ASSUMED_SKEW;
    if offer.what.is_none() || Snapshot::at(store, tip)?.time().is_some_and(is_late) {
        return Ok(false);
    }
    let later = events_since(store.objects(), tip, offer.stamp.since)?;
    Ok(!later.iter().any(|(_, event)| offer.is_voided_by(event, &[])))
}

/// Whether an operation that the ledger lacked could land yet: by an offer that stands on the
/// remote, or by something that this clone sent. It fetches, so the ledger may now have it.
pub fn may_still_land(store: &Store, operation: &str) -> Result<bool> {
    let is_offered = !store.options.offline && is_on_offer(store, operation)?;
    let in_doubt = WritesInDoubt::read(store, store.tip()?)?;
    Ok(is_offered || in_doubt.all().any(|sent| sent.operation == operation))
}

/// Fetches the remote's offers, and returns whether one for this operation could still land. The
/// answer is yes if the offers cannot be fetched, or that one cannot be understood.
fn is_on_offer(store: &Store, operation: &str) -> Result<bool> {
    let LedgerChoice::Shared { remote, home } = LedgerChoice::load(&store.repo) else {
        return Ok(false);
    };
    let remote = LedgerRemote::new(store, &remote, home)?;
    let fetched = Mirror::new(store, &remote).bring(Wanted::LedgerAndOffers, &store.deadline())?;
    let Some(mut offers) = fetched.offers else { return Ok(true) };
    offers.retain(|offer| offer.operation() == operation);
    let fetched_offers = FetchedOffers::read(store, &Snapshot::at(store, fetched.tip)?, offers)?;
    match fetched_offers.waiting.first().map(|offer| &offer.request) {
        Some(Some(request)) => can_offer_land(store, fetched.tip, request),
        // Another release made it, and has its own rules.
        Some(None) => Ok(true),
        None => Ok(false),
    }
}
