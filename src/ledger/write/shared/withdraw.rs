//! The end of a shared write: whatever of it is still out there is taken back.

use super::{Outcome, SharedWrite, Shown, settle_ledger};
use crate::ledger::transport::outcome_unknown;
use crate::ledger::write::contention::Withdrawal;
use crate::ledger::write::queue::Lease;
use crate::ledger::write::retry::busy;
use crate::ledger::write::settle::Need;
use crate::ledger::write::turn::Turn;
use crate::model::{ErrorCode, Result};
use crate::sys::Deadline;

impl<T> SharedWrite<'_, '_, '_, T> {
    /// Before anything but success is reported, our request is withdrawn. If it was out there, a
    /// last look decides, or else the outcome is unknown.
    pub(super) fn withdraw_unless_landed(
        &mut self,
        result: Result<Outcome<T>>,
    ) -> Result<Outcome<T>> {
        self.queue_lock = None;
        let grace = self.mirror.store.grace();
        match &result {
            Ok(outcome) if outcome.prepared.commit.is_some() => {
                if self.crowd.is_standing() && self.shown == Shown::Tip(outcome.tip) {
                    self.crowd.withdraw(&grace);
                }
                return result;
            }
            _ if !self.has_left => return result,
            _ => {}
        }

        let is_offer_out = self.crowd.is_exposed() && !self.take_offer_back(&grace);
        let is_push_out = self.is_push_out(&grace).unwrap_or(true);
        if let Some(outcome) = self.landed(self.mirror.tip()?)? {
            return Ok(outcome);
        }
        let can_still_land = is_offer_out || is_push_out;
        let words = match result {
            Err(error) if error.code == ErrorCode::OutcomeUnknown => {
                return Err(if can_still_land { error } else { busy() });
            }
            _ if !can_still_land => return result,
            _ if self.mirror.store.call.is_cancelled() => "the command was interrupted".into(),
            Err(error) if error.code != ErrorCode::Busy => error.message,
            _ => "no answer before the deadline".into(),
        };
        Err(outcome_unknown(self.mirror.remote, &self.job.author.operation, &words))
    }

    /// Whether the offer can no longer land, and the mirror shows what became of it.
    fn take_offer_back(&mut self, grace: &Deadline) -> bool {
        let is_shut_out = self.shut_offer_out(grace).is_ok();
        if let Some(request) = self.crowd.own_request().filter(|_| !is_shut_out) {
            let _ = self.with_queue(grace, |queue| queue.note_stray_offer(request));
        }
        is_shut_out
    }

    fn shut_offer_out(&mut self, grace: &Deadline) -> Result<()> {
        let withdrawal = self.crowd.withdraw(grace);
        let tip = self.mirror.fetch(grace)?;
        let only_asks_for_a_turn = self.crowd.own_request().is_some_and(|own| own.what.is_none());
        let need = match withdrawal {
            _ if only_asks_for_a_turn => return Ok(()),
            Withdrawal::WasGone => return Ok(()),
            // A carrier's push may be on its way, and git may not hold it to the deleted offer.
            Withdrawal::Deleted => Need::AnyCommitAfter(tip),
            Withdrawal::Failed => Need::OwnCommit,
        };
        settle_ledger(self.mirror, self.job, need, grace)
    }

    /// Whether a push from this clone that has our operation could still land.
    fn is_push_out(&self, grace: &Deadline) -> Result<bool> {
        let doubt =
            || self.with_queue(grace, |queue| Ok(queue.doubt_of(&self.job.author.operation)));
        let Some(Lease(base)) = doubt()? else { return Ok(false) };
        let _ = Turn::wait(self.mirror, base, grace).and_then(|()| self.mirror.fetch(grace));
        Ok(doubt()?.is_some())
    }
}
