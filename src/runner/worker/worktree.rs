//! Creates, pushes and removes the worktree of one attempt, which is on the branch `work/<ID>`, in
//! a folder beside the clone.

use std::cell::RefCell;
use std::path::Path;

use super::baseline::{Baseline, LeftOver};
use super::earlier_attempts::{
    choose_branch, commits_to_transplant, earlier_tips, is_merged, latest_descendant,
};
use crate::git::tree_diff::{Missing, TreeDiff};
use crate::git::worktree::{self, Applied, Worktree, WorktreeMerger, fetch_submodules_and_lfs};
use crate::git::{ObjectId, Push, RefUpdate, checkout, history, presence};
use crate::model::text::{one_line, sample};
use crate::operation::prelude::*;
use crate::plan::inspection::is_conflict_marker;
use crate::plan::own_commits::OwnCommits;
use crate::runner::remote::{self, RemoteBranches};
use crate::runner::setup::Prepared;
use crate::runner::target::TargetView;
use crate::services::submission::CodeLocation;
use crate::sys::FileLock;
use crate::sys::files::fingerprint;

/// The git worktree in which one attempt at a task runs.
pub struct TaskWorktree {
    /// The context for commands that run inside the worktree.
    pub cx: Context,
    pub tree: Worktree,
    pub branch: String,
    /// The name of the target branch.
    pub target: String,
    /// The target branch's tip, which the work is on top of.
    pub base: CommitId,
    /// The tip of the branch on the remote, as last seen.
    pushed: Option<CommitId>,
    /// What merging the target branch left for the command to resolve, each with the fingerprint of
    /// its file.
    conflicts: Vec<(String, Option<String>)>,
    /// Whether the attempt continues from the commits of an earlier one.
    pub continues_earlier_work: bool,
    /// The commit at which the command starts.
    started_at: CommitId,
    /// Whether an earlier attempt has left this worktree.
    is_reused: bool,
    baseline: Baseline,
    /// The ignored files and folders that the command has made.
    made_ignored: RefCell<Vec<String>>,
    /// The commit that was sent back, if one was.
    sent_back: Option<CommitId>,
    /// The lock on the task's attempts in this clone, where the claim's last holder may still be
    /// cleaning up.
    _lock: FileLock,
}

impl TaskWorktree {
    /// Creates or reuses the task's worktree. It continues from the last attempt's commits, if
    /// there are any, with the target branch merged in. Earlier commits that it does not build on
    /// are kept under another branch name.
    pub fn open(cx: &Context, target: &TargetView, id: &Id) -> Result<Self> {
        let repo = cx.repo();
        let store = &cx.store;
        let lock = repo.shared_state().lock(
            &format!("attempts/{id}.lock"),
            &store.deadline(),
            &*store.progress,
        )?;
        let (branch, left_over) = choose_branch(cx, &target.branches, id)?;
        let base = target.tip;
        let pushed = target.branches.fetch_tip(&branch)?;
        let artifact = cx.peek()?.find(id)?;
        let header = artifact.as_ref().map(|it| it.record().work().clone()).unwrap_or_default();

        // Choose the commit to start from: the latest earlier work, or else the target's tip.
        let own_tips = [pushed, history::branch_tip(repo, &branch)];
        let own_tips: Vec<CommitId> = own_tips.into_iter().flatten().collect();
        let earlier = earlier_tips(cx, &target.branches, id, &header, &branch)?
            .into_iter()
            .chain(own_tips.clone());
        let is_fresh = header.fresh == Some(true);
        let earlier = earlier.filter(|tip| !is_fresh && !is_merged(cx, *tip, base));
        let start = latest_descendant(cx, earlier).unwrap_or(base);
        let transplant = commits_to_transplant(cx, target, id, start)?;
        let start = if transplant.is_some() { base } else { start };
        for tip in own_tips {
            if !history::contains(repo, start, tip) && !is_merged(cx, tip, base) {
                keep_as_branch(cx, id, &branch, tip)?;
            }
        }

        // Check that commit out, and bring it up to date with the target.
        left_over.iter().for_each(Worktree::remove_stale_locks);
        let left_over = left_over.filter(|tree| try_to_reuse(cx, tree, start, is_fresh));
        let is_reused = left_over.is_some();
        let tree = match left_over {
            Some(tree) => tree,
            None => make_worktree(cx, id, &branch, start)?,
        };
        let has_changes = is_reused && !tree.uncommitted()?.is_empty();
        if let Some(commits) = transplant.filter(|commits| !commits.is_empty() && !has_changes)
            && !matches!(
                WorktreeMerger { repo, tree: &tree }.replay(&commits),
                Ok(Applied::Cleanly(_))
            )
        {
            tree.reset_to(base)?;
            cx.warn(format!(
                "the earlier commits of {id} do not apply to {}, so it starts afresh",
                target.name
            ));
        }
        let conflicts = merge_target(cx, &tree, &branch, start, target)?;
        // The task may be to repair a submodule, so the command runs even if one is missing.
        if !has_changes
            && let Err(error) =
                fetch_submodules_and_lfs(repo, &tree, remote::code_remote(cx).as_deref())
        {
            cx.warn(format!("the worktree of {id} is incomplete: {error}"));
        }

        let caller = crate::operation::context::Caller {
            works_elsewhere: false,
            ..cx.invocation.caller.clone()
        };
        let cx = Invocation { dir: Some(tree.folder.clone()), caller, ..cx.invocation.clone() }
            .open()?;
        let sent_back =
            header.sent_back.filter(|_| header.hold.is_none()).and_then(|work| work.commit);
        let with_fingerprint = |path: String| (path.clone(), fingerprint(&tree.folder.join(path)));
        let conflicts = conflicts.into_iter().map(with_fingerprint).collect();
        Ok(Self {
            continues_earlier_work: start != base,
            started_at: tree.head()?,
            is_reused,
            baseline: Baseline::default(),
            made_ignored: RefCell::default(),
            cx,
            tree,
            branch,
            target: target.name.clone(),
            base,
            pushed,
            conflicts,
            sent_back,
            _lock: lock,
        })
    }

