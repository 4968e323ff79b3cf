//! One attempt under one claim, which is given up whatever happens.

use super::command::{CommandRun, Outcome, TRY_LATER, log_name};
use super::commits::Committer;
use super::worktree::TaskWorktree;
use crate::model::work::WorkHeader;
use crate::model::{Claim, ErrorClass, Note, Slot};
use crate::operation::prelude::*;
use crate::ops::everyday::release::{self, Endings};
use crate::plan::inspection::Findings;
use crate::plan::landing::WaitReason;
use crate::runner::config::RunConfig;
use crate::runner::control::{RunControl, is_outage};
use crate::runner::events::{Ended, WorkerEvent};
use crate::runner::hook::Event;
use crate::runner::log::masked;
use crate::runner::renewer::{self, ClaimRenewer};
use crate::runner::target::Target;
use crate::services::failed_attempts::{self, gist};
use crate::services::grant_claim::{self, Granted, Ids};
use crate::services::submission::Whereabouts;

struct Attempt<'a> {
    config: &'a RunConfig,
    home: &'a Context,
    target: &'a Target<'a>,
    claim: Granted,
    /// The token with which it began. It may have to claim the work again on the way.
    first_token: u64,
    renewer: ClaimRenewer,
    place: Option<TaskWorktree>,
    /// What the inspection found in the commits, once the command has ended.
    findings: Findings,
}

pub fn make(
    config: &RunConfig,
    target: &Target,
    claim: &Granted,
    control: &mut RunControl,
) -> Result<Ended> {
    let home = control.cx;
    let id = &claim.id;
    control.pass_on_warnings(home);
    control.tell(format!("claimed {id} until {}", claim.expires_at));
    let renewer = ClaimRenewer::start(home, claim, config.ttl(), acting(config, claim));
    let mut attempt = Attempt {
        config,
        home,
        target,
        claim: claim.clone(),
        first_token: claim.token,
        renewer,
        place: None,
        findings: Findings::default(),
    };
    let ended = attempt.carry_out(control);
    control.pass_on_warnings(attempt.cx());
    let branch = attempt.place.as_ref().map(|place| place.branch.clone());
    if let Some(Err(kept)) = attempt.place.take().map(|place| place.close(home)) {
        control.tell(kept.message);
    }
    let ended = ended?;
    let event = match ended.action {
        Action::Hold | Action::Fail | Action::Submit if attempt.marks().hold.is_some() => {
            Some(Event::Held)
        }
        Action::Submit => Some(Event::Submitted),
        _ => None,
    };
    if let Some(event) = event {
        let branch = branch.or_else(|| attempt.marks().review?.branch);
        config.hook.announce(control, event, id, branch.as_deref());
    }
    Ok(ended)
}

fn acting(config: &RunConfig, claim: &Granted) -> ActorArgs {
    ActorArgs { token: Some(claim.token), ..config.acting().clone() }
}

