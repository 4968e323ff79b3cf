//! Takes the next item for a run, and waits for one where that is worthwhile.

use std::cell::LazyCell;
use std::time::Duration;

use crate::git::ObjectId;
use crate::ledger::Snapshot;
use crate::model::Retry;
use crate::model::text::sample;
use crate::operation::prelude::*;
use crate::ops::agents::next;
use crate::ops::everyday::claim;
use crate::plan::landing::WaitReason;
use crate::plan::work_state::WorkState;
use crate::runner::config::{Mode, RunConfig};
use crate::runner::control::{Backoff, RunControl, is_outage};
use crate::runner::deferrals::{self, Deferral};
use crate::runner::merges::{self, Reconciled, Scope};
use crate::runner::queue::{self, Look, Selection};
use crate::runner::queue_notes;
use crate::runner::target::Target;
use crate::services::failed_attempts::gist;
use crate::services::grant_claim::{ClaimTerms, Granted, Ids, Named};

pub struct TaskPicker<'p> {
    config: &'p RunConfig,
    target: &'p Target<'p>,
    work: next::Request,
    resumes: bool,
    /// Our last request for work may have been granted without our hearing of it.
    is_in_doubt: bool,
    /// Taken only when nothing else is ready.
    last: Vec<Id>,
    /// The tasks that are left out for now, and why.
    deferred: Vec<(Id, Deferral)>,
    /// The code's tip and the ledger's, when we last looked for merges.
    looked_at: Option<(CommitId, Option<ObjectId>)>,
}

impl<'p> TaskPicker<'p> {
    pub fn new(config: &'p RunConfig, target: &'p Target<'p>) -> Self {
        let work = config.work.clone();
        let resumes = config.resumes;
        Self {
            config,
            target,
            work,
            resumes,
            is_in_doubt: false,
            last: Vec::new(),
            deferred: Vec::new(),
            looked_at: None,
        }
    }

    pub fn leave_out(&mut self, id: &Id) {
        self.work.filter.except.push(id.clone());
    }

    pub fn put_last(&mut self, id: &Id) {
        self.last.retain(|other| other != id);
        self.last.push(id.clone());
    }

    /// None once there is nothing left to wait for.
    pub fn take(&mut self, control: &mut RunControl) -> Result<Option<Granted>> {
        let cx = control.cx;
        let config = self.config;
        if let Mode::One(id) = &config.mode {
            return self.claim(cx, id.clone()).map(Some);
        }
        if config.uses_worktree {
            // Work must not start on top of a task whose code has been reverted.
            self.reconcile(control, Scope::OnlyLanded);
        }
        let mut backoff = Backoff::up_to(30);
        while !control.is_stopped() && !control.is_draining() {
            self.read_deferrals(cx);
            if let Some(error) = self.trouble_with_target() {
                if !config.waits {
                    return Err(error);
                }
                backoff.wait(control, &error.message);
                continue;
            }
            let error = match self.try_to_take(cx) {
                Ok(claim) => return Ok(Some(claim)),
                Err(error) => error,
            };
            let may_pass = is_outage(&error)
                || matches!(error.code, ErrorCode::NothingReady | ErrorCode::ClaimLost);
            if !(may_pass && (config.repeats || config.waits)) {
                return Err(error);
            }
            self.is_in_doubt |= error.code == ErrorCode::OutcomeUnknown;
            // The last request of a worker that was killed may land after its heir has looked.
            self.resumes |= config.resumes
                && error.code == ErrorCode::NothingReady
                && self.own_claim(cx, &cx.peek()?)?.is_some();
            if error.code == ErrorCode::NothingReady && self.reconcile(control, Scope::All) {
                backoff.start_again();
                continue;
            }
            if error.code == ErrorCode::NothingReady && self.has_paused_task() {
                control.pause(Duration::from_secs(1));
                continue;
            }
            let is_exhausted =
                error.code == ErrorCode::NothingReady && error.retry == Retry::Useless;
            let has_lander = config.lands && !control.is_winding_down();
            // The lander may send something back, or may have done so just now.
            if is_exhausted && !config.waits && (!has_lander || self.is_over(cx)?) {
                control.tell(self.farewell());
                break;
            }
            backoff.wait(control, if is_exhausted { "nothing is ready" } else { &error.message });
        }
        Ok(None)
    }

    /// Leaves out the tasks that are deferred now, and takes back those that no longer are.
    fn read_deferrals(&mut self, cx: &Context) {
        let except = &mut self.work.filter.except;
        let before = std::mem::take(&mut self.deferred);
        except.retain(|id| !before.iter().any(|(deferred, _)| deferred == id));
        let tip = LazyCell::new(|| self.target.fetch_if_possible().ok().map(|target| target.tip));
        self.deferred = deferrals::read(cx);
        self.deferred.retain(|(_, deferral)| match deferral {
            Deferral::UntilTargetMoves { tip: failing, .. } => *tip == Some(*failing),
            Deferral::For(_) => true,
        });
        except.extend(self.deferred.iter().map(|(id, _)| id.clone()));
    }

    fn has_paused_task(&self) -> bool {
        self.deferred.iter().any(|(_, deferral)| matches!(deferral, Deferral::For(_)))
    }

    /// Returns why no more work is worth taking, once the target has failed two tasks by itself.
    fn trouble_with_target(&self) -> Option<Error> {
        let mut causes = self.deferred.iter().filter_map(|(_, deferral)| match deferral {
            Deferral::UntilTargetMoves { cause, .. } => Some(cause),
            Deferral::For(_) => None,
        });
        let fix =
            "mend the target branch, or have --setup <command> install what a new worktree lacks";
        causes.nth(1).map(|cause| Error::new(ErrorCode::CheckFailed, gist(cause), fix))
    }

