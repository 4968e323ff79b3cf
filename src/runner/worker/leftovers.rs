//! Removes the branches and worktrees of work that has landed, whichever machine landed it.

use crate::git::worktree::{self, Worktree};
use crate::git::{Repo, branches, history};
use crate::ledger::Snapshot;
use crate::model::{Id, Result};
use crate::operation::context::Context;
use crate::plan::ledger_view::LedgerView;
use crate::runner::remote::is_run_branch;

/// Removes the branch and the worktree of each task that has landed. One that has a commit or a
/// change that did not land is kept, and failures are ignored.
pub fn remove_landed(cx: &Context, ledger: &Snapshot) {
    let repo = cx.repo();
    for branch in branches::local_names(repo) {
        let name = branch.strip_prefix("work").and_then(|name| name.get(1..)?.split('.').next());
        let Some(id) = name.and_then(|name| name.parse::<Id>().ok()) else { continue };
        let done = ledger.find(&id).ok().flatten().and_then(|it| it.record().done.clone());
        let landed = done.and_then(|done| done.merged_as.and(done.commit));
        let has_landed = |(landed, tip)| history::contains(repo, landed, tip);
        if is_run_branch(&branch, &id)
            && landed.zip(history::branch_tip(repo, &branch)).is_some_and(has_landed)
        {
            let _ = remove(repo, &id, &branch);
        }
    }
}

/// Removes a task's branch and its worktree, unless an attempt is running there, or the worktree is
/// a person's or has unsaved work.
fn remove(repo: &Repo, id: &Id, branch: &str) -> Result<()> {
    let Some(_lock) = repo.shared_state().try_lock(&format!("attempts/{id}.lock"))? else {
        return Ok(());
    };
    if let Some(tree) =
        worktree::with_branch(repo, branch)?.map(|folder| Worktree::at(repo, folder))
    {
        if !tree.is_ours(repo) || !tree.uncommitted()?.is_empty() || tree.has_unpushed_submodule() {
            return Ok(());
        }
        tree.remove(repo)?;
    }
    worktree::set_branch(repo, branch, None)
}
