//! The lander's loop. Each round chooses a batch, tests it, and lands it or narrows down a failure.

use std::collections::HashSet;
use std::time::Duration;

use super::apply::ApplyOutcome;
use super::batch::{self, Candidate, LandingBatch};
use super::bisect::{Bisect, Refusals};
use super::config::LanderConfig;
use super::failure::{Culprit, LandingFailure};
use super::journal;
use super::lock::LanderLock;
use super::publish::{Published, Publisher};
use super::recorder::{LandReport, Recorder};
use super::worktree::LanderWorktree;
use crate::git::{self, ObjectId};
use crate::ledger::Snapshot;
use crate::model::time::MINUTE;
use crate::model::{CommitId, Id, Result};
use crate::operation::context::Context;
use crate::plan::landing::{CodeFacts, Defect, LandingRule, WaitReason};
use crate::plan::ledger_view::LedgerView;
use crate::runner::control::{Backoff, RunControl, is_outage};
use crate::runner::log;
use crate::runner::log::masked;
use crate::runner::merges::{self, ReconcileScope};
use crate::runner::queue::{ExaminedSubmission, Examiner, Submission};
use crate::runner::queue_notes::{self, QueueNote};
use crate::runner::target::{Target, TargetView};
use crate::services::failed_attempts::gist;

/// How many seconds after a submission its code may still be on the way to the remote.
const TIME_TO_PUSH: i64 = 10 * MINUTE;

