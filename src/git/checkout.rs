//! What the user has checked out. We only read it.

use super::program;
use super::repo::Repo;
use crate::model::Result;
use crate::model::event::CheckoutPosition;

pub fn position(repo: &Repo) -> CheckoutPosition {
    let head = repo.refs().symbolic_target("HEAD");
    CheckoutPosition {
        branch: head.and_then(|name| name.strip_prefix("refs/heads/").map(String::from)),
        commit: repo.refs().tip("HEAD").ok().flatten().map(|id| id.to_string()),
    }
}

/// The remotes that may be the team's, the likeliest first. In a fork, `origin` is not.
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

pub fn default_remote(repo: &Repo) -> Option<String> {
    likely_remotes(repo).into_iter().next()
}

/// The command that git would run to edit a file.
pub fn editor(repo: &Repo) -> Option<String> {
    let mut command = repo.command();
    // git would take an empty one for the editor.
    for name in ["GIT_EDITOR", "VISUAL", "EDITOR"] {
        if std::env::var(name).is_ok_and(|editor| editor.trim().is_empty()) {
            command.env_remove(name);
        }
    }
    let output = program::output(command.args(["var", "GIT_EDITOR"])).ok()?;
    let editor = String::from_utf8_lossy(&output.stdout).trim().to_owned();
    (output.status.success() && !editor.is_empty()).then_some(editor)
}

/// The command through which git would page its output, unless that is turned off.
pub fn pager(repo: &Repo) -> Option<String> {
    let output = program::output(repo.command().args(["var", "GIT_PAGER"])).ok()?;
    let pager = String::from_utf8_lossy(&output.stdout).trim().to_owned();
    (!["", "cat"].contains(&pager.as_str())).then_some(pager)
}

/// Where that cannot be read, the answer is yes.
pub fn head_has(repo: &Repo, folder: &str) -> bool {
    let Ok(head) = repo.git.head() else { return false };
    // A treeless clone may lack the tree.
    head.peel_to_tree().map_or(true, |tree| tree.get_name(folder).is_some())
}

/// The files under a folder that git's index has. The index can be large, so ask sparingly.
pub fn tracked_under(repo: &Repo, folder: &str) -> Result<Vec<String>> {
    // git, unlike libgit2, reads split and sparse indexes.
    let listed = program::stdout(
        repo.command().args(["ls-files", "-z", "--", folder]),
        "ask git what it tracks",
    )?;
    Ok(listed.split_terminator('\0').map(String::from).collect())
}
