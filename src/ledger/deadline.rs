//! The time that one read or write of the ledger may take.

use std::cell::Cell;
use std::time::Duration;

use super::Ledger;
use crate::model::{Code, Error, Result};
use crate::sys::Clock;

pub struct Deadline<'l> {
    clock: &'l dyn Clock,
    end: Cell<Duration>,
}

impl Ledger {
    pub(super) fn deadline(&self) -> Deadline<'_> {
        self.deadline_in(self.settings.timeout)
    }

    pub(super) fn deadline_in(&self, time: Duration) -> Deadline<'_> {
        Deadline { clock: &*self.clock, end: Cell::new(self.clock.uptime().saturating_add(time)) }
    }

    /// For the last look, which finds out what became of a push.
    pub(super) fn grace(&self) -> Deadline<'_> {
        self.deadline_in(Duration::from_secs(10))
    }
}

impl Deadline<'_> {
    pub fn left(&self) -> Duration {
        self.end.get().saturating_sub(self.clock.uptime())
    }

    pub fn check(&self, waiting_for: &str) -> Result<()> {
        if self.left().is_zero() { Err(busy(waiting_for)) } else { Ok(()) }
    }

    pub fn sleep(&self, time: Duration) {
        self.clock.sleep(time.min(self.left()));
    }

    /// A short sleep of random length, so that pollers do not move in step.
    pub fn pause(&self, waiting_for: &str) -> Result<()> {
        self.check(waiting_for)?;
        self.sleep(Duration::from_micros(fastrand::u64(1000..8000)));
        Ok(())
    }

    /// Runs something, such as a prompt, whose time does not count.
    pub fn excluding<T>(&self, action: impl FnOnce() -> T) -> T {
        let left = self.left();
        let result = action();
        self.end.set(self.clock.uptime().saturating_add(left));
        result
    }
}

pub fn busy(waiting_for: &str) -> Error {
    Error::new(
        Code::Busy,
        format!("the deadline passed while waiting for {waiting_for}; nothing was written"),
        "run the command again, if need be with a longer --timeout",
    )
}
