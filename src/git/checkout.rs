//! Reads the state of the user's checkout, and the remotes and tools that their settings name.

use super::program;
use super::repo::Repo;
use crate::model::Result;
use crate::model::event::CheckoutPosition;

/// Returns the branch and the commit that are checked out.
pub fn position(repo: &Repo) -> CheckoutPosition {
    let head = repo.refs().symbolic_target("HEAD");
    CheckoutPosition {
        branch: head.and_then(|name| name.strip_prefix("refs/heads/").map(String::from)),
        commit: repo.refs().tip("HEAD").ok().flatten().map(|id| id.to_string()),
    }
}

/// Returns the remotes that may be the team's, the likeliest first. There are several, since in a
/// fork `origin` is not the team's.
pub fn likely_remotes(repo: &Repo) -> Vec<String> {
    let config = repo.config();
    let remotes = config.remotes();
    let tracked =
        position(repo).branch.and_then(|name| config.get(&format!("branch.{name}.remote")));
    let preferred = [
        Some("origin".into()),
        config.get("checkout.defaultRemote"),
        tracked,
        Some("upstream".into()),
    ];
    let mut likely = Vec::new();
    for name in preferred.into_iter().flatten() {
        if remotes.contains(&name) && !likely.contains(&name) {
            likely.push(name);
        }
    }
    if likely.is_empty() {
        likely.extend(remotes.into_iter().next());
    }
    likely
}

/// Returns the remote that is likeliest to be the team's.
pub fn default_remote(repo: &Repo) -> Option<String> {
    likely_remotes(repo).into_iter().next()
}

/// Returns the command that git would run to edit a file.
pub fn editor(repo: &Repo) -> Option<String> {
    let mut command = repo.command();
    // git would take an empty variable for the editor's command.
    for name in ["GIT_EDITOR", "VISUAL", "EDITOR"] {
        if std::env::var(name).is_ok_and(|editor| editor.trim().is_empty()) {
            command.env_remove(name);
        }
    }
    program::answer(command.args(["var", "GIT_EDITOR"])).filter(|editor| !editor.is_empty())
}

/// Returns the command through which git would page its output, unless paging is turned off.
pub fn pager(repo: &Repo) -> Option<String> {
    let pager = program::answer(repo.command().args(["var", "GIT_PAGER"]))?;
    (!["", "cat"].contains(&pager.as_str())).then_some(pager)
}

/// Whether the checked-out commit has an entry called `folder` at its root. The answer is yes if
/// the commit's tree cannot be read.
pub fn head_has(repo: &Repo, folder: &str) -> bool {
    let Ok(head) = repo.git.head() else { return false };
    // A treeless clone may lack the tree.
    head.peel_to_tree().map_or(true, |tree| tree.get_name(folder).is_some())
}

/// Returns the files under a folder that git's index has. The index can be large, so ask sparingly.
pub fn tracked_under(repo: &Repo, folder: &str) -> Result<Vec<String>> {
    // git, unlike libgit2, reads split and sparse indexes.
    program::entries(
        repo.command().args(["ls-files", "-z", "--", folder]),
        "ask git what it tracks",
    )
}
