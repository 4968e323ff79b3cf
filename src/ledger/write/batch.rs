//! Builds a batch: the requests that one push carries, from this clone's queue and from the
//! remote's offers. Each becomes an ordinary commit in its owner's name, oldest first.

use std::collections::HashSet;
use std::time::Duration;

use super::in_doubt::SentOperation;
use super::job::{Job, PreparedWrite};
use super::offers::{self, FetchedOffers, MOST_IN_A_PUSH};
use super::request::{Decider, RequestStamp, WriteRequest};
use super::statement::{self, Signer};
use super::transaction::Transaction;
use super::{commit, settle};
use crate::git::ObjectId;
use crate::ledger::history::{events_since, operations_since};
use crate::ledger::mirror::Mirror;
use crate::ledger::snapshot::Snapshot;
use crate::ledger::transport::OfferRef;
use crate::model::{Error, ErrorCode, ErrorKind, Format, Result};
use crate::plan::rules::LedgerView;

/// How long a carrier may spend deciding others' requests. They wait meanwhile, and would take a
/// carrier that needed much longer for dead.
const TIME_TO_DECIDE: Duration = Duration::from_secs(2);

/// The requests that wait to be pushed, as far as we know.
pub struct WaitingRequests<'l> {
    /// The stamp that gives our own job its place among them.
    pub own_stamp: RequestStamp,
    /// The requests of this clone's other writers.
    pub queued: Vec<WriteRequest>,
    pub offers: &'l FetchedOffers,
    /// How many of the others' requests we may carry. With zero, the push moves only the ledger,
    /// and deletes no offer.
    pub most_carried: usize,
}

/// The commits and the deletions of offers that one push carries.
pub struct Batch {
    /// The tip on which the batch was decided, and which the push expects the remote to have.
    pub base: Option<ObjectId>,
    /// The last commit, or the base if there is none.
    pub head: Option<ObjectId>,
    /// The operations of this clone's queue that have a commit in it.
    pub queued: Vec<SentOperation>,
    /// The offers that the push deletes.
    pub deletes: Vec<OfferRef>,
    /// How many other writers' requests it has commits for.
    pub carried: usize,
}

/// The result of deciding our own job as part of a batch.
pub enum OwnDecision<T> {
    /// The job has a commit in the batch.
    Committed(PreparedWrite<T>),
    /// The job was decided on the base itself, and has nothing to write or is refused.
    Unwritten(Result<PreparedWrite<T>>),
    /// The job has nothing to write or is refused, but only after others' commits in the batch.
    /// That is true only once those have landed.
    Overtaken,
}

/// One request's place in a batch.
enum BatchEntry<'l> {
    Own,
    Queued(&'l WriteRequest),
    Offered(&'l WriteRequest, &'l OfferRef),
}

/// The result of deciding another writer's request.
enum CarryResult {
    Commit(ObjectId),
    /// The request is refused, or has nothing to write. Its owner, if it is alive, decides it
    /// again.
    Refused,
    /// A later write of its agent's has overtaken it, or ours is about to.
    Void,
    /// We cannot decide the request, so it is left to its owner.
    NotUnderstood,
}

