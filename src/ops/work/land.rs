//! `land`: tests the work in review, and puts it on the target branch.

use std::sync::Arc;

use crate::git::history;
use crate::model::Agent;
use crate::model::text::sample;
use crate::model::time::Length;
use crate::ops::prelude::*;
use crate::runner::control::RunControl;
use crate::runner::events::EventSink;
use crate::runner::lander::publish::Publisher;
use crate::runner::lander::{LandReport, Lander, LanderConfig, Method};
use crate::runner::program::{Hook, check_command, no_check, require_committed};
use crate::runner::queue::{self, Selection};
use crate::runner::remote::{self, Branches};
use crate::runner::target::Target;

#[derive(Args)]
pub struct Request {
    /// Only this work; by default, all that is in review
    #[arg(value_name = "ID")]
    ids: Vec<Id>,
    /// The shell command that the merged code must pass; by default, git's forgeplan.check
    #[arg(long, value_name = "CMD")]
    check: Option<String>,
    /// Stay, and land work as it comes
    #[arg(long = "loop", conflicts_with_all = ["ids", "dry_run"])]
    stays: bool,
    /// The branch that work lands on; by default, git's forgeplan.onto or the remote's default
    #[arg(long, value_name = "BRANCH")]
    onto: Option<String>,
    /// How each piece joins the branch
    #[arg(long, default_value = "merge")]
    method: Method,
    /// Show the queue, and why each piece waits
    #[arg(long)]
    dry_run: bool,
    /// A check that takes longer has failed
    #[arg(long, value_name = "TIME", default_value = "1h", value_parser = Length::at_least_a_second)]
    time_limit: Length,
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
    /// For when it was told to stop.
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
        let choice = Selection { ids: self.ids.clone(), only_by_run: false };
        if self.dry_run {
            self.check_named(cx)?;
            let queue = queue(cx, &choice, true)?;
            let is_ready = queue.iter().any(|submission| submission.waits.is_none());
            let check = check_command(cx, self.check.as_ref())?;
            let next = if is_ready {
                self.again(check.as_deref().unwrap_or("<command>"))
            } else {
                step("board")
            };
            return Ok(Answer::new(
                Landed { report: LandReport::default(), queue, exit_code: None },
                next,
            ));
        }
        let check = check_command(cx, self.check.as_ref())?
            .ok_or_else(|| no_check(self.again("<command>")))?;
        require_committed(cx, &check)?;
        remote::join_if_new(cx)?;
        Publisher::check_possible(cx, &Target::new(cx, self.onto.as_deref())?.landing(true))?;
        self.check_named(cx)?;
        let orders = LanderConfig {
            choice,
            check,
            onto: self.onto.clone(),
            method: self.method,
            time_limit: self.time_limit,
            stays: self.stays,
            hook: Hook(self.on_event.clone()),
            acting: Acting { agent: self.agent.clone(), token: None },
        };
        let elsewhere = cx.setup.working_elsewhere().open()?;
        let mut control = RunControl::new(&elsewhere, self.events.clone())?;
        let report = Lander::run(&orders, &mut control)?;
        let queue = queue(cx, &orders.choice, false)?;
        Ok(self.answer(Landed { report, queue, exit_code: control.stopped() }, &orders.check))
    }
}

impl Request {
    /// This command with this check, for real.
    fn again(&self, check: &str) -> Hint {
        let method = clap::ValueEnum::to_possible_value(&self.method)
            .filter(|_| self.method != Method::default());
        (self.ids.iter().fold(step("land"), Hint::on))
            .with("check", check)
            .with_any("method", method.as_ref().map(|method| method.get_name()))
            .with_any("onto", &self.onto)
            .with_any("agent", &self.agent)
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
                return Err(Error::new(Code::InvalidTransition, message, step("context").on(id))
                    .with("id", id));
            }
        }
        Ok(())
    }

    fn answer(&self, landed: Landed, check: &str) -> Answer<Landed> {
        let sent_back: Vec<&Id> =
            landed.report.sent_back.iter().map(|submission| &submission.id).collect();
        let left: Vec<&Id> = landed.queue.iter().map(|submission| &submission.id).collect();
        let (code, message, next) = match (&landed.report.red, sent_back.first()) {
            _ if self.stays => return Answer::new(landed, step("board")),
            (Some(red), _) => {
                let fix = prose("mend the default branch, or submit work that does; then: ");
                (
                    Code::CheckFailed,
                    crate::ops::work::setback::gist(red),
                    fix.then(self.again(check)),
                )
            }
            (None, Some(first)) => (
                Code::CheckFailed,
                format!("sent back {}", sample(&sent_back)),
                step("context").on(first),
            ),
            (None, None) if !self.ids.is_empty() && !left.is_empty() => (
                Code::NothingReady,
                format!("{} cannot land yet", sample(&left)),
                step("land").flag("dry-run"),
            ),
            (None, None) => return Answer::new(landed, step("board")),
        };
        Answer::new(landed, next).failing_if(true, code, message)
    }
}

/// `may_fetch` is false after a lander's rounds, which have fetched all that there is.
fn queue(cx: &Context, choice: &Selection, may_fetch: bool) -> Result<Vec<Queued>> {
    let (branches, mut queue) =
        (if may_fetch { Branches::list(cx)? } else { Branches::unknown(cx) }, Vec::new());
    for submission in queue::load(&cx.peek()?, choice, cx.now())? {
        if may_fetch {
            branches.obtain(&submission.work)?;
        }
        let is_missing =
            !submission.work.commit.is_some_and(|commit| history::has(cx.repo(), commit));
        let waits =
            submission.waits.or(is_missing.then(|| "its commit has not been pushed".into()));
        let (branch, commit) = (submission.work.branch, submission.work.commit);
        queue.push(Queued { id: submission.id, title: submission.title, branch, commit, waits });
    }
    Ok(queue)
}

renders!(Landed, |landed, page| {
    let LandReport { landed: submissions, merged, sent_back, .. } = &landed.report;
    for submission in submissions {
        say!(page, "Landed {} as {}", submission.id, submission.commit.short());
    }
    page.items("Merged already", merged.iter().map(|submission| &submission.id));
    page.items("Sent back", sent_back.iter().map(|submission| &submission.id));
    let has_worked = submissions.len() + merged.len() + sent_back.len() > 0;
    if !has_worked || !landed.queue.is_empty() {
        let rows = landed.queue.iter().map(|submission| {
            let waits =
                submission.waits.as_ref().map_or("ready".into(), |why| format!("waits: {why}"));
            [submission.id.to_string(), submission.title.clone(), cell(&submission.branch), waits]
        });
        page.table(["ID", "TITLE", "BRANCH", "TO LAND"], rows, "Nothing is in review.");
    }
});
