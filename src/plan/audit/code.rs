//! The commits and the repository that an audit examines.

use crate::model::Time;

/// A commit of the code, with the facts that an audit needs about it.
#[derive(Clone, Debug)]
pub struct CodeCommit {
    pub hash: String,
    /// The author's date, which a rebase keeps.
    pub time: Time,
    /// Names and addresses: the author's, and then those of any co-authors.
    pub authors: Vec<(String, String)>,
    /// The committer's name and address.
    pub committer: (String, String),
    pub message: String,
    pub files: Vec<String>,
    /// The branch that it was written on, under each name that we know for it.
    pub branches: Vec<String>,
    /// Its patch IDs: one with the usual context, and one with a single line of context.
    pub patch_ids: Vec<String>,
}

/// The branch under audit, with the commits to judge.
pub struct AuditedBranch {
    pub name: Option<String>,
    /// The name of the repository's default branch.
    pub default_name: Option<String>,
    /// The commit that it is compared with, whose history is left out.
    pub base: String,
    /// The commits, oldest first, without the merges that change nothing of their own.
    pub commits: Vec<CodeCommit>,
}

/// The questions that an audit asks of the code's repository.
pub trait CodeHistory {
    /// Whether `commit`, one of the branch's, is `tip` or in its history. None if this clone lacks
    /// `tip`.
    fn contains(&self, tip: &str, commit: &str) -> Option<bool>;

    /// Returns the digest of the lines that a commit adds and removes.
    fn lines(&self, commit: &str) -> Option<String>;

    /// Whether a branch of this name exists, in this clone or on a remote.
    fn has_branch(&self, name: &str) -> bool;
}

impl CodeCommit {
    pub fn subject(&self) -> &str {
        self.message.lines().next().unwrap_or_default()
    }

    pub fn author(&self) -> &str {
        self.authors.first().map_or("", |(name, _)| name)
    }

    /// Whether the commit was written before a ledger write at `time`. Times are whole seconds, so
    /// within the same second it was if `checked_out`, the commit that the writer had checked out,
    /// contains it.
    pub fn is_before(
        &self,
        time: Time,
        checked_out: Option<&str>,
        repository: &dyn CodeHistory,
    ) -> bool {
        let was_there =
            || checked_out.and_then(|tip| repository.contains(tip, &self.hash)) == Some(true);
        self.time < time || (self.time == time && was_there())
    }
}
