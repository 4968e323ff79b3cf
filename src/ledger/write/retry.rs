//! Decides what a write does after a push has failed: how long it waits, and when it gives up.

use std::time::Duration;

use super::batch::Batch;
use super::fairness;
use super::offers::MOST_IN_A_PUSH;
use crate::git::{Cause, Push};
use crate::ledger::mirror::Mirror;
use crate::ledger::transport::push_error;
use crate::model::{Error, Result};
use crate::sys::{Deadline, TimedOut};

/// What a write says that it is waiting for, while other writers are ahead of it.
pub const OTHER_WRITERS: &str = "other writers";
/// How often a push may fail with the remote unmoved. A rival may hold the server's lock briefly.
const MOST_REFUSALS: u32 = 3;
/// For how many lost races we assume a lone rival, and retry quickly. A lone rival rests before we
/// have lost this many, so if we lose more, it is not alone.
const PATIENT_RACES: u32 = 8;

/// Returns the error for a write whose time ran out while other writers were ahead of it.
pub fn busy() -> Error {
    TimedOut::waiting_for(OTHER_WRITERS).into()
}

/// The failures that one write has met so far, which set its waits and the size of its next batch.
pub struct RetryState<'s, 'w> {
    mirror: Mirror<'s, 'w>,
    deadline: &'w Deadline<'w>,
    operation: &'w str,
    /// The number of lost races after which we backed off.
    pub lost_races: u32,
    /// The number of pushes in a row that failed with the remote unmoved.
    refusals: u32,
    /// The most requests of others that the next batch may carry. It is halved whenever the remote
    /// rejects a batch, until the offending request is left out.
    pub most_carried: usize,
    /// Whether the host may forbid deleting offers: it rejected a push that had nothing of others'
    /// but the deletion of their offers.
    pub suspects_deletes: bool,
}

impl<'s, 'w> RetryState<'s, 'w> {
    /// Creates the state for a write that has not failed yet.
    pub fn new(mirror: Mirror<'s, 'w>, deadline: &'w Deadline<'w>, operation: &'w str) -> Self {
        Self {
            mirror,
            deadline,
            operation,
            lost_races: 0,
            refusals: 0,
            most_carried: MOST_IN_A_PUSH,
            suspects_deletes: false,
        }
    }

    /// Resets the count of refusals, since a remote that has moved explains the failed push.
    pub fn note_that_remote_moved(&mut self) {
        self.refusals = 0;
    }

    /// Sleeps after the host has rate-limited a push, longer each time. Fails with the push's error
    /// after too many refusals, or if the deadline is too near.
    pub fn wait_out_rate_limit(&mut self, answer: Push) -> Result<()> {
        self.refusals += 1;
        let pause = Duration::from_secs(1 << self.refusals).mul_f64(0.75 + fastrand::f64() / 2.0);
        if self.refusals > MOST_REFUSALS || pause * 2 > self.deadline.left() {
            return Err(push_error(answer, self.mirror.remote, self.operation));
        }
        tracing::debug!("the host is limiting our pushes, so we push again in {pause:.0?}");
        self.mirror.store.progress.waiting("the host's rate limit");
        self.deadline.sleep(pause);
        Ok(())
    }

    /// Handles a push that failed although the remote has not moved. If the batch had others'
    /// requests or deleted offers, the next one carries less. Otherwise this sleeps briefly, or
    /// fails with the push's error if a retry cannot help or there have been too many.
    pub fn count_refusal(&mut self, batch: &Batch, answer: Push) -> Result<()> {
        let involved_others = batch.carried > 0 || !batch.deletes.is_empty();
        if involved_others && !matches!(answer, Push::Unanswered(_)) {
            let is_by_rule =
                matches!(&answer, Push::Rejected(failure) if failure.cause != Cause::LockFile);
            self.suspects_deletes = is_by_rule && batch.carried == 0;
            self.most_carried = batch.carried / 2;
            tracing::debug!("the remote rejected the batch, so we carry {}", self.most_carried);
            return Ok(());
        }
        self.refusals += 1;
        let is_final = match &answer {
            Push::Rejected(failure) | Push::NotSent(failure) => matches!(
                failure.cause,
                Cause::TooLarge | Cause::NotAtomic | Cause::PushingIsOff | Cause::Credentials
            ),
            _ => false,
        };
        if is_final || self.refusals >= MOST_REFUSALS {
            return Err(push_error(answer, self.mirror.remote, self.operation));
        }
        let pause = Duration::from_millis(fastrand::u64(50..150)) * self.refusals;
        tracing::debug!("the remote has not moved, so we push again in {pause:.0?}");
        self.deadline.sleep(pause);
        Ok(())
    }

    /// Sleeps after a lost race, where offers cannot be used. The wait is a random number of round
    /// trips, in a window that grows with each lost race; it stays short for an urgent write, or
    /// against a lone rival. Fails if too little time is left for another push.
    pub fn back_off(&mut self, round_trip: Duration, is_urgent: bool) -> Result<()> {
        let deadline = self.deadline;
        self.lost_races += 1;
        let is_against_one = self.lost_races <= PATIENT_RACES
            && fairness::has_one_recent_writer(self.mirror.store, self.mirror.tip()?);
        let round_trips =
            if is_urgent || is_against_one { 0.5 } else { f64::from(2 << self.lost_races.min(4)) };
        let window = round_trip.mul_f64(round_trips).min(deadline.left() / 3);
        let pause = window.mul_f64(fastrand::f64());
        tracing::debug!("we lost race {}, and decide again in {pause:.0?}", self.lost_races);
        self.mirror.store.progress.waiting(OTHER_WRITERS);
        deadline.sleep(pause);
        // A push that the deadline cuts off would leave the caller in doubt.
        if deadline.left() < round_trip * 2 { Err(busy()) } else { Ok(()) }
    }
}
