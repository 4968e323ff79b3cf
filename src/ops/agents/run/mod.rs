//! The `run` command, which keeps a claim for as long as a program works on it, for one item or for
//! a whole plan.

mod flags;

use std::sync::Arc;

use self::flags::Flags;
use crate::model::text::sample;
use crate::operation::prelude::*;
use crate::runner::events::{EventSink, WorkerEvent};
use crate::runner::member::Member;
use crate::runner::report::RunReport;
use crate::runner::run::run;
use crate::sys::process_group::leave_terminal;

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
            "run --jobs 4 --with claude --review-with codex --budget 20 --check ./test.sh --land",
            "run --jobs 4 --agent m1 --check ./test.sh --land -- ./agent.sh",
            "run RFC-001 -- make test",
            "run --next --loop --agent worker-1 --worktree --review -- ./work.sh",
        ]);
    type Outcome = RunReport;

    /// Resolves the flags, and hands over to the runner. The answer is a failure if any item was
    /// not finished.
    fn run(&self, cx: &Context) -> Result<Answer<RunReport>> {
        if Member::current().is_some() {
            leave_terminal();
        }
        let config = self.flags.resolve(cx, self.divert_output);
        let result = config.and_then(|config| run(cx, &config, self.events.clone()));
        // A worker or the lander tells its supervisor why it has stopped.
        if let (Err(error), Some(events), Some(_)) = (&result, &self.events, Member::current()) {
            let code = error.code;
            let message = error.message.clone();
            let fix = error.fix.to_string();
            events.hear(None, &WorkerEvent::Quit { code, message, fix });
        }
        let report = result?;
        let next = report.failed.last().map_or(step("board"), |id| step("context").on(id));
        let mut message = format!("{} not finished", sample(&report.failed));
        if report.summary.is_none() {
            message += &format!("; the exit code was {}", report.exit_code);
        }
        let has_failed = !report.failed.is_empty();
        Ok(Answer::new(report, next).failing_if(has_failed, ErrorCode::CommandFailed, message))
    }
}

impl Request {
    /// Whether the run starts several processes, each of which reports its own events.
    pub fn is_fleet(&self) -> bool {
        self.flags.is_fleet()
    }
}
