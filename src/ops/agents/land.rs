//! The `land` command, which tests the work in review, and puts it on the target branch.

use std::sync::Arc;

use crate::model::Agent;
use crate::model::text::sample;
use crate::model::time::TimeSpan;
use crate::operation::prelude::*;
use crate::runner::control::RunControl;
use crate::runner::events::EventSink;
use crate::runner::hook::Hook;
use crate::runner::lander::{self, LandReport, LanderConfig, Method};
use crate::runner::program::{check_command, missing_check_error, require_committed};
use crate::runner::queue::{self, CodeLookup, Selection, Submission};
use crate::runner::remote;
use crate::runner::setup::SetUp;
use crate::runner::target::Target;
use crate::services::failed_attempts::gist;

#[derive(Args)]
pub struct Request {
    /// Only this work; by default, all that is in review
    #[arg(value_name = "ID")]
    ids: Vec<Id>,
    /// The shell command that the merged code must pass; by default, git's forgeplan.check
    #[arg(long, value_name = "CMD")]
    check: Option<String>,
    /// A shell command that gets each worktree ready, such as `npm ci`; by default, git's forgeplan.setup
    #[arg(long, value_name = "CMD")]
    setup: Option<String>,
    /// Stay, and land work as it comes
    #[arg(long = "loop", conflicts_with_all = ["ids", "dry_run"])]
    stays: bool,
    /// The branch that work lands on; by default, git's forgeplan.onto or the remote's default
    #[arg(long, value_name = "BRANCH")]
    onto: Option<String>,
    /// How each submission joins the branch
    #[arg(long, default_value = "merge")]
    method: Method,
    /// Show the queue, and why each submission waits
    #[arg(long)]
    dry_run: bool,
    /// A check that takes longer has failed
    #[arg(long, value_name = "TIME", default_value = "1h", value_parser = TimeSpan::at_least_a_second)]
    time_limit: TimeSpan,
    /// A shell command to run when work has landed, or is held
    #[arg(long, value_name = "CMD")]
    on_event: Option<String>,
    /// Who lands
    #[arg(long, value_name = "NAME")]
    agent: Option<Agent>,
    #[arg(skip)]
    pub events: Option<Arc<dyn EventSink>>,
}

/// The outcome of `land`: what the lander did, and what is left in the queue.
#[derive(Serialize)]
pub struct LandOutcome {
    #[serde(flatten)]
    report: LandReport,
    /// What is still in review, in the order in which it would land.
    queue: Vec<QueueRow>,
    /// The exit code, if the lander was told to stop.
    #[serde(skip)]
    pub exit_code: Option<u8>,
}

/// A submission that is still in review.
#[derive(Serialize)]
struct QueueRow {
    id: Id,
    title: String,
    branch: Option<String>,
    commit: Option<CommitId>,
    /// Why it cannot land, or `None` if it can.
    waits: Option<String>,
    /// What a person can do to let it land.
    #[serde(skip)]
    next_step: Option<Hint>,
}

impl Operation for Request {
    const ABOUT: About =
        About::new("land", "Test the work in review, and put it on the target branch").examples(&[
            "land --check ./test.sh",
            "land --dry-run",
            "land --loop --method squash",
        ]);
    type Outcome = LandOutcome;

    /// Runs the lander, after checking that it can work here. With `--dry-run`, only lists the
    /// queue.
    fn run(&self, cx: &Context) -> Result<Answer<LandOutcome>> {
        let check = check_command(cx, self.check.as_ref())?;
        let config = self.config(cx, check.as_deref().unwrap_or("<command>"));
        let target = Target::new(cx, self.onto.as_deref())?.for_landing(true);
        if self.dry_run {
            self.check_requested_ids(cx)?;
            let landed = LandOutcome::new(
                cx,
                &config,
                &target,
                LandReport::default(),
                CodeLookup::LikeTheLander,
            )?;
            let is_any_ready = landed.queue.iter().any(|row| row.waits.is_none());
            let next = if is_any_ready { config.command() } else { landed.next_step() };
            return Ok(Answer::new(landed, next));
        }
        let check = check.ok_or_else(|| missing_check_error(config.command()))?;
        require_committed(cx, &check)?;
        remote::join_if_new(cx)?;
        lander::check_possible(cx, &target)?;
        self.check_requested_ids(cx)?;
        let elsewhere = cx.invocation.working_elsewhere().open()?;
        let mut control = RunControl::new(&elsewhere, self.events.clone())?;
        let report = lander::run(&config, &mut control)?;
        let look = if control.stop_code().is_some() {
            CodeLookup::Locally
        } else {
            CodeLookup::IfReachable
        };
        let landed = LandOutcome::new(cx, &config, &target, report, look)?;
        Ok(self.conclude(LandOutcome { exit_code: control.stop_code(), ..landed }, &config))
    }
}

