//! Makes one attempt at a claimed task: prepares a worktree, runs the command and the check,
//! pushes, and releases the claim whatever happens.

use std::cell::RefCell;

use super::command::{AttemptOutcome, CommandRun, TRY_LATER, log_name};
use super::commits::Committer;
use super::steps;
use super::worktree::TaskWorktree;
use crate::model::usage::AttemptCost;
use crate::model::work::WorkHeader;
use crate::model::{Claim, ErrorClass, Note, Slot};
use crate::operation::prelude::*;
use crate::ops::everyday::release::{self, Endings};
use crate::plan::inspection::Findings;
use crate::plan::landing::WaitReason;
use crate::runner::config::RunConfig;
use crate::runner::control::{RunControl, is_outage};
use crate::runner::events::{AttemptResult, WorkerEvent};
use crate::runner::finish_signal::FinishSignal;
use crate::runner::hook::HookEvent;
use crate::runner::log::masked;
use crate::runner::renewer::{self, ClaimRenewer};
use crate::runner::target::Target;
use crate::services::failed_attempts::{self, gist};
use crate::services::grant_claim::{self, Granted, Ids};
use crate::services::submission::CodeLocation;
use crate::services::threads::keep_cost;

/// The state of one attempt at a claimed task.
struct Attempt<'a> {
    config: &'a RunConfig,
    /// The context of the checkout in which `run` was started.
    home: &'a Context,
    target: &'a Target<'a>,
    claim: Granted,
    /// The claim's token when the attempt began. The attempt may have to claim the work again on
    /// the way.
    first_token: u64,
    renewer: ClaimRenewer,
    /// The task's worktree, once it is open. It stays None in a run without worktrees.
    worktree: Option<TaskWorktree>,
    /// What the inspection found in the commits, once the command has ended.
    findings: Findings,
    /// The way by which the agent says that it has finished. It is None if the agent may submit
    /// its work itself.
    finish_signal: Option<FinishSignal>,
    /// The note with which the agent said so.
    closing_note: Option<String>,
    /// What the coding agents have used, until that is recorded in the task's thread.
    cost: RefCell<AttemptCost>,
}

/// Makes one attempt at the claimed task, keeping the claim renewed meanwhile. Afterwards it
/// removes the worktree if it can, and runs the hook if the task was submitted or put on hold.
pub fn run(
    config: &RunConfig,
    target: &Target,
    claim: &Granted,
    control: &mut RunControl,
) -> Result<AttemptResult> {
    let home = control.cx;
    let id = &claim.id;
    control.report_warnings(home);
    control.tell(format!("claimed {id} until {}", claim.expires_at));
    let renewer = ClaimRenewer::start(home, claim, config.ttl(), actor_with_token(config, claim));
    let mut attempt = Attempt {
        config,
        home,
        target,
        claim: claim.clone(),
        first_token: claim.token,
        renewer,
        worktree: None,
        findings: Findings::default(),
        finish_signal: None,
        closing_note: None,
        cost: RefCell::default(),
    };
    let ended = attempt.carry_out(control);
    if let Err(error) = attempt.record_remaining_cost() {
        control.tell(error.within("the attempt's cost was not recorded").message);
    }
    control.report_warnings(attempt.cx());
    let branch = attempt.worktree.as_ref().map(|worktree| worktree.branch.clone());
    if let Some(Err(kept)) = attempt.worktree.take().map(|worktree| worktree.close(home)) {
        control.tell(kept.message);
    }
    let ended = ended?;
    let event = match ended.action {
        Action::Hold | Action::Fail | Action::Submit if attempt.is_on_hold() => {
            Some(HookEvent::Held)
        }
        Action::Submit => Some(HookEvent::Submitted),
        _ => None,
    };
    if let Some(event) = event {
        let branch = branch.or_else(|| attempt.work_header().review?.branch);
        config.hook.announce(control, event, id, branch.as_deref());
    }
    Ok(ended)
}

