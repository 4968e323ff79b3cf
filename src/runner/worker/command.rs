//! The command and the check of one attempt, and the verdict that they lead to.

use std::io::IsTerminal;
use std::process::Command;
use std::time::Duration;

use super::commits::Committer;
use super::instructions::instructions;
use super::worktree::TaskWorktree;
use crate::model::text::{printable, sample};
use crate::model::time::ASSUMED_SKEW;
use crate::operation::prelude::*;
use crate::ops::agents::context;
use crate::plan::failure_output::fails_alike;
use crate::runner::config::RunConfig;
use crate::runner::control::RunControl;
use crate::runner::deferrals::Deferral;
use crate::runner::events::WorkerEvent;
use crate::runner::log::{Log, masked};
use crate::runner::program::{Exit, GRACE, Output, Program, shell};
use crate::runner::renewer::{self, ClaimRenewer};
use crate::runner::target::ONTO_VARIABLE;
use crate::services::grant_claim::Granted;

/// The exit code with which a command says that the task is not at fault, as sysexits.h has it.
pub const TRY_LATER: u8 = 75;

/// A command that fails sooner than this has hardly begun the work.
const QUICK: Duration = Duration::from_secs(10);

pub fn log_name(claim: &Granted) -> String {
    format!("{}.{}", claim.id, claim.token)
}

pub enum Outcome {
    Succeeded,
    /// The cause is fit for the ledger.
    Failed {
        exit_code: u8,
        cause: String,
    },
    /// The attempt ended early, and that does not count against the task.
    Excused {
        exit_code: u8,
        cause: String,
    },
    /// The command found nothing to do, which a person is to confirm.
    NothingToDo {
        note: String,
    },
}

impl Outcome {
    pub fn failed(cause: &str) -> Self {
        Self::Failed { exit_code: 1, cause: masked(cause) }
    }

    /// Adds the reason for which the work is refused, if it is.
    fn unless_refused(self, refusal: Option<String>) -> Self {
        match (self, refusal) {
            (Self::Succeeded, Some(cause)) => Self::failed(&cause),
            (Self::Failed { exit_code, cause }, Some(also)) => {
                Self::Failed { exit_code, cause: format!("{cause}\nBesides, {}", masked(&also)) }
            }
            (outcome, _) => outcome,
        }
    }

    /// Excuses a failure that the target has without the work, and defers the task until that moves.
    pub fn of_target(place: &TaskWorktree, id: &Id, exit_code: u8, cause: &str) -> Self {
        let cause = format!("{} fails by itself, so this does not count; {cause}", place.target);
        Deferral::UntilTargetMoves { tip: place.base, cause: cause.clone() }.note(&place.cx, id);
        Self::Excused { exit_code, cause }
    }
}

/// What happens on the target branch, without the work.
enum OnTarget {
    SetUpFailed(String),
    /// How the check ended, and the last of its output.
    Checked(Exit, String),
}

pub struct CommandRun<'t> {
    pub config: &'t RunConfig,
    pub claim: &'t Granted,
    pub renewer: &'t ClaimRenewer,
    pub place: Option<&'t TaskWorktree>,
    /// The context of the checkout in which the command runs.
    pub cx: &'t Context,
    /// For the live view, such as "TASK-007, attempt 2".
    pub label: &'t str,
}

