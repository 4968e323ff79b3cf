//! What has left this clone, and may land without our hearing of it.

use serde::{Deserialize, Serialize};

use super::offers::Survey;
use super::request::Request;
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

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Sent {
    pub operation: String,
    agent: Agent,
}

impl Sent {
    pub fn by(author: &Author) -> Self {
        Self { operation: author.operation.clone(), agent: author.agent.name.clone() }
    }
}

#[derive(Default, Serialize, Deserialize)]
pub struct Doubts {
    /// The mirror's tip.
    pub base: Option<ObjectId>,
    /// Writes that went out with a lease on `base` and got no answer, or none yet. They can land
    /// until the remote moves. Each is here once for each push that carried it.
    pub pushed: Vec<Sent>,
    /// Offers that could not be taken back.
    pub offered: Vec<Request>,
}

impl Doubts {
    /// Only those that are still open, on a mirror with this tip.
    pub fn read(store: &Store, mirror: Option<ObjectId>) -> Result<Self> {
        let bytes = store.own_state().read(FILE).unwrap_or_default();
        let saved: Self = serde_json::from_slice(&bytes).unwrap_or_default();
        let pushed = if saved.base == mirror { saved.pushed } else { Vec::new() };
        let mut offered = Vec::new();
        for request in saved.offered {
            if is_open(store, mirror, &request)? {
                offered.push(request);
            }
        }
        Ok(Self { base: mirror, pushed, offered })
    }

    pub fn save(&self, store: &Store) -> Result<()> {
        let bytes = serde_json::to_vec(self).map_err(Error::internal)?;
        let written = store.own_state().write(FILE, &bytes);
        written.map_err(|error| Error::storage("note the push", error))
    }

    fn all(&self) -> impl Iterator<Item = Sent> {
        let offered = self.offered.iter().map(|request| Sent::by(&request.author));
        self.pushed.iter().cloned().chain(offered)
    }

    pub fn has_any_of(&self, agent: &Agent) -> bool {
        self.all().any(|sent| sent.agent == *agent)
    }
}

/// Whether an offer could yet land, on a ledger with this tip.
fn is_open(store: &Store, tip: Option<ObjectId>, offer: &Request) -> Result<bool> {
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
    let doubts = Doubts::read(store, store.tip()?)?;
    Ok(is_offered || doubts.all().any(|sent| sent.operation == operation))
}

fn is_on_offer(store: &Store, operation: &str) -> Result<bool> {
    let LedgerChoice::Shared { remote, home } = LedgerChoice::of(&store.repo) else {
        return Ok(false);
    };
    let remote = LedgerRemote::new(store, &remote, home)?;
    let fetched = Mirror::of(store, &remote).bring(Wanted::LedgerAndOffers, &store.deadline())?;
    let Some(mut offers) = fetched.offers else { return Ok(true) };
    offers.retain(|offer| offer.operation() == operation);
    let survey = Survey::of(store, &Snapshot::at(store, fetched.tip)?, offers)?;
    match survey.waiting.first().map(|offer| &offer.request) {
        Some(Some(request)) => is_open(store, fetched.tip, request),
        // Another release made it, and has its own rules.
        Some(None) => Ok(true),
        None => Ok(false),
    }
}
