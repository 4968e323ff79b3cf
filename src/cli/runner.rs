//! The commands `run` and `land`, which report their progress as they go.

use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use clap::Args;
use console::Term;
use indicatif::{MultiProgress, ProgressBar, ProgressStyle};

use super::entry::{Registry, Typed};
use super::ui::{self, Ui};
use crate::model::text::one_line;
use crate::model::{Agent, Result};
use crate::operation::definition::{About, Operation};
use crate::ops::agents::{land, run};
use crate::runner::events::{EventSink, WorkerEvent};
use crate::runner::member::Member;

#[derive(Args)]
pub struct Run {
    #[command(flatten)]
    request: run::Request,
}

impl Typed for Run {
    const ABOUT: About = <run::Request as Operation>::ABOUT;

    fn execute(self, ui: &Ui, _: Registry) -> Result<u8> {
        let mut request = self.request;
        if Member::current().is_some() {
            request.events = Some(Arc::new(SupervisorSink));
            return Ok(ui.in_background().perform(&request).result.map_or(1, |_| 0));
        }
        let is_live = request.is_fleet() && !ui.json && Term::stderr().is_term();
        request.events = Some(if is_live { Arc::new(LiveSink::new()) } else { Arc::new(LineSink) });
        request.divert_output = ui.json;
        let invocation = if is_live { ui.in_background() } else { ui.invocation.clone() };
        let reply = invocation.perform(&request);
        // Dropping the request clears the live view, before the result is printed.
        drop(request);
        let run_exit_code = reply.result.as_ref().map(|answer| answer.outcome.exit_code).ok();
        ui.show(reply).map(|status| run_exit_code.unwrap_or(status))
    }
}

#[derive(Args)]
pub struct Land {
    #[command(flatten)]
    request: land::Request,
}

impl Typed for Land {
    const ABOUT: About = <land::Request as Operation>::ABOUT;

    fn execute(self, ui: &Ui, _: Registry) -> Result<u8> {
        let mut request = self.request;
        request.events = Some(Arc::new(LineSink));
        let reply = ui.invocation.perform(&request);
        let stopped = reply.result.as_ref().ok().and_then(|answer| answer.outcome.exit_code);
        ui.show(reply).map(|status| stopped.unwrap_or(status))
    }
}

/// An event sink that prints each message as one line on stderr.
struct LineSink;

impl EventSink for LineSink {
    fn hear(&self, member: Option<&Agent>, event: &WorkerEvent) {
        let (WorkerEvent::Message(text) | WorkerEvent::Quit { message: text, .. }) = event else {
            return;
        };
        match member {
            Some(member) => ui::labelled(&format!("{member}:"), one_line(text)),
            None => ui::tell(&one_line(text)),
        }
    }
}

/// An event sink that writes each event as a line of JSON on stdout, for the supervisor to read.
struct SupervisorSink;

impl EventSink for SupervisorSink {
    fn hear(&self, _: Option<&Agent>, event: &WorkerEvent) {
        ui::out(&format!("{}\n", serde_json::json!(event)));
    }
}

/// An event sink for a fleet at a terminal. It prints messages above a status line for each worker,
/// and a progress bar for the plan.
struct LiveSink {
    view: MultiProgress,
    plan: ProgressBar,
    workers: Mutex<Vec<(Agent, ProgressBar)>>,
}

impl LiveSink {
    fn new() -> Self {
        let view = MultiProgress::new();
        let plan = view.add(styled("{bar:30} {pos} of {len} done"));
        Self { view, plan, workers: Mutex::default() }
    }

    /// Returns a member's status line, and adds one if it has none yet.
    fn line_of(&self, member: &Agent) -> ProgressBar {
        let mut workers = self.workers.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some((_, line)) = workers.iter().find(|(name, _)| name == member) {
            return line.clone();
        }
        let line = self
            .view
            .insert_before(&self.plan, styled("{prefix:12.bold} {elapsed:>4}  {wide_msg}"));
        line.set_prefix(member.to_string());
        line.enable_steady_tick(Duration::from_millis(500));
        workers.push((member.clone(), line.clone()));
        line
    }
}

fn styled(template: &str) -> ProgressBar {
    let style =
        ProgressStyle::with_template(template).unwrap_or_else(|_| ProgressStyle::default_bar());
    ProgressBar::new(0).with_style(style)
}

impl EventSink for LiveSink {
    fn hear(&self, member: Option<&Agent>, event: &WorkerEvent) {
        match (member, event) {
            (Some(member), WorkerEvent::Status(status)) => {
                let line = self.line_of(member);
                line.reset_elapsed();
                line.set_message(one_line(status));
            }
            _ => self.view.suspend(|| LineSink.hear(member, event)),
        }
    }

    fn progress(&self, done: usize, total: usize) {
        self.plan.set_length(total as u64);
        self.plan.set_position(done as u64);
    }
}

impl Drop for LiveSink {
    fn drop(&mut self) {
        let workers = self.workers.get_mut().unwrap_or_else(PoisonError::into_inner);
        workers
            .iter()
            .map(|(_, line)| line)
            .chain([&self.plan])
            .for_each(ProgressBar::finish_and_clear);
    }
}