impl CommandRun<'_> {
    pub fn run_command_and_check(&self, control: &mut RunControl) -> Result<Outcome> {
        let text_before = self.text();
        let outcome = self.run_command(control);
        let Some(place) = self.place else {
            let outcome = outcome?;
            return if self.is_to_be_checked(&outcome) {
                self.run_check(control)
            } else {
                Ok(outcome)
            };
        };
        place.tree.remove_stale_locks();
        place.note_made_ignored()?;
        let outcome = outcome?;
        let committer = Committer::new(place, self.claim, self.config.check.as_deref())?;
        let left = if self.config.commits { committer.commit_what_is_left()? } else { None };
        let refusal =
            committer.inspect().map_or_else(|error| Some(error.message), |found| found.refusal());
        let outcome = outcome.unless_refused(left.or(refusal));
        if !self.is_to_be_checked(&outcome) {
            return Ok(outcome);
        }
        let uncommitted = place.uncommitted()?;
        if !uncommitted.is_empty() {
            return Ok(Outcome::failed(&format!(
                "the command did not commit {}",
                sample(&uncommitted)
            )));
        }
        if place.has_left_its_commits()? {
            let branch = &place.branch;
            return Ok(Outcome::failed(&format!(
                "the command switched away from its commits on {branch}; keep all the work there"
            )));
        }
        if self.config.submits && place.has_nothing_new()? && self.text() == text_before {
            return Ok(match self.own_note() {
                Some(note) => Outcome::NothingToDo { note },
                None => Outcome::failed("the command succeeded, but changed nothing"),
            });
        }
        committer.drop_removed_files()?;
        self.run_check(control)
    }

    /// Whether the command has succeeded, and has not given up the claim by itself.
    fn is_to_be_checked(&self, outcome: &Outcome) -> bool {
        matches!(outcome, Outcome::Succeeded)
            && renewer::own_release(self.cx, self.claim)
                .is_none_or(|action| action == Action::Submit)
    }

    /// The artifact's body, with the edits in its working file. Writing that may be the whole task.
    fn text(&self) -> Option<String> {
        let view = self.cx.view(&self.cx.peek().ok()?, &self.claim.id).ok()?;
        Some(view.artifact.body().to_owned())
    }

    /// Returns the note with which the command itself has handed in the work, if it has.
    fn own_note(&self) -> Option<String> {
        renewer::own_release(self.cx, self.claim)?;
        self.cx.peek().ok()?.find(&self.claim.id).ok()??.record().in_review()?.note.clone()
    }

    fn log_name(&self) -> String {
        log_name(self.claim)
    }

    /// Has the task wait a little, unless this failure will be its last.
    fn defer_after_quick_failure(&self) -> Result<()> {
        let ledger = self.cx.peek()?;
        let Some(artifact) = ledger.find(&self.claim.id)? else { return Ok(()) };
        let failures = artifact.record().work().failed_attempts().saturating_add(1);
        let is_retried = self.config.repeats && (self.config.submits || self.config.waits);
        if is_retried && failures < ledger.meta().settings().work_attempts() {
            Deferral::after_quick_failure(failures).note(self.cx, &self.claim.id);
        }
        Ok(())
    }

    fn run_command(&self, control: &mut RunControl) -> Result<Outcome> {
        let config = self.config;
        let diverted = config.diverts_output;
        let state = self.cx.repo().worktree_state();
        let context = format!("context/{}.md", self.claim.id);
        state
            .write(&context, self.briefing().as_bytes())
            .map_err(|error| Error::storage("write the context", error))?;
        let mut command = self.command(control.cx)?;
        command.env("FORGEPLAN_CONTEXT", state.path(&context));

        // A command that talks to a person must see that it has a terminal.
        let is_interactive = std::io::stdout().is_terminal() && !diverted && !config.shares_output;
        let log = (!is_interactive).then(|| Log::open(self.cx, &self.log_name())).transpose()?;
        let output = match &log {
            None => Output::Ours,
            Some(log) if control.is_supervised() => Output::Logged(log),
            Some(log) => Output::Shown { log, diverted },
        };
        let started = self.cx.store.clock.uptime();
        let exit = self.run(command, output, control);
        let _ = std::fs::remove_file(state.path(&context));

        let exit = exit?;
        let has_failed = matches!(exit, Exit::Code(code) if code != 0 && code != TRY_LATER);
        if has_failed && self.cx.store.clock.uptime() - started < QUICK {
            self.defer_after_quick_failure()?;
        }
        let exit_code = exit.code();
        let what = format!("the command {exit}");
        let cause = match &log {
            Some(log) if config.shares_output => log.explain(&what),
            Some(_) => format!(
                "{what}; its output is in that clone's .git/forgeplan/logs/{}.log",
                self.log_name()
            ),
            None => what.clone(),
        };
        Ok(match exit {
            Exit::SUCCESS => Outcome::Succeeded,
            Exit::Stopped(_) => self.stopped(exit_code, what),
            Exit::Code(TRY_LATER) => {
                Outcome::Excused { exit_code, cause: "the command asked to be tried later".into() }
            }
            _ => Outcome::Failed { exit_code, cause },
        })
    }

    fn run_check(&self, control: &mut RunControl) -> Result<Outcome> {
        let Some(check) = &self.config.check else { return Ok(Outcome::Succeeded) };
        control.report(WorkerEvent::Status(format!("{}, checking", self.label)));
        let head = self.place.map(TaskWorktree::head).transpose()?;
        let log = Log::open(self.cx, &self.log_name())?;
        let exit =
            self.run(shell(check, &self.cx.resolve(".".as_ref())), Output::Logged(&log), control);
        if let Some((place, head)) = self.place.zip(head) {
            place.undo_check(head)?;
        }
        let exit = exit?;
        let exit_code = exit.code();
        let what = format!("the check {exit}");
        Ok(match exit {
            Exit::SUCCESS => Outcome::Succeeded,
            Exit::Stopped(_) => self.stopped(exit_code, what),
            _ => {
                let cause = log.explain(&what);
                // What the command has submitted by itself is taken back only by a failure.
                let place =
                    self.place.filter(|_| renewer::own_release(self.cx, self.claim).is_none());
                let Some(place) = place else { return Ok(Outcome::Failed { exit_code, cause }) };
                let of_target =
                    |cause: &str| Outcome::of_target(place, &self.claim.id, exit_code, cause);
                match self.check_target(place, check, control) {
                    Ok(OnTarget::SetUpFailed(cause)) => of_target(&cause),
                    Ok(OnTarget::Checked(Exit::Stopped(code), _)) => {
                        self.stopped(code, "the check was interrupted".into())
                    }
                    Ok(OnTarget::Checked(on_target, output))
                        if on_target == exit && fails_alike(&log.end(), &output) =>
                    {
                        of_target(&cause)
                    }
                    Ok(OnTarget::Checked(..)) => Outcome::Failed { exit_code, cause },
                    Err(error) if error.code == ErrorCode::Cancelled => {
                        self.stopped(TRY_LATER, "the set-up was interrupted".into())
                    }
                    Err(error) => return Err(error),
                }
            }
        })
    }

    /// Runs the set-up and the check on the untouched target.
    fn check_target(
        &self,
        place: &TaskWorktree,
        check: &str,
        control: &mut RunControl,
    ) -> Result<OnTarget> {
        let log_name = format!("{}.target", self.log_name());
        let RunConfig { setup, time_limit, .. } = self.config;
        place.on_target(|| {
            let may_go_on = || self.renewer.may_go_on(self.cx.now());
            if let Some(cause) =
                setup.prepare(&place.tree, &log_name, *time_limit, control, &may_go_on)?.failure
            {
                return Ok(OnTarget::SetUpFailed(cause));
            }
            let log = Log::open(self.cx, &log_name)?;
            let exit = self.run(shell(check, place.folder()), Output::Logged(&log), control)?;
            Ok(OnTarget::Checked(exit, log.end()))
        })
    }

    fn run(&self, mut command: Command, output: Output, control: &mut RunControl) -> Result<Exit> {
        let cx = self.cx;
        let claim = self.claim;
        let path = cx.peek()?.stored(&claim.id).ok().flatten().map(|stored| stored.artifact.path);
        Refresher::of(cx).refresh(&cx.peek()?, &claim.id, path.as_deref())?;
        let file = cx.workdir().zip(path).map(|(workdir, path)| workdir.file(&path));
        command
            .env("FORGEPLAN_ID", claim.id.to_string())
            .env("FORGEPLAN_AGENT", claim.agent_id.as_str())
            .env("FORGEPLAN_TOKEN", claim.token.to_string())
            .env("FORGEPLAN_CHECK", self.config.check.as_deref().unwrap_or_default())
            .env("FORGEPLAN_PATH", file.unwrap_or_default());
        let onto = self.place.map(|place| &place.target).or(self.config.onto.as_ref());
        command.envs(onto.map(|branch| (ONTO_VARIABLE, branch)));
        // Early enough to have ended before a rival with a fast clock can take the claim.
        let margin = GRACE.as_secs() as i64 + ASSUMED_SKEW.min(self.config.ttl().seconds() / 6);
        let program = Program { command, time_limit: self.config.time_limit, output };
        match program.run(control, || self.renewer.may_go_on(cx.now().plus(margin))) {
            Err(error) if error.code == ErrorCode::Cancelled => Ok(Exit::Stopped(TRY_LATER)),
            exit => exit,
        }
    }

    /// Returns the outcome of a program that was stopped. That is not the task's fault.
    fn stopped(&self, exit_code: u8, what: String) -> Outcome {
        let cause = match self.renewer.interruption() {
            Some(cause) => format!("{what}, since {cause}"),
            None => what,
        };
        Outcome::Excused { exit_code, cause }
    }

    fn command(&self, home: &Context) -> Result<Command> {
        let words = self.config.command.split_first();
        let (program, arguments) = words.ok_or_else(|| Error::invalid("there is no command"))?;
        // A script that was named from here may be missing from the item's worktree.
        let is_path = program.as_encoded_bytes().contains(&b'/');
        let from_here = home
            .resolve(program.as_ref())
            .canonicalize()
            .ok()
            .filter(|_| is_path && self.place.is_some());
        let mut command = Command::new(from_here.map_or(program.clone(), Into::into));
        command.args(arguments).current_dir(self.cx.resolve(".".as_ref()));
        Ok(command)
    }

    fn briefing(&self) -> String {
        let request = context::Request { id: self.claim.id.clone(), budget: None };
        let briefing = self.cx.peek().and_then(|ledger| request.brief(self.cx, &ledger));
        let mut text = briefing.map_or_else(|error| error.message, |briefing| briefing.to_string());
        text += &instructions(&self.claim.id, self.config, self.place);
        printable(&text)
    }
}
