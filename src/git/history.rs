//! Answers questions about the graph of the code's commits.

use git2::{Oid, Repository, Sort};

use super::id::ObjectId;
use super::objects::Objects;
use super::program;
use super::repo::Repo;
use super::text::lossy;
use crate::model::text::quoted;
use crate::model::{CommitId, Error, Result, Time};
use crate::plan::own_commits::CommitNode;

/// How many commits back on a branch we look for work.
pub const MOST_SEARCHED: usize = 5000;

/// Converts a commit's ID to libgit2's type.
pub(super) fn oid(commit: CommitId) -> Oid {
    ObjectId::from(commit).0
}

/// Converts libgit2's ID of a commit to ours.
pub(super) fn commit_id(id: Oid) -> CommitId {
    ObjectId(id).into()
}

/// Runs a query on the repository as it is now. libgit2 reads a shallow clone's cut-off points
/// only when it opens it, and a fetch may have deepened the clone since.
pub(super) fn with_graph<T>(
    repo: &Repo,
    query: impl FnOnce(&Repository) -> Result<T, git2::Error>,
) -> Result<T, git2::Error> {
    if repo.was_shallow() { query(&Repository::open(repo.git.path())?) } else { query(&repo.git) }
}

/// Runs a query on the object store as `with_graph` sees it, or returns None if that cannot be
/// opened. In a shallow clone the code's history then ends at the cut-off points, whereas
/// `Repo::objects` ignores those and fails on the missing parents.
fn with_objects<T>(repo: &Repo, query: impl FnOnce(Objects) -> Option<T>) -> Option<T> {
    with_graph(repo, |git| Ok(query(Objects { git, ..repo.objects() }))).ok()?
}

/// Returns the commit that a revision such as `origin/main` names in this clone.
pub fn resolve(repo: &Repo, revision: &str) -> Option<CommitId> {
    Some(commit_id(repo.git.revparse_single(revision).ok()?.peel_to_commit().ok()?.id()))
}

/// Returns the commit that a revision names, or an error that suits a revision that the user typed.
pub fn require(repo: &Repo, revision: &str) -> Result<CommitId> {
    resolve(repo, revision).ok_or_else(|| {
        Error::invalid(format!("this clone has no commit or branch {}", quoted(revision)))
            .fix("check its name with `git log`, or fetch it first")
    })
}

/// Returns the full name of the ref of one of this clone's own branches.
pub(super) fn branch_ref(branch: &str) -> String {
    format!("refs/heads/{branch}")
}

/// Returns the tip of one of this clone's own branches.
pub fn branch_tip(repo: &Repo, branch: &str) -> Option<CommitId> {
    resolve(repo, &branch_ref(branch))
}

/// Whether this clone has the commit.
pub fn has(repo: &Repo, commit: CommitId) -> bool {
    repo.git.find_commit(oid(commit)).is_ok()
}

/// Whether this clone has all that a checkout of these commits needs, or in a partial clone is
/// promised it. git makes the same test before it skips a fetch.
pub fn are_complete(repo: &Repo, commits: impl Iterator<Item = CommitId>) -> bool {
    let commits = Vec::from_iter(commits.map(|commit| commit.to_string()));
    if commits.is_empty() {
        return true;
    }
    let mut command = repo.command();
    command.args(["rev-list", "--objects", "--quiet"]);
    if repo.config().is_partial_clone() {
        command.arg("--exclude-promisor-objects");
    }
    command.args(commits).args(["--not", "--all"]);
    program::output(&mut command).is_ok_and(|output| output.status.success())
}

/// Whether `commit` is `tip` or one of its ancestors.
pub fn contains(repo: &Repo, tip: CommitId, commit: CommitId) -> bool {
    let query = |objects: Objects| objects.contains(Some(tip.into()), commit.into()).ok();
    tip == commit || with_objects(repo, query).unwrap_or(false)
}

/// Returns the newest commit that both histories have.
pub fn merge_base(repo: &Repo, one: CommitId, other: CommitId) -> Option<CommitId> {
    with_objects(repo, |objects| objects.merge_base(one.into(), other.into())).map(CommitId::from)
}

/// Returns those of the commits that none of the others contains.
pub fn independent(repo: &Repo, commits: &[CommitId]) -> Vec<CommitId> {
    let is_contained = |commit: CommitId| {
        commits.iter().any(|other| *other != commit && contains(repo, *other, commit))
    };
    commits.iter().copied().filter(|commit| !is_contained(*commit)).collect()
}

