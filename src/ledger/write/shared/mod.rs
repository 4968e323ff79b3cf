//! A write to a shared ledger, where the push is the lock. It is a state machine, which
//! `docs/architecture.md` draws.
//!
//! These hold in every state:
//! 1. Success is reported only once the remote has a commit of our operation.
//! 2. A refusal, or a "nothing to do", is reported only if it was decided on a tip that the remote
//!    showed during this write.
//! 3. Whoever pushes an operation has looked for it in the history, and has a lease on the tip that
//!    it looked at. So an operation lands at most once.
//! 4. While a push or an offer could still land our operation, nothing but success or
//!    `outcome_unknown` is reported.
//! 5. The write lock is never held while we wait for the network.
//! 6. A write in doubt never lands after a later one of its agent's.

mod push;
mod withdraw;

use std::time::Duration;

use super::batch::{Batch, OwnDecision, WaitingRequests, is_local_failure};
use super::contention::{NextStep, OfferTracker};
use super::in_doubt::{SentOperation, WritesInDoubt};
use super::job::{Job, PreparedWrite, WriteResult};
use super::local_queue::{PushQueue, QueuedRequestLock};
use super::push_turn::PushTurn;
use super::request::{RequestStamp, WriteRequest};
use super::retry::{OTHER_WRITERS, RetryState, busy};
use super::settle::{self, SettlementKind};
use super::{fairness, offers};
use crate::git::{ObjectId, Push, gc};
use crate::ledger::history::operations_since;
use crate::ledger::lock::WriteLock;
use crate::ledger::mirror::Mirror;
use crate::ledger::snapshot::Snapshot;
use crate::ledger::temporary_refs::TemporaryRefs;
use crate::ledger::transport::decided_otherwise;
use crate::model::{ErrorCode, Result};
use crate::plan::rules::LedgerView;
use crate::sys::Deadline;

/// The step of the shared write that comes next.
enum State<T> {
    /// Choosing the next step and, if we have the turn to push, deciding a batch.
    Deciding,
    /// Fetching the remote's ledger and its offers.
    Fetching,
    /// Waiting for another writer in this clone, which has the turn and may carry our request.
    Queueing {
        base: Option<ObjectId>,
    },
    /// Pushing our request to the remote as an offer.
    Offering,
    /// Waiting for another clone to carry our offer.
    Watching,
    Pushing(PushAttempt),
    /// Finding out why a push was not accepted, which only a fetch can say.
    Investigating {
        attempt: PushAttempt,
        answer: Push,
        round_trip: Duration,
    },
    Done(FinalDecision<T>),
}

/// A batch that we push, with the clone's turn to push. The turn is kept through any backoff, so
/// that the clone's other writers queue behind us instead of racing.
struct PushAttempt {
    batch: Batch,
    /// This clone's operations in the batch, ours among them if it has a commit.
    operations: Vec<SentOperation>,
    has_own_commit: bool,
    _turn: PushTurn,
}

/// The decision that counts, once the remote has confirmed it.
struct FinalDecision<T> {
    prepared: PreparedWrite<T>,
    /// The remote's tip, which has our commit if there is one.
    tip: Option<ObjectId>,
}

/// The tip that the remote last showed us during this write, by a fetch or an accepted push.
#[derive(Clone, Copy, PartialEq)]
enum RemoteTip {
    NotSeenYet,
    Seen(Option<ObjectId>),
}

/// The state of one write to a shared ledger.
struct SharedWrite<'s, 'w, 'j, T> {
    mirror: Mirror<'s, 'w>,
    job: &'w mut Job<'j, T>,
    /// Our place among the waiting requests, once we have needed one.
    stamp: Option<RequestStamp>,
    /// Whether our operation was ever queued, offered or pushed.
    was_sent: bool,
    /// The commits that we have made for our own job, one for each attempt.
    own_commits: Vec<PreparedWrite<T>>,
    /// The lock that we keep while our request is in this clone's queue.
    queue_lock: Option<QueuedRequestLock>,
    /// The clone's turn to push, kept from our offer until we know whether others still wait.
    turn_while_probing: Option<PushTurn>,
    offer_tracker: OfferTracker<'s, 'w>,
    retries: RetryState<'s, 'w>,
    remote_tip: RemoteTip,
    /// The refs that keep our commits from `git gc`.
    temporary_refs: TemporaryRefs<'s>,
}

