//! The entry point of `forgeplan run`, which starts this process as a worker, a supervisor or a
//! lander.

use std::sync::Arc;

use super::config::{Mode, RunConfig};
use super::control::RunControl;
use super::events::EventSink;
use super::lander::{self, LanderConfig};
use super::queue::Selection;
use super::report::RunReport;
use super::{agent_pauses, deferrals, log as log_files, supervisor, worker};
use crate::model::time::TimeSpan;
use crate::model::usage::Budget;
use crate::model::{Error, ErrorCode, Result};
use crate::operation::context::Context;
use crate::ops::history::log;
use crate::services::failed_attempts::gist;

/// Works, supervises or lands, as `config.mode` says, and returns what was done.
pub fn run(
    cx: &Context,
    config: &RunConfig,
    events: Option<Arc<dyn EventSink>>,
) -> Result<RunReport> {
    let mut invocation = if config.uses_worktree {
        cx.invocation.working_elsewhere()
    } else {
        cx.invocation.clone()
    };
    invocation.caller.is_worker = !matches!(config.mode, Mode::Lander);
    let cx = &invocation.open()?;
    let mut control = RunControl::new(cx, events)?;
    let started = cx.now();
    if let (Some(Budget::Dollars(_)), false) = (config.budget, control.is_supervised()) {
        for agent in config.coding_agents().filter(|agent| !agent.driver().reports_dollars()) {
            control.tell(format!(
                "{agent} reports no dollars, so the budget does not include its reviews"
            ));
        }
    }
    if !control.is_supervised() {
        // What deferred a task in an earlier run may have been repaired, as with `--setup`.
        deferrals::forget_all(cx);
        agent_pauses::forget_all(cx);
        log_files::remove_old(cx);
    }
    let mut report = match config.mode {
        Mode::Lander => return land(config, &mut control),
        Mode::Worker => return worker::work(config, &mut control),
        Mode::Supervisor { workers } => supervisor::supervise(config, workers, &mut control)?,
        Mode::One(_) | Mode::Next => worker::work(config, &mut control)?,
    };
    report.usage = Some(control.usage()).filter(|usage| !usage.is_nothing());
    if let Some(budget) = config.budget.filter(|budget| budget.is_spent_by(control.usage())) {
        report.is_budget_spent = true;
        control.tell(format!("the budget of {budget} is spent, so no further attempt was started"));
    }
    let ledger = if report.failed.is_empty() { cx.peek()? } else { cx.read()? };
    if matches!(config.mode, Mode::Supervisor { .. }) {
        report.summary = Some(log::Request::since(started).summarize(cx, &ledger)?);
        // A service manager might take the code of a killed command for our own.
        report.exit_code = 1;
    }
    if config.uses_worktree {
        worker::remove_landed(cx, &ledger);
    }
    report.bring_up_to_date(&ledger, config.repeats);
    let is_loop = config.repeats || config.waits;
    if is_loop && let Some(stop_code) = control.stop_code() {
        report.exit_code = stop_code;
    }
    control.report_warnings(cx);
    Ok(report)
}

/// Runs a fleet's lander until it is told to end. Fails if the target branch then fails the check
/// by itself.
fn land(config: &RunConfig, control: &mut RunControl) -> Result<RunReport> {
    let lander = LanderConfig {
        selection: Selection::for_fleet(),
        check: config.check.clone().ok_or_else(|| Error::bug("a lander has no check"))?,
        setup: config.setup.clone(),
        onto: config.onto.clone(),
        method: config.method,
        time_limit: config.time_limit.unwrap_or(TimeSpan::HOUR),
        keeps_running: true,
        hook: config.hook.clone(),
        actor: config.actor().clone(),
    };
    match lander::run(&lander, control)?.red {
        Some(red) => Err(Error::new(
            ErrorCode::CheckFailed,
            gist(&red),
            "repair the target branch, and run the command again",
        )),
        None => Ok(RunReport::default()),
    }
}
