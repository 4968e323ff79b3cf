//! The worktrees that `run --worktree` makes. Nothing else changes the user's branches.

use std::path::{Path, PathBuf};
use std::process::Command;

use super::program;
use super::repo::Repo;
use crate::model::Result;

/// A git that finds the repository from a folder, as its user's would.
fn git_in(folder: &Path) -> Command {
    let mut command = program::command();
    command.current_dir(folder).env_remove("GIT_DIR").env_remove("GIT_WORK_TREE");
    command
}

/// The worktree in which a branch is checked out.
pub fn holding(repo: &Repo, branch: &str) -> Result<Option<PathBuf>> {
    let listed = program::stdout(
        git_in(repo.top()).args(["worktree", "list", "--porcelain"]),
        "list the worktrees",
    )?;
    let wanted = format!("branch refs/heads/{branch}");
    let entry = listed.split("\n\n").find(|entry| entry.lines().any(|line| line == wanted));
    Ok(entry.and_then(|entry| entry.lines().next()?.strip_prefix("worktree ")).map(PathBuf::from))
}

/// With a `start`, the branch is made there, or moved there if it exists.
pub fn add(repo: &Repo, folder: &Path, branch: &str, start: Option<&str>) -> Result<()> {
    let mut command = git_in(repo.top());
    command.args(["worktree", "add", "--quiet"]);
    match start {
        Some(start) => command.args(["--no-track", "-B", branch]).arg(folder).arg(start),
        None => command.arg(folder).arg(branch),
    };
    program::stdout(&mut command, "make a worktree").map(drop)
}

/// git refuses if the worktree has uncommitted work.
pub fn remove(repo: &Repo, folder: &Path) -> Result<()> {
    let mut command = git_in(repo.top());
    command.args(["-c", "status.showUntrackedFiles=normal", "worktree", "remove"]).arg(folder);
    program::stdout(&mut command, "remove the worktree").map(drop)
}

/// git refuses if that would lose a commit or an uncommitted change.
pub fn fast_forward(folder: &Path, commit: &str) -> Result<()> {
    program::stdout(
        git_in(folder).args(["merge", "--quiet", "--ff-only", commit]),
        "update the branch",
    )
    .map(drop)
}

/// Leaves the worktree as it was if there is a conflict.
pub fn merge(folder: &Path, commit: &str) -> Result<()> {
    let merged = program::stdout(
        git_in(folder).args(["merge", "--quiet", "--no-edit", commit]),
        "merge the default branch",
    );
    if merged.is_err() {
        program::output(git_in(folder).args(["merge", "--abort"]))?;
    }
    merged.map(drop)
}