    pub fn folder(&self) -> &Path {
        &self.tree.folder
    }

    pub fn head(&self) -> Result<CommitId> {
        self.tree.head()
    }

    /// Returns where the work is, for the ledger to record. The branch and its commit are included
    /// only if the branch has commits of its own, and is pushed.
    pub fn whereabouts(&self) -> Result<CodeLocation> {
        let head = self.head()?;
        let has_code = !history::contains(self.cx.repo(), self.base, head);
        let is_pushed = self.pushed == Some(head);
        let location = if has_code && is_pushed {
            CodeLocation::at(&self.branch, head)
        } else {
            CodeLocation::default()
        };
        Ok(CodeLocation {
            start: Some(self.base),
            ignored: self.made_ignored.borrow().clone(),
            ..location
        })
    }

    /// The paths that merging the target branch left for the command to resolve, each with the
    /// fingerprint of its file.
    pub fn conflicts(&self) -> impl Iterator<Item = &String> {
        self.conflicts.iter().map(|(path, _)| path)
    }

    /// Runs the set-up, and notes what is there before the command starts. Returns why the set-up
    /// failed, if it did.
    pub fn prepare(
        &mut self,
        set_up: impl FnOnce(&Worktree) -> Result<Prepared>,
    ) -> Result<Option<String>> {
        let state = self.cx.repo().worktree_state();
        // In a merge, what the target brings is uncommitted too, and must be committed.
        let left_over = match self.is_reused || !self.conflicts.is_empty() {
            true => Baseline::load(&state).left_over(&self.tree)?,
            false => LeftOver::default(),
        };
        Baseline::begin(&left_over, &state);
        let prepared = set_up(&self.tree);
        let included = prepared.as_ref().map(|prepared| prepared.included.clone());
        self.baseline =
            Baseline::capture(&self.tree, &left_over, included.unwrap_or_default(), &state)?;
        Ok(prepared?.failure)
    }

    /// Whether the file is as the set-up or the checkout left it, and so is not the command's work.
    pub fn is_in_baseline(&self, path: &str) -> bool {
        self.baseline.has(&self.tree, path)
    }

    /// Notes the ignored files and folders that were not there after the set-up. This must come
    /// before the check, which makes more.
    pub fn note_made_ignored(&self) -> Result<()> {
        let mut ignored = self.tree.ignored()?;
        ignored.retain(|path| !self.is_in_baseline(path) && !path.starts_with(".forgeplan/"));
        self.made_ignored.replace(ignored);
        Ok(())
    }

