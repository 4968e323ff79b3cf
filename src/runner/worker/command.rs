//! Runs the programs of one attempt, such as the agent's command and the check, and turns their
//! exits into the attempt's outcome.

use std::cell::RefCell;
use std::io::IsTerminal;
use std::process::Command;
use std::time::Duration;

use super::instructions::instructions;
use super::worktree::TaskWorktree;
use crate::model::text::printable;
use crate::model::time::ASSUMED_SKEW;
use crate::model::usage::AttemptCost;
use crate::operation::prelude::*;
use crate::ops::agents::context;
use crate::plan::failure_output::is_same_failure;
use crate::runner::config::RunConfig;
use crate::runner::control::RunControl;
use crate::runner::deferrals::Deferral;
use crate::runner::events::WorkerEvent;
use crate::runner::finish_signal::FinishSignal;
use crate::runner::log::{ProgramLog, masked};
use crate::runner::program::{Exit, GRACE, Program, ProgramOutput, shell};
use crate::runner::renewer::{self, ClaimRenewer};
use crate::runner::target::ONTO_VARIABLE;
use crate::services::grant_claim::Granted;

/// The exit code with which a command says that the task is not at fault. It is `EX_TEMPFAIL` of
/// sysexits.h.
pub const TRY_LATER: u8 = 75;

/// The time within which a command that fails has hardly begun the work.
const QUICK_FAILURE: Duration = Duration::from_secs(10);

/// Returns the name of an attempt's log: the task's ID and the claim's token.
pub fn log_name(claim: &Granted) -> String {
    format!("{}.{}", claim.id, claim.token)
}

/// How the work of one attempt ended.
pub enum AttemptOutcome {
    Succeeded,
    /// The attempt failed, which counts against the task. The cause has its secrets masked, so it
    /// may go to the ledger.
    Failed {
        exit_code: u8,
        cause: String,
    },
    /// The attempt ended early, and that does not count against the task.
    Excused {
        exit_code: u8,
        cause: String,
    },
    /// The task goes on hold for this reason, as when the command found nothing to do.
    NeedsPerson {
        reason: String,
    },
}

impl AttemptOutcome {
    /// Returns a failure with exit code 1, and masks the secrets in its cause.
    pub fn failed(cause: &str) -> Self {
        Self::Failed { exit_code: 1, cause: masked(cause) }
    }

    /// Applies the reason for which the work is refused, if there is one: a success becomes a
    /// failure, and a failure gets the reason as a further cause.
    pub fn with_refusal(self, refusal: Option<String>) -> Self {
        match (self, refusal) {
            (Self::Succeeded, Some(cause)) => Self::failed(&cause),
            (Self::Failed { exit_code, cause }, Some(also)) => {
                Self::Failed { exit_code, cause: format!("{cause}\nBesides, {}", masked(&also)) }
            }
            (outcome, _) => outcome,
        }
    }

    /// Returns an excused outcome for a failure that the target branch has even without the work,
    /// and defers the task until that branch moves.
    pub fn blame_target(worktree: &TaskWorktree, id: &Id, exit_code: u8, cause: &str) -> Self {
        let cause = format!("{} fails by itself, so this does not count; {cause}", worktree.target);
        Deferral::UntilTargetMoves { tip: worktree.base, cause: cause.clone() }
            .store(&worktree.cx, id);
        Self::Excused { exit_code, cause }
    }
}

/// The result of running the set-up and the check on the target branch, without the work.
enum TargetCheck {
    SetUpFailed(String),
    /// How the check ended, and the last of its output.
    Checked(Exit, String),
}

/// Everything that is needed to run the command and the check of one attempt.
pub struct CommandRun<'t> {
    pub config: &'t RunConfig,
    pub claim: &'t Granted,
    pub renewer: &'t ClaimRenewer,
    pub worktree: Option<&'t TaskWorktree>,
    /// The context of the checkout in which the command runs.
    pub cx: &'t Context,
    /// The attempt's name in the live view, such as "TASK-007, attempt 2".
    pub label: &'t str,
    /// The way by which the agent says that it has finished, if this worker listens for that.
    pub finish_signal: Option<&'t FinishSignal>,
    /// What the coding agents have used so far in this attempt.
    pub cost: &'t RefCell<AttemptCost>,
}

