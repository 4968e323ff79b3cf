//! Whether a clone has all of a history. Shallow and partial clones need not, nor damaged ones.

use super::id::ObjectId;
use super::program;
use super::repo::Repo;
use crate::model::Result;
use crate::sys::Deadline;

/// The commits at which a shallow clone's history is cut off.
pub fn cut_offs(repo: &Repo) -> Vec<ObjectId> {
    let listed = std::fs::read_to_string(repo.common_dir().join("shallow")).unwrap_or_default();
    listed.lines().filter_map(ObjectId::from_hex).collect()
}

/// The trees and files that the commits after `base` need, and that the clone lacks. It is an
/// error if a commit is lacking.
pub fn missing_objects(
    repo: &Repo,
    base: Option<ObjectId>,
    tip: ObjectId,
) -> Result<Vec<ObjectId>> {
    let mut command = repo.command();
    command.args([
        "rev-list",
        "--objects",
        "--no-object-names",
        "--missing=print",
        &tip.to_string(),
    ]);
    command.args(base.map(|base| format!("^{base}")));
    let listed = program::stdout(&mut command, "read the ledger's history")?;
    Ok(listed.lines().filter_map(|line| ObjectId::from_hex(line.strip_prefix('?')?)).collect())
}

pub fn is_whole(repo: &Repo, tip: ObjectId) -> bool {
    missing_objects(repo, None, tip).is_ok_and(|missing| missing.is_empty())
}

/// Has git fetch the trees on the way to a path, which libgit2 cannot do.
pub fn fetch_promised_path(
    repo: &Repo,
    commit: ObjectId,
    path: &str,
    deadline: &Deadline,
) -> Result<()> {
    let mut command = repo.command();
    command.env("GIT_TERMINAL_PROMPT", "0").args(["ls-tree", &commit.to_string(), "--", path]);
    program::run(&mut command, Some(deadline), &mut |_| true).map(drop)
}
