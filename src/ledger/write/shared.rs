//! A write to a shared ledger, where the push is the lock. It is a state machine, which
//! `docs/architecture.md` draws.
//!
//! These hold in every state:
//! 1. Success is reported only once the remote has one of our commits.
//! 2. A refusal, or a "nothing to do", is reported only if it was decided on a tip that the remote
//!    showed during this write.
//! 3. Every push has a lease on the commit that its batch starts from. So at most one of our
//!    attempts can land, and none can once the remote has moved.
//! 4. A commit is marked as in doubt before it is pushed. While one of ours is, nothing but
//!    success or `outcome_unknown` is reported.
//! 5. A push carries the whole batch. The turn keeps a clone's writers from racing each other, but
//!    nothing depends on it: the turn of a suspended process is ignored.
//! 6. The write lock is never held while we wait for the network.

use std::time::Duration;

use super::batch::{Batch, Ticket};
use super::job::{Job, Prepared, Written};
use super::streak;
use crate::git::{Cause, ObjectId, Push};
use crate::ledger::lock::{PUSH_LOCK, WriteLock};
use crate::ledger::mirror::Mirror;
use crate::ledger::temporary::TemporaryRefs;
use crate::ledger::transport::{fetch_error, outcome_unknown, push_error};
use crate::model::{Code, Error, Result, Situation};
use crate::sys::{Deadline, FileLock, Holder, TimedOut};

/// How often a push may fail with the remote unmoved. A rival may hold the server's lock briefly.
const MOST_REFUSALS: u32 = 3;
/// A lone rival rests before we have lost this many races. If we lose more, it is not alone.
const PATIENT_RACES: u32 = 8;
const RIVALS: &str = "other writers";

enum State<T> {
    /// Decide on the head of the batch and join it, unless our commit is still there.
    Deciding,
    /// We decided to write nothing, on a commit that the remote has not shown.
    Confirming {
        base: Option<ObjectId>,
        head: Option<ObjectId>,
    },
    /// Our commit is in the batch, and another writer has the turn.
    Waiting {
        base: Option<ObjectId>,
    },
    Pushing(Turn),
    /// The push was not accepted. Only a fetch can say why.
    Investigating {
        turn: Turn,
        answer: Push,
        round_trip: Duration,
    },
    Done(Outcome<T>),
}

/// The right to push, and what to push. It is kept through any backoff, so that the clone's other
/// writers gather behind it instead of racing.
struct Turn {
    head: ObjectId,
    lease: Option<ObjectId>,
    commits: Vec<ObjectId>,
    _lock: Option<FileLock>,
}

struct Outcome<T> {
    prepared: Prepared<T>,
    /// The remote's tip, which has our commit if we made one.
    tip: Option<ObjectId>,
}

/// What our last fetch showed.
#[derive(Clone, Copy, PartialEq)]
enum Shown {
    NothingYet,
    Tip(Option<ObjectId>),
}

/// Whether a commit of ours is still out there.
enum Doubt {
    None,
    CanLandOn(Option<ObjectId>),
}

struct SharedWrite<'s, 'w, 'r, T> {
    mirror: Mirror<'s, 'w>,
    job: &'w mut Job<'r, T>,
    /// Every commit that we put in a batch. All carry our operation ID.
    attempts: Vec<(ObjectId, Prepared<T>)>,
    ticket: Option<Ticket>,
    shown: Shown,
    lost_races: u32,
    /// Pushes in a row that failed with the remote unmoved.
    refusals: u32,
    /// The remote refused a batch that had our commit in it, so we find out if that was why.
    goes_alone: bool,
    held: TemporaryRefs<'s>,
}

pub fn write<'s, T>(mirror: Mirror<'s, '_>, job: &mut Job<T>) -> Result<Written<'s, T>> {
    streak::rest_if_due(mirror.store, mirror.tip()?, job.deadline);
    let mut write = SharedWrite {
        mirror,
        job,
        attempts: Vec::new(),
        ticket: None,
        shown: Shown::NothingYet,
        lost_races: 0,
        refusals: 0,
        goes_alone: false,
        held: TemporaryRefs::new(mirror.store),
    };
    let result = write.run();
    let Outcome { prepared, tip } = write.withdraw_unless_landed(result)?;
    Ok(job.conclude(mirror.store, prepared, tip))
}