/// Returns a commit's first parent, or None if it has none or this clone lacks the commit.
pub fn first_parent(repo: &Repo, commit: CommitId) -> Option<CommitId> {
    with_graph(repo, |git| git.find_commit(oid(commit))?.parent_id(0)).ok().map(commit_id)
}

/// Returns the commits in the history of `tip` that are in the history of none of `hidden`, each
/// after its parents. A hidden commit that this clone lacks hides nothing.
pub fn range(repo: &Repo, tip: CommitId, hidden: &[CommitId]) -> Result<Vec<CommitNode>> {
    Ok(with_graph(repo, |git| {
        let mut walk = git.revwalk()?;
        walk.set_sorting(Sort::TOPOLOGICAL | Sort::REVERSE)?;
        walk.push(oid(tip))?;
        // The merge bases are hidden in place of the commits themselves. A walk trusts the commits'
        // dates to say when it has hidden enough, and a merge base does not.
        for commit in hidden {
            if let Ok(bases) = git.merge_bases(oid(tip), oid(*commit)) {
                bases.iter().try_for_each(|base| walk.hide(*base))?;
            }
        }
        walk.map(|id| {
            let commit = git.find_commit(id?)?;
            let parents = commit.parent_ids().map(commit_id).collect();
            Ok(CommitNode { id: commit_id(commit.id()), parents })
        })
        .collect()
    })?)
}

/// A commit's author, as the commit spells the name and the email address.
#[derive(Clone, PartialEq, Eq, Hash, derive_more::Display)]
#[display("{name} <{email}>")]
pub struct CommitAuthor {
    pub name: String,
    pub email: String,
}

/// A commit's metadata: its parents, tree, author, dates and message.
pub struct CommitDetails {
    pub id: CommitId,
    pub parents: Vec<CommitId>,
    /// The hash of its tree.
    pub tree: String,
    pub author: CommitAuthor,
    /// The author date with its time zone, in the form that `GIT_AUTHOR_DATE` takes.
    pub author_date: String,
    pub authored_at: Time,
    pub committed_at: Time,
    pub message: String,
}

/// Reads a commit's metadata.
pub fn details(repo: &Repo, commit: CommitId) -> Result<CommitDetails> {
    Ok(CommitDetails::read(&repo.git.find_commit(oid(commit))?))
}

/// Returns the latest commits of a branch, up to `MOST_SEARCHED`.
pub fn recent(repo: &Repo, tip: CommitId) -> Result<Vec<CommitDetails>> {
    Ok(with_graph(repo, |git| {
        // With no sorting asked for, libgit2 goes by date and reads no further than it must.
        let mut walk = git.revwalk()?;
        walk.push(oid(tip))?;
        walk.take(MOST_SEARCHED).map(|id| Ok(CommitDetails::read(&git.find_commit(id?)?))).collect()
    })?)
}

/// Whether the clone is shallow at this moment.
pub fn is_shallow(repo: &Repo) -> bool {
    repo.git.is_shallow()
}

/// Whether a shallow clone's history ends between the two commits, so that it cannot tell what
/// either adds to the other.
pub fn is_cut_between(repo: &Repo, one: CommitId, other: CommitId) -> bool {
    let ends_early = |tip, hidden| {
        range(repo, tip, &[hidden])
            .is_ok_and(|commits| commits.iter().any(|commit| commit.parents.is_empty()))
    };
    is_shallow(repo) && (ends_early(one, other) || ends_early(other, one))
}

impl CommitDetails {
    /// Copies the metadata out of a commit that libgit2 has read.
    pub(super) fn read(commit: &git2::Commit) -> Self {
        let author = commit.author();
        let when = author.when();
        let offset = when.offset_minutes().abs();
        Self {
            id: commit_id(commit.id()),
            parents: commit.parent_ids().map(commit_id).collect(),
            tree: commit.tree_id().to_string(),
            author: CommitAuthor {
                name: lossy(author.name_bytes()),
                email: lossy(author.email_bytes()),
            },
            author_date: format!(
                "@{} {}{:02}{:02}",
                when.seconds(),
                when.sign(),
                offset / 60,
                offset % 60
            ),
            authored_at: Time::from_unix(when.seconds()),
            committed_at: Time::from_unix(commit.time().seconds()),
            message: lossy(commit.message_bytes()),
        }
    }
}