impl WaitingRequests<'_> {
    /// Returns the requests to decide on `base`, oldest first, with our own in its place. One that
    /// has landed already, is past its deadline or may not be carried by us is left out.
    fn entries(
        &self,
        mirror: Mirror,
        base: Option<ObjectId>,
        own_operation: &str,
    ) -> Result<Vec<BatchEntry<'_>>> {
        let store = mirror.store;
        let mut others = Vec::new();
        for offer in &self.offers.waiting {
            others.extend(
                offer
                    .request
                    .iter()
                    .map(|request| (request, BatchEntry::Offered(request, &offer.offer_ref))),
            );
        }
        others.extend(self.queued.iter().map(|request| (request, BatchEntry::Queued(request))));
        if others.is_empty() {
            return Ok(vec![BatchEntry::Own]);
        }

        let now = store.now();
        let sequence = Snapshot::at(store, base)?.sequence()?;
        others.retain(|(request, _)| {
            offers::is_current(&request.stamp, now, sequence) && request.may_be_carried_by(store)
        });
        let since = others.iter().map(|(request, _)| request.stamp.since).min().unwrap_or(sequence);
        let mut seen_operations: HashSet<String> =
            operations_since(store.objects(), base, since)?.into_keys().collect();
        seen_operations.insert(own_operation.to_owned());
        others.retain(|(request, _)| seen_operations.insert(request.author.operation.clone()));
        others.sort_by_key(|(request, _)| (request.stamp, &request.author.operation));
        others.truncate(self.most_carried);

        let is_older = |request: &WriteRequest| {
            (request.stamp, &*request.author.operation) < (self.own_stamp, own_operation)
        };
        let own_place = others.partition_point(|(request, _)| is_older(request));
        let mut entries: Vec<BatchEntry> = others.into_iter().map(|(_, entry)| entry).collect();
        entries.insert(own_place, BatchEntry::Own);
        Ok(entries)
    }

    /// Returns the offers ahead of ours that only asked for a turn to push, and have not taken it.
    /// They are deleted; an owner that is alive asks again.
    fn unused_turn_requests(&self) -> impl Iterator<Item = &OfferRef> {
        let ahead = self.offers.waiting.iter().filter(|offer| offer.stamp < self.own_stamp);
        let wants_turn = |request: &WriteRequest| request.what.is_none();
        ahead
            .filter(move |offer| offer.request.as_ref().is_some_and(wants_turn))
            .map(|offer| &offer.offer_ref)
    }
}

impl Batch {
    /// Decides the waiting requests and our own job on `base`, oldest first, and stages a commit
    /// for each that writes something. Returns the batch, and what became of our job.
    pub fn decide<T>(
        mirror: Mirror,
        base: Option<ObjectId>,
        job: &mut Job<T>,
        requests: &WaitingRequests,
    ) -> Result<(Self, OwnDecision<T>)> {
        let operation = job.author.operation.clone();
        let own_offer =
            requests.offers.waiting.iter().find(|offer| offer.offer_ref.operation() == operation);
        let mut batch =
            Self { base, head: base, queued: Vec::new(), deletes: Vec::new(), carried: 0 };
        let mut own = OwnDecision::Overtaken;
        let started = mirror.store.clock.uptime();

        for entry in requests.entries(mirror, base, &operation)? {
            match entry {
                BatchEntry::Own => own = batch.add_own(mirror, job)?,
                _ if mirror.store.clock.uptime() - started > TIME_TO_DECIDE => {}
                BatchEntry::Queued(request) => batch.add(mirror, job, requests, request, None)?,
                BatchEntry::Offered(request, offer) => {
                    batch.add(mirror, job, requests, request, Some(offer))?
                }
            }
            // If our job writes nothing, we need not push, unless we have an offer: others count on
            // the owner of an offer to push.
            if matches!(own, OwnDecision::Unwritten(_)) && own_offer.is_none() {
                batch.deletes.clear();
                return Ok((batch, own));
            }
        }

        if requests.most_carried > 0 {
            batch.deletes.extend(own_offer.map(|offer| offer.offer_ref.clone()));
            batch.deletes.extend(
                requests
                    .unused_turn_requests()
                    .chain(&requests.offers.leftover)
                    .take(MOST_IN_A_PUSH)
                    .cloned(),
            );
        }
        // git ignores the lease on a deletion once it has pruned the object. So an offer's
        // deletion stops a slow carrier only if the ledger moves too.
        if batch.head == base && !batch.deletes.is_empty() {
            batch.head = Some(settle::stage(mirror, job, base)?);
        }
        Ok((batch, own))
    }

