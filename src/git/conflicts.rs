//! Foresees whether a change would conflict with a branch, without a worktree.

use std::collections::HashSet;
use std::path::Path;

use git2::{AttrCheckFlags, AttrValue};

use super::history::oid;
use super::repo::Repo;
use super::tree_diff::{Missing, TreeDiff};
use crate::model::CommitId;

/// Returns the paths in which the change from `base` to `commit` conflicts with `tip`. There are
/// none if this clone cannot tell. The lander does not rely on this, but on git's own merge.
pub fn predict(
    repo: &Repo,
    tip: CommitId,
    base: CommitId,
    commit: CommitId,
    missing: Missing,
) -> Vec<String> {
    let diff = |after| TreeDiff::between(repo, base, after, missing);
    let Some((ours, theirs)) = diff(tip).zip(diff(commit)) else { return Vec::new() };
    // A merge reads every file's entry, so it is worth ruling out first.
    let shared = ours.paths_shared_with(&theirs);
    if shared.is_empty() {
        return Vec::new();
    }
    ours.fetch_files(&shared);
    theirs.fetch_files(&shared);
    conflicting_paths(repo, [base, tip, commit]).unwrap_or_default()
}

/// Whether a merge commit has just what merging its two parents gives, and no change of its own.
pub fn is_plain_merge(repo: &Repo, merge: CommitId) -> bool {
    let compare = || -> Result<bool, git2::Error> {
        let merge = repo.git.find_commit(oid(merge))?;
        let merged = repo.git.merge_commits(&merge.parent(0)?, &merge.parent(1)?, None)?;
        let added = repo.git.diff_tree_to_index(Some(&merge.tree()?), Some(&merged), None)?;
        Ok(!merged.has_conflicts() && added.deltas().len() == 0)
    };
    compare().unwrap_or(false)
}

/// Merges the commits `[base, ours, theirs]` in memory, and returns the paths that conflict,
/// sorted. A file with a merge driver is left out.
fn conflicting_paths(repo: &Repo, commits: [CommitId; 3]) -> Result<Vec<String>, git2::Error> {
    let [base, ours, theirs] = commits.map(|commit| repo.git.find_commit(oid(commit))?.tree());
    let merged = repo.git.merge_trees(&base?, &ours?, &theirs?, None)?;
    let mut paths = HashSet::new();
    for conflict in merged.conflicts()? {
        let conflict = conflict?;
        let entry = conflict.our.or(conflict.their).or(conflict.ancestor);
        paths.extend(entry.map(|entry| String::from_utf8_lossy(&entry.path).into_owned()));
    }
    let mut paths = Vec::from_iter(paths.into_iter().filter(|path| !has_merge_driver(repo, path)));
    paths.sort();
    Ok(paths)
}

/// Whether the attributes name a program that merges the file. Only git runs that.
fn has_merge_driver(repo: &Repo, path: &str) -> bool {
    let value = repo.git.get_attr(Path::new(path), "merge", AttrCheckFlags::default());
    match value.map(AttrValue::from_string) {
        Ok(AttrValue::String(driver)) => !["text", "binary"].contains(&driver),
        _ => false,
    }
}