    fn farewell(&self) -> String {
        let words = "nothing is left to take or to wait for";
        match &self.work.filter.except[..] {
            [] => words.into(),
            left => format!("{words}, apart from {}, which this run has tried", sample(left)),
        }
    }

    /// Whether nothing is ready and nothing can become so, as far as this clone has heard.
    pub fn is_over(&self, cx: &Context) -> Result<bool> {
        let ledger = cx.peek()?;
        let config = self.config;
        let catalog = ledger.catalog()?;
        let claims = ledger.claims(cx.now())?;
        let board = self.work.board(&ledger, &catalog, &claims, self.work.acting.agent.as_ref())?;
        let is_landing = || -> Result<bool> {
            if queue_notes::is_lander_idle(cx, ledger.tip()) {
                return Ok(false);
            }
            let submitted = Selection::of_fleet().submissions(&catalog);
            let waits =
                queue::waits(cx, &ledger, &catalog, &submitted, self.target, Look::Locally)?;
            // What must be redone comes back to the workers.
            Ok(submitted
                .iter()
                .any(|it| matches!(waits.get(&it.id), None | Some(WaitReason::Redo(_)))))
        };
        Ok(!config.waits
            && !self.has_paused_task()
            && board.ready().next().is_none()
            && board.awaited().is_empty()
            && !(config.lands && is_landing()?))
    }

    fn claim(&self, cx: &Context, id: Named) -> Result<Granted> {
        let request = claim::Request {
            ids: Ids { id, also: Vec::new() },
            terms: ClaimTerms { wants_new_token: self.resumes, ..self.work.terms.clone() },
            files: Vec::new(),
            acting: self.work.acting.clone(),
        };
        Ok(request.run(cx)?.outcome.first)
    }

    /// One that this run could have taken, and that nobody has put on hold since.
    fn own_claim(&self, cx: &Context, snapshot: &Snapshot) -> Result<Option<Id>> {
        let own = WorkState::Claimed(cx.identity(self.work.acting.agent.as_ref())?.name);
        let catalog = snapshot.catalog()?;
        let claims = snapshot.claims(cx.now())?;
        let board = self.work.filter.board(&catalog, &claims, &snapshot.meta().settings())?;
        let mut items = board.items.iter().filter(|item| item.standing == own);
        let is_held = |at: usize| catalog.all()[at].record.work().hold.is_some();
        let found = items.find(|item| !catalog.family().at_and_above(item.at).any(is_held));
        Ok(found.map(|item| item.summary.id().clone()))
    }

    fn try_to_take(&mut self, cx: &Context) -> Result<Granted> {
        if self.resumes || self.is_in_doubt {
            let taken = self
                .own_claim(cx, &cx.read_current()?)?
                .map(|id| self.claim(cx, Named::exactly(&id)))
                .transpose()?;
            self.is_in_doubt = false;
            match taken {
                Some(claim) => return Ok(claim),
                None => self.resumes = false,
            }
        }
        let mut fresh = self.work.clone();
        fresh.filter.except.extend(self.last.iter().cloned());
        let taken = match fresh.run(cx) {
            Err(error) if error.code == ErrorCode::NothingReady && !self.last.is_empty() => {
                self.take_again(cx)
            }
            taken => taken,
        };
        taken.map(|taken| taken.outcome.claim)
    }

    /// Of what failed here, that which did so longest ago. So a failing worker spreads its
    /// failures, and its pauses grow long before any item has used up its attempts.
    fn take_again(&self, cx: &Context) -> Result<Answer<next::Taken>> {
        let ledger = cx.peek()?;
        let catalog = ledger.catalog()?;
        let claims = ledger.claims(cx.now())?;
        let board = self.work.board(&ledger, &catalog, &claims, self.work.acting.agent.as_ref())?;
        let board = board.without_stopped(&ledger, usize::MAX)?;
        let ready =
            self.last.iter().filter(|id| board.ready().any(|item| item.summary.id() == *id));
        let mut oldest = self.work.clone();
        oldest.filter.except.extend(ready.skip(1).cloned());
        match oldest.run(cx) {
            Err(error) if oldest.filter.except != self.work.filter.except => {
                Err(error.retry(Retry::MayHelp))
            }
            taken => taken,
        }
    }

    /// Finishes what is merged and reopens what is lost, unless nothing has moved since the last
    /// look. Returns whether it finished anything. A failure here is no reason to stop working.
    fn reconcile(&mut self, control: &mut RunControl, scope: Scope) -> bool {
        let cx = control.cx;
        let mut look = || -> Result<Reconciled> {
            let ledger = cx.peek()?;
            if scope == Scope::OnlyLanded && !merges::has_landed_work(&ledger.catalog()?) {
                return Ok(Reconciled::default());
            }
            let target = self.target.fetch()?;
            let state = (target.tip, ledger.tip().filter(|_| scope == Scope::All));
            if self.looked_at == Some(state) {
                return Ok(Reconciled::default());
            }
            let acting = ActorArgs { token: None, ..self.work.acting.clone() };
            let reconciled = merges::reconcile(cx, &ledger, &target, scope, &acting)?;
            self.looked_at = Some(state);
            Ok(reconciled)
        };
        let reconciled =
            look().inspect_err(|error| tracing::debug!("could not look for merges: {error}"));
        let reconciled = reconciled.unwrap_or_default();
        self.config.hook.announce_all(control, &reconciled);
        !reconciled.merged.is_empty()
    }
}
