//! Finds what earlier attempts at a task have left: their branch, their worktree and their commits.

use crate::git::branches::{self, is_branch_name};
use crate::git::worktree::{self, Worktree};
use crate::git::{history, identity, presence};
use crate::model::work::{Delivery, WorkHeader};
use crate::operation::prelude::*;
use crate::plan::done::Presence;
use crate::runner::ownership::CommitOwners;
use crate::runner::remote::RemoteBranches;
use crate::runner::target::TargetView;
use crate::services::submission;

/// Chooses the branch for an attempt, normally `work/<ID>`, and returns it with any worktree that
/// an earlier attempt left on it. If a person has that branch checked out, or its name clashes with
/// another, a number is appended.
pub fn choose_branch(
    cx: &Context,
    remote: &RemoteBranches,
    id: &Id,
) -> Result<(String, Option<Worktree>)> {
    let repo = cx.repo();
    let mut existing = branches::local_names(repo);
    existing.extend(remote.all().map(|(name, _)| name.to_owned()));
    // git cannot have `work/TASK-001` beside a branch called `work`.
    let separator = if existing.iter().any(|name| name == "work") { '-' } else { '/' };
    let first = format!("work{separator}{id}");
    if !is_branch_name(&first) {
        return Err(Error::invalid(format!("{id} cannot be part of a branch's name")));
    }
    let mut branch = first.clone();
    for number in 2.. {
        if !existing.iter().any(|name| branches::names_clash(name, &branch)) {
            let Some(folder) = worktree::with_branch(repo, &branch)? else { break };
            let tree = Worktree::at(repo, folder);
            if tree.is_ours(repo) {
                return Ok((branch, Some(tree)));
            } else if !tree.folder.exists() && worktree::is_in_worktrees_folder(repo, &tree.folder)
            {
                tree.remove(repo)?;
                break;
            }
        }
        branch = format!("{first}.{number}");
    }
    Ok((branch, None))
}

/// Returns the commits at which earlier work on the task may be, the likeliest first: the commit
/// that the ledger records, and the tips of the task's branches other than `own_branch`.
pub fn earlier_tips(
    cx: &Context,
    remote: &RemoteBranches,
    id: &Id,
    header: &WorkHeader,
    own_branch: &str,
) -> Result<Vec<CommitId>> {
    let ledger = cx.peek()?;
    let slot = ledger.slot(id, cx.now())?;
    let named =
        ledger.find(id)?.and_then(|artifact| submission::earlier_branch(&slot, artifact.record()));
    let recorded = header.earlier_code().filter(|work| work.branch == named);
    let mut tips = Vec::from_iter(recorded.map(|work| remote.obtain(work)).transpose()?.flatten());
    let mut branches = Vec::from_iter(named.into_iter().chain([format!("work/{id}")]));
    branches.dedup();
    for branch in branches.iter().filter(|branch| *branch != own_branch && is_branch_name(branch)) {
        let pushed = remote.fetch_tip(branch)?;
        // What a person has added in this clone is not ours to publish.
        let local = || history::resolve(cx.repo(), &format!("refs/heads/{branch}"));
        tips.extend(pushed.or_else(|| local().filter(|_| tips.is_empty())));
    }
    Ok(tips)
}

/// Returns the task's own commits in `start`, if the attempt cannot build on `start` itself, as
/// when it also has commits that are neither the task's nor on the target. The attempt then starts
/// from the target, with copies of these commits. Returns None if it can build on `start`.
pub fn commits_to_transplant(
    cx: &Context,
    target: &TargetView,
    id: &Id,
    start: CommitId,
) -> Result<Option<Vec<CommitId>>> {
    if start == target.tip {
        return Ok(None);
    }
    target.fetch_submissions(&[&Delivery {
        commit: Some(start),
        ..Delivery::new(identity::user(cx.repo()), cx.now())
    }])?;
    let catalog = cx.peek()?.catalog()?;
    let Some(summary) = catalog.get(id) else { return Ok(None) };
    let attribution = CommitOwners::new(cx.repo(), &catalog, target).attribute_new_work(
        &summary.record,
        start,
        &[],
    )?;
    let is_related = !attribution.change.bases.is_empty() || attribution.change.own.is_empty();
    let shares_with_retired = attribution
        .shared_with
        .iter()
        .any(|other| catalog.get(other).is_some_and(|it| it.record.status.is_terminal()));
    let can_build_on_start = attribution.left_out.is_empty() && is_related && !shares_with_retired;
    if can_build_on_start {
        return Ok(None);
    }
    Ok(Some(if is_related { attribution.change.without_merges() } else { Vec::new() }))
}

/// Returns the first of the tips, or a later one that descends from it.
pub fn latest_descendant(cx: &Context, tips: impl Iterator<Item = CommitId>) -> Option<CommitId> {
    tips.reduce(|best, tip| if history::contains(cx.repo(), tip, best) { tip } else { best })
}

/// Whether the target branch has all the changes up to `tip`, or had them and reverted them. An
/// attempt does not build on such a tip.
pub fn is_merged(cx: &Context, tip: CommitId, target_tip: CommitId) -> bool {
    let work = Delivery { commit: Some(tip), ..Delivery::new(identity::user(cx.repo()), cx.now()) };
    matches!(
        presence::find(cx.repo(), target_tip, &work, None),
        Presence::There(_) | Presence::Reverted
    )
}
