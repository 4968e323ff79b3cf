//! A batch: the requests that one push carries, from this clone's queue and from the remote's
//! offers. Each becomes an ordinary commit in its owner's name, oldest first.

use std::collections::HashSet;
use std::time::Duration;

use super::in_doubt::Sent;
use super::job::{Job, Prepared};
use super::offers::{self, MOST_IN_A_PUSH, Survey};
use super::request::{Decider, Request, Stamp};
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

/// Others wait meanwhile, and would take a carrier that decided for much longer for dead.
const TIME_TO_DECIDE: Duration = Duration::from_secs(2);

/// Who waits, as far as we know.
pub struct Line<'l> {
    /// Where our own job stands.
    pub own: Stamp,
    pub queued: Vec<Request>,
    pub offers: &'l Survey,
    /// How many of the others we take along. With none, the push moves only the ledger.
    pub most_carried: usize,
}

pub struct Batch {
    pub base: Option<ObjectId>,
    /// The last commit, or the base if there is none.
    pub head: Option<ObjectId>,
    /// The operations of this clone's queue that have a commit in it.
    pub queued: Vec<Sent>,
    /// The offers that go when it lands.
    pub deletes: Vec<OfferRef>,
    /// How many other writers' requests it has commits for.
    pub carried: usize,
}

/// What became of our own job.
pub enum Own<T> {
    Committed(Prepared<T>),
    /// On the base itself there is nothing to write, or the answer is no.
    Unwritten(Result<Prepared<T>>),
    /// The same, but after others' commits. That holds only once they have landed.
    Overtaken,
}

enum Entry<'l> {
    Own,
    Queued(&'l Request),
    Offered(&'l Request, &'l OfferRef),
}

enum Carried {
    Commit(ObjectId),
    /// Its owner, if it lives, decides it again.
    Refused,
    /// A later write of its agent's has overtaken it, or ours is about to.
    Void,
    NotUnderstood,
}

impl Line<'_> {
    /// Oldest first. What has landed already, or is past its deadline, is left out.
    fn entries(&self, mirror: Mirror, base: Option<ObjectId>, own: &str) -> Result<Vec<Entry<'_>>> {
        let store = mirror.store;
        let mut others = Vec::new();
        for offer in &self.offers.waiting {
            others.extend(
                offer.request.iter().map(|request| (request, Entry::Offered(request, &offer.at))),
            );
        }
        others.extend(self.queued.iter().map(|request| (request, Entry::Queued(request))));
        if others.is_empty() {
            return Ok(vec![Entry::Own]);
        }

        let now = store.now();
        let sequence = Snapshot::at(store, base)?.sequence()?;
        others.retain(|(request, _)| {
            offers::is_current(&request.stamp, now, sequence) && request.may_be_carried_by(store)
        });
        let since = others.iter().map(|(request, _)| request.stamp.since).min().unwrap_or(sequence);
        let mut taken: HashSet<String> =
            operations_since(store.objects(), base, since)?.into_keys().collect();
        taken.insert(own.to_owned());
        others.retain(|(request, _)| taken.insert(request.author.operation.clone()));
        others.sort_by_key(|(request, _)| (request.stamp, &request.author.operation));
        others.truncate(self.most_carried);

        let is_older =
            |request: &Request| (request.stamp, &*request.author.operation) < (self.own, own);
        let own_place = others.partition_point(|(request, _)| is_older(request));
        let mut entries: Vec<Entry> = others.into_iter().map(|(_, entry)| entry).collect();
        entries.insert(own_place, Entry::Own);
        Ok(entries)
    }

    /// Those ahead of us that asked for a turn, and did not take it. One that lives asks again.
    fn passed_over(&self) -> impl Iterator<Item = &OfferRef> {
        let ahead = self.offers.waiting.iter().filter(|offer| offer.stamp < self.own);
        let wants_turn = |request: &Request| request.what.is_none();
        ahead
            .filter(move |offer| offer.request.as_ref().is_some_and(wants_turn))
            .map(|offer| &offer.at)
    }
}

