//! The lander's rounds: choose a batch, test it, and land it or find who is to blame.

use std::collections::HashSet;

use super::blame::Blame;
use super::line::{self, Choice, Piece};
pub use super::stage::Method;
use super::stage::Stage;
use super::target::{Published, Target, Tested};
use super::turn::Turn;
use crate::git::delivery;
use crate::model::Note;
use crate::model::text::{sample, short_hash};
use crate::model::time::{Length, MINUTE};
use crate::ops::prelude::*;
use crate::ops::shift::news::News;
use crate::ops::shift::operator::{Operator, Polls, is_outage};
use crate::ops::shift::output::Log;
use crate::ops::shift::program::{Event, Exit, Hook, Output, Program, shell};
use crate::ops::work::merged::{self, Merged};
use crate::ops::work::setback::{self, gist};
use crate::ops::work::trunk::Branches;

/// How long after a submission its code may still be on the way.
const TIME_TO_PUSH: i64 = 10 * MINUTE;

pub struct Orders {
    pub choice: Choice,
    pub check: String,
    pub method: Method,
    pub time_limit: Length,
    /// Stay when the line is empty, and wait out outages.
    pub stays: bool,
    pub hook: Hook,
    pub acting: Acting,
}

#[derive(Default, Serialize)]
pub struct Tally {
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
    orders: &'l Orders,
    operator: &'l mut Operator<'c>,
    stage: Stage<'c>,
    turn: Turn<'c>,
    blame: Blame,
    told_to_wait: HashSet<Id>,
    tally: Tally,
}

impl<'l, 'c> Lander<'l, 'c> {
    pub fn work(orders: &'l Orders, operator: &'l mut Operator<'c>) -> Result<Tally> {
        let cx = operator.cx;
        let (stage, turn) = (Stage::new(cx), Turn::new(cx, orders.acting.clone()));
        let mut lander = Self {
            cx,
            orders,
            operator,
            stage,
            turn,
            blame: Blame::default(),
            told_to_wait: HashSet::new(),
            tally: Tally::default(),
        };
        let worked = lander.go_round();
        lander.turn.give_up();
        match worked {
            Err(error) if lander.operator.stopped().is_none() => Err(error),
            _ => Ok(lander.tally),
        }
    }

