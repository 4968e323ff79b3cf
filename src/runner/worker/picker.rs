//! Claims the next item for a run, and waits for one where that is worthwhile.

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
use crate::runner::merges::{self, ReconcileScope, Reconciled};
use crate::runner::queue::{self, CodeLookup, Selection};
use crate::runner::queue_notes;
use crate::runner::target::Target;
use crate::services::failed_attempts::gist;
use crate::services::grant_claim::{ClaimTerms, Granted, Ids, SpelledId};

/// Chooses and claims a worker's tasks, and remembers which to skip or to try last.
pub struct TaskPicker<'p> {
    config: &'p RunConfig,
    target: &'p Target<'p>,
    /// The request to `next`, whose filter gains the tasks to skip.
    request: next::Request,
    /// Whether to look first for a claim that this agent's name still has.
    resumes: bool,
    /// Whether the last request for work may have been granted although its answer was lost.
    is_in_doubt: bool,
    /// The tasks to take only when nothing else is ready, the oldest failure first.
    retry_last: Vec<Id>,
    /// The tasks that this run does not take again.
    left_out: Vec<Id>,
    /// The tasks that are left out for now, and why.
    deferred: Vec<(Id, Deferral)>,
    /// The tips of the target and of the ledger at the last search for merges.
    reconciled_at: Option<(CommitId, Option<ObjectId>)>,
}

impl<'p> TaskPicker<'p> {
    pub fn new(config: &'p RunConfig, target: &'p Target<'p>) -> Self {
        let work = config.work.clone();
        let resumes = config.resumes;
        Self {
            config,
            target,
            request: work,
            resumes,
            is_in_doubt: false,
            retry_last: Vec::new(),
            left_out: config.work.filter.except.clone(),
            deferred: Vec::new(),
            reconciled_at: None,
        }
    }

    /// Skips the task for the rest of this run.
    pub fn leave_out(&mut self, id: &Id) {
        self.left_out.push(id.clone());
        self.request.filter.except.push(id.clone());
    }

    /// Moves the task behind all other ready work.
    pub fn put_last(&mut self, id: &Id) {
        self.retry_last.retain(|other| other != id);
        self.retry_last.push(id.clone());
    }