impl<T> SharedWrite<'_, '_, '_, T> {
    fn run(&mut self) -> Result<Outcome<T>> {
        let mut state = State::Deciding;
        loop {
            state = match state {
                State::Deciding => self.decide()?,
                State::Confirming { base, head } => self.confirm(base, head)?,
                State::Waiting { base } => {
                    self.wait_for_turn(base, self.job.deadline)?;
                    State::Deciding
                }
                State::Pushing(turn) => self.push(turn)?,
                State::Investigating { turn, answer, round_trip } => {
                    self.investigate(&turn, answer, round_trip)?
                }
                State::Done(outcome) => return Ok(outcome),
            };
        }
    }

    fn decide(&mut self) -> Result<State<T>> {
        let deadline = self.job.deadline;
        let lock = WriteLock::take(self.mirror.store, deadline)?;
        let mut batch = Batch::load(&lock, self.mirror.tip()?)?;
        let base = batch.base();
        if let Some(outcome) = self.landed(base)? {
            return Ok(State::Done(outcome));
        }
        deadline.check(RIVALS)?;

        let turn = self.try_turn()?;
        let may_push = turn.is_some() || matches!(self.turn_holder(), Holder::Stopped(_));
        if self.goes_alone {
            if !may_push {
                return Ok(State::Waiting { base });
            }
            batch.clear();
        }
        let is_in_batch = self.attempts.last().is_some_and(|(commit, _)| batch.holds(*commit));
        if !is_in_batch {
            let head = batch.head();
            match self.prepare(head) {
                Ok(prepared @ Prepared { commit: Some(commit), .. }) => {
                    self.held.hold(commit);
                    self.ticket = Some(batch.append(commit)?);
                    self.attempts.push((commit, prepared));
                }
                Err(error) if is_our_own_trouble(&error) => return Err(error),
                verdict if self.shown == Shown::Tip(head) => {
                    return Ok(State::Done(Outcome { prepared: verdict?, tip: head }));
                }
                _ => return Ok(State::Confirming { base, head }),
            }
        }

        match batch.head() {
            Some(head) if may_push => Ok(State::Pushing(Turn {
                head,
                lease: base,
                commits: batch.begin_push()?,
                _lock: turn,
            })),
            _ => Ok(State::Waiting { base }),
        }
    }

    fn confirm(&mut self, base: Option<ObjectId>, head: Option<ObjectId>) -> Result<State<T>> {
        tracing::debug!("there is nothing to write on this mirror, so we ask the remote");
        let batch_was_empty = head == base;
        if !batch_was_empty {
            self.wait_for_turn(base, self.job.deadline)?;
        }
        let tip = self.fetch()?;
        if let Some(outcome) = self.landed(tip)? {
            return Ok(State::Done(outcome));
        }
        // The batch may never be empty, so ask the confirmed tip itself.
        if !batch_was_empty && let Some(outcome) = self.nothing_to_do(tip)? {
            return Ok(State::Done(outcome));
        }
        Ok(State::Deciding)
    }

    fn push(&mut self, turn: Turn) -> Result<State<T>> {
        let Mirror { store, remote, .. } = self.mirror;
        let deadline = self.job.deadline;
        let started = store.clock.uptime();
        let answer = remote.push(turn.head, turn.lease, deadline);
        match &answer {
            Push::Accepted => {
                streak::note_win(store, turn.lease, turn.head, store.clock.uptime() - started);
                return self.accepted(turn.head).map(State::Done);
            }
            Push::Unanswered(_) => {}
            Push::Stale | Push::Rejected(_) | Push::NotSent(_) => {
                let grace = store.grace();
                let lock = WriteLock::take(store, &grace)?;
                Batch::load(&lock, self.mirror.tip()?)?.push_failed(&turn.commits)?;
            }
        }
        if deadline.has_passed() {
            return Err(match answer {
                Push::NotSent(failure) if self.shown == Shown::NothingYet => {
                    fetch_error(&failure, &remote.name())
                }
                _ => busy(),
            });
        }
        Ok(State::Investigating { turn, answer, round_trip: store.clock.uptime() - started })
    }

    /// The last attempt is the one that was in the batch.
    fn accepted(&mut self, head: ObjectId) -> Result<Outcome<T>> {
        if let Err(error) = self.mirror.advance(head) {
            let warning = format!("the remote has the commit, but the mirror does not: {error}");
            self.job.remarks.warn(warning);
        }
        let (_, prepared) = self.attempts.pop().ok_or_else(|| Error::bug("we pushed no commit"))?;
        Ok(Outcome { prepared, tip: Some(head) })
    }

    fn investigate(&mut self, turn: &Turn, answer: Push, round_trip: Duration) -> Result<State<T>> {
        tracing::debug!("the push was not accepted: {answer:?}");
        if let Push::Rejected(failure) | Push::NotSent(failure) = &answer
            && failure.cause == Cause::RateLimit
        {
            return self.wait_out_rate_limit(answer);
        }
        // In a crowd, what a fetch showed now would be old by the end of the wait.
        let is_in_crowd = self.lost_races > 0 && matches!(answer, Push::Stale | Push::Rejected(_));
        if is_in_crowd {
            self.back_off(round_trip)?;
        }
        let mirror_was_old = answer == Push::Stale && self.shown != Shown::Tip(turn.lease);
        let tip = self.fetch()?;
        if let Some(outcome) = self.landed(tip)? {
            return Ok(State::Done(outcome));
        }
        if tip == turn.lease {
            return self.count_refusal(turn, answer);
        }
        self.refusals = 0;
        // A mirror that was merely old is no sign of a crowd.
        if is_in_crowd || mirror_was_old {
            return Ok(State::Deciding);
        }
        // A claim that was lost to a rival is a refusal, and there is nothing to wait for.
        if let Some(outcome) = self.nothing_to_do(tip)? {
            return Ok(State::Done(outcome));
        }
        self.back_off(round_trip)?;
        self.fetch()?;
        Ok(State::Deciding)
    }

    /// A fetch would only add to the count, and cannot show anything that we need.
    fn wait_out_rate_limit(&mut self, answer: Push) -> Result<State<T>> {
        self.refusals += 1;
        let pause = Duration::from_secs(1 << self.refusals).mul_f64(0.75 + fastrand::f64() / 2.0);
        if self.refusals > MOST_REFUSALS || pause * 2 > self.job.deadline.left() {
            return Err(push_error(answer, self.mirror.remote, &self.job.author.operation));
        }
        tracing::debug!("the host is limiting our pushes, so we push again in {pause:.0?}");
        self.mirror.store.progress.waiting("the host's rate limit");
        self.job.deadline.sleep(pause);
        Ok(State::Deciding)
    }

    fn count_refusal(&mut self, turn: &Turn, answer: Push) -> Result<State<T>> {
        if turn.commits.len() > 1 && matches!(answer, Push::Rejected(_)) {
            tracing::debug!("the remote refused the batch, so we push our own commit alone");
            self.goes_alone = true;
            return Ok(State::Deciding);
        }
        self.refusals += 1;
        let is_final = matches!(
            &answer,
            Push::Rejected(failure) | Push::NotSent(failure)
                if matches!(failure.cause, Cause::TooLarge | Cause::PushingIsOff | Cause::Credentials)
        );
        if is_final || self.refusals >= MOST_REFUSALS {
            return Err(push_error(answer, self.mirror.remote, &self.job.author.operation));
        }
        let pause = Duration::from_millis(fastrand::u64(50..150)) * self.refusals;
        tracing::debug!("the remote has not moved, so we push again in {pause:.0?}");
        self.job.deadline.sleep(pause);
        Ok(State::Deciding)
    }

    /// Waits for a random number of round trips, in a window that grows with each lost race.
    fn back_off(&mut self, round_trip: Duration) -> Result<()> {
        let deadline = self.job.deadline;
        self.lost_races += 1;
        let is_urgent = self.attempts.last().is_some_and(|(_, prepared)| prepared.is_urgent());
        let is_against_one = self.lost_races <= PATIENT_RACES
            && streak::is_one_rivals(self.mirror.store, self.mirror.tip()?);
        let round_trips =
            if is_urgent || is_against_one { 0.5 } else { f64::from(2 << self.lost_races.min(4)) };
        let window = round_trip.mul_f64(round_trips).min(deadline.left() / 3);
        let pause = window.mul_f64(fastrand::f64());
        tracing::debug!("we lost race {}, and decide again in {pause:.0?}", self.lost_races);
        self.mirror.store.progress.waiting(RIVALS);
        deadline.sleep(pause);
        // A push that the deadline cuts off would leave the caller in doubt.
        if deadline.left() < round_trip * 2 { Err(busy()) } else { Ok(()) }
    }

    /// Before anything but success is reported, our commits are withdrawn. If one is still out
    /// there, a last look decides, or else the outcome is unknown.
    fn withdraw_unless_landed(mut self, result: Result<Outcome<T>>) -> Result<Outcome<T>> {
        self.ticket = None;
        let has_landed = result.as_ref().is_ok_and(|outcome| outcome.prepared.commit.is_some());
        if has_landed || self.attempts.is_empty() {
            return result;
        }
        let grace = self.mirror.store.grace();
        let mut doubt = self.doubt(&grace);
        if let Ok(Doubt::CanLandOn(base)) = doubt {
            let _ = self.wait_for_turn(base, &grace).and_then(|()| self.mirror.fetch(&grace));
            doubt = self.doubt(&grace);
        }
        if let Some(outcome) = self.landed(self.mirror.tip()?)? {
            return Ok(outcome);
        }
        let can_still_land = !matches!(doubt, Ok(Doubt::None));
        let words = match result {
            Err(error) if error.code == Code::OutcomeUnknown => {
                return Err(if can_still_land { error } else { busy() });
            }
            _ if !can_still_land => return result,
            Err(error) if error.code != Code::Busy => error.message,
            _ => "no answer before the deadline".into(),
        };
        Err(outcome_unknown(self.mirror.remote, &self.job.author.operation, &words))
    }

    fn doubt(&self, deadline: &Deadline) -> Result<Doubt> {
        let lock = WriteLock::take(self.mirror.store, deadline)?;
        let batch = Batch::load(&lock, self.mirror.tip()?)?;
        let is_in_doubt = self.attempts.iter().any(|(commit, _)| batch.is_in_doubt(*commit));
        Ok(if is_in_doubt { Doubt::CanLandOn(batch.base()) } else { Doubt::None })
    }

    fn prepare(&mut self, parent: Option<ObjectId>) -> Result<Prepared<T>> {
        self.job.prepare(self.mirror.store, parent, self.mirror.remote.home())
    }

    /// Decides on a tip that the remote has shown. None if there is something to write.
    fn nothing_to_do(&mut self, tip: Option<ObjectId>) -> Result<Option<Outcome<T>>> {
        let prepared = self.prepare(tip)?;
        Ok(prepared.commit.is_none().then_some(Outcome { prepared, tip }))
    }

    /// The attempt that is in the history of this tip, if any.
    fn landed(&mut self, tip: Option<ObjectId>) -> Result<Option<Outcome<T>>> {
        for (at, (commit, _)) in self.attempts.iter().enumerate() {
            if self.mirror.store.objects().contains(tip, *commit)? {
                let (_, prepared) = self.attempts.swap_remove(at);
                return Ok(Some(Outcome { prepared, tip }));
            }
        }
        Ok(None)
    }

    fn fetch(&mut self) -> Result<Option<ObjectId>> {
        let deadline = self.job.deadline;
        let was_answering = self.shown != Shown::NothingYet || self.lost_races > 0;
        match self.mirror.fetch(deadline) {
            Ok(tip) => {
                self.shown = Shown::Tip(tip);
                Ok(tip)
            }
            // A fetch that the deadline cuts short says nothing about a remote that was answering.
            Err(error)
                if error.code == Code::RemoteUnreachable
                    && was_answering
                    && deadline.has_passed() =>
            {
                Err(busy())
            }
            Err(error) => Err(error),
        }
    }

    fn try_turn(&self) -> Result<Option<FileLock>> {
        Ok(self.mirror.store.state().try_lock(PUSH_LOCK)?)
    }

    fn turn_holder(&self) -> Holder {
        Holder::of(&self.mirror.store.state().path(PUSH_LOCK))
    }

    /// Waits until the turn is free or its holder is suspended, or the mirror has moved on from
    /// `base`.
    fn wait_for_turn(&self, base: Option<ObjectId>, deadline: &Deadline) -> Result<()> {
        const PAUSES_BETWEEN_LOOKS: usize = 50;
        tracing::debug!("waiting for the push of {}", self.turn_holder());
        self.mirror.store.progress.waiting(&self.mirror.remote.name());
        for pauses in 1.. {
            deadline.pause(RIVALS).map_err(|_| self.turn_holder().timed_out())?;
            let is_time_to_look = pauses % PAUSES_BETWEEN_LOOKS == 0;
            let is_stopped = is_time_to_look && matches!(self.turn_holder(), Holder::Stopped(_));
            if is_stopped || self.mirror.tip()? != base || self.try_turn()?.is_some() {
                break;
            }
        }
        Ok(())
    }
}

/// Such a failure is no verdict on the request, so there is nothing for the remote to confirm.
fn is_our_own_trouble(error: &Error) -> bool {
    error.code == Code::StorageFailed || error.situation == Some(Situation::SignerFailed)
}

fn busy() -> Error {
    TimedOut::waiting_for(RIVALS).into()
}
