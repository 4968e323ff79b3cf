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

use super::batch::{Batch, Line, Own, is_our_own_trouble};
use super::contention::{Crowd, Part};
use super::in_doubt::{Doubts, Sent};
use super::job::{Job, Prepared, Written};
use super::queue::{Queue, QueueLock};
use super::request::{Request, Stamp};
use super::retry::{RIVALS, Setbacks, busy};
use super::settle::{self, Need};
use super::turn::Turn;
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

enum State<T> {
    Deciding,
    Fetching,
    /// Another writer in this clone has the turn, and may carry our request.
    Queueing {
        base: Option<ObjectId>,
    },
    Offering,
    /// Another clone is to carry our offer.
    Watching,
    Pushing(Attempt),
    /// The push was not accepted. Only a fetch can say why.
    Investigating {
        attempt: Attempt,
        answer: Push,
        round_trip: Duration,
    },
    Done(Outcome<T>),
}

/// What we push. The turn is kept through any backoff, so that the clone's other writers gather
/// behind it instead of racing.
struct Attempt {
    batch: Batch,
    /// This clone's operations in it, ours among them if it has a commit.
    operations: Vec<Sent>,
    has_own_commit: bool,
    _turn: Turn,
}

struct Outcome<T> {
    prepared: Prepared<T>,
    /// The remote's tip, which has our commit if there is one.
    tip: Option<ObjectId>,
}

/// What the remote last showed us.
#[derive(Clone, Copy, PartialEq)]
enum Shown {
    NothingYet,
    Tip(Option<ObjectId>),
}

struct SharedWrite<'s, 'w, 'j, T> {
    mirror: Mirror<'s, 'w>,
    job: &'w mut Job<'j, T>,
    /// Our place in the line.
    stamp: Option<Stamp>,
    /// Whether our operation was ever queued, offered or pushed.
    has_left: bool,
    /// The commits that we made for ourselves.
    own_commits: Vec<Prepared<T>>,
    queue_lock: Option<QueueLock>,
    /// Held from our offer until we know whether others still wait.
    scouting: Option<Turn>,
    crowd: Crowd<'s, 'w>,
    setbacks: Setbacks<'s, 'w>,
    shown: Shown,
    held: TemporaryRefs<'s>,
}

pub fn write<'s, T>(mirror: Mirror<'s, '_>, job: &mut Job<T>) -> Result<Written<'s, T>> {
    let mut write = SharedWrite::begin(mirror, job)?;
    let mut outcome = write.carry_out()?;
    // With no commit of its own, this write would not shut out an earlier one that is in doubt.
    if outcome.prepared.commit.is_none() && write.may_follow_a_doubt(&outcome)? {
        drop(write);
        settle_ledger(mirror, job, Need::OwnCommit, job.deadline)?;
        outcome = SharedWrite::begin(mirror, job)?.carry_out()?;
    }
    Ok(job.conclude(mirror.store, outcome.prepared, outcome.tip))
}

fn settle_ledger<T>(mirror: Mirror, job: &Job<T>, need: Need, deadline: &Deadline) -> Result<()> {
    let settled = settle::as_job(job, need, deadline, |job| write(mirror, job).map(drop));
    // A doubt about a commit that changes nothing is not worth reporting.
    settled.map_err(|error| if error.code == ErrorCode::OutcomeUnknown { busy() } else { error })
}

impl<'s, 'w, 'j, T> SharedWrite<'s, 'w, 'j, T> {
    fn begin(mirror: Mirror<'s, 'w>, job: &'w mut Job<'j, T>) -> Result<Self> {
        let store = mirror.store;
        let tip = mirror.tip()?;
        fairness::rest_if_due(store, tip, job.deadline);
        let why_no_offers =
            offers::why_off(store, Snapshot::at(store, tip)?.meta(), mirror.remote.home());
        Ok(Self {
            mirror,
            stamp: None,
            has_left: false,
            own_commits: Vec::new(),
            queue_lock: None,
            scouting: None,
            crowd: Crowd::new(mirror, job.carrying.is_some() && why_no_offers.is_none()),
            setbacks: Setbacks::new(mirror, job.deadline, &job.author.operation),
            shown: Shown::NothingYet,
            held: TemporaryRefs::new(store),
            job,
        })
    }

    fn carry_out(&mut self) -> Result<Outcome<T>> {
        let result = self.run();
        self.scouting = None;
        self.withdraw_unless_landed(result)
    }

