//! The lander's rounds: choose a batch, test it, and land it or find who is to blame.

mod apply;
mod bisect;
mod lock;
pub mod publish;
mod worktree;

use std::collections::HashSet;

pub use self::apply::Method;
use self::apply::{Addition, Outcome};
use self::bisect::Bisect;
use self::lock::QueueLock;
use self::publish::{Published, Publisher, Tested};
use self::worktree::LanderWorktree;
use crate::git::history;
use crate::model::Note;
use crate::model::text::sample;
use crate::model::time::{Length, MINUTE};
use crate::ops::prelude::*;
use crate::ops::work::setback::{self, gist};
use crate::runner::control::{Backoff, RunControl, is_outage};
use crate::runner::events::WorkerEvent;
use crate::runner::log::Log;
use crate::runner::merges::{self, Merged};
use crate::runner::program::{Event, Exit, Hook, Output, Program, shell};
use crate::runner::queue::{self, Selection, Submission};
use crate::runner::target::{Target, TargetView};

/// How long after a submission its code may still be on the way.
const TIME_TO_PUSH: i64 = 10 * MINUTE;

pub struct LanderConfig {
    pub choice: Selection,
    pub check: String,
    pub onto: Option<String>,
    pub method: Method,
    pub time_limit: Length,
    /// Stay when the line is empty, and wait out outages.
    pub stays: bool,
    pub hook: Hook,
    pub acting: Acting,
}

#[derive(Default, Serialize)]
pub struct LandReport {
    pub landed: Vec<Merged>,
    /// Found on the branch already.
    pub merged: Vec<Merged>,
    pub sent_back: Vec<SentBack>,
    pub checks: usize,
    /// Why the default branch fails by itself, if it does.
    pub red: Option<String>,
}

#[derive(Serialize)]
pub struct SentBack {
    pub id: Id,
    pub cause: String,
    pub held: bool,
}

enum Round {
    Worked,
    /// Another lander has the turn.
    Waits(String),
    Idle(&'static str),
}

enum Checked {
    Passed,
    Failed(String),
}

pub struct Lander<'l, 'c> {
    cx: &'c Context,
    orders: &'l LanderConfig,
    control: &'l mut RunControl<'c>,
    worktree: LanderWorktree<'c>,
    turn: QueueLock<'c>,
    bisect: Bisect,
    told_to_wait: HashSet<Id>,
    report: LandReport,
}

impl<'l, 'c> Lander<'l, 'c> {
    pub fn run(orders: &'l LanderConfig, control: &'l mut RunControl<'c>) -> Result<LandReport> {
        let cx = control.cx;
        let (worktree, turn) =
            (LanderWorktree::find(cx)?, QueueLock::new(cx, orders.acting.clone()));
        let mut lander = Self {
            cx,
            orders,
            control,
            worktree,
            turn,
            bisect: Bisect::default(),
            told_to_wait: HashSet::new(),
            report: LandReport::default(),
        };
        let worked = lander.go_round();
        lander.turn.give_up();
        match worked {
            Err(error) if lander.control.stopped().is_none() => Err(error),
            _ => Ok(lander.report),
        }
    }