/// Writes a job to the shared ledger, and returns once the remote has confirmed the result.
pub fn write<'s, T>(mirror: Mirror<'s, '_>, job: &mut Job<T>) -> Result<WriteResult<'s, T>> {
    let mut write = SharedWrite::begin(mirror, job)?;
    let mut outcome = write.carry_out()?;
    // With no commit of its own, this write would not shut out an earlier one that is in doubt.
    if outcome.prepared.commit.is_none() && write.may_have_earlier_write_in_doubt(&outcome)? {
        drop(write);
        settle_ledger(mirror, job, SettlementKind::OwnCommit, job.deadline)?;
        outcome = SharedWrite::begin(mirror, job)?.carry_out()?;
    }
    Ok(job.conclude(mirror.store, outcome.prepared, outcome.tip))
}

/// Pushes a settlement in the name of the job's agent, unless what is needed has happened already.
fn settle_ledger<T>(
    mirror: Mirror,
    job: &Job<T>,
    need: SettlementKind,
    deadline: &Deadline,
) -> Result<()> {
    let settled =
        settle::with_settlement_job(job, need, deadline, |job| write(mirror, job).map(drop));
    // A doubt about a commit that changes nothing is not worth reporting.
    settled.map_err(|error| if error.code == ErrorCode::OutcomeUnknown { busy() } else { error })
}

impl<'s, 'w, 'j, T> SharedWrite<'s, 'w, 'j, T> {
    /// Sets a write up. It first rests, if this clone has won too many pushes in a row.
    fn begin(mirror: Mirror<'s, 'w>, job: &'w mut Job<'j, T>) -> Result<Self> {
        let store = mirror.store;
        let tip = mirror.tip()?;
        fairness::rest_if_due(store, tip, job.deadline);
        let why_no_offers =
            offers::why_off(store, Snapshot::at(store, tip)?.meta(), mirror.remote.home());
        Ok(Self {
            mirror,
            stamp: None,
            was_sent: false,
            own_commits: Vec::new(),
            queue_lock: None,
            turn_while_probing: None,
            offer_tracker: OfferTracker::new(
                mirror,
                job.batch_options.is_some() && why_no_offers.is_none(),
            ),
            retries: RetryState::new(mirror, job.deadline, &job.author.operation),
            remote_tip: RemoteTip::NotSeenYet,
            temporary_refs: TemporaryRefs::new(store),
            job,
        })
    }

    /// Runs the write to its end, and withdraws whatever of it could otherwise still land.
    fn carry_out(&mut self) -> Result<FinalDecision<T>> {
        let result = self.run();
        self.turn_while_probing = None;
        self.withdraw_unless_landed(result)
    }

    /// Whether an earlier write of this agent's may still land, and overturn an outcome that has no
    /// commit. If the outcome grants a claim we assume so, since the caller relies on the claim,
    /// and its release may be on its way from another clone.
    fn may_have_earlier_write_in_doubt(&self, outcome: &FinalDecision<T>) -> Result<bool> {
        let author = self.job.author;
        Ok(self.job.batch_options.is_some()
            && (outcome.prepared.grants_a_claim()
                || self.offer_tracker.offers.has_another_of(author)
                || WritesInDoubt::read(self.mirror.store, outcome.tip)?
                    .has_any_of(&author.agent.name)))
    }

    /// Steps the state machine until the write is done or fails.
    fn run(&mut self) -> Result<FinalDecision<T>> {
        let mut state = State::Deciding;
        loop {
            state = match state {
                State::Deciding => self.decide()?,
                State::Fetching => self.fetch().map(|_| State::Deciding)?,
                State::Queueing { base } => self.queue(base)?,
                State::Offering => self.offer()?,
                State::Watching => self.watch(),
                State::Pushing(attempt) => self.push(attempt)?,
                State::Investigating { attempt, answer, round_trip } => {
                    self.investigate(&attempt, answer, round_trip)?
                }
                State::Done(outcome) => return Ok(outcome),
            };
        }
    }

    /// Chooses the next state. It ends the write if our operation has landed or has nothing to
    /// write, and decides a batch if we get the turn to push.
    fn decide(&mut self) -> Result<State<T>> {
        let step = self.offer_tracker.next_step(self.job.deadline);
        let turn = match step {
            NextStep::Push | NextStep::Probe => self.take_turn()?,
            NextStep::FetchOffers | NextStep::Offer | NextStep::Wait => None,
        };
        let tip = self.mirror.tip()?;
        if let Some(outcome) = self.outcome_if_landed(tip)? {
            return Ok(State::Done(outcome));
        }
        self.job.deadline.check(OTHER_WRITERS)?;

        let next = match (step, turn) {
            (NextStep::Probe, Some(turn)) => {
                // If another writer of this clone has probed meanwhile, others really do wait, and
                // the clone's writers need not queue behind us.
                self.turn_while_probing =
                    if self.offer_tracker.has_reloaded { None } else { Some(turn) };
                State::Offering
            }
            (_, Some(turn)) => return self.decide_batch(tip, turn),
            (NextStep::FetchOffers, _) => return Ok(State::Fetching),
            (NextStep::Wait, _) => return Ok(State::Watching),
            (NextStep::Offer, _) => State::Offering,
            (NextStep::Push | NextStep::Probe, None) => State::Queueing { base: tip },
        };
        // Nobody is asked to carry what would be refused.
        match self.job.nothing_to_do(self.mirror.store, tip).transpose() {
            Some(verdict) => self.confirm(verdict, tip),
            None => Ok(next),
        }
    }

