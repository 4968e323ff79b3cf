//! The code, as an audit sees it.

use crate::model::Time;

#[derive(Clone, Debug)]
pub struct CodeCommit {
    pub hash: String,
    /// The author's date, which a rebase keeps.
    pub time: Time,
    /// Names and addresses: the author's, and then those of any co-authors.
    pub authors: Vec<(String, String)>,
    pub committer: (String, String),
    pub message: String,
    pub files: Vec<String>,
    /// The branch that it was written on, under each name that we know for it.
    pub branches: Vec<String>,
    /// With the usual context, and with one line.
    pub patch_ids: Vec<String>,
}

pub struct Branch {
    pub name: Option<String>,
    pub default_name: Option<String>,
    /// The commit that it is compared with, whose history is left out.
    pub base: String,
    /// Oldest first, and without the merges that change nothing of their own.
    pub commits: Vec<CodeCommit>,
}

pub trait Repository {
    /// Whether `commit`, one of the branch's, is `tip` or in its history. None if this clone lacks
    /// `tip`.
    fn contains(&self, tip: &str, commit: &str) -> Option<bool>;

    /// Returns the digest of the lines that a commit adds and removes.
    fn lines(&self, commit: &str) -> Option<String>;

    /// Here or on a remote.
    fn has_branch(&self, name: &str) -> bool;
}

impl CodeCommit {
    pub fn subject(&self) -> &str {
        self.message.lines().next().unwrap_or_default()
    }

    pub fn author(&self) -> &str {
        self.authors.first().map_or("", |(name, _)| name)
    }

    /// Whether it was written by then. Times are whole seconds, so within one, the commit at which
    /// the ledger's writer stood decides.
    pub fn is_before(
        &self,
        time: Time,
        stood_at: Option<&str>,
        repository: &dyn Repository,
    ) -> bool {
        let was_there =
            || stood_at.and_then(|tip| repository.contains(tip, &self.hash)) == Some(true);
        self.time < time || (self.time == time && was_there())
    }
}