    fn go_round(&mut self) -> Result<()> {
        let (cx, stays) = (self.cx, self.orders.stays);
        let mut target =
            Publisher::new(cx, Target::new(cx, self.orders.onto.as_deref())?.landing(true));
        let mut backoff = Backoff::up_to(15);
        while !self.control.is_stopped() {
            let is_last_look = !stays || self.control.is_winding_down();
            let round = self.round(&mut target);
            self.control.pass_on_warnings(cx);
            match round {
                Ok(Round::Worked) => backoff.start_again(),
                Ok(Round::Idle(_)) if is_last_look => break,
                Ok(Round::Idle(why)) => {
                    self.turn.give_up();
                    backoff.wait(self.control, why);
                }
                Ok(Round::Waits(why)) => backoff.wait(self.control, &why),
                Err(error) if stays && is_outage(&error) => {
                    backoff.wait(self.control, &error.message)
                }
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }

    fn round(&mut self, target: &mut Publisher) -> Result<Round> {
        let cx = self.cx;
        let ledger = cx.read_current()?;
        let mut line = queue::load(&ledger, &self.orders.choice, cx.now())?;
        line.retain(|submission| submission.waits.is_none());
        if line.is_empty() {
            return Ok(Round::Idle("nothing in review can land"));
        }
        let view = target.fetch()?;
        let TargetView { tip, ref branches, .. } = view;
        line.retain(|submission| {
            submission.work.target.as_ref().is_none_or(|name| *name == view.name)
        });
        branches.fetch(line.iter().filter_map(|submission| submission.work.branch.as_deref()))?;
        if self.finish_merged(&ledger, &view)? {
            return Ok(Round::Worked);
        }
        let mut at_hand = Vec::new();
        for submission in line {
            if branches.obtain(&submission.work)?.is_some() {
                at_hand.push(submission);
            } else if cx.now().since(submission.work.at) > TIME_TO_PUSH {
                self.send_back(
                    &submission,
                    &format!(
                        "its commit {} was never pushed",
                        cell(&submission.work.commit.as_ref().map(CommitId::short))
                    ),
                )?;
            }
        }
        let is_any_pushed = !at_hand.is_empty();
        let at_hand = self.without_stacked(&at_hand, tip)?;
        let chosen = self.bisect.choose(&at_hand, tip, cx.store.clock.uptime());
        if !self.bisect.is_red() {
            self.report.red = None;
        }
        match chosen[..] {
            [] if self.bisect.is_red() => {
                return Ok(Round::Idle("the default branch fails by itself"));
            }
            [] if is_any_pushed => {
                return Ok(Round::Idle("the work in review is built on work that has not landed"));
            }
            [] => return Ok(Round::Idle("the code of the work in review has not been pushed")),
            _ => {}
        }
        if let Err(who) = self.turn.take()? {
            return Ok(Round::Waits(who));
        }
        // The lander before us may have landed these, just before it gave up the turn.
        let ledger = cx.peek()?;
        if chosen.iter().all(|submission| submission.stands(&ledger, cx.now()).unwrap_or(false)) {
            self.try_batch(target, tip, &chosen)?;
        }
        Ok(Round::Worked)
    }

    /// Work that is built on other work lands after it. If that was sent back, so is this.
    fn without_stacked(&mut self, line: &[Submission], tip: CommitId) -> Result<Vec<Submission>> {
        let (catalog, mut free) = (self.cx.peek()?.catalog()?, Vec::new());
        for submission in line {
            let Some(commit) = submission.work.commit else { continue };
            let brought = history::range(self.cx.repo(), commit, &[tip])?;
            let brought = Vec::from_iter(brought.iter().map(|node| node.id));
            let Some(beneath) = queue::lies_beneath(submission, &catalog, &brought, line) else {
                free.push(submission.clone());
                continue;
            };
            let cause = format!("it has the commits of {}, which has not landed", beneath.id);
            if beneath.in_review().is_none() {
                self.send_back(submission, &cause)?;
            } else if self.told_to_wait.insert(submission.id.clone()) {
                self.control.tell(format!("{} waits: {cause}", submission.id));
            }
        }
        Ok(free)
    }

    /// A lander may have died between the code and the record, or a person may have merged by hand.
    fn finish_merged(
        &mut self,
        ledger: &crate::ledger::Snapshot,
        view: &TargetView,
    ) -> Result<bool> {
        let found =
            merges::reconcile(self.cx, ledger, view, merges::Scope::All, &self.orders.acting)?;
        self.orders.hook.announce_all(self.control, &found);
        let has_changed_any = !found.merged.is_empty() || !found.reopened.is_empty();
        self.report.merged.extend(found.merged);
        Ok(has_changed_any)
    }

    fn add(&self, submission: &Submission) -> Result<Result<(), String>> {
        let Submission { id, title, work, .. } = submission;
        let Some(commit) = work.commit else { return Ok(Err("it has no code".into())) };
        let merger = self.worktree.merger();
        let head = merger.tree.head()?;
        let range = history::range(self.cx.repo(), commit, &[head])?;
        let change = &crate::plan::change::Change::new(commit, &range, |_| true);
        if change.bases.is_empty() && !range.is_empty() {
            return Ok(Err("it has no history in common with the default branch".into()));
        }
        Ok(match (Addition { merger, head, id, title, change }).apply(self.orders.method)? {
            Outcome::Added(_) => Ok(()),
            Outcome::Conflicts(paths) => {
                Err(format!("it conflicts with the default branch in {}", sample(&paths)))
            }
            Outcome::NoEffect => {
                Err("merging it changes nothing; if it was reverted, make the changes again".into())
            }
        })
    }

    fn try_batch(
        &mut self,
        target: &mut Publisher,
        base: CommitId,
        chosen: &[&Submission],
    ) -> Result<()> {
        self.worktree.start_from(base)?;
        let mut batch = Vec::new();
        for submission in chosen {
            match self.add(submission)? {
                Ok(()) => batch.push((*submission).clone()),
                Err(cause) if batch.is_empty() => self.send_back(submission, &cause)?,
                // What it conflicts with may yet fail, so it waits for the next batch.
                Err(_) => {}
            }
        }
        if batch.is_empty() {
            return Ok(());
        }
        let ids = sample(&Vec::from_iter(batch.iter().map(|submission| &submission.id)));
        let commit = self.worktree.merger().tree.head()?;
        self.worktree.check_out(commit)?;
        let mut checked = self.check(&ids)?;
        if batch.len() == 1 && !self.bisect.is_red() && matches!(checked, Checked::Failed(_)) {
            checked = self.check_afresh(commit, &format!("{ids} once more"))?;
        }
        match (checked, &batch[..]) {
            (Checked::Passed, _) => self.publish(
                target,
                &Tested { base, commit, submissions: &batch, check: &self.orders.check },
            ),
            (Checked::Failed(cause), [submission]) => self.judge(target, base, submission, &cause),
            (Checked::Failed(_), _) => {
                self.bisect.suspect(&batch);
                Ok(())
            }
        }
    }

    /// A piece that fails alone is to blame only if the branch passes without it.
    fn judge(
        &mut self,
        target: &Publisher,
        base: CommitId,
        submission: &Submission,
        cause: &str,
    ) -> Result<()> {
        if !self.bisect.is_red() {
            let Checked::Failed(why) =
                self.check_afresh(base, &format!("{} alone", target.branch))?
            else {
                self.bisect.acquit_the_rest();
                return self.send_back(submission, &format!("on top of {}, {cause}", base.short()));
            };
            let red = format!(
                "{} fails by itself, so only work that mends it can land; {why}",
                target.branch
            );
            self.control.tell(gist(&red));
            self.report.red = Some(red);
        }
        self.bisect.note_red(base, submission, self.cx.store.clock.uptime());
        Ok(())
    }

    fn check_afresh(&mut self, commit: CommitId, what: &str) -> Result<Checked> {
        self.worktree.start_from(commit)?;
        self.worktree.check_out(commit)?;
        self.check(what)
    }

    fn check(&mut self, what: &str) -> Result<Checked> {
        self.control.tell(format!("testing {what}"));
        self.control.report(WorkerEvent::Status(format!("testing {what}")));
        self.report.checks += 1;
        let log = Log::open(self.cx, &format!("land.{}", self.cx.now().day()))?;
        let program = Program {
            command: shell(&self.orders.check, self.worktree.folder()),
            time_limit: Some(self.orders.time_limit),
            output: Output::Logged(&log),
        };
        match program.run(self.control, || Ok(()))? {
            Exit::SUCCESS => Ok(Checked::Passed),
            Exit::Stopped(_) => Err(Error::new(Code::Cancelled, "interrupted", "")),
            exit => Ok(Checked::Failed(log.explain(&format!("the check {exit}")))),
        }
    }

    fn publish(&mut self, target: &mut Publisher, tested: &Tested) -> Result<()> {
        let (cx, LanderConfig { stays, acting, hook, .. }) = (self.cx, self.orders);
        let published =
            self.control.retry_during_outage_while(|| *stays, || target.publish(tested, acting))?;
        // A push that got no answer may have landed, so that the next try found nothing to do.
        let is_recorded = |submission: &Submission| {
            let done = cx.peek().ok()?.find(&submission.id).ok()??.record().done.clone()?;
            Some(done.merged_as == Some(tested.commit))
        };
        if published == Published::Outdated
            && tested.submissions.first().and_then(is_recorded) != Some(true)
        {
            self.control.tell(format!(
                "{} or the work has changed meanwhile, so it is tested again",
                target.branch
            ));
            return Ok(());
        }
        for Submission { id, work, .. } in tested.submissions {
            self.control.tell(format!(
                "landed {id} on {} as {}",
                target.branch,
                tested.commit.short()
            ));
            hook.announce(self.control, Event::Landed, id, work.branch.as_deref());
            self.report.landed.push(Merged {
                id: id.clone(),
                commit: tested.commit,
                branch: work.branch.clone(),
            });
        }
        Ok(())
    }

    fn send_back(&mut self, submission: &Submission, cause: &str) -> Result<()> {
        let (id, note) = (&submission.id, Note::fitted(cause));
        let written = self.cx.write(&self.orders.acting, None, |w| {
            if !submission.stands(w.ledger(), w.now())? {
                return Ok(Change::nothing(None));
            }
            let marks = setback::report(w, id, &note)?;
            Ok(Change::new(Action::Comment, format!("send {id} back"), Some(marks.hold.is_some())))
        })?;
        let Some(held) = written.answer else { return Ok(()) };
        self.control.tell(format!(
            "{} {id}: {}",
            if held { "held" } else { "sent back" },
            gist(cause)
        ));
        if held {
            self.orders.hook.announce(
                self.control,
                Event::Held,
                id,
                submission.work.branch.as_deref(),
            );
        }
        self.report.sent_back.push(SentBack { id: id.clone(), cause: cause.into(), held });
        Ok(())
    }
}