impl Request {
    /// Returns the lander's configuration for these flags, with `check` as the command that merged
    /// code must pass.
    fn config(&self, cx: &Context, check: &str) -> LanderConfig {
        LanderConfig {
            selection: Selection { ids: self.ids.clone(), only_by_run: false },
            check: check.into(),
            setup: SetUp::choose(cx, self.setup.as_ref()),
            onto: self.onto.clone(),
            method: self.method,
            time_limit: self.time_limit,
            keeps_running: self.stays,
            hook: Hook(self.on_event.clone()),
            actor: ActorArgs { agent: self.agent.clone(), token: None },
        }
    }

    /// Refuses a requested ID that is neither in review nor finished, and warns of one that is
    /// finished.
    fn check_requested_ids(&self, cx: &Context) -> Result<()> {
        if self.ids.is_empty() && !self.dry_run {
            return Ok(());
        }
        let ledger = cx.read_current()?;
        for id in &self.ids {
            let artifact = ledger.require(id)?.artifact;
            if artifact.record().done.is_some() {
                cx.warn(format!("{id} is finished already"));
            } else if artifact.record().in_review().is_none() {
                let message = format!("{id} is not in review");
                return Err(Error::new(
                    ErrorCode::InvalidTransition,
                    message,
                    step("context").on(id),
                )
                .with("id", id));
            }
        }
        Ok(())
    }

    /// Adds the next step to the outcome. Unless `--loop` was given, it is a failure if the target
    /// branch fails its own check, if work was sent back, or if requested work could not land.
    fn conclude(&self, landed: LandOutcome, config: &LanderConfig) -> Answer<LandOutcome> {
        let sent_back = Vec::from_iter(landed.report.sent_back.iter().map(|sent| &sent.id));
        let still_queued = Vec::from_iter(landed.queue.iter().map(|row| &row.id));
        let (code, message, next) = match (&landed.report.red, sent_back.first()) {
            _ if self.stays => return Answer::new(landed, step("board")),
            (Some(target_failure), _) => {
                let fix = prose("repair the target branch, or submit work that does; then: ");
                (ErrorCode::CheckFailed, gist(target_failure), fix.then(config.command()))
            }
            (None, Some(first)) => (
                ErrorCode::CheckFailed,
                format!("sent back {}", sample(&sent_back)),
                step("context").on(first),
            ),
            (None, None) if !self.ids.is_empty() && !still_queued.is_empty() => (
                ErrorCode::NothingReady,
                format!("{} cannot land yet", sample(&still_queued)),
                landed.next_step(),
            ),
            (None, None) => {
                let next = landed.next_step();
                return Answer::new(landed, next);
            }
        };
        Answer::new(landed, next).failing_if(true, code, message)
    }
}

impl LandOutcome {
    /// Combines the lander's report with the submissions that are still in the queue, and why each
    /// waits.
    fn new(
        cx: &Context,
        config: &LanderConfig,
        target: &Target,
        report: LandReport,
        look: CodeLookup,
    ) -> Result<Self> {
        let ledger = cx.peek()?;
        let catalog = ledger.catalog()?;
        let submissions = config.selection.submissions(&catalog);
        let waits = queue::waits(cx, &ledger, &catalog, &submissions, target, look)?;
        let to_row = |Submission { id, title, work }| {
            let wait = waits.get(&id).or(report.waits.get(&id));
            let next_step = wait.map(|wait| wait.next_step(&id, &work));
            let waits = wait.map(ToString::to_string);
            QueueRow { id, title, branch: work.branch, commit: work.commit, waits, next_step }
        };
        let queue = submissions.into_iter().map(to_row).collect();
        Ok(Self { report, queue, exit_code: None })
    }

    /// Returns the step that would let the first waiting submission land, or else `board`.
    fn next_step(&self) -> Hint {
        self.queue.iter().find_map(|row| row.next_step.clone()).unwrap_or_else(|| step("board"))
    }
}

renders!(LandOutcome, |landed, out| {
    let LandReport { landed: on_target, merged, reopened, sent_back, .. } = &landed.report;
    for work in on_target {
        say!(out, "Landed {} as {}", work.id, work.commit.short());
    }
    out.items("Merged already", merged.iter().map(|work| &work.id));
    out.items("Reopened", reopened.iter().map(|work| &work.id));
    out.items("Sent back", sent_back.iter().map(|work| &work.id));
    let has_worked = on_target.len() + merged.len() + reopened.len() + sent_back.len() > 0;
    if !has_worked || !landed.queue.is_empty() {
        let rows = landed.queue.iter().map(|row| {
            let waits = row.waits.as_ref().map_or("ready".into(), |why| format!("waits: {why}"));
            [row.id.to_string(), row.title.clone(), cell(&row.branch), waits]
        });
        out.table(["ID", "TITLE", "BRANCH", "TO LAND"], rows, "Nothing is in review.");
    }
});
