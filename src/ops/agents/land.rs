//! `land`: tests the work in review, and puts it on the target branch.

use std::sync::Arc;

use crate::model::Agent;
use crate::model::text::sample;
use crate::model::time::TimeSpan;
use crate::operation::prelude::*;
use crate::runner::control::RunControl;
use crate::runner::events::EventSink;
use crate::runner::hook::Hook;
use crate::runner::lander::{self, LandReport, LanderConfig, Method};
use crate::runner::program::{check_command, no_check, require_committed};
use crate::runner::queue::{self, Look, Selection, Submission};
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

#[derive(Serialize)]
pub struct Landed {
    #[serde(flatten)]
    report: LandReport,
    /// What is still in review, in the order in which it would land.
    queue: Vec<Queued>,
    /// The exit code, if the lander was told to stop.
    #[serde(skip)]
    pub exit_code: Option<u8>,
}

#[derive(Serialize)]
struct Queued {
    id: Id,
    title: String,
    branch: Option<String>,
    commit: Option<CommitId>,
    /// None if it may land.
    waits: Option<String>,
    /// What a person can do about that.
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
    type Outcome = Landed;

    fn run(&self, cx: &Context) -> Result<Answer<Landed>> {
        let check = check_command(cx, self.check.as_ref())?;
        let config = self.config(cx, check.as_deref().unwrap_or("<command>"));
        let target = Target::new(cx, self.onto.as_deref())?.landing(true);
        if self.dry_run {
            self.check_named(cx)?;
            let landed =
                Landed::new(cx, &config, &target, LandReport::default(), Look::LikeTheLander)?;
            let is_any_ready = landed.queue.iter().any(|queued| queued.waits.is_none());
            let next = if is_any_ready { config.command() } else { landed.next_step() };
            return Ok(Answer::new(landed, next));
        }
        require_committed(cx, check.as_ref().ok_or_else(|| no_check(config.command()))?)?;
        remote::join_if_new(cx)?;
        lander::check_possible(cx, &target)?;
        self.check_named(cx)?;
        let elsewhere = cx.invocation.working_elsewhere().open()?;
        let mut control = RunControl::new(&elsewhere, self.events.clone())?;
        let report = lander::run(&config, &mut control)?;
        let look = if control.stopped().is_some() { Look::Locally } else { Look::IfReachable };
        let landed = Landed::new(cx, &config, &target, report, look)?;
        Ok(self.answer(Landed { exit_code: control.stopped(), ..landed }, &config))
    }
}

impl Request {
    fn config(&self, cx: &Context, check: &str) -> LanderConfig {
        LanderConfig {
            selection: Selection { ids: self.ids.clone(), only_by_run: false },
            check: check.into(),
            setup: SetUp::choose(cx, self.setup.as_ref()),
            onto: self.onto.clone(),
            method: self.method,
            time_limit: self.time_limit,
            stays: self.stays,
            hook: Hook(self.on_event.clone()),
            acting: ActorArgs { agent: self.agent.clone(), token: None },
        }
    }

    /// Refuses an ID that is neither in review nor finished.
    fn check_named(&self, cx: &Context) -> Result<()> {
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

    fn answer(&self, landed: Landed, config: &LanderConfig) -> Answer<Landed> {
        let sent_back = Vec::from_iter(landed.report.sent_back.iter().map(|sent| &sent.id));
        let left = Vec::from_iter(landed.queue.iter().map(|queued| &queued.id));
        let (code, message, next) = match (&landed.report.red, sent_back.first()) {
            _ if self.stays => return Answer::new(landed, step("board")),
            (Some(red), _) => {
                let fix = prose("mend the target branch, or submit work that does; then: ");
                (ErrorCode::CheckFailed, gist(red), fix.then(config.command()))
            }
            (None, Some(first)) => (
                ErrorCode::CheckFailed,
                format!("sent back {}", sample(&sent_back)),
                step("context").on(first),
            ),
            (None, None) if !self.ids.is_empty() && !left.is_empty() => (
                ErrorCode::NothingReady,
                format!("{} cannot land yet", sample(&left)),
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

impl Landed {
    /// Adds to a lander's report what is left in the queue, and why.
    fn new(
        cx: &Context,
        config: &LanderConfig,
        target: &Target,
        report: LandReport,
        look: Look,
    ) -> Result<Self> {
        let ledger = cx.peek()?;
        let catalog = ledger.catalog()?;
        let submissions = config.selection.submissions(&catalog);
        let waits = queue::waits(cx, &ledger, &catalog, &submissions, target, look)?;
        let queued = |Submission { id, title, work }| {
            let wait = waits.get(&id).or(report.waits.get(&id));
            let next_step = wait.map(|wait| wait.next_step(&id, &work));
            let waits = wait.map(ToString::to_string);
            Queued { id, title, branch: work.branch, commit: work.commit, waits, next_step }
        };
        let queue = submissions.into_iter().map(queued).collect();
        Ok(Self { report, queue, exit_code: None })
    }

    /// Returns what would help the first submission that waits.
    fn next_step(&self) -> Hint {
        self.queue
            .iter()
            .find_map(|queued| queued.next_step.clone())
            .unwrap_or_else(|| step("board"))
    }
}

renders!(Landed, |landed, out| {
    let LandReport { landed: on_target, merged, reopened, sent_back, .. } = &landed.report;
    for work in on_target {
        say!(out, "Landed {} as {}", work.id, work.commit.short());
    }
    out.items("Merged already", merged.iter().map(|work| &work.id));
    out.items("Reopened", reopened.iter().map(|work| &work.id));
    out.items("Sent back", sent_back.iter().map(|work| &work.id));
    let has_worked = on_target.len() + merged.len() + reopened.len() + sent_back.len() > 0;
    if !has_worked || !landed.queue.is_empty() {
        let rows = landed.queue.iter().map(|queued| {
            let waits = queued.waits.as_ref().map_or("ready".into(), |why| format!("waits: {why}"));
            [queued.id.to_string(), queued.title.clone(), cell(&queued.branch), waits]
        });
        out.table(["ID", "TITLE", "BRANCH", "TO LAND"], rows, "Nothing is in review.");
    }
});