    /// Returns the clone's turn to push: the one that we kept, or else a new one. Returns None if
    /// another writer has it.
    fn take_turn(&mut self) -> Result<Option<PushTurn>> {
        match self.turn_while_probing.take() {
            Some(turn) => Ok(Some(turn)),
            None => PushTurn::try_take(self.mirror.store),
        }
    }

    /// Decides a batch on `base`, stores its commits, and records that they are about to be pushed.
    /// If there is nothing to push, it goes on to confirm our own verdict.
    fn decide_batch(&mut self, base: Option<ObjectId>, turn: PushTurn) -> Result<State<T>> {
        let deadline = self.job.deadline;
        let queued = self.with_queue(deadline, |queue| queue.requests())?;
        let own_stamp = match self.offer_tracker.own_request() {
            Some(offered) => offered.stamp,
            None => self.stamp(base)?,
        };
        let most_carried =
            if self.offer_tracker.may_delete() { self.retries.most_carried } else { 0 };
        let waiting =
            WaitingRequests { own_stamp, queued, offers: &self.offer_tracker.offers, most_carried };
        let (batch, own) = Batch::decide(self.mirror, base, self.job, &waiting)?;

        let mut operations = batch.queued.clone();
        let has_own_commit = matches!(own, OwnDecision::Committed(_));
        match own {
            OwnDecision::Unwritten(verdict) if batch.head == base => {
                return self.confirm(verdict, base);
            }
            OwnDecision::Committed(prepared) => {
                operations.push(SentOperation::for_author(self.job.author));
                self.own_commits.push(prepared);
            }
            OwnDecision::Unwritten(_) | OwnDecision::Overtaken => {}
        }
        if let Some(head) = batch.head {
            gc::store_objects(&self.mirror.store.repo)?;
            self.temporary_refs.keep(head);
        }
        let may_push = self.with_queue(deadline, |queue| queue.begin_push(&batch, &operations))?;
        self.was_sent |= may_push;
        Ok(if may_push {
            State::Pushing(PushAttempt { batch, operations, has_own_commit, _turn: turn })
        } else {
            State::Deciding
        })
    }

    /// Ends the write with a refusal or a "nothing to do" that was decided on `tip`, if the remote
    /// has shown that tip. Otherwise it fetches, and decides again on the remote's tip.
    fn confirm(
        &mut self,
        verdict: Result<PreparedWrite<T>>,
        tip: Option<ObjectId>,
    ) -> Result<State<T>> {
        if self.remote_tip == RemoteTip::Seen(tip) || verdict.as_ref().is_err_and(is_local_failure)
        {
            return Ok(State::Done(FinalDecision { prepared: verdict?, tip }));
        }
        tracing::debug!("there is nothing to write on this mirror, so we ask the remote");
        let tip = self.fetch()?;
        // The mirror may never stand still, so the job is decided on the fetched tip itself.
        self.outcome_without_push(tip).map(|outcome| outcome.map_or(State::Deciding, State::Done))
    }

    /// Puts our request in the clone's queue, if another writer could carry it. Then it waits until
    /// the turn to push is free, or the mirror has moved on from `base`.
    fn queue(&mut self, base: Option<ObjectId>) -> Result<State<T>> {
        let deadline = self.job.deadline;
        if self.queue_lock.is_none() && !self.offer_tracker.is_offer_on_remote() {
            let request = self.request(base)?;
            if request.what.is_some() {
                self.queue_lock = Some(self.with_queue(deadline, |queue| queue.join(&request))?);
                self.was_sent = true;
            }
        }
        PushTurn::wait(self.mirror, base, deadline)?;
        self.offer_tracker.reload_last_seen();
        Ok(State::Deciding)
    }

    /// Leaves the clone's queue, and pushes our request to the remote as an offer, unless it has
    /// landed already.
    fn offer(&mut self) -> Result<State<T>> {
        // We leave the queue, since a carrier that took our request from there would not delete the
        // offer.
        self.queue_lock = None;
        let tip = self.mirror.tip()?;
        if let Some(outcome) = self.outcome_if_landed(tip)? {
            return Ok(State::Done(outcome));
        }
        // The offer is stamped now, so that it lines up behind the offers that are there already.
        let request = self.request_at(self.stamp_now(tip)?);
        self.stamp(tip)?;
        self.was_sent = true;
        let is_behind_others = self.offer_tracker.offer(request, self.job.deadline)?;
        Ok(if is_behind_others { State::Watching } else { State::Fetching })
    }

