//! The time that one piece of work may take.

use std::cell::Cell;
use std::time::Duration;

use super::clock::Clock;

pub struct Deadline<'c> {
    clock: &'c dyn Clock,
    end: Cell<Duration>,
}

#[derive(Debug, thiserror::Error)]
#[error("the deadline passed while waiting for {waiting_for}")]
pub struct TimedOut {
    waiting_for: String,
}

impl TimedOut {
    pub fn waiting_for(what: &str) -> Self {
        Self { waiting_for: what.to_owned() }
    }
}

impl<'c> Deadline<'c> {
    pub fn after(time: Duration, clock: &'c dyn Clock) -> Self {
        Self { clock, end: Cell::new(clock.uptime().saturating_add(time)) }
    }

    pub fn left(&self) -> Duration {
        self.end.get().saturating_sub(self.clock.uptime())
    }

    pub fn has_passed(&self) -> bool {
        self.left().is_zero()
    }

    pub fn check(&self, waiting_for: &str) -> Result<(), TimedOut> {
        if self.has_passed() { Err(TimedOut::waiting_for(waiting_for)) } else { Ok(()) }
    }

    pub fn sleep(&self, time: Duration) {
        self.clock.sleep(time.min(self.left()));
    }

    /// A short sleep of random length, so that pollers do not move in step.
    pub fn pause(&self, waiting_for: &str) -> Result<(), TimedOut> {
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