impl Attempt<'_> {
    /// Returns the context of the checkout in which the command runs.
    fn cx(&self) -> &Context {
        self.place.as_ref().map_or(self.home, |place| &place.cx)
    }

    fn marks(&self) -> WorkHeader {
        let artifact = self.home.peek().and_then(|ledger| ledger.find(&self.claim.id));
        artifact.ok().flatten().map(|artifact| artifact.record().work().clone()).unwrap_or_default()
    }

    fn retry_during_outage<T>(
        &self,
        control: &mut RunControl,
        step: impl FnMut() -> Result<T>,
    ) -> Result<T> {
        control.retry_during_outage_while(
            || self.config.is_patient() || self.renewer.check(self.home.now()).is_ok(),
            step,
        )
    }

    fn carry_out(&mut self, control: &mut RunControl) -> Result<Ended> {
        let (mut outcome, trouble) = match self.try_the_work(control) {
            Ok(outcome) => (outcome, None),
            Err(error) if error.code == ErrorCode::ClaimLost && !self.config.is_patient() => {
                return Err(error);
            }
            Err(error) if error.code == ErrorCode::ClaimLost => {
                (Outcome::failed(&error.message), None)
            }
            Err(error) => {
                (Outcome::Excused { exit_code: 1, cause: masked(&error.message) }, Some(error))
            }
        };
        let may_push = match self.inspect() {
            Ok(()) => self.config.pushes && !self.is_overtaken(control)?,
            Err(error) => {
                outcome = Outcome::failed(&error.message);
                false
            }
        };
        if let Some(place) = self.place.as_mut().filter(|_| may_push) {
            outcome = match (control.retry_during_outage(|| place.push(self.home)), outcome) {
                (Ok(()), outcome) => outcome,
                (Err(error), Outcome::Succeeded) if !is_outage(&error) => {
                    Outcome::failed(&error.message)
                }
                (Err(error), Outcome::Succeeded) => {
                    return Err(
                        error.within(format!("the work is only on this clone's {}", place.branch))
                    );
                }
                (Err(error), outcome) => {
                    control.tell(error.message);
                    outcome
                }
            };
        }
        let action = self.conclude(&outcome, control)?;
        let ended = self.tell_of(action, &outcome, control);
        trouble.map_or(Ok(ended), Err)
    }

    /// Inspects the commits. However the attempt has ended, nothing is pushed before this.
    fn inspect(&mut self) -> Result<()> {
        if let Some(place) = &self.place {
            self.findings =
                Committer::new(place, &self.claim, self.config.check.as_deref())?.inspect()?;
        }
        Ok(())
    }

    /// Whether another worker has finished the task, as may happen while this one is stalled.
    fn is_overtaken(&self, control: &mut RunControl) -> Result<bool> {
        if self.config.pushes && self.renewer.check(self.home.now()).is_err() {
            // If the remote cannot be read, the push that follows says so.
            let _ = control.retry_during_outage(|| self.home.read_current());
        }
        let artifact = self.home.peek()?.find(&self.claim.id)?;
        Ok(artifact.is_some_and(|it| it.record().done.is_some())
            && renewer::own_release(self.home, &self.claim) != Some(Action::Finish))
    }

    fn try_the_work(&mut self, control: &mut RunControl) -> Result<Outcome> {
        let home = self.home;
        let id = &self.claim.id;
        if let Some(lost) = &self.claim.lost_run {
            let was_held = self.marks().hold.is_some();
            self.retry_during_outage(control, || self.count_lost_run(lost))?;
            if !was_held && self.marks().hold.is_some() {
                return Ok(Outcome::Excused {
                    exit_code: 1,
                    cause: "it has no attempts left".into(),
                });
            }
        }
        let label = format!("{id}, attempt {}", self.marks().failed_attempts().saturating_add(1));
        control.report(WorkerEvent::Status(label.clone()));
        if self.config.uses_worktree {
            let open = || TaskWorktree::open(home, &self.target.fetch()?, id);
            let opened = self.retry_during_outage(control, open)?;
            control.pass_on_warnings(home);
            let place = self.place.insert(opened);
            let RunConfig { setup, time_limit, .. } = self.config;
            let log = log_name(&self.claim);
            let may_go_on = || self.renewer.may_go_on(home.now());
            let prepared =
                place.prepare(|tree| setup.prepare(tree, &log, *time_limit, control, &may_go_on));
            if let Some(cause) = self.renewer.interruption() {
                let cause = format!("the set-up was interrupted, since {cause}");
                return Ok(Outcome::Excused { exit_code: TRY_LATER, cause });
            }
            match prepared? {
                // An earlier attempt may have broken it, and then the command must mend that.
                Some(cause) if place.goes_on => control.tell(gist(&cause)),
                Some(cause) => return Ok(Outcome::of_target(place, id, 1, &cause)),
                None => {}
            }
        }
        let Self { config, claim, renewer, .. } = &*self;
        CommandRun {
            config,
            claim,
            renewer,
            place: self.place.as_ref(),
            cx: self.cx(),
            label: &label,
        }
        .run_command_and_check(control)
    }

    /// A worker that died could not report its own failure, so its heir does.
    fn count_lost_run(&self, lost: &Claim) -> Result<()> {
        let Claim { id, agent_id, claimed_at, token, .. } = lost;
        let cause = format!("{agent_id} took it at {claimed_at} with token {token}, and was lost");
        let written = self.home.write(&acting(self.config, &self.claim), Some(id), |w| {
            let is_counted =
                w.ledger().thread(id)?.entries().flatten().any(|said| said.text == cause);
            if is_counted || !w.ledger().exists(id)? {
                return Ok(Change::nothing(()));
            }
            failed_attempts::report(w, id, &Note::fitted(&cause))?;
            Ok(Change::new(
                Action::Comment,
                format!("count the lost attempt of {agent_id} at {id}"),
                (),
            ))
        });
        written.map(drop)
    }

    /// Returns what ended the claim.
    fn conclude(&mut self, outcome: &Outcome, control: &mut RunControl) -> Result<Action> {
        let lost = match self.release(outcome, control) {
            Err(error) if error.code == ErrorCode::ClaimLost => error,
            released => return released,
        };
        let own = renewer::own_release(self.home, &self.claim);
        let is_settled = match (own, outcome) {
            (Some(Action::Submit), Outcome::Succeeded) => self.is_submitted_as_it_stands()?,
            (Some(Action::Submit), Outcome::Failed { .. } | Outcome::NothingToDo { .. }) => false,
            (own, _) => own.is_some(),
        };
        if !is_settled
            && let Some(claim) =
                self.retry_during_outage(control, || self.claim_again(own.is_some()))?
        {
            self.claim = claim;
            return self.release(outcome, control);
        }
        own.ok_or(lost)
    }

    /// A command may submit its work, and then commit more.
    fn is_submitted_as_it_stands(&self) -> Result<bool> {
        let (Some(place), Some(review)) = (&self.place, self.marks().review) else {
            return Ok(true);
        };
        let is_same = review.commit == Some(place.head()?)
            && review.branch.as_ref() == Some(&place.branch)
            && review.concern == self.findings.concern();
        Ok(is_same || place.has_nothing_new()?)
    }

    /// For a claim that ran out in an outage, or whose command `has_submitted` too soon. None if
    /// anyone else has had a say since.
    fn claim_again(&self, has_submitted: bool) -> Result<Option<Granted>> {
        let Granted { id, token, agent_id, .. } = &self.claim;
        let written = self.home.write(
            &ActorArgs { token: None, ..self.config.acting().clone() },
            None,
            |w| {
                let record = w.ledger().find(id)?.map(|artifact| artifact.record().clone());
                let review = record.as_ref().and_then(|record| record.in_review());
                let is_still_ours = match w.slot(id)? {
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
                let (claim, granted) = grant_claim::grant(w, id, &self.config.work.terms)?;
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

    fn release(&self, outcome: &Outcome, control: &mut RunControl) -> Result<Action> {
        let submits = self.config.submits || self.marks().hold.is_some();
        let none = Endings::default();
        let (ending, action, note) = match outcome {
            Outcome::Succeeded if submits => {
                (Endings { review: true, ..none }, Action::Submit, None)
            }
            Outcome::Succeeded => (Endings { done: true, ..none }, Action::Finish, None),
            Outcome::Failed { cause, .. } => {
                (Endings { failed: true, ..none }, Action::Fail, Some(cause))
            }
            Outcome::NothingToDo { note } => {
                let reason = Note::fitted(&format!("there seems to be nothing to do: {note}"));
                (Endings { hold: Some(reason), ..none }, Action::Hold, None)
            }
            Outcome::Excused { cause, .. } if self.marks().hold.is_some() => {
                (none, Action::Hold, Some(cause))
            }
            Outcome::Excused { cause, .. } => (none, Action::Release, Some(cause)),
        };
        let whereabouts = match &self.place {
            Some(place) if !matches!(outcome, Outcome::Excused { .. }) => place.whereabouts()?,
            _ => Whereabouts { only_since_claim: true, ..Whereabouts::default() },
        };
        let onto =
            self.place.as_ref().map(|place| place.target.clone()).or(self.config.onto.clone());
        let request = release::Request {
            ids: Ids::one(&self.claim.id),
            ending,
            note: note.map(|cause| Note::fitted(cause)),
            whereabouts: Whereabouts {
                onto,
                first_token: Some(self.first_token),
                findings: self.findings.clone(),
                ..whereabouts
            },
            force: false,
            acting: acting(self.config, &self.claim),
        };
        let Err(error) = self.retry_during_outage(control, || request.run(self.cx())) else {
            return Ok(action);
        };
        if error.code == ErrorCode::ClaimLost || !matches!(outcome, Outcome::Succeeded) {
            return Err(error);
        } else if is_outage(&error) {
            // The claim may have run out by the time that the remote is back.
            let Granted { id, agent_id, .. } = &self.claim;
            let by_hand = (step("claim").on(id).with("agent", agent_id).prose(" && "))
                .step("release")
                .on(id)
                .flag(if submits { "review" } else { "done" })
                .with_any("branch", self.place.as_ref().map(|place| &place.branch))
                .with_any("onto", &self.config.onto)
                .with("agent", agent_id);
            return Err(error.within("the command succeeded, but").fix(by_hand));
        }
        // Edits that cannot be recorded leave the work unfinished, but it must not stay held.
        if matches!(error.code.class(), ErrorClass::Refusal | ErrorClass::Input) {
            self.release(&Outcome::failed(&error.message), control)?;
        }
        Err(error)
    }

    fn tell_of(&self, action: Action, outcome: &Outcome, control: &RunControl) -> Ended {
        let id = self.claim.id.clone();
        let (exit_code, cause) = match outcome {
            // The command may have reported its own failure, and then ended well.
            Outcome::Succeeded | Outcome::NothingToDo { .. } => {
                (u8::from(action == Action::Fail), None)
            }
            Outcome::Failed { exit_code, cause } | Outcome::Excused { exit_code, cause } => {
                (*exit_code, Some(gist(cause)))
            }
        };
        let (verb, cause) = match (action, self.marks().hold) {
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
        Ended { id, exit_code, action }
    }
}