/// The result of one round of the lander's loop.
enum RoundOutcome {
    /// The round made progress, so the next one starts at once.
    Worked,
    /// Another lander is testing, as the text says.
    Waits(String),
    /// Nothing can land, for this reason, with the ledger at this tip.
    Idle(&'static str, Option<ObjectId>),
}

/// The state that a lander keeps between rounds.
struct Lander<'l, 'c> {
    cx: &'c Context,
    config: &'l LanderConfig,
    target: Target<'c>,
    recorder: Recorder<'l, 'c>,
    publisher: Publisher<'l>,
    worktree: LanderWorktree<'c>,
    lock: LanderLock<'c>,
    bisect: Bisect,
    refusals: Refusals,
    /// The submitted commits that have failed without the work beneath them.
    need_their_base: HashSet<CommitId>,
    /// The last tip of the target with which the ledger was reconciled.
    reconciled_at: Option<CommitId>,
    /// The last tip that this lander pushed, unless that had a revert.
    pushed: Option<CommitId>,
}

/// Lands work until none is left that may land or, if the lander stays, until it is told to stop.
pub fn run(config: &LanderConfig, control: &mut RunControl) -> Result<LandReport> {
    let cx = control.cx;
    let mut lander = Lander {
        cx,
        config,
        target: Target::new(cx, config.onto.as_deref())?.for_landing(true),
        recorder: Recorder::new(config, control),
        publisher: Publisher::new(cx, config),
        worktree: LanderWorktree::find(cx)?,
        lock: LanderLock::new(cx, config.actor.clone()),
        bisect: Bisect::default(),
        refusals: Refusals::default(),
        need_their_base: HashSet::new(),
        reconciled_at: None,
        pushed: None,
    };
    log::remove_old(cx);
    let result = lander.run_rounds();
    lander.lock.release();
    match result {
        Err(error) if lander.recorder.control.stop_code().is_none() => Err(error),
        _ => Ok(lander.recorder.report),
    }
}

impl Lander<'_, '_> {
    /// Runs rounds until nothing can land or, for a lander that keeps running, until it is told to
    /// stop or to wind down. It backs off after a round without progress.
    fn run_rounds(&mut self) -> Result<()> {
        let stays = self.config.keeps_running;
        let mut backoff = Backoff::up_to(15);
        while !self.recorder.control.is_stopped() {
            let is_last_round = !stays || self.recorder.control.is_winding_down();
            let round = self.round();
            self.recorder.control.report_warnings(self.cx);
            match round {
                Ok(RoundOutcome::Worked) => backoff.reset(),
                Ok(RoundOutcome::Idle(why, ledger)) => {
                    queue_notes::note_lander_idle(self.cx, ledger);
                    self.give_up_on_refusals(is_last_round)?;
                    if is_last_round {
                        break;
                    }
                    self.lock.release();
                    backoff.wait(self.recorder.control, why);
                }
                Ok(RoundOutcome::Waits(why)) => backoff.wait(self.recorder.control, &why),
                Err(error) if stays && is_outage(&error) => {
                    backoff.wait(self.recorder.control, &error.message)
                }
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }

    /// Runs one round: reconciles the ledger with the target, chooses a batch, takes the lock, and
    /// tests and publishes the batch.
    fn round(&mut self) -> Result<RoundOutcome> {
        let cx = self.cx;
        let ledger = cx.read_current()?;
        if !journal::read(cx).is_empty() && self.lock.take_in_clone()? {
            self.recorder.settle_journal(&ledger)?;
        }
        let idle = RoundOutcome::Idle("nothing in review can land", ledger.tip());
        let catalog = ledger.catalog()?;
        let mut queue = self.config.selection.submissions(&catalog);
        if queue.is_empty() && !merges::has_landed_work(&catalog) {
            return Ok(idle);
        }
        let target = self.target.fetch()?;
        // A tip that this lander pushed itself need not be reconciled until the queue is empty.
        if self.pushed != Some(target.tip) && self.reconcile(&ledger, &target)? {
            return Ok(RoundOutcome::Worked);
        }

        queue.retain(|submission| !self.refusals.is_set_aside(submission));
        let size = self.bisect.narrow(&mut queue, target.tip, cx.store.clock.uptime());
        if !self.bisect.is_target_failing() {
            self.recorder.report.red = None;
        }
        let rule = LandingRule { ledger: &ledger, catalog: &catalog, now: cx.now() };
        let (candidates, has_merged) = self.choose_candidates(queue, size, rule, &target)?;
        if has_merged {
            self.reconciled_at = None;
        }
        if (has_merged || candidates.is_empty()) && self.reconcile(&ledger, &target)? {
            return Ok(RoundOutcome::Worked);
        }
        if candidates.is_empty() {
            return Ok(match self.bisect.end_search() {
                true => RoundOutcome::Worked,
                false if self.bisect.is_target_failing() => {
                    RoundOutcome::Idle("the target branch fails by itself", ledger.tip())
                }
                false => idle,
            });
        }
        if let Err(reason) = self.lock.take()? {
            return Ok(RoundOutcome::Waits(reason));
        }
        // The lander before us may have landed these, just before it gave up the lock.
        let latest = cx.peek()?;
        let is_still_in_review = |Candidate { submission, .. }: &Candidate| {
            latest
                .find(&submission.id)
                .ok()
                .flatten()
                .is_some_and(|it| it.record().in_review() == Some(&submission.work))
        };
        if candidates.iter().all(is_still_in_review) {
            let batch = self.assemble(candidates, rule, &target)?;
            if !batch.applied.is_empty() {
                self.test_and_publish(&batch, rule)?;
            }
        }
        Ok(RoundOutcome::Worked)
    }

    /// Finishes the work that the target has, and reopens the work that it has lost, once for each
    /// tip. Returns whether that changed any task. A lander may have died between pushing the code
    /// and recording it, or a person may have merged by hand.
    fn reconcile(&mut self, ledger: &Snapshot, target: &TargetView) -> Result<bool> {
        if self.reconciled_at == Some(target.tip) {
            return Ok(false);
        }
        let reconciled =
            merges::reconcile(self.cx, ledger, target, ReconcileScope::All, &self.config.actor)?;
        self.reconciled_at = Some(target.tip);
        let has_changed = !reconciled.merged.is_empty() || !reconciled.reopened.is_empty();
        self.recorder.note_reconciled(reconciled);
        Ok(has_changed)
    }

    /// Returns the first `size` submissions that may land, and whether any that it examined is on
    /// the target already. Submissions that can never land are sent back.
    fn choose_candidates(
        &mut self,
        queue: Vec<Submission>,
        size: usize,
        rule: LandingRule,
        target: &TargetView,
    ) -> Result<(Vec<Candidate>, bool)> {
        target
            .fetch_submissions(&Vec::from_iter(queue.iter().map(|submission| &submission.work)))?;
        let examiner = Examiner::new(self.cx, rule, target, Some(&self.config.check))?;
        let mut chosen = Vec::new();
        let mut dependents = Vec::new();
        let mut has_merged = false;
        let queued: HashSet<Id> = queue.iter().map(|submission| submission.id.clone()).collect();
        for submission in queue {
            // A revert ends the batch, since the tasks that it reopens must be known before the
            // work that depends on them is judged.
            if chosen.len() == size || chosen.last().is_some_and(|last: &Candidate| last.is_revert)
            {
                break;
            }
            if rule.reason_to_wait(&submission.id, &CodeFacts::default())?.is_some() {
                continue;
            }
            let ExaminedSubmission { mut facts, change, is_merged, is_revert } =
                examiner.examine(&submission)?;
            has_merged |= is_merged;
            facts.needs_its_base |=
                submission.work.commit.is_some_and(|commit| self.need_their_base.contains(&commit));
            match (rule.reason_to_wait(&submission.id, &facts)?, change) {
                (Some(wait), _) => self.pass_over(&submission, wait)?,
                (None, None) => {}
                (None, Some(change)) => {
                    // Work lands after what it builds on or closes, if that is about to land too.
                    let is_ahead = |base: &Id| {
                        queued.contains(base)
                            && matches!(rule.reason_to_wait(base, &CodeFacts::default()), Ok(None))
                            && !chosen.iter().any(|it: &Candidate| it.submission.id == *base)
                    };
                    let list = if facts.builds_on.iter().chain(&facts.closes).any(is_ahead) {
                        &mut dependents
                    } else {
                        &mut chosen
                    };
                    list.push(Candidate { submission, facts, change, is_revert });
                }
            }
        }
        if chosen.is_empty() {
            // The lowest of a stack has the fewest tasks beneath it.
            chosen.extend(
                dependents.into_iter().min_by_key(|candidate| candidate.facts.builds_on.len()),
            );
        }
        Ok((chosen, has_merged))
    }

    /// Handles a submission that may not land: sends it back if waiting would not help, and
    /// otherwise records a reason that only the lander may know.
    fn pass_over(&mut self, submission: &Submission, wait: WaitReason) -> Result<()> {
        match wait {
            WaitReason::Redo(defect) => self.recorder.send_back_for(&defect, submission),
            WaitReason::NotOnRemote(commit)
                if self.cx.now().since(submission.work.at) > TIME_TO_PUSH =>
            {
                let cause = format!(
                    "its commit {} was never pushed, or is no longer on its branch",
                    commit.short()
                );
                self.recorder.send_back(submission, &cause)
            }
            WaitReason::BuildsOn(_) => {
                if let Some(commit) = submission.work.commit
                    && self.need_their_base.insert(commit)
                {
                    QueueNote::NeedsItsBase.note(self.cx, commit, true);
                }
                self.recorder.note_wait(&submission.id, wait);
                Ok(())
            }
            WaitReason::Concern(_) => {
                self.recorder.note_wait(&submission.id, wait);
                Ok(())
            }
            _ => Ok(()),
        }
    }

    /// Builds a batch by applying the candidates to the target, one on top of the other. A
    /// candidate that does not apply is left out, and is sent back or told to wait only if it
    /// failed on the bare target.
    fn assemble(
        &mut self,
        candidates: Vec<Candidate>,
        rule: LandingRule,
        target: &TargetView,
    ) -> Result<LandingBatch> {
        self.worktree.start_from(target.tip)?;
        let mut batch = LandingBatch::new(target);
        for candidate in candidates {
            let Some((candidate, not_added)) = batch.add(&self.worktree, candidate, self.config)?
            else {
                continue;
            };
            // The earlier candidates that it clashes with may yet fail, so it waits for the next
            // batch.
            if !batch.applied.is_empty() {
                continue;
            }
            let defect = match not_added {
                ApplyOutcome::Conflicts(paths) => Defect::Conflicts(paths),
                ApplyOutcome::Refused(error) => {
                    self.recorder.send_back(&candidate.submission, &masked(&error.message))?;
                    continue;
                }
                ApplyOutcome::NoEffect | ApplyOutcome::Added(_) => Defect::Empty,
            };
            let facts = CodeFacts { defect: Some(defect), ..candidate.facts };
            if let Some(wait) = rule.reason_to_wait(&candidate.submission.id, &facts)? {
                self.pass_over(&candidate.submission, wait)?;
            }
        }
        Ok(batch)
    }

    /// Runs the check on the commit, and counts that. Returns why the commit fails, or None if it
    /// passes.
    fn test(&mut self, commit: CommitId, label: &str) -> Result<Option<String>> {
        self.recorder.report.checks += 1;
        batch::test(commit, label, &mut self.worktree, self.config, self.recorder.control)
    }

    /// Tests the batch, and publishes it if it passes. A failed batch of several starts a
    /// bisection. A single submission gets a second try before it is blamed, in case the check is
    /// flaky.
    fn test_and_publish(&mut self, batch: &LandingBatch, rule: LandingRule) -> Result<()> {
        let mut failure = self.test(batch.tip(), &batch.names())?;
        if failure.is_some() && batch.applied.len() == 1 && !self.bisect.is_target_failing() {
            self.worktree.start_from(batch.tip())?;
            failure = self.test(batch.tip(), &format!("{} once more", batch.names()))?;
        }
        match (failure, &batch.applied[..]) {
            (None, _) => self.publish(batch),
            (Some(cause), [alone]) => {
                self.handle_lone_failure(batch, &alone.candidate, &cause, rule)
            }
            (Some(_), _) => {
                self.bisect.set_suspects(
                    batch.candidates().map(|candidate| candidate.submission.id.clone()),
                );
                Ok(())
            }
        }
    }

    /// Handles a submission that failed the check alone, by testing the target without it. If the
    /// target passes, the submission is sent back, or waits for the work that it builds on.
    /// Otherwise the target is noted as failing.
    fn handle_lone_failure(
        &mut self,
        batch: &LandingBatch,
        candidate: &Candidate,
        cause: &str,
        rule: LandingRule,
    ) -> Result<()> {
        let Candidate { submission, facts, change, .. } = candidate;
        if !self.bisect.is_target_failing() {
            self.worktree.start_from(batch.base)?;
            let Some(why) = self.test(batch.base, &format!("{} alone", batch.target))? else {
                self.bisect.end_search();
                let facts = CodeFacts { needs_its_base: true, ..facts.clone() };
                return match rule.reason_to_wait(&submission.id, &facts)? {
                    Some(wait) => self.pass_over(submission, wait),
                    None => self.recorder.send_back(
                        submission,
                        &format!("on top of {}, {cause}", batch.base.short()),
                    ),
                };
            };
            let red = format!(
                "{} fails the check without any new work, so only work that repairs it can land; {why}",
                batch.target
            );
            self.recorder.control.tell(gist(&red));
            self.recorder.report.red = Some(red);
        }
        self.bisect.note_failing_target(batch.base, change.commit, self.cx.store.clock.uptime());
        Ok(())
    }

    /// Lands a batch that has passed the check, and announces the result. The batch is written to
    /// the journal first, in case the answer to the push is lost.
    fn publish(&mut self, batch: &LandingBatch) -> Result<()> {
        let cx = self.cx;
        let config = self.config;
        let entries = batch.journal_entries();
        journal::update(cx, |journal| journal.extend(entries.iter().cloned()))?;
        let published = self.recorder.control.retry_during_outage_while(
            || config.keeps_running,
            || {
                // The check took a while, and a branch may have gained commits meanwhile.
                let branches = self.target.fetch()?.branches;
                Ok((self.publisher.publish(batch, &branches)?, branches))
            },
        );
        match published {
            Ok((Published::Landed, branches)) => {
                let has_revert = batch.candidates().any(|candidate| candidate.is_revert);
                self.pushed = if has_revert { None } else { Some(batch.tip()) };
                self.target.note_pushed(&batch.target, batch.tip());
                for entry in &entries {
                    self.recorder.note_landed(entry)?;
                    self.recorder.warn_of_later_commits(entry, &branches);
                }
                for (submission, refusal, _) in self.refusals.note_success() {
                    self.recorder.send_back(&submission, &masked(&refusal.message))?;
                }
            }
            // A push that got no answer may have landed, so that the next try found nothing to do.
            Ok((Published::Outdated, _)) if self.recorder.settle_journal(&cx.peek()?)? => {}
            Ok((Published::Outdated, _)) => {
                let message = format!(
                    "{} or the work has changed meanwhile, so it is tested again",
                    batch.target
                );
                self.recorder.control.tell(message);
            }
            Err(error) => self.handle_push_failure(
                batch,
                LandingFailure::from_push(error, cx.repo(), &batch.target, config),
            )?,
        }
        Ok(())
    }

    /// Handles a batch that could not be pushed. A fault of the machine or the target is returned
    /// as an error. Otherwise a batch of several is bisected, and a single submission is sent back
    /// if it is clearly at fault, or else set aside.
    fn handle_push_failure(
        &mut self,
        batch: &LandingBatch,
        LandingFailure { culprit, error }: LandingFailure,
    ) -> Result<()> {
        if matches!(culprit, Culprit::Machine | Culprit::Target) {
            return Err(error);
        }
        self.refusals.note(batch.candidates().map(|candidate| candidate.change.commit));
        let [alone] = &batch.applied[..] else {
            self.recorder.control.tell(format!(
                "the remote refused {}, so they are tried separately",
                batch.names()
            ));
            self.bisect
                .set_suspects(batch.candidates().map(|candidate| candidate.submission.id.clone()));
            return Ok(());
        };
        let Candidate { submission, change, .. } = &alone.candidate;
        let is_named = git::GitFailure::from_cause_of(&error)
            .is_some_and(|refusal| change.own_ids().any(|own| refusal.mentions_commit(own)));
        self.bisect.end_search();
        if culprit == Culprit::Submission || is_named || self.refusals.is_singled_out(change.commit)
        {
            return self.recorder.send_back(submission, &masked(&error.message));
        }
        self.refusals.set_aside.push((submission.clone(), error, self.cx.store.clock.uptime()));
        Ok(())
    }

    /// Fails with the host's last refusal if submissions are set aside, and waiting will not show
    /// whose fault that is: this is the last round, three are set aside, or no other work is on the
    /// way.
    fn give_up_on_refusals(&self, is_last_round: bool) -> Result<()> {
        const ENOUGH: usize = 3;
        const BETWEEN_TWO_TASKS: Duration = Duration::from_secs(5);
        let Some((_, refusal, since)) = self.refusals.set_aside.last() else { return Ok(()) };
        let claims = self.cx.peek()?.claims(self.cx.now())?;
        let is_more_coming = self.cx.store.clock.uptime() - *since < BETWEEN_TWO_TASKS
            || claims.values().any(|slot| slot.live().is_some_and(|claim| claim.run.is_some()));
        if is_last_round || self.refusals.set_aside.len() >= ENOUGH || !is_more_coming {
            return Err(refusal.clone());
        }
        Ok(())
    }
}
