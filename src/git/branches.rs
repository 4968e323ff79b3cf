//! What this clone knows of the code's branches, without asking the remote.

use std::collections::HashSet;

use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};

use super::checkout::default_remote;
use super::history;
use super::repo::Repo;
use crate::model::{CommitId, Result};

/// Guesses the default branch from this clone's refs, for when no remote can say.
pub fn guess_default(repo: &Repo) -> Option<String> {
    let remote = default_remote(repo);
    let remote_default = remote.as_ref().and_then(|remote| {
        let prefix = format!("refs/remotes/{remote}/");
        let target = repo.refs().symbolic_target(&format!("{prefix}HEAD"))?;
        Some(target.strip_prefix(&prefix)?.to_owned())
    });
    let configured = repo.config().get("init.defaultBranch");
    let exists = |name: &String| {
        let tracked = remote.as_ref().and_then(|remote| tracking_tip(repo, remote, name));
        tracked.or_else(|| history::branch_tip(repo, name)).is_some()
    };
    [remote_default, configured, Some("main".into()), Some("master".into())]
        .into_iter()
        .flatten()
        .find(exists)
}

/// Returns where the person's own last fetch or push saw a branch of the remote.
pub fn tracking_tip(repo: &Repo, remote: &str, branch: &str) -> Option<CommitId> {
    history::resolve(repo, &tracking_ref(remote, branch))
}

/// Returns the name of the remote-tracking ref of a branch.
pub(super) fn tracking_ref(remote: &str, branch: &str) -> String {
    format!("refs/remotes/{remote}/{branch}")
}

/// Returns the name of the ref in which we remember a target branch, so that the person's own refs
/// do not move. Slashes in the branch's name are escaped, or an old `fix` would be in the way of a
/// new `fix/login`.
fn remembered_ref(branch: &str) -> String {
    const ESCAPED: &AsciiSet = &CONTROLS.add(b'/').add(b'%');
    format!("refs/forgeplan/targets/{}", utf8_percent_encode(branch, ESCAPED))
}

/// Returns where forgeplan last saw a target branch on the remote.
pub fn remembered_tip(repo: &Repo, branch: &str) -> Option<CommitId> {
    history::resolve(repo, &remembered_ref(branch))
}

/// Notes where a target branch is on the remote. The ref's log keeps its earlier tips.
pub fn remember_tip(repo: &Repo, branch: &str, tip: CommitId) -> Result<()> {
    let name = remembered_ref(branch);
    let before = repo.refs().tip(&name)?;
    if before != Some(tip.into()) {
        repo.refs().keep_log(&name)?;
        repo.refs().swap(&name, before, tip.into())?;
    }
    Ok(())
}

/// Returns the commits that this clone has seen on a remote's branch, and that are not on it now.
/// The logs of our ref and of the person's tell, as they do for `git merge-base --fork-point`.
pub fn removed_commits(
    repo: &Repo,
    remote: &str,
    branch: &str,
    tip: CommitId,
) -> HashSet<CommitId> {
    const MOST_MOVES: usize = 200;
    let mut former_tips = HashSet::new();
    for name in [remembered_ref(branch), tracking_ref(remote, branch)] {
        let Ok(log) = repo.git.reflog(&name) else { continue };
        former_tips
            .extend(log.iter().take(MOST_MOVES).flat_map(|entry| [entry.id_old(), entry.id_new()]));
    }
    let removed = history::with_graph(repo, |git| {
        let mut walk = git.revwalk()?;
        for former in former_tips {
            // git may have pruned it, and the log has zeros for a ref that did not exist.
            let _ = walk.push(former);
        }
        walk.hide(history::oid(tip))?;
        walk.map(|id| id.map(history::commit_id)).collect::<Result<HashSet<_>, _>>()
    });
    removed.unwrap_or_default()
}

/// Whether a text is a valid name for a branch. Only then may one from the ledger go to git.
pub fn is_branch_name(name: &str) -> bool {
    git2::Reference::is_valid_name(&history::branch_ref(name)) && !name.starts_with('-')
}

/// Whether git would refuse to have both branches, as it does `work` and `work/TASK-001`.
pub fn names_clash(one: &str, other: &str) -> bool {
    let is_folder_of = |folder: &str, name: &str| {
        name.strip_prefix(folder).is_some_and(|rest| rest.starts_with('/'))
    };
    is_folder_of(one, other) || is_folder_of(other, one)
}

/// Returns the names of this clone's own branches.
pub fn local_names(repo: &Repo) -> Vec<String> {
    const PREFIX: &str = "refs/heads/";
    let names = repo.refs().starting_with(PREFIX);
    names.iter().filter_map(|name| name.strip_prefix(PREFIX)).map(String::from).collect()
}