impl Batch {
    pub fn decide<T>(
        mirror: Mirror,
        base: Option<ObjectId>,
        job: &mut Job<T>,
        line: &Line,
    ) -> Result<(Self, Own<T>)> {
        let operation = job.author.operation.clone();
        let own_offer = line.offers.waiting.iter().find(|offer| offer.at.operation() == operation);
        let mut batch =
            Self { base, head: base, queued: Vec::new(), deletes: Vec::new(), carried: 0 };
        let mut own = Own::Overtaken;
        let started = mirror.store.clock.uptime();

        for entry in line.entries(mirror, base, &operation)? {
            match entry {
                Entry::Own => own = batch.add_own(mirror, job)?,
                _ if mirror.store.clock.uptime() - started > TIME_TO_DECIDE => {}
                Entry::Queued(request) => batch.add(mirror, job, line, request, None)?,
                Entry::Offered(request, offer) => {
                    batch.add(mirror, job, line, request, Some(offer))?
                }
            }
            // Others count on the owner of an offer to push. Anyone else may leave.
            if matches!(own, Own::Unwritten(_)) && own_offer.is_none() {
                batch.deletes.clear();
                return Ok((batch, own));
            }
        }

        if line.most_carried > 0 {
            batch.deletes.extend(own_offer.map(|offer| offer.at.clone()));
            batch.deletes.extend(
                line.passed_over().chain(&line.offers.leftover).take(MOST_IN_A_PUSH).cloned(),
            );
        }
        // git ignores the lease on a deletion once it has pruned the object. So an offer's
        // deletion stops a slow carrier only if the ledger moves too.
        if batch.head == base && !batch.deletes.is_empty() {
            batch.head = Some(settle::stage(mirror, job, base)?);
        }
        Ok((batch, own))
    }

    fn add_own<T>(&mut self, mirror: Mirror, job: &mut Job<T>) -> Result<Own<T>> {
        Ok(match job.stage(mirror.store, self.head, mirror.remote.home()) {
            Ok(prepared) if prepared.commit.is_some() => {
                self.head = prepared.commit;
                Own::Committed(prepared)
            }
            Err(error) if is_our_own_trouble(&error) => return Err(error),
            verdict if self.head == self.base => Own::Unwritten(verdict),
            _ => Own::Overtaken,
        })
    }

    fn add<T>(
        &mut self,
        mirror: Mirror,
        job: &Job<T>,
        line: &Line,
        request: &Request,
        offer: Option<&OfferRef>,
    ) -> Result<()> {
        let Some(carrying) = job.carrying else { return Ok(()) };
        match carry(mirror, self.head, job, carrying.decider, request, offer.is_some())? {
            Carried::Commit(commit) => {
                self.head = Some(commit);
                self.carried += 1;
                self.queued.extend(offer.is_none().then(|| Sent::by(&request.author)));
            }
            Carried::Refused => {}
            Carried::Void if request.stamp < line.own => {}
            // One that is behind us keeps its place, or writers of one name could starve each other.
            Carried::Void | Carried::NotUnderstood => return Ok(()),
        }
        self.deletes.extend(offer.cloned());
        Ok(())
    }
}

fn carry<T>(
    mirror: Mirror,
    parent: Option<ObjectId>,
    carrier: &Job<T>,
    decider: Decider,
    request: &Request,
    is_offer: bool,
) -> Result<Carried> {
    let store = mirror.store;
    let Some(what) = &request.what else { return Ok(Carried::NotUnderstood) };
    // It may be a write in doubt, which the carrier's own is meant to replace.
    if is_offer && request.author.agent == carrier.author.agent {
        return Ok(Carried::Void);
    }
    let decide = || {
        let mut tx =
            Transaction::begin(Snapshot::at(store, parent)?, &request.author, store.now())?;
        // An old ledger is upgraded by a write of the carrier's own.
        let is_current = tx.before.meta().format == Format::Two;
        let Some(change) = decider(what, &mut tx).filter(|_| is_current) else {
            return Ok(Carried::NotUnderstood);
        };
        let Some(mut proposal) = tx.propose(&change?)? else { return Ok(Carried::Refused) };
        // The owner of a queued request is known to be waiting, so it is in no doubt.
        if is_offer {
            let later = events_since(store.objects(), parent, request.stamp.since)?;
            if later.iter().any(|(_, event)| request.is_voided_by(event, &proposal.event.ids)) {
                return Ok(Carried::Void);
            }
        }
        statement::state(&tx, &mut proposal, Signer::Carrier)?;
        proposal.event.carrier = Some(carrier.author.agent.name.clone());
        let person = &request.person;
        let home = mirror.remote.home();
        commit::write(store, &tx.before, &proposal, person, tx.now, home, carrier.deadline)
            .map(Carried::Commit)
    };
    decide()
        .or_else(|error| if is_our_own_trouble(&error) { Err(error) } else { Ok(Carried::Refused) })
}

/// Such a failure is no verdict on the request, so there is nothing for the remote to confirm.
pub fn is_our_own_trouble(error: &Error) -> bool {
    error.code == ErrorCode::StorageFailed || error.kind == Some(ErrorKind::SignerFailed)
}