/// Returns the run's actor arguments with this claim's token, so that a write fails if the claim is
/// lost.
fn actor_with_token(config: &RunConfig, claim: &Granted) -> ActorArgs {
    ActorArgs { token: Some(claim.token), ..config.actor().clone() }
}

impl Attempt<'_> {
    /// Returns the context of the checkout in which the command runs.
    fn cx(&self) -> &Context {
        self.worktree.as_ref().map_or(self.home, |worktree| &worktree.cx)
    }

    /// Returns the work fields of the task's header as this clone last saw them, or empty ones if
    /// they cannot be read.
    fn work_header(&self) -> WorkHeader {
        let artifact = self.home.peek().and_then(|ledger| ledger.find(&self.claim.id));
        artifact.ok().flatten().map(|artifact| artifact.record().work().clone()).unwrap_or_default()
    }

    fn is_on_hold(&self) -> bool {
        self.work_header().hold.is_some()
    }

    /// Retries `step` during an outage, for as long as the claim lasts, or for longer if the run is
    /// set to outlast outages.
    fn retry_during_outage<T>(
        &self,
        control: &mut RunControl,
        step: impl FnMut() -> Result<T>,
    ) -> Result<T> {
        control.retry_during_outage_while(
            || self.config.outlasts_outages() || self.renewer.check(self.home.now()).is_ok(),
            step,
        )
    }

    /// Does the work, inspects and pushes its commits, and releases the claim according to the
    /// outcome. An error that is not the task's fault is returned after the release.
    fn carry_out(&mut self, control: &mut RunControl) -> Result<AttemptResult> {
        let (mut outcome, run_error) = match self.do_the_work(control) {
            Ok(outcome) => (outcome, None),
            Err(error) if error.code == ErrorCode::ClaimLost && !self.config.outlasts_outages() => {
                return Err(error);
            }
            Err(error) if error.code == ErrorCode::ClaimLost => {
                (AttemptOutcome::failed(&error.message), None)
            }
            Err(error) => (
                AttemptOutcome::Excused { exit_code: 1, cause: masked(&error.message) },
                Some(error),
            ),
        };
        // The signal ends here, so that the worker's own `release` is a real one.
        let note = self.finish_signal.take().and_then(|signal| signal.received());
        self.closing_note = note.map(|note| masked(&note));
        let may_push = match self.inspect() {
            Ok(()) => self.config.pushes && !self.is_finished_by_another(control)?,
            Err(error) => {
                outcome = AttemptOutcome::failed(&error.message);
                false
            }
        };
        if may_push {
            outcome = self.push(outcome, control)?;
        }
        let action = self.end_claim(&outcome, control)?;
        let ended = self.report_result(action, &outcome, control);
        run_error.map_or(Ok(ended), Err)
    }

    /// Records the attempt's cost in a write of its own, if no release by this worker has done so.
    /// That is the case when the agent ended the claim itself, as it does to ask a question, or when
    /// the claim was lost.
    fn record_remaining_cost(&self) -> Result<()> {
        let cost = self.cost.take();
        if cost.total.is_nothing() {
            return Ok(());
        }
        let id = &self.claim.id;
        let actor = ActorArgs { token: None, ..self.config.actor().clone() };
        let written = self.home.write(&actor, None, |edit| {
            keep_cost(edit, id, &cost)?;
            Ok(Change::new(Action::Comment, format!("record the cost of an attempt at {id}"), ()))
        });
        written.map(drop)
    }

    /// Pushes the worktree's branch, if there is one, and returns the attempt's outcome after that.
    /// A refused push turns a success into a failure, and an outage turns it into an error.
    fn push(
        &mut self,
        outcome: AttemptOutcome,
        control: &mut RunControl,
    ) -> Result<AttemptOutcome> {
        let Some(worktree) = &mut self.worktree else { return Ok(outcome) };
        let Err(error) = control.retry_during_outage(|| worktree.push(self.home)) else {
            return Ok(outcome);
        };
        match outcome {
            AttemptOutcome::Succeeded if is_outage(&error) => {
                Err(error.within(format!("the work is only on this clone's {}", worktree.branch)))
            }
            AttemptOutcome::Succeeded => Ok(AttemptOutcome::failed(&error.message)),
            outcome => {
                control.tell(error.message);
                Ok(outcome)
            }
        }
    }

    /// Inspects the worktree's commits, and keeps the findings. However the attempt has ended,
    /// nothing is pushed before this.
    fn inspect(&mut self) -> Result<()> {
        if let Some(worktree) = &self.worktree {
            self.findings = Committer::new(worktree, &self.claim, self.config)?.inspect()?;
        }
        Ok(())
    }

    /// Whether another worker has finished the task, as may happen while this one is stalled.
    fn is_finished_by_another(&self, control: &mut RunControl) -> Result<bool> {
        if self.config.pushes && self.renewer.check(self.home.now()).is_err() {
            // If the remote cannot be read, the push that follows says so.
            let _ = control.retry_during_outage(|| self.home.read_current());
        }
        let artifact = self.home.peek()?.find(&self.claim.id)?;
        Ok(artifact.is_some_and(|artifact| artifact.record().done.is_some())
            && renewer::own_release(self.home, &self.claim) != Some(Action::Finish))
    }

    /// Opens and sets up the worktree, if the run uses one, and runs the command and the check. If
    /// the claim was taken over from a worker that died, that worker's attempt is first counted as
    /// failed.
    fn do_the_work(&mut self, control: &mut RunControl) -> Result<AttemptOutcome> {
        let home = self.home;
        let id = &self.claim.id;
        if let Some(lost) = &self.claim.lost_run {
            let was_on_hold = self.is_on_hold();
            self.retry_during_outage(control, || self.count_lost_run(lost))?;
            if !was_on_hold && self.is_on_hold() {
                return Ok(AttemptOutcome::Excused {
                    exit_code: 1,
                    cause: "it has no attempts left".into(),
                });
            }
        }
        let label =
            format!("{id}, attempt {}", self.work_header().failed_attempts().saturating_add(1));
        control.report(WorkerEvent::Status(label.clone()));
        if self.config.uses_worktree {
            let open = || TaskWorktree::open(home, &self.target.fetch()?, id);
            let opened = self.retry_during_outage(control, open)?;
            control.report_warnings(home);
            let worktree = self.worktree.insert(opened);
            let RunConfig { setup, time_limit, .. } = self.config;
            let log = log_name(&self.claim);
            let may_go_on = || self.renewer.may_go_on(home.now());
            let prepared = worktree
                .prepare(|tree| setup.prepare(tree, &log, *time_limit, control, &may_go_on));
            if let Some(cause) = self.renewer.interruption() {
                let cause = format!("the set-up was interrupted, since {cause}");
                return Ok(AttemptOutcome::Excused { exit_code: TRY_LATER, cause });
            }
            match prepared? {
                // An earlier attempt may have broken the set-up, and the command must then repair
                // it.
                Some(cause) if worktree.continues_earlier_work => control.tell(gist(&cause)),
                Some(cause) => return Ok(AttemptOutcome::blame_target(worktree, id, 1, &cause)),
                None => {}
            }
        }
        if self.config.agent.is_some() || self.config.reviewer.is_some() {
            self.finish_signal = Some(FinishSignal::listen(home, id, self.claim.token)?);
        }
        let Self { config, claim, renewer, cost, .. } = &*self;
        let run = CommandRun {
            config,
            claim,
            renewer,
            worktree: self.worktree.as_ref(),
            cx: self.cx(),
            label: &label,
            finish_signal: self.finish_signal.as_ref(),
            cost,
        };
        steps::make_and_judge(&run, control)
    }

    /// Records a failed attempt for the worker that had the `lost` claim, unless that is recorded
    /// already. A worker that died could not report its own failure, so its successor does.
    fn count_lost_run(&self, lost: &Claim) -> Result<()> {
        let Claim { id, agent_id, claimed_at, token, .. } = lost;
        let cause = format!("{agent_id} took it at {claimed_at} with token {token}, and was lost");
        let written =
            self.home.write(&actor_with_token(self.config, &self.claim), Some(id), |edit| {
                let is_counted = edit
                    .ledger()
                    .thread(id)?
                    .entries()
                    .flatten()
                    .any(|comment| comment.text == cause);
                if is_counted || !edit.ledger().exists(id)? {
                    return Ok(Change::nothing(()));
                }
                failed_attempts::report(edit, id, &Note::truncated(&cause))?;
                Ok(Change::new(
                    Action::Comment,
                    format!("count the lost attempt of {agent_id} at {id}"),
                    (),
                ))
            });
        written.map(drop)
    }

    /// Releases the claim according to `outcome`, and returns the action that ended it. If the
    /// claim has expired, or the command's own submission no longer matches the outcome, it claims
    /// the task again in order to release it properly.
    fn end_claim(&mut self, outcome: &AttemptOutcome, control: &mut RunControl) -> Result<Action> {
        let lost = match self.release(outcome, control) {
            Err(error) if error.code == ErrorCode::ClaimLost => error,
            released => return released,
        };
        let own_ending = renewer::own_release(self.home, &self.claim);
        let is_settled = match (own_ending, outcome) {
            (Some(Action::Submit), AttemptOutcome::Succeeded) => self.is_submission_up_to_date()?,
            (
                Some(Action::Submit),
                AttemptOutcome::Failed { .. } | AttemptOutcome::NeedsPerson { .. },
            ) => false,
            (own_ending, _) => own_ending.is_some(),
        };
        if !is_settled
            && let Some(claim) =
                self.retry_during_outage(control, || self.claim_again(own_ending.is_some()))?
        {
            self.claim = claim;
            return self.release(outcome, control);
        }
        own_ending.ok_or(lost)
    }

    /// Whether the submission that the command made itself still describes the worktree. A command
    /// may submit its work, and then commit more.
    fn is_submission_up_to_date(&self) -> Result<bool> {
        let (Some(worktree), Some(review)) = (&self.worktree, self.work_header().review) else {
            return Ok(true);
        };
        let is_same = review.commit == Some(worktree.head()?)
            && review.branch.as_ref() == Some(&worktree.branch)
            && review.concern == self.findings.concern();
        Ok(is_same || worktree.has_nothing_new()?)
    }

    /// Claims the task again, after the claim expired during an outage, or after the command
    /// submitted too soon (`has_submitted`). Returns None if anyone else has claimed, released or
    /// finished the task since.
    fn claim_again(&self, has_submitted: bool) -> Result<Option<Granted>> {
        let Granted { id, token, agent_id, .. } = &self.claim;
        let written = self.home.write(
            &ActorArgs { token: None, ..self.config.actor().clone() },
            None,
            |edit| {
                let record = edit.ledger().find(id)?.map(|artifact| artifact.record().clone());
                let review = record.as_ref().and_then(|record| record.in_review());
                let is_still_ours = match edit.slot_before(id)? {
                    Slot::Lapsed(old) if !has_submitted => old.token == *token && !old.released,
                    slot => {
                        has_submitted
                            && slot.is_free()
                            && review.is_some_and(|review| review.by == *agent_id)
                    }
                };
                if !is_still_ours || record.is_some_and(|record| record.done.is_some()) {
                    return Ok(Change::nothing(None));
                }
                let (claim, granted) = grant_claim::grant(edit, id, &self.config.work.terms)?;
                Ok(Change::granting(
                    Action::Claim,
                    format!("claim {id} again for {agent_id}"),
                    vec![claim],
                    Some(granted),
                ))
            },
        )?;
        Ok(written.answer)
    }

    /// Runs `release` with the ending that suits `outcome`, such as `--review` or `--failed`, and
    /// returns the action that it recorded.
    fn release(&self, outcome: &AttemptOutcome, control: &mut RunControl) -> Result<Action> {
        let submits = self.config.submits || self.is_on_hold();
        let no_ending = Endings::default();
        let (ending, action, note) = match outcome {
            AttemptOutcome::Succeeded if submits => {
                (Endings { review: true, ..no_ending }, Action::Submit, self.closing_note.as_ref())
            }
            AttemptOutcome::Succeeded => {
                (Endings { done: true, ..no_ending }, Action::Finish, self.closing_note.as_ref())
            }
            AttemptOutcome::Failed { cause, .. } => {
                (Endings { failed: true, ..no_ending }, Action::Fail, Some(cause))
            }
            AttemptOutcome::NeedsPerson { reason } => {
                (Endings { hold: Some(Note::truncated(reason)), ..no_ending }, Action::Hold, None)
            }
            AttemptOutcome::Excused { cause, .. } if self.is_on_hold() => {
                (no_ending, Action::Hold, Some(cause))
            }
            AttemptOutcome::Excused { cause, .. } => (no_ending, Action::Release, Some(cause)),
        };
        let whereabouts = match &self.worktree {
            Some(worktree) if !matches!(outcome, AttemptOutcome::Excused { .. }) => {
                worktree.whereabouts()?
            }
            _ => CodeLocation { only_since_claim: true, ..CodeLocation::default() },
        };
        let onto = self
            .worktree
            .as_ref()
            .map(|worktree| worktree.target.clone())
            .or(self.config.onto.clone());
        let request = release::Request {
            ids: Ids::one(&self.claim.id),
            ending,
            note: note.map(|cause| Note::truncated(cause)),
            whereabouts: CodeLocation {
                onto,
                first_token: Some(self.first_token),
                findings: self.findings.clone(),
                ..whereabouts
            },
            force: false,
            cost: self.cost.borrow().clone(),
            acting: actor_with_token(self.config, &self.claim),
        };
        let Err(error) = self.retry_during_outage(control, || request.run(self.cx())) else {
            self.cost.take();
            return Ok(action);
        };
        if error.code == ErrorCode::ClaimLost || !matches!(outcome, AttemptOutcome::Succeeded) {
            return Err(error);
        } else if is_outage(&error) {
            // The claim may have run out by the time that the remote is back.
            let Granted { id, agent_id, .. } = &self.claim;
            let by_hand = (step("claim").on(id).with("agent", agent_id).prose(" && "))
                .step("release")
                .on(id)
                .flag(if submits { "review" } else { "done" })
                .with_any("branch", self.worktree.as_ref().map(|worktree| &worktree.branch))
                .with_any("onto", &self.config.onto)
                .with("agent", agent_id);
            return Err(error.within("the command succeeded, but").fix(by_hand));
        }
        // Edits that cannot be recorded leave the work unfinished, but it must not stay claimed.
        if matches!(error.code.class(), ErrorClass::Refusal | ErrorClass::Input) {
            self.release(&AttemptOutcome::failed(&error.message), control)?;
        }
        Err(error)
    }

    /// Reports in one line how the attempt ended, and returns that result with its exit code.
    fn report_result(
        &self,
        action: Action,
        outcome: &AttemptOutcome,
        control: &RunControl,
    ) -> AttemptResult {
        let id = self.claim.id.clone();
        let (exit_code, cause) = match outcome {
            // The command may have reported its own failure, and then exited with 0.
            AttemptOutcome::Succeeded | AttemptOutcome::NeedsPerson { .. } => {
                (u8::from(action == Action::Fail), None)
            }
            AttemptOutcome::Failed { exit_code, cause }
            | AttemptOutcome::Excused { exit_code, cause } => (*exit_code, Some(gist(cause))),
        };
        let (verb, cause) = match (action, self.work_header().hold) {
            (Action::Finish | Action::Merge, _) => ("finished", None),
            (Action::Submit, None) => (
                "submitted",
                self.findings.concern().map(|why| WaitReason::Concern(why).to_string()),
            ),
            (Action::Submit, Some(hold)) => {
                ("submitted", Some(format!("it stays on hold: {}", hold.reason)))
            }
            (_, Some(hold)) => ("held", Some(hold.reason)),
            (Action::Fail, None) => ("failed", cause),
            _ => ("released", cause),
        };
        control.tell(format!(
            "{verb} {id}{}",
            cause.map_or(String::new(), |cause| format!(": {cause}"))
        ));
        AttemptResult { id, exit_code, action }
    }
}