    /// Claims the next task, waiting for one if the run repeats or waits. Returns None once there
    /// is nothing left to wait for, or the run is told to stop or to drain.
    pub fn take(&mut self, control: &mut RunControl) -> Result<Option<Granted>> {
        let cx = control.cx;
        let config = self.config;
        if let Mode::One(id) = &config.mode {
            return self.claim(cx, id.clone()).map(Some);
        }
        if config.uses_worktree {
            // Work must not start on top of a task whose code has been reverted.
            self.reconcile(control, ReconcileScope::OnlyLanded);
        }
        let mut backoff = Backoff::up_to(30);
        while !control.is_stopped() && !control.is_draining() {
            self.read_deferrals(cx);
            if let Some(error) = self.broken_target_error() {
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
            let is_temporary = is_outage(&error)
                || matches!(error.code, ErrorCode::NothingReady | ErrorCode::ClaimLost);
            if !(is_temporary && (config.repeats || config.waits)) {
                return Err(error);
            }
            self.is_in_doubt |= error.code == ErrorCode::OutcomeUnknown;
            // The last request of a worker that was killed may arrive after its successor has
            // looked.
            self.resumes |= config.resumes
                && error.code == ErrorCode::NothingReady
                && self.own_claim(cx, &cx.peek()?)?.is_some();
            if error.code == ErrorCode::NothingReady && self.reconcile(control, ReconcileScope::All)
            {
                backoff.reset();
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
                control.tell(self.no_work_message());
                break;
            }
            backoff.wait(control, if is_exhausted { "nothing is ready" } else { &error.message });
        }
        Ok(None)
    }

    /// Leaves out the tasks that are deferred now, and takes back those that no longer are.
    fn read_deferrals(&mut self, cx: &Context) {
        let tip = LazyCell::new(|| self.target.fetch_if_possible().ok().map(|target| target.tip));
        self.deferred = deferrals::read(cx);
        self.deferred.retain(|(_, deferral)| match deferral {
            Deferral::UntilTargetMoves { tip: failing, .. } => *tip == Some(*failing),
            Deferral::For(_) => true,
        });
        let deferred =
            self.deferred.iter().map(|(id, _)| id).filter(|id| !self.left_out.contains(id));
        self.request.filter.except = self.left_out.iter().chain(deferred).cloned().collect();
    }

    fn has_paused_task(&self) -> bool {
        self.deferred.iter().any(|(_, deferral)| matches!(deferral, Deferral::For(_)))
    }

    /// Returns an error once two tasks are deferred because the target branch fails by itself,
    /// since no more work is then worth taking.
    fn broken_target_error(&self) -> Option<Error> {
        let mut causes = self.deferred.iter().filter_map(|(_, deferral)| match deferral {
            Deferral::UntilTargetMoves { cause, .. } => Some(cause),
            Deferral::For(_) => None,
        });
        let fix =
            "repair the target branch, or have --setup <command> install what a new worktree lacks";
        causes.nth(1).map(|cause| Error::new(ErrorCode::CheckFailed, gist(cause), fix))
    }

    /// Returns the message with which a worker ends when no work is left.
    fn no_work_message(&self) -> String {
        let words = "nothing is left to take or to wait for";
        match &self.request.filter.except[..] {
            [] => words.into(),
            left => format!("{words}, apart from {}, which this run has tried", sample(left)),
        }
    }

    /// Whether the worker has nothing left to wait for: no task is ready, and none can become
    /// ready, as far as this clone knows.
    pub fn is_over(&self, cx: &Context) -> Result<bool> {
        let ledger = cx.peek()?;
        let config = self.config;
        let catalog = ledger.catalog()?;
        let claims = ledger.claims(cx.now())?;
        let board =
            self.request.board(&ledger, &catalog, &claims, self.request.acting.agent.as_ref())?;
        let is_landing = || -> Result<bool> {
            if queue_notes::is_lander_idle(cx, ledger.tip()) {
                return Ok(false);
            }
            let submitted = Selection::for_fleet().submissions(&catalog);
            let waits =
                queue::waits(cx, &ledger, &catalog, &submitted, self.target, CodeLookup::Locally)?;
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

    /// Claims the named task on the run's terms.
    fn claim(&self, cx: &Context, id: SpelledId) -> Result<Granted> {
        let request = claim::Request {
            ids: Ids { id, also: Vec::new() },
            terms: ClaimTerms { wants_new_token: self.resumes, ..self.request.terms.clone() },
            files: Vec::new(),
            acting: self.request.acting.clone(),
        };
        Ok(request.run(cx)?.outcome.first)
    }

    /// Returns a task that this agent has claimed already, that matches the run's filter, and that
    /// nobody has put on hold since.
    fn own_claim(&self, cx: &Context, snapshot: &Snapshot) -> Result<Option<Id>> {
        let own = WorkState::Claimed(cx.identity(self.request.acting.agent.as_ref())?.name);
        let catalog = snapshot.catalog()?;
        let claims = snapshot.claims(cx.now())?;
        let board = self.request.filter.board(&catalog, &claims, &snapshot.meta().settings())?;
        let mut items = board.items.iter().filter(|item| item.work_state == own);
        let is_on_hold = |at: usize| catalog.all()[at].record.work().hold.is_some();
        let found =
            items.find(|item| !catalog.hierarchy().self_and_ancestors(item.at).any(is_on_hold));
        Ok(found.map(|item| item.summary.id().clone()))
    }

    /// Makes one try at claiming a task: first one that this agent may have already, then a new
    /// one, and last one that has failed here before.
    fn try_to_take(&mut self, cx: &Context) -> Result<Granted> {
        if self.resumes || self.is_in_doubt {
            let taken = self
                .own_claim(cx, &cx.read_current()?)?
                .map(|id| self.claim(cx, SpelledId::exactly(&id)))
                .transpose()?;
            self.is_in_doubt = false;
            match taken {
                Some(claim) => return Ok(claim),
                None => self.resumes = false,
            }
        }
        let mut fresh = self.request.clone();
        fresh.filter.except.extend(self.retry_last.iter().cloned());
        let taken = match fresh.run(cx) {
            Err(error) if error.code == ErrorCode::NothingReady && !self.retry_last.is_empty() => {
                self.retry_oldest_failure(cx)
            }
            taken => taken,
        };
        taken.map(|taken| taken.outcome.claim)
    }

    /// Claims the ready task whose last failure in this worker is the oldest. A failing worker thus
    /// spreads its failures, and its pauses grow long before any item has used up its attempts.
    fn retry_oldest_failure(&self, cx: &Context) -> Result<Answer<next::ClaimedWork>> {
        let ledger = cx.peek()?;
        let catalog = ledger.catalog()?;
        let claims = ledger.claims(cx.now())?;
        let board =
            self.request.board(&ledger, &catalog, &claims, self.request.acting.agent.as_ref())?;
        let board = board.without_stopped(&ledger, usize::MAX)?;
        let ready =
            self.retry_last.iter().filter(|id| board.ready().any(|item| item.summary.id() == *id));
        let mut oldest = self.request.clone();
        oldest.filter.except.extend(ready.skip(1).cloned());
        match oldest.run(cx) {
            Err(error) if oldest.filter.except != self.request.filter.except => {
                Err(error.retry(Retry::MayHelp))
            }
            taken => taken,
        }
    }

    /// Finishes the work that is merged and reopens the work that is lost, unless nothing has moved
    /// since the last call. Returns whether it finished anything. A failure is only logged, since
    /// it is no reason to stop working.
    fn reconcile(&mut self, control: &mut RunControl, scope: ReconcileScope) -> bool {
        let cx = control.cx;
        let mut reconcile_if_moved = || -> Result<Reconciled> {
            let ledger = cx.peek()?;
            if scope == ReconcileScope::OnlyLanded && !merges::has_landed_work(&ledger.catalog()?) {
                return Ok(Reconciled::default());
            }
            let target = self.target.fetch()?;
            let state = (target.tip, ledger.tip().filter(|_| scope == ReconcileScope::All));
            if self.reconciled_at == Some(state) {
                return Ok(Reconciled::default());
            }
            let actor = ActorArgs { token: None, ..self.request.acting.clone() };
            let reconciled = merges::reconcile(cx, &ledger, &target, scope, &actor)?;
            self.reconciled_at = Some(state);
            Ok(reconciled)
        };
        let reconciled = reconcile_if_moved()
            .inspect_err(|error| tracing::debug!("could not look for merges: {error}"));
        let reconciled = reconciled.unwrap_or_default();
        self.config.hook.announce_all(control, &reconciled);
        !reconciled.merged.is_empty()
    }
}
