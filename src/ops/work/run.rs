//! `run`: holds a claim for as long as a command lives, for one item or for a whole plan.

use std::sync::Arc;

use crate::model::text::sample;
use crate::model::time::Length;
use crate::ops::prelude::*;
use crate::ops::review::log;
use crate::runner::config::RunConfig;
use crate::runner::control::{RunControl, member_name};
use crate::runner::events::{EventSink, WorkerEvent};
use crate::runner::flags::Flags;
use crate::runner::lander::{Lander, LanderConfig};
use crate::runner::queue::Selection;
use crate::runner::report::RunReport;
use crate::runner::{supervisor, worker};

#[derive(Args)]
#[group(skip)]
pub struct Request {
    #[command(flatten)]
    flags: Flags,
    #[arg(skip)]
    pub events: Option<Arc<dyn EventSink>>,
    /// Sends the command's output to stderr, so that stdout is only the result.
    #[arg(skip)]
    pub divert_output: bool,
}

impl Operation for Request {
    const ABOUT: About = About::new("run", "Run a command on one item, or workers on a whole plan")
        .examples(&[
            "run --jobs 4 --agent m1 --check ./test.sh --land -- ./agent.sh",
            "run RFC-001 -- make test",
            "run --next --loop --agent worker-1 --worktree --review -- ./work.sh",
        ]);
    type Outcome = RunReport;

    fn run(&self, cx: &Context) -> Result<Answer<RunReport>> {
        let ran = self.work(cx);
        if let (Err(error), Some(events), Some(_)) = (&ran, &self.events, member_name()) {
            let (code, message, fix) = (error.code, error.message.clone(), error.fix.to_string());
            events.hear(None, &WorkerEvent::Quit { code, message, fix });
        }
        let ran = ran?;
        let next = ran.failed.last().map_or(step("board"), |id| step("context").on(id));
        let mut message = format!("{} not finished", sample(&ran.failed));
        if ran.summary.is_none() {
            message += &format!("; the exit code was {}", ran.exit_code);
        }
        let has_failed = !ran.failed.is_empty();
        Ok(Answer::new(ran, next).failing_if(has_failed, Code::CommandFailed, message))
    }
}

impl Request {
    /// Whether it starts several processes, each with news of its own.
    pub fn is_fleet(&self) -> bool {
        self.flags.jobs.is_some() || self.flags.land
    }

    fn work(&self, cx: &Context) -> Result<RunReport> {
        let config = RunConfig::of(cx, &self.flags, self.divert_output)?;
        let elsewhere =
            config.flags.worktree.then(|| cx.setup.working_elsewhere().open()).transpose()?;
        let cx = elsewhere.as_ref().unwrap_or(cx);
        let mut control = RunControl::new(cx, self.events.clone())?;
        let started = cx.now();
        let mut ran = match member_name() {
            Some(name) if supervisor::is_lander(&name) => return land(&config, &mut control),
            Some(_) => return worker::work(&config, &mut control),
            None if self.is_fleet() => supervisor::supervise(&config, &mut control)?,
            None => worker::work(&config, &mut control)?,
        };
        let ledger = if ran.failed.is_empty() { cx.peek()? } else { cx.read()? };
        if self.is_fleet() {
            ran.summary = Some(log::Request::since(started).summarize(&ledger, cx.now())?);
            // A service manager might take the code of a killed command for our own.
            ran.exit_code = 1;
        }
        ran.bring_up_to_date(&ledger);
        let is_loop = config.flags.repeat || config.flags.wait;
        ran.exit_code = control.stopped().filter(|_| is_loop).unwrap_or(ran.exit_code);
        control.pass_on_warnings(cx);
        Ok(ran)
    }
}

fn land(config: &RunConfig, control: &mut RunControl) -> Result<RunReport> {
    let orders = LanderConfig {
        choice: Selection { ids: Vec::new(), only_by_run: true },
        check: config.flags.check.clone().ok_or_else(|| Error::bug("a lander has no check"))?,
        method: Default::default(),
        time_limit: config.flags.time_limit.unwrap_or(Length::HOUR),
        stays: true,
        hook: config.hook.clone(),
        acting: config.acting().clone(),
    };
    Lander::run(&orders, control).map(|_| RunReport::default())
}
