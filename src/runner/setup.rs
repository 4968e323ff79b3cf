//! Gets a worktree ready for a command or a check.

use super::control::RunControl;
use super::log::register_env_variables;
use super::program::{flag_or_setting, run_logged, shell};
use crate::git::worktree::{Worktree, copy_included};
use crate::model::Result;
use crate::model::time::TimeSpan;
use crate::operation::context::Context;
use crate::plan::inspection::is_env_file;
use crate::plan::secrets::assignments;

/// The set-up command, if there is one.
#[derive(Clone, Default)]
pub struct SetUp(pub Option<String>);

/// The result of preparing a worktree.
pub struct Prepared {
    /// The files that were copied from the person's checkout.
    pub included: Vec<String>,
    /// Why the set-up command failed, if it did.
    pub failure: Option<String>,
}

impl SetUp {
    /// Chooses the set-up command: the value of `--setup`, or else git's `forgeplan.setup` setting.
    pub fn choose(cx: &Context, flag: Option<&String>) -> Self {
        Self(flag_or_setting(cx, flag, "forgeplan.setup"))
    }

    /// Copies the files that `.worktreeinclude` names into the worktree, and runs the set-up
    /// command there for as long as `may_go_on` allows.
    pub fn prepare(
        &self,
        tree: &Worktree,
        log_name: &str,
        time_limit: Option<TimeSpan>,
        control: &mut RunControl,
        may_go_on: &dyn Fn() -> Result<()>,
    ) -> Result<Prepared> {
        let included = copy_included(control.cx.repo(), tree)?;
        for path in included.iter().filter(|path| is_env_file(path)) {
            let bytes = std::fs::read(tree.folder.join(path)).unwrap_or_default();
            register_env_variables(assignments(&String::from_utf8_lossy(&bytes)));
        }
        let Some(line) = &self.0 else { return Ok(Prepared { included, failure: None }) };
        let run = run_logged(shell(line, &tree.folder), log_name, time_limit, control, may_go_on)?;
        Ok(Prepared { included, failure: run.failure("the set-up")? })
    }
}
