//! What the user has checked out. We only read it.

use super::program;
use super::repo::Repo;
use crate::model::event::Position;

pub fn position(repo: &Repo) -> Position {
    let head = repo.refs().symbolic_target("HEAD");
    Position {
        branch: head.and_then(|name| name.strip_prefix("refs/heads/").map(String::from)),
        commit: repo.refs().tip("HEAD").ok().flatten().map(|id| id.to_string()),
    }
}

/// The remote that the user most likely means.
pub fn default_remote(repo: &Repo) -> Option<String> {
    let config = repo.config();
    let remotes = config.remotes();
    let upstream =
        position(repo).branch.and_then(|name| config.get(&format!("branch.{name}.remote")));
    let preferred = [Some("origin".to_owned()), config.get("checkout.defaultRemote"), upstream];
    let found = preferred.into_iter().flatten().find(|name| remotes.contains(name));
    found.or(remotes.into_iter().next())
}

/// The command that git would run to edit a file.
pub fn editor(repo: &Repo) -> Option<String> {
    let output = program::output(repo.command().args(["var", "GIT_EDITOR"])).ok()?;
    output.status.success().then(|| String::from_utf8_lossy(&output.stdout).trim().to_owned())
}

pub fn head_has(repo: &Repo, folder: &str) -> bool {
    let head = repo.git.head().and_then(|head| head.peel_to_tree());
    head.is_ok_and(|tree| tree.get_name(folder).is_some())
}

/// The files under a folder that git's index has. The index can be large, so ask sparingly.
pub fn tracked_under(repo: &Repo, folder: &str) -> Vec<String> {
    // git, unlike libgit2, reads split and sparse indexes.
    let listed = program::output(repo.command().args(["ls-files", "-z", "--", folder]));
    let listed = listed.map(|output| output.stdout).unwrap_or_default();
    String::from_utf8_lossy(&listed).split_terminator('\0').map(String::from).collect()
}
