//! Moves the target branch to a tested batch, together with the ledger.

use super::batch::{AppliedCandidate, LandingBatch};
use super::config::LanderConfig;
use crate::git::{ObjectId, Push, RefSwap, RefUpdate, history, worktree};
use crate::ledger::{LedgerChoice, refusal_of_branch};
use crate::model::ErrorKind;
use crate::model::text::shorten;
use crate::model::work::Delivery;
use crate::operation::prelude::*;
use crate::plan::landing::LandingRule;
use crate::runner::log::masked;
use crate::runner::queue::Submission;
use crate::runner::remote::{self, RemoteBranches, is_run_branch};
use crate::runner::target::{LANDED_HERE, Target};
use crate::services::work_changes::mark_finished;

/// Lands tested batches: moves the target branch, and finishes their tasks in the ledger.
pub struct Publisher<'p> {
    cx: &'p Context,
    config: &'p LanderConfig,
    strategy: PublishStrategy,
}

/// How the target branch and the ledger are both updated.
#[derive(Clone, Copy, PartialEq)]
enum PublishStrategy {
    /// The ledger is local, so the branch is this clone's.
    Local,
    /// One atomic push moves the branch and the ledger.
    OnePush,
    /// The branch is pushed first, since the remote has no atomic push, or the ledger is on another
    /// remote.
    CodeFirst,
}

/// The result of trying to land a tested batch.
#[derive(PartialEq)]
pub enum Published {
    Landed,
    /// Nothing landed, because the branch has moved or a submission may no longer land.
    Outdated,
}

/// Fails if landing cannot work in this clone, before anything is claimed or tested. A shared
/// ledger needs a remote for the code, and a local one needs the target branch not to be checked
/// out.
pub fn check_possible(cx: &Context, target: &Target) -> Result<()> {
    if !remote::is_shared(cx) {
        return check_not_checked_out(cx, &target.fetch()?.name);
    }
    let no_remote = || {
        Error::invalid("this clone has no remote for the code").fix("git remote add origin <url>")
    };
    remote::code_remote(cx).map(drop).ok_or_else(no_remote)
}

/// Fails if a worktree of this clone has the branch checked out, or is rebasing it.
fn check_not_checked_out(cx: &Context, branch: &str) -> Result<()> {
    if worktree::is_being_rebased(cx.repo(), branch) {
        let message = format!(
            "the ledger is local, so work lands on this clone's {branch}, which is being rebased"
        );
        return Err(Error::invalid(message).fix("finish the rebase, and run the command again"));
    }
    let Some(folder) = worktree::with_branch(cx.repo(), branch)? else { return Ok(()) };
    let folder = folder.to_string_lossy();
    let message = format!(
        "the ledger is local, so work lands on this clone's {branch}, which is checked out in {folder}"
    );
    Err(Error::invalid(message)
        .fix(format!("git -C {} switch --detach", shell_words::quote(&folder))))
}

impl<'p> Publisher<'p> {
    /// Creates a publisher, which uses one atomic push if the ledger and the code are on the same
    /// remote.
    pub fn new(cx: &'p Context, config: &'p LanderConfig) -> Self {
        let strategy = match LedgerChoice::load(cx.repo()) {
            LedgerChoice::Shared { remote, .. }
                if remote::code_remote(cx).as_ref() == Some(&remote) =>
            {
                PublishStrategy::OnePush
            }
            LedgerChoice::Shared { .. } => PublishStrategy::CodeFirst,
            _ => PublishStrategy::Local,
        };
        Self { cx, config, strategy }
    }

