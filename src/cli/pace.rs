//! How often a live view reads the ledger. A remote is asked less often while nothing changes.

use crate::ledger::LedgerChoice;
use crate::model::Time;
use crate::operation::context::Context;

const LONGEST_PAUSE: i64 = 30;

pub struct Pace {
    asked_at: Time,
    seconds: i64,
}

impl Pace {
    pub fn starting(now: Time) -> Self {
        Self { asked_at: now, seconds: 1 }
    }

    pub fn is_due(&self, now: Time) -> bool {
        now.since(self.asked_at) >= self.seconds
    }

    pub fn note_reading(&mut self, cx: &Context, has_moved: bool) {
        let is_shared = matches!(LedgerChoice::of(cx.repo()), LedgerChoice::Shared { .. });
        self.asked_at = cx.now();
        self.seconds = match (is_shared, has_moved) {
            (false, _) => 1,
            (true, true) => 2,
            (true, false) => (self.seconds * 2).min(LONGEST_PAUSE),
        };
    }
}
