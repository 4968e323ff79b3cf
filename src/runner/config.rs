//! The settings of a run, once its flags have been checked and their implications filled in.

use std::ffi::OsString;

use super::hook::Hook;
use super::lander::Method;
use super::setup::SetUp;
use super::target::Target;
use crate::coding_agents::CodingAgent;
use crate::model::time::TimeSpan;
use crate::model::usage::{Budget, Usage};
use crate::model::{Result, Ttl};
use crate::operation::context::Context;
use crate::operation::write::ActorArgs;
use crate::ops::agents::next;
use crate::services::grant_claim::SpelledId;

/// The part that this process plays in a run.
#[derive(Clone)]
pub enum Mode {
    /// `run ID` makes one attempt at the named item.
    One(SpelledId),
    /// `run --next` takes what `next` would, once or in a loop.
    Next,
    /// `run --jobs` starts this many workers as processes, and watches them.
    Supervisor { workers: u32 },
    /// A supervisor started this process to work on tasks.
    Worker,
    /// A supervisor started this process to land what the workers submit.
    Lander,
}

/// Who reviews each change once it has passed the check.
pub enum Reviewer {
    Agent(CodingAgent),
    /// A shell command, which passes the change by exiting with 0.
    Command(String),
}

/// The validated settings of `forgeplan run`.
pub struct RunConfig {
    pub mode: Mode,
    /// Which work to take, on what terms, and under which name.
    pub work: next::Request,
    /// The coding agent that does the work, if `--with` names one.
    pub agent: Option<CodingAgent>,
    /// The program that does the work and its arguments, or only further arguments for `agent`.
    pub command: Vec<OsString>,
    /// Whether the coding agent may run any shell command.
    pub allows_shell: bool,
    pub reviewer: Option<Reviewer>,
    pub budget: Option<Budget>,
    /// The shell command that the work must pass after the agent's command has succeeded.
    pub check: Option<String>,
    pub setup: SetUp,
    /// The target branch, if the caller named one.
    pub onto: Option<String>,
    /// How long each program (the set-up, the command or the check) may run.
    pub time_limit: Option<TimeSpan>,
    pub hook: Hook,
    /// The most attempts that the whole run makes, over all tasks.
    pub max_attempts: Option<u32>,
    /// The run stops once this many items in a row have failed.
    pub max_failures: Option<u32>,
    /// Whether the run goes on to the next item after an attempt.
    pub repeats: bool,
    /// Whether the run waits for new work when nothing is ready.
    pub waits: bool,
    /// Whether the run first takes back a claim that its agent name still has.
    pub resumes: bool,
    /// Whether each attempt gets a git worktree and a branch of its own.
    pub uses_worktree: bool,
    /// Whether the run commits what the command left uncommitted.
    pub commits: bool,
    /// Whether the run pushes each attempt's branch to the remote.
    pub pushes: bool,
    /// Whether success submits the work, instead of finishing it.
    pub submits: bool,
    /// Whether the fleet has a lander.
    pub lands: bool,
    /// How the lander puts a submission on the target branch.
    pub method: Method,
    /// Whether the end of a failed command's output goes to the ledger.
    pub shares_output: bool,
    /// Whether the command's output goes to stderr, so that stdout is only the result.
    pub diverts_output: bool,
}

impl RunConfig {
    /// Returns the `--agent` and `--token` arguments that the run writes with.
    pub fn actor(&self) -> &ActorArgs {
        &self.work.acting
    }

    /// Chooses the branch that this run's work starts from and lands on.
    pub fn target<'c>(&self, cx: &'c Context) -> Result<Target<'c>> {
        Ok(Target::new(cx, self.onto.as_deref())?.for_landing(self.lands))
    }

    /// Returns the coding agents that an attempt needs, to do the work and to review it.
    pub fn coding_agents(&self) -> impl Iterator<Item = CodingAgent> + use<> {
        let reviewer = match self.reviewer {
            Some(Reviewer::Agent(agent)) => Some(agent),
            _ => None,
        };
        self.agent.into_iter().chain(reviewer)
    }

    /// Returns the shell lines that judge the work, one on each line: the check, and the reviewer if
    /// that is a command.
    pub fn judging_lines(&self) -> Option<String> {
        match &self.reviewer {
            Some(Reviewer::Command(line)) => {
                Some(format!("{}\n{line}", self.check.as_deref().unwrap_or_default()))
            }
            _ => self.check.clone(),
        }
    }

    /// Whether a run that has used this much may start no further attempt.
    pub fn is_over_budget(&self, usage: Usage) -> bool {
        self.budget.is_some_and(|budget| budget.is_spent_by(usage))
    }

    pub fn ttl(&self) -> Ttl {
        self.work.terms.ttl_minutes.unwrap_or_default()
    }

    /// Whether the run waits out an outage that lasts longer than its claim.
    pub fn outlasts_outages(&self) -> bool {
        self.repeats || self.waits || self.pushes
    }
}