    /// Moves the target branch to the batch's tip, and finishes the batch's tasks in the ledger. It
    /// also deletes the branches that `run` made for them, if `branches` shows that they have no
    /// further commits.
    pub fn publish(
        &mut self,
        batch: &LandingBatch,
        branches: &RemoteBranches,
    ) -> Result<Published> {
        let name = format!("refs/heads/{}", batch.target);
        let update = RefUpdate {
            name: &name,
            commit: Some(batch.tip().into()),
            lease: Some(batch.base.into()),
        };
        if self.strategy == PublishStrategy::Local {
            return self.publish_code_first(batch, update, &[]);
        }
        remote::push_lfs(self.cx, batch.tip())?;
        let deletable = deletable_branches(batch, branches);
        let deletions =
            deletable.iter().map(|(name, tip)| RefUpdate { name, commit: None, lease: Some(*tip) });
        let deletions = Vec::from_iter(deletions);
        if self.strategy == PublishStrategy::OnePush {
            match self.publish_atomically(batch, update, &deletions) {
                Err(error) if error.kind == Some(ErrorKind::NoAtomicPush) => {
                    self.strategy = PublishStrategy::CodeFirst
                }
                published => return published,
            }
        }
        self.publish_code_first(batch, update, &deletions)
    }

    /// Moves the branch and the ledger, and deletes the landed branches, in one atomic push. If a
    /// deletion may be why that fails, it pushes again without the deletions.
    fn publish_atomically(
        &self,
        batch: &LandingBatch,
        update: RefUpdate,
        deletions: &[RefUpdate],
    ) -> Result<Published> {
        let push = |branches: &[RefUpdate]| {
            let written = self.cx.write_and_move(&self.config.actor, branches, |edit| {
                self.record_if_allowed(edit, batch)
            });
            written.map(|written| written.answer)
        };
        let has_moved = |error: &Error| error.kind == Some(ErrorKind::BranchMoved);
        let mut pushed = push(&[&[update], deletions].concat());
        // A branch may have gained a commit just now, or the host may forbid deletions.
        let may_be_due_to_deletion = |error: &Error| {
            has_moved(error) || (error.code == ErrorCode::RemoteRefused && error.kind.is_none())
        };
        if !deletions.is_empty() && pushed.as_ref().is_err_and(may_be_due_to_deletion) {
            pushed = push(&[update]);
        }
        match pushed {
            Err(error) if has_moved(&error) => Ok(Published::Outdated),
            pushed => pushed,
        }
    }

    /// Moves the branch, and then the ledger. If the lander dies between the two, the `Closes:`
    /// lines let anyone finish the record.
    fn publish_code_first(
        &self,
        batch: &LandingBatch,
        update: RefUpdate,
        deletions: &[RefUpdate],
    ) -> Result<Published> {
        let cx = self.cx;
        let actor = &self.config.actor;
        let rehearsed =
            cx.rehearse(cx.read_current()?, actor, |edit| self.record_if_allowed(edit, batch))?;
        if rehearsed == Published::Outdated {
            return Ok(rehearsed);
        }
        let has_moved = match self.strategy {
            PublishStrategy::Local => self.move_local_branch(batch, update.name)?,
            _ => self.push_branch(batch, update)?,
        };
        if !has_moved {
            return Ok(Published::Outdated);
        }
        cx.write(actor, None, |edit| self.record(edit, batch))?;
        for deletion in deletions {
            let _ = remote::push(cx, *deletion);
        }
        Ok(Published::Landed)
    }

    /// Moves this clone's target branch, whose ref is `name`, to the batch's tip. Returns false if
    /// the branch has a commit that the batch was not tested on.
    fn move_local_branch(&self, batch: &LandingBatch, name: &str) -> Result<bool> {
        check_not_checked_out(self.cx, &batch.target)?;
        let repo = self.cx.repo();
        let refs = repo.refs();
        let old = refs.tip(name)?;
        // It may be behind the remote's branch, on which the batch was then tested.
        let is_behind_remote = |old: ObjectId| {
            batch.is_on_remote_tip && history::contains(repo, batch.base, old.into())
        };
        if old.is_some_and(|old| old != batch.base.into() && !is_behind_remote(old)) {
            return Ok(false);
        }
        refs.swap(LANDED_HERE, refs.tip(LANDED_HERE)?, batch.tip().into())?;
        match refs.swap(name, old, batch.tip().into())? {
            RefSwap::Locked(file) => {
                let file = file.to_string_lossy();
                let fix = format!("if no git is running: rm {}", shell_words::quote(&file));
                Err(Error::storage_failed(format!("{file} is in the way")).fix(fix))
            }
            swap => Ok(swap == RefSwap::Done),
        }
    }