impl CommandRun<'_> {
    /// Whether the agent has said how its work ended, by finishing it or by ending the claim.
    pub fn has_agent_ended_work(&self) -> bool {
        self.finish_signal.is_some_and(|signal| signal.received().is_some())
            || renewer::own_release(self.cx, self.claim).is_some()
    }

    pub fn log_name(&self) -> String {
        log_name(self.claim)
    }

    /// Defers the task for a few seconds, if this run would retry it and it has attempts left.
    fn defer_after_quick_failure(&self) -> Result<()> {
        let ledger = self.cx.peek()?;
        let Some(artifact) = ledger.find(&self.claim.id)? else { return Ok(()) };
        let failures = artifact.record().work().failed_attempts().saturating_add(1);
        let is_retried = self.config.repeats && (self.config.submits || self.config.waits);
        if is_retried && failures < ledger.meta().settings().work_attempts() {
            Deferral::after_quick_failure(failures).store(self.cx, &self.claim.id);
        }
        Ok(())
    }

    /// Runs the agent's command, with the task's briefing in the file that `FORGEPLAN_CONTEXT`
    /// names, and turns its exit into an outcome.
    pub fn run_command(&self, control: &mut RunControl) -> Result<AttemptOutcome> {
        let config = self.config;
        let diverted = config.diverts_output;
        let state = self.cx.repo().worktree_state();
        let context = format!("context/{}.md", self.claim.id);
        state
            .write(&context, self.briefing().as_bytes())
            .map_err(|error| Error::storage("write the context", error))?;
        let mut command = self.with_task_variables(self.command(control.cx)?)?;
        command.env("FORGEPLAN_CONTEXT", state.path(&context));

        // A command that talks to a person must see that it has a terminal.
        let is_interactive = std::io::stdout().is_terminal() && !diverted && !config.shares_output;
        let log =
            if is_interactive { None } else { Some(ProgramLog::open(self.cx, &self.log_name())?) };
        let output = match &log {
            None => ProgramOutput::Inherited,
            Some(log) if control.is_supervised() => ProgramOutput::Logged(log),
            Some(log) => ProgramOutput::Shown { log, diverted },
        };
        let started = self.cx.store.clock.uptime();
        let exit = self.run_program(command, output, control);
        let _ = std::fs::remove_file(state.path(&context));

        let exit = exit?;
        let has_failed = matches!(exit, Exit::Code(code) if code != 0 && code != TRY_LATER);
        if has_failed && self.cx.store.clock.uptime() - started < QUICK_FAILURE {
            self.defer_after_quick_failure()?;
        }
        let exit_code = exit.code();
        let summary = format!("the command {exit}");
        let cause = match &log {
            Some(log) if config.shares_output => log.explain(&summary),
            Some(_) => format!(
                "{summary}; its output is in that clone's .git/forgeplan/logs/{}.log",
                self.log_name()
            ),
            None => summary.clone(),
        };
        Ok(match exit {
            Exit::SUCCESS => AttemptOutcome::Succeeded,
            Exit::Stopped(_) => self.stopped(exit_code, summary),
            Exit::Code(TRY_LATER) => AttemptOutcome::Excused {
                exit_code,
                cause: "the command asked to be tried later".into(),
            },
            _ => AttemptOutcome::Failed { exit_code, cause },
        })
    }

    /// Runs the check, if there is one, and undoes what it changed in the worktree. After a failure
    /// it runs the check on the target branch too, and excuses the task if that fails in the same
    /// way.
    pub fn run_check(&self, control: &mut RunControl) -> Result<AttemptOutcome> {
        let Some(check) = &self.config.check else { return Ok(AttemptOutcome::Succeeded) };
        control.report(WorkerEvent::Status(format!("{}, checking", self.label)));
        let head = self.worktree.map(TaskWorktree::head).transpose()?;
        let log = ProgramLog::open(self.cx, &self.log_name())?;
        let exit = self.run_program(
            self.with_task_variables(shell(check, &self.cx.resolve_path(".".as_ref())))?,
            ProgramOutput::Logged(&log),
            control,
        );
        if let Some((worktree, head)) = self.worktree.zip(head) {
            worktree.undo_check(head)?;
        }
        let exit = exit?;
        let summary = format!("the check {exit}");
        match exit {
            Exit::SUCCESS => Ok(AttemptOutcome::Succeeded),
            Exit::Stopped(code) => Ok(self.stopped(code, summary)),
            _ => self.judge_failed_check(check, exit, log.explain(&summary), &log, control),
        }
    }

    /// Decides whether a failed check counts against the task, by running it on the target branch
    /// too. The task is excused if the set-up fails there, or the check fails in the same way.
    fn judge_failed_check(
        &self,
        check: &str,
        exit: Exit,
        cause: String,
        log: &ProgramLog,
        control: &mut RunControl,
    ) -> Result<AttemptOutcome> {
        let exit_code = exit.code();
        let worktree = match self.worktree {
            // Only a failure takes back what the command has submitted itself, so work that it has
            // submitted is never excused.
            Some(worktree) if renewer::own_release(self.cx, self.claim).is_none() => worktree,
            _ => return Ok(AttemptOutcome::Failed { exit_code, cause }),
        };
        let blame_target =
            |cause: &str| AttemptOutcome::blame_target(worktree, &self.claim.id, exit_code, cause);
        Ok(match self.check_target(worktree, check, control) {
            Ok(TargetCheck::SetUpFailed(cause)) => blame_target(&cause),
            Ok(TargetCheck::Checked(Exit::Stopped(code), _)) => {
                self.stopped(code, "the check was interrupted".into())
            }
            Ok(TargetCheck::Checked(on_target, output))
                if on_target == exit && is_same_failure(&log.tail(), &output) =>
            {
                blame_target(&cause)
            }
            Ok(TargetCheck::Checked(..)) => AttemptOutcome::Failed { exit_code, cause },
            Err(error) if error.code == ErrorCode::Cancelled => {
                self.stopped(TRY_LATER, "the set-up was interrupted".into())
            }
            Err(error) => return Err(error),
        })
    }

    /// Runs the set-up and the check on the untouched target.
    fn check_target(
        &self,
        worktree: &TaskWorktree,
        check: &str,
        control: &mut RunControl,
    ) -> Result<TargetCheck> {
        let log_name = format!("{}.target", self.log_name());
        let RunConfig { setup, time_limit, .. } = self.config;
        worktree.with_target_checked_out(|| {
            let may_go_on = || self.renewer.may_go_on(self.cx.now());
            if let Some(cause) =
                setup.prepare(&worktree.tree, &log_name, *time_limit, control, &may_go_on)?.failure
            {
                return Ok(TargetCheck::SetUpFailed(cause));
            }
            let log = ProgramLog::open(self.cx, &log_name)?;
            let exit = self.run_program(
                self.with_task_variables(shell(check, worktree.folder()))?,
                ProgramOutput::Logged(&log),
                control,
            )?;
            Ok(TargetCheck::Checked(exit, log.tail()))
        })
    }

    /// Gives a command the task's `FORGEPLAN_*` variables, after refreshing the task's working file.
    pub fn with_task_variables(&self, mut command: Command) -> Result<Command> {
        let cx = self.cx;
        let claim = self.claim;
        let path = cx.peek()?.stored(&claim.id).ok().flatten().map(|stored| stored.artifact.path);
        Refresher::new(cx).refresh(&cx.peek()?, &claim.id, path.as_deref())?;
        let file = cx.workdir().zip(path).map(|(workdir, path)| workdir.file(&path));
        command
            .env("FORGEPLAN_ID", claim.id.to_string())
            .env("FORGEPLAN_AGENT", claim.agent_id.as_str())
            .env("FORGEPLAN_TOKEN", claim.token.to_string())
            .env("FORGEPLAN_CHECK", self.config.check.as_deref().unwrap_or_default())
            .env("FORGEPLAN_PATH", file.unwrap_or_default());
        let onto = self.worktree.map(|worktree| &worktree.target).or(self.config.onto.as_ref());
        command.envs(onto.map(|branch| (ONTO_VARIABLE, branch)));
        Ok(command)
    }

    /// Runs a program under the run's time limit. The program is stopped if a person ends the
    /// attempt, or the claim is lost or about to expire.
    pub fn run_program(
        &self,
        command: Command,
        output: ProgramOutput,
        control: &mut RunControl,
    ) -> Result<Exit> {
        let cx = self.cx;
        // Stop early enough that the program has ended before an agent with a fast clock can take
        // the claim.
        let margin = GRACE.as_secs() as i64 + ASSUMED_SKEW.min(self.config.ttl().seconds() / 6);
        let program = Program { command, time_limit: self.config.time_limit, output };
        match program.run(control, || self.renewer.may_go_on(cx.now().plus(margin))) {
            Err(error) if error.code == ErrorCode::Cancelled => Ok(Exit::Stopped(TRY_LATER)),
            exit => exit,
        }
    }

    /// Returns the outcome of a program that was stopped. That is not the task's fault.
    pub fn stopped(&self, exit_code: u8, summary: String) -> AttemptOutcome {
        let cause = match self.renewer.interruption() {
            Some(cause) => format!("{summary}, since {cause}"),
            None => summary,
        };
        AttemptOutcome::Excused { exit_code, cause }
    }

    /// Builds the agent's command, to run in the attempt's checkout. A program that is named by a
    /// path is looked up from `home`, where `run` was started.
    fn command(&self, home: &Context) -> Result<Command> {
        let words = self.config.command.split_first();
        let (program, arguments) = words.ok_or_else(|| Error::invalid("there is no command"))?;
        // A script that was named from here may be missing from the item's worktree.
        let is_path = program.as_encoded_bytes().contains(&b'/');
        let absolute_path = home
            .resolve_path(program.as_ref())
            .canonicalize()
            .ok()
            .filter(|_| is_path && self.worktree.is_some());
        let mut command = Command::new(absolute_path.map_or(program.clone(), Into::into));
        command.args(arguments).current_dir(self.cx.resolve_path(".".as_ref()));
        Ok(command)
    }

    /// Returns the text that the agent is given: the task's context, and the instructions on how to
    /// work.
    pub fn briefing(&self) -> String {
        self.task_text() + &printable(&instructions(&self.claim.id, self.config, self.worktree))
    }

    /// Returns the task's context, as `forgeplan context` prints it.
    pub fn task_text(&self) -> String {
        let request = context::Request { id: self.claim.id.clone(), budget: None };
        let briefing = self.cx.peek().and_then(|ledger| request.brief(self.cx, &ledger));
        printable(&briefing.map_or_else(|error| error.message, |briefing| briefing.to_string()))
    }
}