    /// Runs `action` with the target's tip checked out, and then restores the task's branch. All of
    /// the work must be committed.
    pub fn with_target_checked_out<T>(&self, action: impl FnOnce() -> Result<T>) -> Result<T> {
        let head = self.head()?;
        self.tree.detach()?;
        let done = self.tree.reset_to(self.base).and_then(|()| action());
        self.undo_check(head)?;
        self.tree.attach(&self.branch)?;
        done
    }

    /// Returns the conflicts from the start of the attempt that are still as git left them, or
    /// still have markers. A conflict over a deleted or binary file never had markers.
    pub fn unresolved(&self) -> Result<Vec<String>> {
        if self.conflicts.is_empty() {
            return Ok(Vec::new());
        }
        let mut unmerged = self.tree.conflicts()?;
        unmerged.retain(|path| {
            let file = self.folder().join(path);
            let bytes = std::fs::read(&file).unwrap_or_default();
            self.conflicts.contains(&(path.clone(), fingerprint(&file)))
                || String::from_utf8_lossy(&bytes).lines().any(is_conflict_marker)
        });
        Ok(unmerged)
    }

    /// Returns the commits that the branch has, and the target lacks.
    pub fn own_commits(&self) -> Result<OwnCommits> {
        let head = self.head()?;
        Ok(OwnCommits::new(head, &history::range(self.cx.repo(), head, &[self.base])?, |_| true))
    }

    /// Returns the last commit of the target that the branch has.
    pub fn fork_point(&self) -> Result<CommitId> {
        Ok(history::merge_base(self.cx.repo(), self.head()?, self.base).unwrap_or(self.base))
    }

    /// Returns what the command has changed, and not committed.
    pub fn uncommitted(&self) -> Result<Vec<String>> {
        let mut paths = self.tree.uncommitted()?;
        paths.retain(|path| !self.is_in_baseline(path));
        Ok(paths)
    }

    /// Whether the command has committed to the task's branch, and then moved HEAD to where those
    /// changes are missing.
    pub fn has_abandoned_its_commits(&self) -> Result<bool> {
        let repo = self.cx.repo();
        let tip = history::branch_tip(repo, &self.branch).filter(|tip| *tip != self.started_at);
        let head = self.head()?;
        let fork = self.fork_point()?;
        let is_in_head = |tip| {
            TreeDiff::between(repo, fork, tip, Missing::Fetch).is_none_or(|diff| diff.is_in(head))
        };
        Ok(tip.is_some_and(|tip| !history::contains(repo, head, tip) && !is_in_head(tip)))
    }

    /// Whether HEAD has no code to submit, or only the very code that was sent back.
    pub fn has_nothing_new(&self) -> Result<bool> {
        let repo = self.cx.repo();
        let head = self.head()?;
        Ok(presence::has_same_files(repo, self.fork_point()?, head) || self.sent_back == Some(head))
    }

    /// Discards what a check has changed: resets the worktree to `head`, and deletes untracked
    /// files. No work is lost, since a check runs only when everything is committed.
    pub fn undo_check(&self, head: CommitId) -> Result<()> {
        self.tree.reset_to(head)?;
        self.tree.remove_untracked()
    }

    /// Pushes HEAD to the task's branch on the remote, unless it has no commits of its own. If
    /// someone else has pushed commits there, the work goes under another branch name, so that
    /// nothing unseen is overwritten. `home` is the clone, from which the remote's path may be
    /// relative.
    pub fn push(&mut self, home: &Context) -> Result<()> {
        let repo = home.repo();
        let head = self.head()?;
        if history::contains(repo, self.base, head) {
            return Ok(());
        }
        remote::push_lfs(home, head)?;
        for _ in 0..3 {
            let name = format!("refs/heads/{}", self.branch);
            let lease = self.pushed.map(ObjectId::from);
            let answer =
                remote::push(home, RefUpdate { name: &name, commit: Some(head.into()), lease })?;
            if answer == Push::Accepted {
                self.pushed = Some(head);
                return Ok(());
            }
            let seen = std::mem::replace(
                &mut self.pushed,
                RemoteBranches::list(home)?.fetch_tip(&self.branch)?,
            );
            if let Push::Rejected(failure) = answer
                && seen == self.pushed
            {
                let message = format!("the remote refused the push to {}: {failure}", self.branch);
                return Err(Error::new(ErrorCode::RemoteRefused, message, ""));
            }
            if self.pushed.is_some_and(|tip| !history::contains(repo, head, tip)) {
                self.branch = format!("{}.{}", self.branch, head.short());
                self.pushed = None;
            }
        }
        Err(Error::new(ErrorCode::Busy, format!("others keep pushing to {}", self.branch), ""))
    }

