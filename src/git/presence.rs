//! Finds out whether a branch has a change. It compares the files' contents, since a rebase or a
//! squash keeps nothing else.

use super::delivery::{self, PatchContext};
use super::history::{self, contains, merge_base};
use super::repo::Repo;
use super::tree_diff::{Missing, TreeDiff};
use crate::model::CommitId;
use crate::model::work::Delivery;
use crate::plan::done::Presence;

/// Looks for submitted work on the branch at `tip`, and says which commit brought it, or that it is
/// absent or reverted. `later` is the tip of the work's own branch, which may have fixes from the
/// review.
pub fn find(repo: &Repo, tip: CommitId, work: &Delivery, later: Option<CommitId>) -> Presence {
    if let Some(merged) = work.merged_as.filter(|merged| contains(repo, tip, *merged)) {
        return Presence::There(merged);
    }
    let if_in_clone =
        |commit: Option<CommitId>| commit.filter(|commit| history::has(repo, *commit));
    let Some(commit) = if_in_clone(work.commit) else { return find_by_patch(repo, tip, work) };
    let fork = merge_base(repo, tip, commit);
    let Some(base) = if_in_clone(work.base).or(fork) else { return Presence::Absent };
    if fork == Some(commit) {
        return unless_reverted(repo, tip, base, commit, commit);
    }
    let mut versions = vec![(base, commit)];
    if let Some(later) = later.filter(|later| *later != commit && contains(repo, *later, commit)) {
        versions.extend(merge_base(repo, tip, later).map(|fork| (fork, later)));
    }
    for (base, version) in versions {
        let diff = TreeDiff::between(repo, base, version, Missing::Fetch);
        if let Some(landed_as) = diff.and_then(|diff| diff.first_made_on(tip, base)) {
            return unless_reverted(repo, tip, base, version, landed_as);
        }
    }
    Presence::Absent
}

/// Whether all that a commit changed has been changed back at `tip`.
pub fn is_reverted(repo: &Repo, tip: CommitId, commit: CommitId) -> bool {
    history::first_parent(repo, commit).is_some_and(|parent| is_undone(repo, tip, parent, commit))
}

/// Whether all that differs from `before` to `after` has been changed back at `tip`.
pub fn is_undone(repo: &Repo, tip: CommitId, before: CommitId, after: CommitId) -> bool {
    TreeDiff::between(repo, before, after, Missing::Fetch)
        .is_some_and(|diff| diff.is_undone_in(tip))
}

/// Whether two commits have the same tree. A commit that cannot be read is like no other.
pub fn has_same_files(repo: &Repo, one: CommitId, other: CommitId) -> bool {
    let tree = |commit| history::details(repo, commit).ok().map(|details| details.tree);
    tree(one).is_some_and(|files| Some(files) == tree(other))
}

/// Returns the presence of work that reached the branch in the commit `landed_as`: reverted if the
/// change from `base` to `work` is undone at `tip`, and otherwise there.
fn unless_reverted(
    repo: &Repo,
    tip: CommitId,
    base: CommitId,
    work: CommitId,
    landed_as: CommitId,
) -> Presence {
    if is_undone(repo, tip, base, work) { Presence::Reverted } else { Presence::There(landed_as) }
}

/// Looks for work whose commit is gone, as after a squash, by the patch IDs that the ledger has.
fn find_by_patch(repo: &Repo, tip: CommitId, work: &Delivery) -> Presence {
    let Some(wanted) = &work.patch_ids else { return Presence::Unknown };
    let base = work.base.filter(|base| history::has(repo, *base));
    let range = base.map_or(tip.to_string(), |base| format!("{base}..{tip}"));
    let present = delivery::commit_patch_ids(repo, &range, PatchContext::Usual);
    let commit_with = |wanted: &String| {
        present
            .iter()
            .find(|(patch, _)| patch == wanted)
            .and_then(|(_, commit)| commit.parse::<CommitId>().ok())
    };
    let squashed = commit_with(&wanted.range).map(|commit| vec![commit]);
    let rebased = || wanted.commits.iter().map(commit_with).collect::<Option<Vec<_>>>();
    let commits = squashed.or_else(rebased).unwrap_or_default();
    let Some((&first, &last)) = commits.first().zip(commits.last()) else {
        return Presence::Unknown;
    };
    let Some(before) = history::first_parent(repo, first) else { return Presence::Unknown };
    if work.lines.is_some() && work.lines != delivery::lines_digest(repo, before, last) {
        return Presence::Unknown;
    }
    unless_reverted(repo, tip, before, last, last)
}
