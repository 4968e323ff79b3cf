//! The push of a shared write, and what follows from the remote's answer.

use std::time::Duration;

use super::{Attempt, SharedWrite, Shown, State};
use crate::git::{Cause, Push, RefUpdate};
use crate::ledger::mirror::Mirror;
use crate::ledger::transport::{branch_moved, fetch_error};
use crate::ledger::write::batch::Batch;
use crate::ledger::write::fairness;
use crate::ledger::write::job::Prepared;
use crate::ledger::write::retry::busy;
use crate::model::Result;

impl<'j, T> SharedWrite<'_, '_, 'j, T> {
    pub(super) fn push(&mut self, attempt: Attempt) -> Result<State<T>> {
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
        self.crowd.heard(&advertisement);
        match &answer {
            Push::Accepted => {
                self.crowd.won(&advertisement, &batch.deletes);
                if self.setbacks.suspects_deletes {
                    self.crowd.note_refusal_to_delete();
                }
                return self.accepted(batch, round_trip);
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
            Push::NotSent(failure) if self.shown == Shown::NothingYet => {
                Err(fetch_error(&failure, &remote.name()))
            }
            _ => Err(busy()),
        }
    }

    fn branches_in(&self, attempt: &Attempt) -> &'j [RefUpdate<'j>] {
        let carrying = self.job.carrying.filter(|_| attempt.has_own_commit);
        carrying.map_or(&[], |carrying| carrying.branches)
    }

    fn accepted(&mut self, batch: &Batch, round_trip: Duration) -> Result<State<T>> {
        let Some(head) = batch.head else { return Ok(State::Deciding) };
        fairness::note_win(self.mirror.store, batch, round_trip, self.crowd.is_open());
        self.shown = Shown::Tip(batch.head);
        let advanced = self.mirror.advance(head);
        let Some(outcome) = self.landed(batch.head)? else {
            return advanced.map(|()| State::Deciding);
        };
        if let Err(error) = advanced {
            let warning = format!("the remote has the commit, but the mirror does not: {error}");
            self.job.remarks.warn(warning);
        }
        Ok(State::Done(outcome))
    }

    pub(super) fn investigate(
        &mut self,
        attempt: &Attempt,
        answer: Push,
        round_trip: Duration,
    ) -> Result<State<T>> {
        let batch = &attempt.batch;
        tracing::debug!("the push was not accepted: {answer:?}");
        if let Push::Rejected(failure) | Push::NotSent(failure) = &answer
            && failure.cause == Cause::RateLimit
        {
            // A fetch would only add to the host's count, and cannot show anything that we need.
            return self.setbacks.wait_out_rate_limit(answer).map(|()| State::Deciding);
        }
        let is_urgent = self.own_commits.last().is_some_and(Prepared::is_urgent);
        // After several losses, what a fetch showed now would be old by the end of the wait.
        let waits_first = self.setbacks.lost_races > 0
            && !self.crowd.is_open()
            && matches!(answer, Push::Stale | Push::Rejected(_));
        if waits_first {
            self.setbacks.back_off(round_trip, is_urgent)?;
        }
        let mirror_was_old = answer == Push::Stale && self.shown != Shown::Tip(batch.base);
        let tip = self.fetch()?;
        if let Some(outcome) = self.landed(tip)? {
            return Ok(State::Done(outcome));
        }

        if tip == batch.base {
            let was_withdrawn = batch.deletes.iter().any(|offer| !self.crowd.survey.lists(offer));
            if was_withdrawn {
                return Ok(State::Deciding);
            }
            if answer == Push::Stale && !self.branches_in(attempt).is_empty() {
                return Err(branch_moved());
            }
            return self.setbacks.count_refusal(batch, answer).map(|()| State::Deciding);
        }
        self.setbacks.note_that_remote_moved();
        if mirror_was_old || waits_first {
            return Ok(State::Deciding);
        }
        if self.crowd.is_open() {
            self.crowd.note_lost_race();
            return Ok(State::Deciding);
        }
        // A claim that was lost to a rival is a refusal, and there is nothing to wait for.
        if let Some(outcome) = self.settled_by(tip)? {
            return Ok(State::Done(outcome));
        }
        self.setbacks.back_off(round_trip, is_urgent)?;
        Ok(State::Fetching)
    }
}