    /// Decides our own job on the batch's head, and adds its commit if it has one.
    fn add_own<T>(&mut self, mirror: Mirror, job: &mut Job<T>) -> Result<OwnDecision<T>> {
        Ok(match job.stage(mirror.store, self.head, mirror.remote.home()) {
            Ok(prepared) if prepared.commit.is_some() => {
                self.head = prepared.commit;
                OwnDecision::Committed(prepared)
            }
            Err(error) if is_local_failure(&error) => return Err(error),
            verdict if self.head == self.base => OwnDecision::Unwritten(verdict),
            _ => OwnDecision::Overtaken,
        })
    }

    /// Decides another writer's request on the batch's head, and adds its commit if it has one.
    /// `offer` is its ref if it came as an offer; the push deletes that unless the request is to
    /// keep waiting.
    fn add<T>(
        &mut self,
        mirror: Mirror,
        job: &Job<T>,
        requests: &WaitingRequests,
        request: &WriteRequest,
        offer: Option<&OfferRef>,
    ) -> Result<()> {
        let Some(options) = job.batch_options else { return Ok(()) };
        match carry(mirror, self.head, job, options.decider, request, offer.is_some())? {
            CarryResult::Commit(commit) => {
                self.head = Some(commit);
                self.carried += 1;
                if offer.is_none() {
                    self.queued.push(SentOperation::for_author(&request.author));
                }
            }
            CarryResult::Refused => {}
            CarryResult::Void if request.stamp < requests.own_stamp => {}
            // A void request that is behind ours keeps its place, or writers of one name could
            // starve each other.
            CarryResult::Void | CarryResult::NotUnderstood => return Ok(()),
        }
        self.deletes.extend(offer.cloned());
        Ok(())
    }
}

/// Decides another writer's request on `parent`, and stages its commit in its owner's name. Only a
/// failure of this machine's is an error; any other counts as a refusal of the request.
fn carry<T>(
    mirror: Mirror,
    parent: Option<ObjectId>,
    carrier: &Job<T>,
    decider: Decider,
    request: &WriteRequest,
    is_offer: bool,
) -> Result<CarryResult> {
    let store = mirror.store;
    let Some(what) = &request.what else { return Ok(CarryResult::NotUnderstood) };
    // An offer of the carrier's own agent may be a write in doubt, which the carrier's write is
    // meant to replace.
    if is_offer && request.author.agent == carrier.author.agent {
        return Ok(CarryResult::Void);
    }
    let decide = || {
        let mut tx =
            Transaction::begin(Snapshot::at(store, parent)?, &request.author, store.now())?;
        // An old ledger is upgraded by a write of the carrier's own.
        let is_current = tx.before.meta().format == Format::Two;
        let Some(change) = decider(what, &mut tx).filter(|_| is_current) else {
            return Ok(CarryResult::NotUnderstood);
        };
        let Some(mut proposal) = tx.propose(&change?)? else { return Ok(CarryResult::Refused) };
        // The owner of a queued request is known to be waiting, so it is in no doubt.
        if is_offer {
            let later = events_since(store.objects(), parent, request.stamp.since)?;
            if later.iter().any(|(_, event)| request.is_voided_by(event, &proposal.event.ids)) {
                return Ok(CarryResult::Void);
            }
        }
        statement::add_if_required(&tx, &mut proposal, Signer::Carrier)?;
        proposal.event.carrier = Some(carrier.author.agent.name.clone());
        let person = &request.person;
        let home = mirror.remote.home();
        commit::write(store, &tx.before, &proposal, person, tx.now, home, carrier.deadline)
            .map(CarryResult::Commit)
    };
    decide().or_else(
        |error| if is_local_failure(&error) { Err(error) } else { Ok(CarryResult::Refused) },
    )
}

/// Whether an error comes from this machine's disk or signer. Such a failure is no verdict on the
/// request, so there is nothing for the remote to confirm.
pub fn is_local_failure(error: &Error) -> bool {
    error.code == ErrorCode::StorageFailed || error.kind == Some(ErrorKind::SignerFailed)
}
