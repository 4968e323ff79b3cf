//! Gets a worktree ready for a command or a check.

use super::control::RunControl;
use super::log::Log;
use super::program::{Exit, Output, Program, shell};
use crate::git::worktree::{Worktree, copy_included};
use crate::model::time::Length;
use crate::model::{Code, Error, Result};
use crate::ops::context::Context;

/// The set-up command, if there is one.
#[derive(Clone, Default)]
pub struct SetUp(pub Option<String>);

impl SetUp {
    /// Chooses the command that was given, or else the clone's own.
    pub fn choose(cx: &Context, given: Option<&String>) -> Self {
        let configured = || cx.repo().config().private("forgeplan.setup");
        Self(given.cloned().or_else(configured).filter(|line| !line.trim().is_empty()))
    }

    /// Copies in what `.worktreeinclude` names, and runs the command. Returns why that failed, if it did.
    pub fn prepare(
        &self,
        tree: &Worktree,
        log_name: &str,
        time_limit: Option<Length>,
        control: &mut RunControl,
    ) -> Result<Option<String>> {
        copy_included(control.cx.repo(), tree)?;
        let Some(line) = &self.0 else { return Ok(None) };
        let log = Log::open(control.cx, log_name)?;
        let program = Program {
            command: shell(line, &tree.folder),
            time_limit,
            output: Output::Logged(&log),
        };
        match program.run(control, || Ok(()))? {
            Exit::SUCCESS => Ok(None),
            Exit::Stopped(_) => Err(Error::new(Code::Cancelled, "interrupted", "")),
            exit => Ok(Some(log.explain(&format!("the set-up {exit}")))),
        }
    }
}
