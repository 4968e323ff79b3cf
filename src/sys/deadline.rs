//! Deadlines for waits, and the time limit and cancellation of a whole command.

use std::cell::Cell;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::time::Duration;

use super::clock::Clock;

/// The moment by which one piece of work, such as a read or a write, must be finished.
pub struct Deadline<'c> {
    clock: &'c dyn Clock,
    /// The clock's uptime at which the deadline passes.
    end: Cell<Duration>,
    /// The call whose cancellation makes the deadline pass at once.
    call: Option<&'c Call>,
    /// How long a program may run without printing anything. Once it has printed something, it has
    /// until the deadline.
    pub first_output_timeout: Duration,
}

/// The time limit and cancellation flag of one whole command or MCP tool call.
#[derive(Default)]
pub struct Call {
    is_cancelled: AtomicBool,
    limit: Option<Duration>,
    /// The clock's uptime at which `limit` began to count.
    started_at_millis: AtomicU64,
}

/// The error for a wait that reached its deadline.
#[derive(Debug, thiserror::Error)]
#[error("the deadline passed while waiting for {waiting_for}")]
pub struct TimedOut {
    waiting_for: String,
    /// The process that we waited for, if it is suspended.
    pub stopped_process: Option<u32>,
}

impl TimedOut {
    pub fn waiting_for(what: &str) -> Self {
        Self { waiting_for: what.to_owned(), stopped_process: None }
    }
}

impl Call {
    /// Starts a call that may last for `limit`, or for any time if that is None.
    pub fn limited_to(limit: Option<Duration>, clock: &dyn Clock) -> Self {
        let call = Self { limit, ..Self::default() };
        call.restart(clock);
        call
    }

    /// Gives the call its whole time again, after a wait that does not count.
    pub fn restart(&self, clock: &dyn Clock) {
        self.started_at_millis.store(clock.uptime().as_millis() as u64, Ordering::Relaxed);
    }

    pub fn cancel(&self) {
        self.is_cancelled.store(true, Ordering::Relaxed);
    }

    pub fn is_cancelled(&self) -> bool {
        self.is_cancelled.load(Ordering::Relaxed)
    }

    /// Returns `time`, shortened if need be so that it ends at most `overtime` after the call's
    /// limit.
    pub fn cap_to_limit(&self, time: Duration, overtime: Duration, clock: &dyn Clock) -> Duration {
        let Some(limit) = self.limit else { return time };
        let start = Duration::from_millis(self.started_at_millis.load(Ordering::Relaxed));
        time.min((start + limit + overtime).saturating_sub(clock.uptime()))
    }
}

impl<'c> Deadline<'c> {
    /// Creates a deadline that passes `time` from now.
    pub fn after(time: Duration, clock: &'c dyn Clock) -> Self {
        let end = Cell::new(clock.uptime().saturating_add(time));
        Self { clock, end, call: None, first_output_timeout: Duration::MAX }
    }

    /// Makes the deadline also pass as soon as `call` is cancelled.
    pub fn unless_cancelled(self, call: &'c Call) -> Self {
        Self { call: Some(call), ..self }
    }

    /// Returns a deadline that passes `time` from now, or when this one does if that is sooner.
    pub fn at_most(&self, time: Duration) -> Self {
        let sooner = Self::after(time.min(self.left()), self.clock);
        Self { call: self.call, first_output_timeout: self.first_output_timeout, ..sooner }
    }

    /// Returns the time that remains, which is zero once the call is cancelled.
    pub fn left(&self) -> Duration {
        if self.call.is_some_and(Call::is_cancelled) {
            return Duration::ZERO;
        }
        self.end.get().saturating_sub(self.clock.uptime())
    }

    pub fn has_passed(&self) -> bool {
        self.left().is_zero()
    }

    /// Fails if the deadline has passed. `waiting_for` goes into the error's message.
    pub fn check(&self, waiting_for: &str) -> Result<(), TimedOut> {
        if self.has_passed() { Err(TimedOut::waiting_for(waiting_for)) } else { Ok(()) }
    }

    /// Sleeps for `time`, or until the deadline if that is sooner.
    pub fn sleep(&self, time: Duration) {
        self.clock.sleep(time.min(self.left()));
    }

    /// Sleeps for a few milliseconds between two polls, or fails if the deadline has passed. The
    /// length is random, so that pollers do not move in step.
    pub fn pause(&self, waiting_for: &str) -> Result<(), TimedOut> {
        self.check(waiting_for)?;
        self.sleep(Duration::from_micros(fastrand::u64(1000..8000)));
        Ok(())
    }

    /// Runs `action`, such as a prompt, and postpones the deadline by the time that it took.
    pub fn excluding<T>(&self, action: impl FnOnce() -> T) -> T {
        let left = self.left();
        let result = action();
        self.end.set(self.clock.uptime().saturating_add(left));
        result
    }
}
