//! Pushes the batch of a shared write, and acts on the remote's answer.

use std::time::Duration;

use super::{PushAttempt, RemoteTip, SharedWrite, State};
use crate::git::{Cause, Push, RefUpdate};
use crate::ledger::mirror::Mirror;
use crate::ledger::transport::{branch_moved, fetch_error};
use crate::ledger::write::batch::Batch;
use crate::ledger::write::fairness;
use crate::ledger::write::job::PreparedWrite;
use crate::ledger::write::retry::busy;
use crate::model::Result;

impl<'j, T> SharedWrite<'_, '_, 'j, T> {
    /// Pushes a batch, with the deletions of its offers and any code branches, as one update. A
    /// push that is not accepted is investigated next, unless the deadline has passed.
    pub(super) fn push(&mut self, attempt: PushAttempt) -> Result<State<T>> {
        let Mirror { store, remote, .. } = self.mirror;
        let batch = &attempt.batch;
        let deadline = self.job.deadline;
        let ledger =
            RefUpdate { name: remote.home().ref_name(), commit: batch.head, lease: batch.base };
        let mut updates = vec![ledger];
        updates.extend(batch.deletes.iter().map(|offer| offer.deletion()));
        updates.extend(self.branches_in(&attempt));

        let started = store.clock.uptime();
        let (answer, advertisement) = remote.send(&updates, deadline);
        let round_trip = store.clock.uptime() - started;
        self.offer_tracker.note_advertisement(&advertisement);
        match &answer {
            Push::Accepted => {
                self.offer_tracker.note_accepted_push(&advertisement, &batch.deletes);
                if self.retries.suspects_deletes {
                    self.offer_tracker.note_refusal_to_delete();
                }
                return self.finish_accepted_push(batch, round_trip);
            }
            Push::Unanswered(_) => {}
            Push::Stale | Push::Rejected(_) | Push::NotSent(_) => {
                self.with_queue(&store.grace(), |queue| {
                    queue.push_failed(batch, &attempt.operations)
                })?;
            }
        }
        match answer {
            _ if !deadline.has_passed() => Ok(State::Investigating { attempt, answer, round_trip }),
            Push::NotSent(failure) if self.remote_tip == RemoteTip::NotSeenYet => {
                Err(fetch_error(&failure, &remote.name()))
            }
            _ => Err(busy()),
        }
    }

    /// Returns the code branches to move in this push: the job's, if the batch has our own commit.
    fn branches_in(&self, attempt: &PushAttempt) -> &'j [RefUpdate<'j>] {
        let options = self.job.batch_options.filter(|_| attempt.has_own_commit);
        options.map_or(&[], |options| options.branches)
    }

    /// Advances the mirror after an accepted push, and ends the write if the batch had our
    /// operation. Otherwise the job is decided again.
    fn finish_accepted_push(&mut self, batch: &Batch, round_trip: Duration) -> Result<State<T>> {
        let Some(head) = batch.head else { return Ok(State::Deciding) };
        fairness::note_win(self.mirror.store, batch, round_trip, self.offer_tracker.can_offer());
        self.remote_tip = RemoteTip::Seen(batch.head);
        let advanced = self.mirror.advance(head);
        let Some(outcome) = self.outcome_if_landed(batch.head)? else {
            return advanced.map(|()| State::Deciding);
        };
        if let Err(error) = advanced {
            let warning = format!("the remote has the commit, but the mirror does not: {error}");
            self.job.remarks.warn(warning);
        }
        Ok(State::Done(outcome))
    }

    /// Fetches to find out why a push was not accepted, and chooses the next state. The push may
    /// have landed after all. If the remote has not moved, it was refused. If it has, we lost a
    /// race, and either make an offer or back off.
    pub(super) fn investigate(
        &mut self,
        attempt: &PushAttempt,
        answer: Push,
        round_trip: Duration,
    ) -> Result<State<T>> {
        let batch = &attempt.batch;
        tracing::debug!("the push was not accepted: {answer:?}");
        if let Push::Rejected(failure) | Push::NotSent(failure) = &answer
            && failure.cause == Cause::RateLimit
        {
            // A fetch would only add to the host's count, and cannot show anything that we need.
            return self.retries.wait_out_rate_limit(answer).map(|()| State::Deciding);
        }
        let is_urgent = self.own_commits.last().is_some_and(PreparedWrite::is_urgent);
        // After an earlier lost race we wait before we fetch, since what a fetch showed now would
        // be old by the end of the wait.
        let waits_first = self.retries.lost_races > 0
            && !self.offer_tracker.can_offer()
            && matches!(answer, Push::Stale | Push::Rejected(_));
        if waits_first {
            self.retries.back_off(round_trip, is_urgent)?;
        }
        let mirror_was_old =
            answer == Push::Stale && self.remote_tip != RemoteTip::Seen(batch.base);
        let tip = self.fetch()?;
        if let Some(outcome) = self.outcome_if_landed(tip)? {
            return Ok(State::Done(outcome));
        }

        if tip == batch.base {
            let was_withdrawn =
                batch.deletes.iter().any(|offer| !self.offer_tracker.offers.lists(offer));
            if was_withdrawn {
                return Ok(State::Deciding);
            }
            if answer == Push::Stale && !self.branches_in(attempt).is_empty() {
                return Err(branch_moved());
            }
            return self.retries.count_refusal(batch, answer).map(|()| State::Deciding);
        }
        self.retries.note_that_remote_moved();
        if mirror_was_old || waits_first {
            return Ok(State::Deciding);
        }
        if self.offer_tracker.can_offer() {
            self.offer_tracker.note_lost_race();
            return Ok(State::Deciding);
        }
        // A claim that was lost to a rival is a refusal, and there is nothing to wait for.
        if let Some(outcome) = self.outcome_without_push(tip)? {
            return Ok(State::Done(outcome));
        }
        self.retries.back_off(round_trip, is_urgent)?;
        Ok(State::Fetching)
    }
}
