//! Finds out whether a clone has all the objects of a history. Shallow, partial and damaged clones
//! may not.

use super::id::ObjectId;
use super::program;
use super::repo::Repo;
use crate::model::Result;
use crate::sys::Deadline;

/// Returns the commits at which a shallow clone's history is cut off.
pub fn cut_offs(repo: &Repo) -> Vec<ObjectId> {
    let listed = std::fs::read_to_string(repo.common_dir().join("shallow")).unwrap_or_default();
    listed.lines().filter_map(ObjectId::from_hex).collect()
}

/// Returns the trees and files that the commits after `base`, up to `tip`, need and the clone
/// lacks. It is an error if a commit is missing.
pub fn missing_objects(
    repo: &Repo,
    base: Option<ObjectId>,
    tip: ObjectId,
) -> Result<Vec<ObjectId>> {
    missing_among(repo, tip, base.map(|base| format!("^{base}")))
}

/// Returns the missing objects of the history of `tip`. `limit` is an argument for `git rev-list`
/// that narrows that history.
fn missing_among(repo: &Repo, tip: ObjectId, limit: Option<String>) -> Result<Vec<ObjectId>> {
    let mut command = repo.command();
    command.args(["rev-list", "--objects", "--no-object-names", "--missing=print"]);
    command.arg(tip.to_string()).args(limit);
    let listed = program::stdout(&mut command, "read the ledger's history")?;
    Ok(listed.lines().filter_map(|line| ObjectId::from_hex(line.strip_prefix('?')?)).collect())
}

/// How far back to look for lost objects.
#[derive(Clone, Copy)]
pub enum Reach {
    /// Every file that the ledger has now, and the last 2,000 commits. git packs the older ones,
    /// and it is new, loose objects that a crash or a `git gc --prune=now` takes.
    Recent,
    Everything,
}

/// Whether the clone has every object of the history of `tip`, as far back as `reach` says.
pub fn is_whole(repo: &Repo, tip: ObjectId, reach: Reach) -> bool {
    let limit = matches!(reach, Reach::Recent).then(|| "--max-count=2000".to_owned());
    missing_among(repo, tip, limit).is_ok_and(|missing| missing.is_empty())
}

/// Has git fetch the trees on the way to a path in a partial clone, which libgit2 cannot do.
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
