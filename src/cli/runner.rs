//! `run` and `land`, which tell of their work as it goes.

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
            request.events = Some(Arc::new(ToSupervisor));
            return Ok(ui.in_background().perform(&request).result.map_or(1, |_| 0));
        }
        let is_live = request.is_fleet() && !ui.json && Term::stderr().is_term();
        request.events = Some(if is_live { Arc::new(Live::new()) } else { Arc::new(Lines) });
        request.divert_output = ui.json;
        let setup = if is_live { ui.in_background() } else { ui.setup.clone() };
        let reply = setup.perform(&request);
        // The live view goes with it.
        drop(request);
        let passed_on = reply.result.as_ref().map(|answer| answer.outcome.exit_code).ok();
        ui.show(reply).map(|status| passed_on.unwrap_or(status))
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
        request.events = Some(Arc::new(Lines));
        let reply = ui.setup.perform(&request);
        let stopped = reply.result.as_ref().ok().and_then(|answer| answer.outcome.exit_code);
        ui.show(reply).map(|status| stopped.unwrap_or(status))
    }
}

/// One line for each event.
struct Lines;

impl EventSink for Lines {
    fn hear(&self, who: Option<&Agent>, news: &WorkerEvent) {
        let (WorkerEvent::Message(text) | WorkerEvent::Quit { message: text, .. }) = news else {
            return;
        };
        match who {
            Some(who) => ui::labelled(&format!("{who}:"), one_line(text)),
            None => ui::tell(&one_line(text)),
        }
    }
}

struct ToSupervisor;

impl EventSink for ToSupervisor {
    fn hear(&self, _: Option<&Agent>, news: &WorkerEvent) {
        ui::out(&format!("{}\n", serde_json::json!(news)));
    }
}

/// The same lines, above one that stays for each worker and one for the plan.
struct Live {
    view: MultiProgress,
    plan: ProgressBar,
    workers: Mutex<Vec<(Agent, ProgressBar)>>,
}

impl Live {
    fn new() -> Self {
        let view = MultiProgress::new();
        let plan = view.add(styled("{bar:30} {pos} of {len} done"));
        Self { view, plan, workers: Mutex::default() }
    }

    fn line_of(&self, who: &Agent) -> ProgressBar {
        let mut workers = self.workers.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some((_, line)) = workers.iter().find(|(name, _)| name == who) {
            return line.clone();
        }
        let line = self
            .view
            .insert_before(&self.plan, styled("{prefix:12.bold} {elapsed:>4}  {wide_msg}"));
        line.set_prefix(who.to_string());
        line.enable_steady_tick(Duration::from_millis(500));
        workers.push((who.clone(), line.clone()));
        line
    }
}

fn styled(template: &str) -> ProgressBar {
    let style =
        ProgressStyle::with_template(template).unwrap_or_else(|_| ProgressStyle::default_bar());
    ProgressBar::new(0).with_style(style)
}

impl EventSink for Live {
    fn hear(&self, who: Option<&Agent>, news: &WorkerEvent) {
        match (who, news) {
            (Some(who), WorkerEvent::Status(what)) => {
                let line = self.line_of(who);
                line.reset_elapsed();
                line.set_message(one_line(what));
            }
            _ => self.view.suspend(|| Lines.hear(who, news)),
        }
    }

    fn progress(&self, done: usize, total: usize) {
        self.plan.set_length(total as u64);
        self.plan.set_position(done as u64);
    }
}

impl Drop for Live {
    fn drop(&mut self) {
        let workers = self.workers.get_mut().unwrap_or_else(PoisonError::into_inner);
        workers
            .iter()
            .map(|(_, line)| line)
            .chain([&self.plan])
            .for_each(ProgressBar::finish_and_clear);
    }
}
