//! Ends a shared write, by withdrawing any offer or push of it that could still land.

use super::{FinalDecision, RemoteTip, SharedWrite, settle_ledger};
use crate::ledger::transport::outcome_unknown;
use crate::ledger::write::contention::Withdrawal;
use crate::ledger::write::local_queue::ExpectedTip;
use crate::ledger::write::push_turn::PushTurn;
use crate::ledger::write::retry::busy;
use crate::ledger::write::settle::SettlementKind;
use crate::model::{ErrorCode, Result};
use crate::sys::Deadline;

impl<T> SharedWrite<'_, '_, '_, T> {
    /// Withdraws our request before anything but success is reported, and returns the final result.
    /// If the request was ever sent, a last fetch shows whether it landed. If it still could, the
    /// error is `outcome_unknown`.
    pub(super) fn withdraw_unless_landed(
        &mut self,
        result: Result<FinalDecision<T>>,
    ) -> Result<FinalDecision<T>> {
        self.queue_lock = None;
        let grace = self.mirror.store.grace();
        match &result {
            Ok(outcome) if outcome.prepared.commit.is_some() => {
                if self.offer_tracker.is_offer_on_remote()
                    && self.remote_tip == RemoteTip::Seen(outcome.tip)
                {
                    self.offer_tracker.withdraw(&grace);
                }
                return result;
            }
            _ if !self.was_sent => return result,
            _ => {}
        }

        let offer_can_land = self.offer_tracker.may_be_carried() && !self.withdraw_offer(&grace);
        let push_can_land = self.push_can_land(&grace).unwrap_or(true);
        if let Some(outcome) = self.outcome_if_landed(self.mirror.tip()?)? {
            return Ok(outcome);
        }
        let can_still_land = offer_can_land || push_can_land;
        let reason = match result {
            Err(error) if error.code == ErrorCode::OutcomeUnknown => {
                return Err(if can_still_land { error } else { busy() });
            }
            _ if !can_still_land => return result,
            _ if self.mirror.store.call.is_cancelled() => "the command was interrupted".into(),
            Err(error) if error.code != ErrorCode::Busy => error.message,
            _ => "no answer before the deadline".into(),
        };
        Err(outcome_unknown(self.mirror.remote, &self.job.author.operation, &reason))
    }

    /// Withdraws our offer. Returns whether it can no longer land, and the mirror shows what became
    /// of it. If not, the offer is recorded as in doubt.
    fn withdraw_offer(&mut self, grace: &Deadline) -> bool {
        let is_prevented = self.prevent_offer_from_landing(grace).is_ok();
        if let Some(request) = self.offer_tracker.own_request().filter(|_| !is_prevented) {
            let _ = self.with_queue(grace, |queue| queue.note_stray_offer(request));
        }
        is_prevented
    }

    /// Deletes our offer, updates the mirror, and settles the ledger if a carrier could still land
    /// the offer.
    fn prevent_offer_from_landing(&mut self, grace: &Deadline) -> Result<()> {
        let withdrawal = self.offer_tracker.withdraw(grace);
        let tip = self.mirror.fetch(grace)?;
        let only_asks_for_a_turn =
            self.offer_tracker.own_request().is_some_and(|own| own.what.is_none());
        let need = match withdrawal {
            _ if only_asks_for_a_turn => return Ok(()),
            Withdrawal::WasGone => return Ok(()),
            // A carrier's push may be on its way, and git may not enforce its lease on the deleted
            // offer.
            Withdrawal::Deleted => SettlementKind::AnyCommitAfter(tip),
            Withdrawal::Failed => SettlementKind::OwnCommit,
        };
        settle_ledger(self.mirror, self.job, need, grace)
    }

    /// Whether a push from this clone that has our operation could still land. It first waits for a
    /// push that is under way, and fetches.
    fn push_can_land(&self, grace: &Deadline) -> Result<bool> {
        let push_in_doubt =
            || self.with_queue(grace, |queue| Ok(queue.push_in_doubt(&self.job.author.operation)));
        let Some(ExpectedTip(base)) = push_in_doubt()? else { return Ok(false) };
        let _ = PushTurn::wait(self.mirror, base, grace).and_then(|()| self.mirror.fetch(grace));
        Ok(push_in_doubt()?.is_some())
    }
}