    /// Sleeps for about one round trip, to give an older offer's owner the time to push.
    fn watch(&mut self) -> State<T> {
        self.turn_while_probing = None;
        let pause = self.offer_tracker.round_trip.mul_f64(0.6 + fastrand::f64() * 0.4);
        tracing::debug!("an older offer has the turn, so we look again in {pause:.0?}");
        self.mirror.store.progress.waiting(OTHER_WRITERS);
        self.job.deadline.sleep(pause);
        State::Fetching
    }

    /// Runs `action` on the clone's queue, under the write lock.
    fn with_queue<R>(
        &self,
        deadline: &Deadline,
        action: impl FnOnce(&mut PushQueue) -> Result<R>,
    ) -> Result<R> {
        let lock = WriteLock::take(self.mirror.store, deadline)?;
        action(&mut PushQueue::load(&lock, self.mirror.tip()?)?)
    }

    /// Makes a new stamp. `tip` must be known to lack our operation.
    fn stamp_now(&self, tip: Option<ObjectId>) -> Result<RequestStamp> {
        let ledger = Snapshot::at(self.mirror.store, tip)?;
        Ok(RequestStamp::now(self.mirror.store, ledger.sequence()?, self.job.deadline))
    }

    /// Returns this write's stamp, which the first call makes. `tip` must be known to lack our
    /// operation.
    fn stamp(&mut self, tip: Option<ObjectId>) -> Result<RequestStamp> {
        let stamp = self.stamp.map_or_else(|| self.stamp_now(tip), Ok)?;
        Ok(*self.stamp.insert(stamp))
    }

    /// Returns our job as a request, with this write's stamp.
    fn request(&mut self, tip: Option<ObjectId>) -> Result<WriteRequest> {
        self.stamp(tip).map(|stamp| self.request_at(stamp))
    }

    /// Returns our job as a request with this stamp.
    fn request_at(&self, stamp: RequestStamp) -> WriteRequest {
        let what = self.job.batch_options.and_then(|options| options.as_request);
        WriteRequest::new(self.mirror.store, stamp, self.job.author, what)
    }

    /// Returns our outcome if a tip that the remote has shown already has our operation, or leaves
    /// nothing to write. Returns None if there is still something to write, and fails if the job is
    /// refused there.
    fn outcome_without_push(&mut self, tip: Option<ObjectId>) -> Result<Option<FinalDecision<T>>> {
        if let Some(outcome) = self.outcome_if_landed(tip)? {
            return Ok(Some(outcome));
        }
        let prepared = self.job.nothing_to_do(self.mirror.store, tip)?;
        Ok(prepared.map(|prepared| FinalDecision { prepared, tip }))
    }

    /// Returns our outcome if our operation is in the history of this tip. If another writer
    /// carried it, the result is recovered by deciding it again.
    fn outcome_if_landed(&mut self, tip: Option<ObjectId>) -> Result<Option<FinalDecision<T>>> {
        let store = self.mirror.store;
        let operation = &self.job.author.operation;
        let Some(stamp) = self.stamp.filter(|_| self.was_sent) else { return Ok(None) };
        let Some(commit) = operations_since(store.objects(), tip, stamp.since)?.remove(operation)
        else {
            return Ok(None);
        };
        let prepared = match self.own_commits.iter().position(|own| own.commit == Some(commit)) {
            Some(at) => self.own_commits.swap_remove(at),
            None => self.job.replay(store, commit)?.ok_or_else(|| decided_otherwise(operation))?,
        };
        Ok(Some(FinalDecision { prepared, tip }))
    }

    /// Updates the mirror and our view of the offers from the remote, and returns the tip.
    fn fetch(&mut self) -> Result<Option<ObjectId>> {
        let deadline = self.job.deadline;
        let was_answering = self.remote_tip != RemoteTip::NotSeenYet
            || self.retries.lost_races > 0
            || self.offer_tracker.is_offer_on_remote();
        match self.mirror.bring(self.offer_tracker.wanted(), deadline) {
            Ok(fetched) => {
                let tip = fetched.tip;
                self.remote_tip = RemoteTip::Seen(tip);
                self.offer_tracker.note_fetch(fetched)?;
                Ok(tip)
            }
            // A fetch that the deadline cuts short says nothing about a remote that was answering.
            Err(error)
                if error.code == ErrorCode::RemoteUnreachable
                    && was_answering
                    && deadline.has_passed() =>
            {
                Err(busy())
            }
            Err(error) => Err(error),
        }
    }
}
