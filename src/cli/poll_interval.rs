//! Decides how often a live view reads the ledger. A remote is asked less often while nothing
//! changes.

use crate::ledger::LedgerChoice;
use crate::model::Time;
use crate::operation::context::Context;

const LONGEST_PAUSE: i64 = 30;

/// The time of a live view's last read of the ledger, and the interval until the next.
pub struct PollInterval {
    read_at: Time,
    seconds: i64,
}

impl PollInterval {
    pub fn new(now: Time) -> Self {
        Self { read_at: now, seconds: 1 }
    }

    pub fn is_due(&self, now: Time) -> bool {
        now.since(self.read_at) >= self.seconds
    }

    /// Records a read, and sets the next interval: one second for a local ledger, and for a shared
    /// one two seconds after a change, doubling while nothing changes.
    pub fn note_read(&mut self, cx: &Context, has_moved: bool) {
        let is_shared = matches!(LedgerChoice::load(cx.repo()), LedgerChoice::Shared { .. });
        self.read_at = cx.now();
        self.seconds = match (is_shared, has_moved) {
            (false, _) => 1,
            (true, true) => 2,
            (true, false) => (self.seconds * 2).min(LONGEST_PAUSE),
        };
    }
}