    /// Whoever is told that it holds a claim relies on that, so then we assume the worst: a
    /// release may be on its way from another clone.
    fn may_follow_a_doubt(&self, outcome: &Outcome<T>) -> Result<bool> {
        let author = self.job.author;
        Ok(self.job.carrying.is_some()
            && (outcome.prepared.grants_a_claim()
                || self.crowd.survey.has_another_of(author)
                || Doubts::read(self.mirror.store, outcome.tip)?.has_any_of(&author.agent.name)))
    }

    fn run(&mut self) -> Result<Outcome<T>> {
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

    fn decide(&mut self) -> Result<State<T>> {
        let part = self.crowd.part(self.job.deadline);
        let turn = match part {
            Part::Push | Part::Scout => self.take_turn()?,
            Part::Look | Part::Offer | Part::Wait => None,
        };
        let tip = self.mirror.tip()?;
        if let Some(outcome) = self.landed(tip)? {
            return Ok(State::Done(outcome));
        }
        self.job.deadline.check(RIVALS)?;

        let next = match (part, turn) {
            (Part::Scout, Some(turn)) => {
                // If another has scouted meanwhile, the crowd is real, and nobody need wait for us.
                self.scouting = (!self.crowd.has_recalled).then_some(turn);
                State::Offering
            }
            (_, Some(turn)) => return self.decide_batch(tip, turn),
            (Part::Look, _) => return Ok(State::Fetching),
            (Part::Wait, _) => return Ok(State::Watching),
            (Part::Offer, _) => State::Offering,
            (Part::Push | Part::Scout, None) => State::Queueing { base: tip },
        };
        // Nobody is asked to carry what would be refused.
        match self.job.nothing_to_do(self.mirror.store, tip).transpose() {
            Some(verdict) => self.confirm(verdict, tip),
            None => Ok(next),
        }
    }

    fn take_turn(&mut self) -> Result<Option<Turn>> {
        self.scouting
            .take()
            .map_or_else(|| Turn::try_take(self.mirror.store), |turn| Ok(Some(turn)))
    }

    fn decide_batch(&mut self, base: Option<ObjectId>, turn: Turn) -> Result<State<T>> {
        let deadline = self.job.deadline;
        let queued = self.with_queue(deadline, |queue| queue.requests())?;
        let own = match self.crowd.own_request() {
            Some(offered) => offered.stamp,
            None => self.stamp(base)?,
        };
        let most_carried = if self.crowd.may_delete() { self.setbacks.most_carried } else { 0 };
        let line = Line { own, queued, offers: &self.crowd.survey, most_carried };
        let (batch, own) = Batch::decide(self.mirror, base, self.job, &line)?;

        let mut operations = batch.queued.clone();
        let has_own_commit = matches!(own, Own::Committed(_));
        match own {
            Own::Unwritten(verdict) if batch.head == base => {
                return self.confirm(verdict, base);
            }
            Own::Committed(prepared) => {
                operations.push(Sent::by(self.job.author));
                self.own_commits.push(prepared);
            }
            Own::Unwritten(_) | Own::Overtaken => {}
        }
        if let Some(head) = batch.head {
            gc::store_objects(&self.mirror.store.repo)?;
            self.held.hold(head);
        }
        let may_go = self.with_queue(deadline, |queue| queue.begin_push(&batch, &operations))?;
        self.has_left |= may_go;
        Ok(if may_go {
            State::Pushing(Attempt { batch, operations, has_own_commit, _turn: turn })
        } else {
            State::Deciding
        })
    }

    /// For a decision to write nothing, which counts only on a tip that the remote has shown.
    fn confirm(&mut self, verdict: Result<Prepared<T>>, tip: Option<ObjectId>) -> Result<State<T>> {
        if self.shown == Shown::Tip(tip) || verdict.as_ref().is_err_and(is_our_own_trouble) {
            return Ok(State::Done(Outcome { prepared: verdict?, tip }));
        }
        tracing::debug!("there is nothing to write on this mirror, so we ask the remote");
        let tip = self.fetch()?;
        // The mirror may never stand still, so ask the confirmed tip itself.
        self.settled_by(tip).map(|outcome| outcome.map_or(State::Deciding, State::Done))
    }

    fn queue(&mut self, base: Option<ObjectId>) -> Result<State<T>> {
        let deadline = self.job.deadline;
        if self.queue_lock.is_none() && !self.crowd.is_standing() {
            let request = self.request(base)?;
            if request.what.is_some() {
                self.queue_lock = Some(self.with_queue(deadline, |queue| queue.join(&request))?);
                self.has_left = true;
            }
        }
        Turn::wait(self.mirror, base, deadline)?;
        self.crowd.recall();
        Ok(State::Deciding)
    }

    fn offer(&mut self) -> Result<State<T>> {
        // A carrier that found us in the queue would leave the offer behind.
        self.queue_lock = None;
        let tip = self.mirror.tip()?;
        if let Some(outcome) = self.landed(tip)? {
            return Ok(State::Done(outcome));
        }
        // The offer is stamped now, so that it lines up behind the offers that are there already.
        let request = self.request_at(self.stamp_now(tip)?);
        self.stamp(tip)?;
        self.has_left = true;
        let is_behind_others = self.crowd.offer(request, self.job.deadline)?;
        Ok(if is_behind_others { State::Watching } else { State::Fetching })
    }

    fn watch(&mut self) -> State<T> {
        self.scouting = None;
        let pause = self.crowd.round_trip.mul_f64(0.6 + fastrand::f64() * 0.4);
        tracing::debug!("an older offer has the turn, so we look again in {pause:.0?}");
        self.mirror.store.progress.waiting(RIVALS);
        self.job.deadline.sleep(pause);
        State::Fetching
    }

    fn with_queue<R>(
        &self,
        deadline: &Deadline,
        action: impl FnOnce(&mut Queue) -> Result<R>,
    ) -> Result<R> {
        let lock = WriteLock::take(self.mirror.store, deadline)?;
        action(&mut Queue::load(&lock, self.mirror.tip()?)?)
    }

    fn stamp_now(&self, tip: Option<ObjectId>) -> Result<Stamp> {
        let ledger = Snapshot::at(self.mirror.store, tip)?;
        Ok(Stamp::now(self.mirror.store, ledger.sequence()?, self.job.deadline))
    }

    /// `tip` is known to lack our operation.
    fn stamp(&mut self, tip: Option<ObjectId>) -> Result<Stamp> {
        let stamp = self.stamp.map_or_else(|| self.stamp_now(tip), Ok)?;
        Ok(*self.stamp.insert(stamp))
    }

    fn request(&mut self, tip: Option<ObjectId>) -> Result<Request> {
        self.stamp(tip).map(|stamp| self.request_at(stamp))
    }

    fn request_at(&self, stamp: Stamp) -> Request {
        let what = self.job.carrying.and_then(|carrying| carrying.what);
        Request::new(self.mirror.store, stamp, self.job.author, what)
    }

    /// What a tip that the remote has shown says of our job. None if there is something to write.
    fn settled_by(&mut self, tip: Option<ObjectId>) -> Result<Option<Outcome<T>>> {
        if let Some(outcome) = self.landed(tip)? {
            return Ok(Some(outcome));
        }
        let prepared = self.job.nothing_to_do(self.mirror.store, tip)?;
        Ok(prepared.map(|prepared| Outcome { prepared, tip }))
    }

    /// Our result, if our operation is in the history of this tip.
    fn landed(&mut self, tip: Option<ObjectId>) -> Result<Option<Outcome<T>>> {
        let store = self.mirror.store;
        let operation = &self.job.author.operation;
        let Some(stamp) = self.stamp.filter(|_| self.has_left) else { return Ok(None) };
        let Some(commit) = operations_since(store.objects(), tip, stamp.since)?.remove(operation)
        else {
            return Ok(None);
        };
        let prepared = match self.own_commits.iter().position(|own| own.commit == Some(commit)) {
            Some(at) => self.own_commits.swap_remove(at),
            None => self.job.replay(store, commit)?.ok_or_else(|| decided_otherwise(operation))?,
        };
        Ok(Some(Outcome { prepared, tip }))
    }

    fn fetch(&mut self) -> Result<Option<ObjectId>> {
        let deadline = self.job.deadline;
        let was_answering = self.shown != Shown::NothingYet
            || self.setbacks.lost_races > 0
            || self.crowd.is_standing();
        match self.mirror.bring(self.crowd.wanted(), deadline) {
            Ok(fetched) => {
                let tip = fetched.tip;
                self.shown = Shown::Tip(tip);
                self.crowd.saw(fetched)?;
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
