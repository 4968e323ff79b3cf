//! A worker's loop, which claims one task after another and makes an attempt at each.

mod attempt;
mod baseline;
mod coding_agent;
mod command;
mod commits;
mod earlier_attempts;
mod instructions;
mod leftovers;
mod picker;
mod review;
mod steps;
mod worktree;

use std::time::Duration;

use self::command::TRY_LATER;
pub use self::leftovers::remove_landed;
use self::picker::TaskPicker;
use crate::model::time::format_span;
use crate::model::{ErrorClass, ErrorKind};
use crate::operation::prelude::*;
use crate::runner::config::RunConfig;
use crate::runner::control::RunControl;
use crate::runner::events::{AttemptResult, WorkerEvent};
use crate::runner::report::RunReport;
use crate::runner::{agent_pauses, deferrals};

const FIRST_PAUSE: Duration = Duration::from_secs(3);
const LONGEST_PAUSE: Duration = Duration::from_secs(5 * 60);

/// Claims tasks and attempts them: once or, if the run repeats, until no work is left, a limit is
/// reached, or the run is stopped.
pub fn work(config: &RunConfig, control: &mut RunControl) -> Result<RunReport> {
    let target = config.target(control.cx)?;
    let mut picker = TaskPicker::new(config, &target);
    let mut report = RunReport::default();
    let mut streak = FailureStreak::default();
    for _ in 0..config.max_attempts.unwrap_or(u32::MAX) {
        if let Some(pause) = streak.pause() {
            pause_after_failures(pause, &picker, control);
        }
        for agent in config.coding_agents() {
            agent_pauses::wait(agent, control, |control| {
                !control.is_draining() && !picker.is_over(control.cx).unwrap_or(false)
            });
        }
        if !control.may_begin() || config.is_over_budget(control.usage()) {
            break;
        }
        let Some(claim) = picker.take(control)? else { break };
        control.report(WorkerEvent::Began);
        let ended = match attempt::run(config, &target, &claim, control) {
            Err(error) if config.repeats && is_about_one_item(&error) => {
                control.tell(error.message);
                let action =
                    if error.code == ErrorCode::ClaimLost { Action::Fail } else { Action::Release };
                AttemptResult { id: claim.id, exit_code: 1, action }
            }
            ended => ended?,
        };
        if config.uses_worktree {
            remove_landed(control.cx, &control.cx.peek()?);
        }
        let is_deferred = deferrals::read(control.cx).iter().any(|(id, _)| *id == ended.id);
        match ended.action {
            Action::Release if is_deferred => {}
            // Failures are counted, so trying again comes to an end.
            Action::Fail if config.submits || config.waits => picker.put_last(&ended.id),
            Action::Release if ended.exit_code == TRY_LATER => picker.put_last(&ended.id),
            Action::Fail | Action::Release | Action::Pass => picker.leave_out(&ended.id),
            _ => {}
        }
        streak.note(&ended);
        control.report(WorkerEvent::Ended(ended.clone()));
        report.record_attempt(ended);
        if config.max_failures.is_some_and(|most| streak.items.len() >= most as usize) {
            control.tell(format!(
                "stopping, since {} in a row failed",
                count(streak.items.len(), "item")
            ));
            break;
        }
        if !config.repeats || control.is_stopped() {
            break;
        }
    }
    Ok(report)
}

/// The failures since the last success.
#[derive(Default)]
struct FailureStreak {
    /// The distinct items that have failed.
    items: Vec<Id>,
    /// How many of the failures suggest a fault in the worker. One item that keeps failing does
    /// not.
    suspicious: u32,
}

impl FailureStreak {
    /// Adds a failed attempt to the streak, or ends the streak after a success.
    fn note(&mut self, ended: &AttemptResult) {
        if ended.exit_code == 0 {
            *self = Self::default();
            return;
        }
        if !self.items.contains(&ended.id) {
            self.items.push(ended.id.clone());
        }
        if self.items.len() > 1 || ended.exit_code == TRY_LATER {
            self.suspicious += 1;
        }
    }

    /// Returns how long to pause before the next attempt, if at all. The pause doubles with each
    /// suspicious failure.
    fn pause(&self) -> Option<Duration> {
        let doublings = self.suspicious.checked_sub(1)?.min(10);
        Some((FIRST_PAUSE * (1 << doublings)).min(LONGEST_PAUSE))
    }
}

/// Pauses the worker after suspicious failures. The pause ends early if the run is stopped, or no
/// work is left to come back for.
fn pause_after_failures(pause: Duration, picker: &TaskPicker, control: &mut RunControl) {
    let cx = control.cx;
    let is_over = || picker.is_over(cx).unwrap_or(false);
    if is_over() {
        return;
    }
    let length = format_span(pause.as_secs() as i64);
    control.tell(format!("pausing for {length}, since the failures may be this worker's fault"));
    control.report(WorkerEvent::Status(format!("pausing for {length}")));
    let until = cx.store.clock.uptime() + pause;
    while cx.store.clock.uptime() < until
        && !control.is_stopped()
        && !control.is_draining()
        && !is_over()
    {
        control.pause(Duration::from_millis(500));
    }
}

/// Whether the error concerns only the current item, so that a loop can go on to the next. A
/// command that cannot start would fail for every item.
fn is_about_one_item(error: &Error) -> bool {
    error.kind != Some(ErrorKind::ProgramCannotStart)
        && matches!(error.code.class(), ErrorClass::Refusal | ErrorClass::Input)
}