    fn go_round(&mut self) -> Result<()> {
        let (cx, stays) = (self.cx, self.orders.stays);
        let mut target = self.operator.outlast_while(|| stays, || Target::find(cx))?;
        let mut polls = Polls::up_to(15);
        while !self.operator.is_stopped() {
            let is_last_look = !stays || self.operator.is_winding_down();
            let round = self.round(&mut target);
            self.operator.pass_on_warnings(cx);
            match round {
                Ok(Round::Worked) => polls.start_again(),
                Ok(Round::Idle(_)) if is_last_look => break,
                Ok(Round::Idle(why)) => {
                    self.turn.give_up();
                    polls.wait(self.operator, why);
                }
                Ok(Round::Waits(why)) => polls.wait(self.operator, &why),
                Err(error) if stays && is_outage(&error) => {
                    polls.wait(self.operator, &error.message)
                }
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }

    fn round(&mut self, target: &mut Target) -> Result<Round> {
        let cx = self.cx;
        let mut line = line::of(&cx.read_current()?, &self.orders.choice, cx.now())?;
        line.retain(|piece| piece.waits.is_none());
        if line.is_empty() {
            return Ok(Round::Idle("nothing in review can land"));
        }
        let (branches, tip) = (Branches::new(cx), target.tip()?);
        if self.finish_merged(&branches, &tip)? {
            return Ok(Round::Worked);
        }
        let mut at_hand = Vec::new();
        for piece in line {
            if branches.obtain(&piece.work)?.is_some() {
                at_hand.push(piece);
            } else if cx.now().since(piece.work.at) > TIME_TO_PUSH {
                self.send_back(
                    &piece,
                    &format!("its commit {} was never pushed", short_hash(piece.commit())),
                )?;
            }
        }
        let is_any_pushed = !at_hand.is_empty();
        let at_hand = self.without_stacked(&at_hand, &tip)?;
        let chosen = self.blame.choose(&at_hand, &tip, cx.store.clock.uptime());
        if !self.blame.is_red() {
            self.tally.red = None;
        }
        match chosen[..] {
            [] if self.blame.is_red() => {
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
        if chosen.iter().all(|piece| piece.stands(&ledger, cx.now()).unwrap_or(false)) {
            self.try_batch(target, &tip, &chosen)?;
        }
        Ok(Round::Worked)
    }

    /// Work that is built on other work lands after it. If that was sent back, so is this.
    fn without_stacked(&mut self, line: &[Piece], tip: &str) -> Result<Vec<Piece>> {
        let (catalog, mut free) = (self.cx.peek()?.catalog()?, Vec::new());
        for piece in line {
            let brought = delivery::brought_by(self.cx.repo(), tip, piece.commit());
            let Some(beneath) = line::lies_beneath(piece, &catalog, &brought, line) else {
                free.push(piece.clone());
                continue;
            };
            let cause = format!("it has the commits of {}, which has not landed", beneath.id);
            if beneath.in_review().is_none() {
                self.send_back(piece, &cause)?;
            } else if self.told_to_wait.insert(piece.id.clone()) {
                self.operator.tell(format!("{} waits: {cause}", piece.id));
            }
        }
        Ok(free)
    }

    /// A lander may have died between the code and the record, or a person may have merged by hand.
    fn finish_merged(&mut self, branches: &Branches, tip: &str) -> Result<bool> {
        let found = merged::finish(branches, self.cx, tip, &self.orders.acting)?.merged;
        for merged in &found {
            self.operator.tell(format!("finished {}, which is merged", merged.id));
            self.orders.hook.announce(
                self.operator,
                Event::Landed,
                &merged.id,
                merged.branch.as_deref(),
            );
        }
        let has_finished_any = !found.is_empty();
        self.tally.merged.extend(found);
        Ok(has_finished_any)
    }

    fn try_batch(&mut self, target: &mut Target, base: &str, chosen: &[&Piece]) -> Result<()> {
        self.stage.start_from(base)?;
        let mut batch = Vec::new();
        for piece in chosen {
            match self.stage.add(piece, self.orders.method)? {
                Ok(()) => batch.push((*piece).clone()),
                Err(cause) if batch.is_empty() => self.send_back(piece, &cause)?,
                // What it conflicts with may yet fail, so it waits for the next batch.
                Err(_) => {}
            }
        }
        if batch.is_empty() {
            return Ok(());
        }
        let ids = sample(&Vec::from_iter(batch.iter().map(|piece| &piece.id)));
        let commit = self.stage.complete()?;
        let mut checked = self.check(&ids)?;
        if batch.len() == 1 && !self.blame.is_red() && matches!(checked, Checked::Failed(_)) {
            checked = self.check_afresh(&commit, &format!("{ids} once more"))?;
        }
        match (checked, &batch[..]) {
            (Checked::Passed, _) => self.publish(
                target,
                &Tested { base, commit: &commit, pieces: &batch, check: &self.orders.check },
            ),
            (Checked::Failed(cause), [piece]) => self.judge(target, base, piece, &cause),
            (Checked::Failed(_), _) => {
                self.blame.suspect(&batch);
                Ok(())
            }
        }
    }

    /// A piece that fails alone is to blame only if the branch passes without it.
    fn judge(&mut self, target: &Target, base: &str, piece: &Piece, cause: &str) -> Result<()> {
        if !self.blame.is_red() {
            let Checked::Failed(why) =
                self.check_afresh(base, &format!("{} alone", target.branch))?
            else {
                self.blame.acquit_the_rest();
                return self.send_back(piece, &format!("on top of {}, {cause}", short_hash(base)));
            };
            let red = format!(
                "{} fails by itself, so only work that mends it can land; {why}",
                target.branch
            );
            self.operator.tell(gist(&red));
            self.tally.red = Some(red);
        }
        self.blame.note_red(base, piece, self.cx.store.clock.uptime());
        Ok(())
    }

    fn check_afresh(&mut self, commit: &str, what: &str) -> Result<Checked> {
        self.stage.start_from(commit)?;
        self.stage.complete()?;
        self.check(what)
    }

    fn check(&mut self, what: &str) -> Result<Checked> {
        self.operator.tell(format!("testing {what}"));
        self.operator.report(News::Doing(format!("testing {what}")));
        self.tally.checks += 1;
        let log = Log::open(self.cx, &format!("land.{}", self.cx.now().day()))?;
        let program = Program {
            command: shell(&self.orders.check, self.stage.folder()),
            time_limit: Some(self.orders.time_limit),
            output: Output::Logged(&log),
        };
        match program.run(self.operator, || Ok(()))? {
            Exit::SUCCESS => Ok(Checked::Passed),
            Exit::Stopped(_) => Err(Error::new(Code::Cancelled, "interrupted", "")),
            exit => Ok(Checked::Failed(log.explain(&format!("the check {exit}")))),
        }
    }

    fn publish(&mut self, target: &mut Target, tested: &Tested) -> Result<()> {
        let (cx, Orders { stays, acting, hook, .. }) = (self.cx, self.orders);
        let published =
            self.operator.outlast_while(|| *stays, || target.publish(tested, acting))?;
        // A push that got no answer may have landed, so that the next try found nothing to do.
        let is_recorded = |piece: &Piece| {
            let done = cx.peek().ok()?.find(&piece.id).ok()??.record().done.clone()?;
            Some(done.merged_as.as_deref() == Some(tested.commit))
        };
        if published == Published::Outdated
            && tested.pieces.first().and_then(is_recorded) != Some(true)
        {
            self.operator.tell(format!(
                "{} or the work has changed meanwhile, so it is tested again",
                target.branch
            ));
            return Ok(());
        }
        for Piece { id, work, .. } in tested.pieces {
            self.operator.tell(format!(
                "landed {id} on {} as {}",
                target.branch,
                short_hash(tested.commit)
            ));
            hook.announce(self.operator, Event::Landed, id, work.branch.as_deref());
            self.tally.landed.push(Merged {
                id: id.clone(),
                commit: tested.commit.into(),
                branch: work.branch.clone(),
            });
        }
        Ok(())
    }

    fn send_back(&mut self, piece: &Piece, cause: &str) -> Result<()> {
        let (id, note) = (&piece.id, Note::fitted(cause));
        let written = self.cx.write(&self.orders.acting, None, |w| {
            if !piece.stands(w.ledger(), w.now())? {
                return Ok(Change::nothing(None));
            }
            let marks = setback::report(w, id, &note)?;
            Ok(Change::new(Action::Comment, format!("send {id} back"), Some(marks.hold.is_some())))
        })?;
        let Some(held) = written.answer else { return Ok(()) };
        self.operator.tell(format!(
            "{} {id}: {}",
            if held { "held" } else { "sent back" },
            gist(cause)
        ));
        if held {
            self.orders.hook.announce(self.operator, Event::Held, id, piece.work.branch.as_deref());
        }
        self.tally.sent_back.push(SentBack { id: id.clone(), cause: cause.into(), held });
        Ok(())
    }
}
