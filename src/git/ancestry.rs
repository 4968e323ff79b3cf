//! Answers an audit's questions about the code's history.

use std::cell::RefCell;
use std::collections::{HashMap, HashSet};

use git2::Oid;

use super::id::ObjectId;
use super::repo::Repo;
use super::{branches, history};
use crate::plan::audit::{AuditedBranch, CodeHistory};

/// The audit's view of the repository. An audit asks about every pair of a commit and a claim, so
/// each answer is cached.
pub struct Ancestry<'r> {
    repo: &'r Repo,
    /// The hash of the commit after which the audited branch starts. It is empty if there is none.
    base: &'r str,
    /// For each tip, the commits that it has and the base lacks. None if this clone lacks the tip.
    added_by: RefCell<HashMap<String, Option<HashSet<Oid>>>>,
    branch_exists: RefCell<HashMap<String, bool>>,
}

impl<'r> Ancestry<'r> {
    /// Creates the view for an audit of `branch`, with nothing cached yet.
    pub fn new(repo: &'r Repo, branch: &'r AuditedBranch) -> Self {
        Self {
            repo,
            base: &branch.base,
            added_by: RefCell::default(),
            branch_exists: RefCell::default(),
        }
    }

    /// Returns the commits that `tip` has and the base lacks, or None if they cannot be read.
    fn commits_added_by(&self, tip: &str) -> Option<HashSet<Oid>> {
        let mut walk = self.repo.git.revwalk().ok()?;
        walk.push(ObjectId::from_hex(tip)?.0).ok()?;
        if let Some(base) = ObjectId::from_hex(self.base) {
            walk.hide(base.0).ok()?;
        }
        walk.map(Result::ok).collect()
    }

    /// Whether a branch of this name exists in this clone, or as a tracking branch of any remote.
    fn exists_anywhere(&self, name: &str) -> bool {
        let remotes = self.repo.config().remotes();
        let on_remotes = remotes.iter().map(|remote| branches::tracking_ref(remote, name));
        on_remotes
            .chain([history::branch_ref(name)])
            .any(|name| matches!(self.repo.refs().tip(&name), Ok(Some(_))))
    }
}

impl CodeHistory for Ancestry<'_> {
    /// Whether `commit` is among those that `tip` adds to the base. Returns None if this clone
    /// lacks the tip.
    fn contains(&self, tip: &str, commit: &str) -> Option<bool> {
        let mut added_by = self.added_by.borrow_mut();
        let added = added_by.entry(tip.to_owned()).or_insert_with(|| self.commits_added_by(tip));
        Some(added.as_ref()?.contains(&ObjectId::from_hex(commit)?.0))
    }

    /// Returns the digest of the lines that a commit adds and removes.
    fn lines(&self, commit: &str) -> Option<String> {
        super::delivery::lines_of_commit(self.repo, commit.parse().ok()?)
    }

    fn has_branch(&self, name: &str) -> bool {
        let mut exists = self.branch_exists.borrow_mut();
        *exists.entry(name.to_owned()).or_insert_with(|| self.exists_anywhere(name))
    }
}