    /// Pushes the batch's tip to the remote's target branch. Returns false if the branch is no
    /// longer where the batch was tested.
    fn push_branch(&self, batch: &LandingBatch, update: RefUpdate) -> Result<bool> {
        let failure = match remote::push(self.cx, update)? {
            Push::Rejected(failure) => failure,
            verdict => return Ok(verdict == Push::Accepted),
        };
        // A race that is lost on the server looks like any other rejection.
        if RemoteBranches::list(self.cx)?.tip(&batch.target) != Some(batch.base) {
            return Ok(false);
        }
        Err(refusal_of_branch(
            failure,
            &remote::code_remote(self.cx).unwrap_or_default(),
            &batch.target,
        ))
    }

    /// Finishes the batch's tasks, if the ledger that this write is decided on still has the same
    /// submissions and lets them land. Otherwise it changes nothing, and answers `Outdated`.
    fn record_if_allowed(
        &self,
        edit: &mut LedgerEdit,
        batch: &LandingBatch,
    ) -> Result<Change<Published>> {
        let catalog = edit.ledger().catalog()?;
        let rule = LandingRule { ledger: edit.ledger(), catalog: &catalog, now: edit.now() };
        for candidate in batch.candidates() {
            let Submission { id, work, .. } = &candidate.submission;
            let is_same =
                catalog.get(id).is_some_and(|summary| summary.record.in_review() == Some(work));
            if !is_same || rule.reason_to_wait(id, &candidate.facts)?.is_some() {
                return Ok(Change::nothing(Published::Outdated));
            }
        }
        self.record(edit, batch)
    }

    /// Marks each of the batch's tasks as finished by the commit that landed it, and ends any claim
    /// on it.
    fn record(&self, edit: &mut LedgerEdit, batch: &LandingBatch) -> Result<Change<Published>> {
        let check = shorten(&masked(&self.config.check), 500);
        for AppliedCandidate { candidate, onto, landed_as } in &batch.applied {
            let Submission { id, work, .. } = &candidate.submission;
            if edit.ledger().find(id)?.is_none_or(|artifact| artifact.record().done.is_some()) {
                continue;
            }
            let done = Delivery {
                at: edit.now(),
                target: Some(batch.target.clone()),
                merged_as: Some(*landed_as),
                merged_onto: Some(*onto),
                check: Some(check.clone()),
                ..work.clone()
            };
            let mut artifact = edit.load(id)?.artifact;
            mark_finished(&mut artifact, &done)?;
            edit.save_quietly(&mut artifact)?;
            if edit.slot_before(id)?.live().is_some() {
                edit.tx.end_claim(id);
            }
        }
        edit.tx.check = Some(check);
        let subject = format!("land {} as {}", batch.names(), batch.tip().short());
        Ok(Change::new(Action::Merge, subject, Published::Landed))
    }
}

/// Returns the ref and the tip of each remote branch that can be deleted when the batch lands:
/// `run` made it, and it has nothing beyond the submitted commit.
fn deletable_branches(batch: &LandingBatch, branches: &RemoteBranches) -> Vec<(String, ObjectId)> {
    let mut deletable = Vec::new();
    for candidate in batch.candidates() {
        let Submission { id, work, .. } = &candidate.submission;
        if let Some(branch) = work.branch.as_ref().filter(|branch| is_run_branch(branch, id))
            && *branch != batch.target
            && branches.tip(branch) == Some(candidate.change.commit)
        {
            deletable.push((format!("refs/heads/{branch}"), candidate.change.commit.into()));
        }
    }
    deletable
}