    /// Removes the worktree, and keeps its branch. If removing it could lose work, the worktree
    /// stays too, and the error says why.
    pub fn close(self, home: &Context) -> Result<()> {
        let keep = |why: &str| Error::invalid(format!("kept {}, {why}", self.folder().display()));
        let local = self.cx.peek()?;
        if checkout::position(self.cx.repo()).branch.is_none() {
            return Err(keep("whose commits may be on no branch"));
        } else if !self.uncommitted()?.is_empty() || self.tree.has_unpushed_submodule() {
            return Err(keep("which has uncommitted work"));
        } else if !self.made_ignored.borrow().is_empty() {
            let made = one_line(&sample(&self.made_ignored.borrow()));
            return Err(keep(&format!(
                "until the work has landed, since git ignores {made}, which the command made"
            )));
        } else if !Refresher::new(&self.cx).edited(&local, local.catalog()?.all())?.is_empty() {
            return Err(keep("whose working files have unrecorded edits"));
        }
        self.tree.remove(home.repo()).map_err(|error| keep(&format!("since we {error}")))?;
        // The folder that held it goes only if it is empty.
        let _ = self.folder().parent().map(std::fs::remove_dir);
        Ok(())
    }
}

/// Keeps an earlier attempt's commits, which this attempt does not build on, under a branch name
/// that ends in their tip's hash, and warns of that.
fn keep_as_branch(cx: &Context, id: &Id, branch: &str, tip: CommitId) -> Result<()> {
    let aside = format!("{branch}.{}", tip.short());
    worktree::set_branch(cx.repo(), &aside, Some(tip))?;
    cx.warn(format!("an earlier attempt at {id} is not built on, and is kept as {aside}"));
    Ok(())
}

/// Merges the target into the worktree's branch, unless `start` has it already or a merge is under
/// way. Returns the paths that have conflicts. A merge that fails is only a warning.
fn merge_target(
    cx: &Context,
    tree: &Worktree,
    branch: &str,
    start: CommitId,
    target: &TargetView,
) -> Result<Vec<String>> {
    let repo = cx.repo();
    if tree.is_merging() {
        return tree.conflicts();
    }
    if history::contains(repo, start, target.tip) {
        return Ok(Vec::new());
    }
    let message = format!("Merge {} into {branch}", target.name);
    match (WorktreeMerger { repo, tree }).merge_target(target.tip, &message) {
        Ok(Applied::Cleanly(())) => Ok(Vec::new()),
        Ok(Applied::Conflicts(paths)) => Ok(paths),
        // Uncommitted files may be in the way, and they are worth more than the merge.
        Err(error) => {
            cx.warn(format!("{branch} stays on its old base: {error}"));
            Ok(Vec::new())
        }
    }
}

/// Fast-forwards an earlier attempt's worktree to `start`, and returns whether it can be reused. If
/// that fails, or the task is to start afresh, the worktree keeps its files and is detached from
/// its branch.
fn try_to_reuse(cx: &Context, tree: &Worktree, start: CommitId, is_fresh: bool) -> bool {
    let is_at_start = || tree.head().is_ok_and(|head| head == start);
    if !is_fresh && (is_at_start() || (tree.fast_forward(start).is_ok() && is_at_start())) {
        return true;
    }
    cx.warn(format!("kept {}, which has files from an older attempt", tree.folder.display()));
    let _ = tree.detach();
    false
}

/// Creates a worktree on `branch` at `start`, in the first folder that is vacant or has only a
/// half-made worktree of ours.
fn make_worktree(cx: &Context, id: &Id, branch: &str, start: CommitId) -> Result<Worktree> {
    let name = id.to_string();
    let mut trees = worktree::candidate_folders(cx.repo(), &name)?
        .map(|folder| Worktree::at(cx.repo(), folder));
    let is_abandoned = |tree: &Worktree| tree.is_half_made() && tree.is_ours(cx.repo());
    let tree = trees.find(|tree| worktree::is_vacant(&tree.folder) || is_abandoned(tree));
    let tree = tree.ok_or_else(|| Error::bug("there is no place for a worktree"))?;
    if is_abandoned(&tree) {
        tree.remove(cx.repo())?;
    }
    tree.add(cx.repo(), Some(branch), start)?;
    Ok(tree)
}
