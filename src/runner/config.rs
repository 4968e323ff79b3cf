//! What a run is to do, once its flags have been checked and their implications filled in.

use std::ffi::OsString;

use super::hook::Hook;
use super::lander::Method;
use super::setup::SetUp;
use super::target::Target;
use crate::model::time::TimeSpan;
use crate::model::{Result, Ttl};
use crate::operation::context::Context;
use crate::operation::write::ActorArgs;
use crate::ops::agents::next;
use crate::services::grant_claim::Named;

/// The part that this process plays in a run.
#[derive(Clone)]
pub enum Mode {
    /// `run ID` makes one attempt at the named item.
    One(Named),
    /// `run --next` takes what `next` would, once or in a loop.
    Next,
    /// `run --jobs` starts this many workers as processes, and watches them.
    Supervisor { workers: u32 },
    /// A supervisor started this process to work on tasks.
    Worker,
    /// A supervisor started this process to land what the workers submit.
    Lander,
}

pub struct RunConfig {
    pub mode: Mode,
    /// Which work to take, on what terms, and under which name.
    pub work: next::Request,
    /// The agent's program and its arguments.
    pub command: Vec<OsString>,
    pub check: Option<String>,
    pub setup: SetUp,
    /// The target branch, if the caller named one.
    pub onto: Option<String>,
    pub time_limit: Option<TimeSpan>,
    pub hook: Hook,
    pub max_attempts: Option<u32>,
    /// The run stops once this many items in a row have failed.
    pub max_failures: Option<u32>,
    /// Whether it goes on to the next item after an attempt.
    pub repeats: bool,
    /// Whether it stays for work that comes later.
    pub waits: bool,
    /// Whether it first takes back a claim that its name still has.
    pub resumes: bool,
    pub uses_worktree: bool,
    /// Whether it commits what the command left uncommitted.
    pub commits: bool,
    pub pushes: bool,
    /// Whether success submits the work, instead of finishing it.
    pub submits: bool,
    /// Whether the fleet has a lander.
    pub lands: bool,
    pub method: Method,
    /// Whether the end of a failed command's output goes to the ledger.
    pub shares_output: bool,
    /// Whether the command's output goes to stderr, so that stdout is only the result.
    pub diverts_output: bool,
}

impl RunConfig {
    pub fn acting(&self) -> &ActorArgs {
        &self.work.acting
    }

    pub fn target<'c>(&self, cx: &'c Context) -> Result<Target<'c>> {
        Ok(Target::new(cx, self.onto.as_deref())?.landing(self.lands))
    }

    pub fn ttl(&self) -> Ttl {
        self.work.terms.ttl_minutes.unwrap_or_default()
    }

    /// Whether it waits out an outage that lasts longer than its claim.
    pub fn is_patient(&self) -> bool {
        self.repeats || self.waits || self.pushes
    }
}
