//! The default branch that work lands on, and moving it together with the ledger.

use crate::git::history;
use crate::git::{ObjectId, Push, RefUpdate, Swap, worktree};
use crate::ledger::Choice;
use crate::model::text::sample;
use crate::model::work::Delivery;
use crate::model::{Retry, Situation};
use crate::ops::prelude::*;
use crate::ops::work::marks::mark_finished;
use crate::runner::log::masked;
use crate::runner::queue::Submission;
use crate::runner::remote::{self, Branches};
use crate::runner::target::{LANDED_HERE, Target, TargetView};

pub struct Publisher<'c> {
    cx: &'c Context,
    target: Target<'c>,
    pub branch: String,
    way: Way,
}

#[derive(Clone, Copy, PartialEq)]
enum Way {
    /// The ledger is local, so the branch is this clone's.
    Local,
    OnePush,
    /// The remote has no atomic push, or the ledger is on another one.
    CodeFirst,
}

/// A commit that passed, and what it is made of.
pub struct Tested<'t> {
    pub base: CommitId,
    pub commit: CommitId,
    pub submissions: &'t [Submission],
    pub check: &'t str,
}

#[derive(PartialEq)]
pub enum Published {
    Landed,
    /// The branch moved, or a piece was withdrawn or changed.
    Outdated,
}

impl<'c> Publisher<'c> {
    /// Refuses a landing that cannot work, before anything is tested.
    pub fn check_possible(cx: &Context, target: &Target) -> Result<()> {
        if remote::is_shared(cx) {
            let no_remote = || {
                Error::invalid("this clone has no remote for the code")
                    .fix("git remote add origin <url>")
            };
            return remote::code_remote(cx).map(drop).ok_or_else(no_remote);
        }
        check_not_checked_out(cx, &target.fetch()?.name)
    }

    pub fn new(cx: &'c Context, target: Target<'c>) -> Self {
        let way = match Choice::of(cx.repo()) {
            Choice::Shared { remote, .. } if remote::code_remote(cx).as_ref() == Some(&remote) => {
                Way::OnePush
            }
            Choice::Shared { .. } => Way::CodeFirst,
            _ => Way::Local,
        };
        Self { cx, target, branch: String::new(), way }
    }

    fn ref_name(&self) -> String {
        format!("refs/heads/{}", self.branch)
    }

    pub fn fetch(&mut self) -> Result<TargetView<'c>> {
        let view = self.target.fetch()?;
        self.branch.clone_from(&view.name);
        Ok(view)
    }

    pub fn publish(&mut self, tested: &Tested, acting: &Acting) -> Result<Published> {
        let name = self.ref_name();
        let (commit, lease) = (Some(tested.commit.into()), Some(tested.base.into()));
        let update = RefUpdate { name: &name, commit, lease };
        if self.way != Way::Local {
            remote::push_lfs(self.cx, tested.commit)?;
        }
        let spent = self.spent_branches(tested)?;
        let deletions: Vec<RefUpdate> = spent
            .iter()
            .map(|(name, tip)| RefUpdate { name, commit: None, lease: Some(*tip) })
            .collect();
        let mut published = Ok(Published::Outdated);
        if self.way == Way::OnePush {
            published = self.in_one_push(tested, update, &deletions, acting);
        }
        if published.as_ref().is_err_and(|error| error.situation == Some(Situation::NoAtomicPush)) {
            self.way = Way::CodeFirst;
        }
        if self.way != Way::OnePush {
            published = self.code_first(tested, update, &deletions, acting);
        }
        let published = published.map_err(|error| self.explain_refusal(error))?;
        if published == Published::Landed {
            self.delete_local_branches(tested);
        }
        Ok(published)
    }

    /// The remote's `work/` branches that have nothing more than what lands.
    fn spent_branches(&self, tested: &Tested) -> Result<Vec<(String, ObjectId)>> {
        let (branches, mut spent) = (
            if self.way == Way::Local {
                Branches::unknown(self.cx)
            } else {
                Branches::list(self.cx)?
            },
            Vec::new(),
        );
        for submission in tested.submissions.iter().filter(|_| self.way != Way::Local) {
            let Some(branch) = branch_of_run(submission) else { continue };
            let tip = branches.tip(branch).filter(|tip| Some(*tip) == submission.work.commit);
            spent.extend(tip.map(|tip| (format!("refs/heads/{branch}"), tip.into())));
        }
        Ok(spent)
    }

    fn in_one_push(
        &self,
        tested: &Tested,
        update: RefUpdate,
        deletions: &[RefUpdate],
        acting: &Acting,
    ) -> Result<Published> {
        let push = |branches: &[RefUpdate]| {
            let written =
                self.cx.write_and_move(acting, branches, |w| match all_stand(w, tested)? {
                    true => record(w, tested),
                    false => Ok(Change::nothing(Published::Outdated)),
                });
            written.map(|written| written.answer)
        };
        let has_moved = |error: &Error| error.situation == Some(Situation::BranchMoved);
        let mut pushed = push(&[&[update], deletions].concat());
        // A branch may have gained a commit just now, or the host may forbid deletions.
        let may_be_a_deletion =
            |error: &Error| has_moved(error) || error.code == Code::RemoteRefused;
        if !deletions.is_empty() && pushed.as_ref().is_err_and(may_be_a_deletion) {
            pushed = push(&[update]);
        }
        match pushed {
            Err(error) if has_moved(&error) => Ok(Published::Outdated),
            pushed => pushed,
        }
    }

    /// If we die between the two steps, the `Closes:` lines let anyone finish the record.
    fn code_first(
        &self,
        tested: &Tested,
        update: RefUpdate,
        deletions: &[RefUpdate],
        acting: &Acting,
    ) -> Result<Published> {
        let cx = self.cx;
        let stand =
            cx.rehearse(cx.read_current()?, acting, |w| all_stand(w, tested).map(Change::nothing))?;
        if !stand || !self.move_branch(update)? {
            return Ok(Published::Outdated);
        }
        cx.write(acting, None, |w| record(w, tested))?;
        for deletion in deletions {
            let _ = self.move_branch(*deletion);
        }
        Ok(Published::Landed)
    }

    /// False if it is no longer where the lease says.
    fn move_branch(&self, update: RefUpdate) -> Result<bool> {
        if let Some(commit) = update.commit.filter(|_| self.way == Way::Local) {
            check_not_checked_out(self.cx, &self.branch)?;
            let refs = self.cx.repo().refs();
            refs.swap(LANDED_HERE, refs.tip(LANDED_HERE)?, commit)?;
            // The branch may be behind the remote's, on which the work was tested.
            let tip = refs.tip(update.name)?;
            let is_behind = |(tip, base): (ObjectId, ObjectId)| {
                history::contains(self.cx.repo(), base.into(), tip.into())
            };
            let lease =
                if tip.zip(update.lease).is_none_or(is_behind) { tip } else { update.lease };
            return match refs.swap(update.name, lease, commit)? {
                Swap::Locked(file) => {
                    Err(Error::storage_failed(format!("{} is in the way", file.display())))
                }
                swap => Ok(!matches!(swap, Swap::Lost)),
            };
        }
        match remote::push(self.cx, update)? {
            Push::Accepted => Ok(true),
            // A race that is lost on the server looks like any other rejection.
            Push::Rejected(failure) if Some(self.target.fetch()?.tip.into()) == update.lease => {
                Err(Error::new(
                    Code::RemoteRefused,
                    format!("the remote refused the push: {failure}"),
                    "",
                ))
            }
            _ => Ok(false),
        }
    }

    fn explain_refusal(&self, error: Error) -> Error {
        if error.code != Code::RemoteRefused || error.retry != Retry::Useless {
            return error;
        }
        let fix = prose(format!(
            "if {} takes only pull requests, open one for each branch, as `run --on-event` can; ",
            self.branch
        ));
        let fix = fix.prose("once the host has merged them: ").step("sync").flag("merged");
        error.within(format!("nothing landed on {}", self.branch)).fix(fix)
    }

    fn delete_local_branches(&self, tested: &Tested) {
        let repo = self.cx.repo();
        for submission in tested.submissions {
            let Some(branch) = branch_of_run(submission) else { continue };
            let tip = history::branch_tip(repo, branch);
            if tip == submission.work.commit {
                let _ = worktree::set_branch(repo, branch, None);
            }
        }
    }
}

fn check_not_checked_out(cx: &Context, branch: &str) -> Result<()> {
    let Some(folder) = worktree::holding(cx.repo(), branch)? else { return Ok(()) };
    let folder = folder.to_string_lossy();
    let message = format!(
        "the ledger is local, so work lands on this clone's {branch}, which is checked out in {folder}"
    );
    Err(Error::invalid(message)
        .fix(format!("git -C {} switch --detach", shell_words::quote(&folder))))
}

fn branch_of_run(submission: &Submission) -> Option<&str> {
    submission.work.branch.as_deref().filter(|branch| {
        branch.starts_with("work/") || branch.starts_with(&format!("work-{}", submission.id))
    })
}

fn all_stand(w: &Writing, tested: &Tested) -> Result<bool> {
    for submission in tested.submissions {
        if !submission.stands(w.ledger(), w.now())? {
            return Ok(false);
        }
    }
    Ok(true)
}

/// Finishes each piece, as code that is on the branch.
fn record(w: &mut Writing, tested: &Tested) -> Result<Change<Published>> {
    let check = crate::model::text::shorten(&masked(tested.check), 500);
    for Submission { id, work, .. } in tested.submissions {
        if w.ledger().find(id)?.is_none_or(|artifact| artifact.record().done.is_some()) {
            continue;
        }
        let (merged_as, check) = (Some(tested.commit), Some(check.clone()));
        let mut artifact = w.load(id)?.artifact;
        mark_finished(&mut artifact, &Delivery { at: w.now(), merged_as, check, ..work.clone() })?;
        w.save_quietly(&mut artifact)?;
        if w.slot(id)?.live().is_some() {
            w.tx.end_claim(id);
        }
    }
    w.tx.check = Some(check);
    let ids: Vec<&Id> = tested.submissions.iter().map(|submission| &submission.id).collect();
    let subject = format!("land {} as {}", sample(&ids), tested.commit.short());
    Ok(Change::new(Action::Merge, subject, Published::Landed))
}
