//! Which histories hold the commits of an audited branch.

use std::cell::RefCell;
use std::collections::{HashMap, HashSet};

use git2::Oid;

use super::id::ObjectId;
use super::repo::Repo;
use crate::plan::audit::{Branch, Repository};

/// An audit asks about every pair of a commit and a claim, so each answer is worked out once.
pub struct Ancestry<'r> {
    repo: &'r Repo,
    base: &'r str,
    /// What each tip adds to the base. None if this clone lacks the tip.
    added_by: RefCell<HashMap<String, Option<HashSet<Oid>>>>,
    branch_exists: RefCell<HashMap<String, bool>>,
}

impl<'r> Ancestry<'r> {
    pub fn of(repo: &'r Repo, branch: &'r Branch) -> Self {
        Self {
            repo,
            base: &branch.base,
            added_by: RefCell::default(),
            branch_exists: RefCell::default(),
        }
    }

    fn walk_from(&self, tip: &str) -> Option<HashSet<Oid>> {
        let mut walk = self.repo.git.revwalk().ok()?;
        walk.push(ObjectId::from_hex(tip)?.0).ok()?;
        ObjectId::from_hex(self.base).iter().try_for_each(|base| walk.hide(base.0)).ok()?;
        walk.map(Result::ok).collect()
    }

    fn look_for_branch(&self, name: &str) -> bool {
        let remotes = self.repo.config().remotes();
        let on_remotes = remotes.iter().map(|remote| format!("refs/remotes/{remote}/{name}"));
        on_remotes
            .chain([format!("refs/heads/{name}")])
            .any(|name| matches!(self.repo.refs().tip(&name), Ok(Some(_))))
    }
}

impl Repository for Ancestry<'_> {
    fn contains(&self, tip: &str, commit: &str) -> Option<bool> {
        let mut added_by = self.added_by.borrow_mut();
        let added = added_by.entry(tip.to_owned()).or_insert_with(|| self.walk_from(tip));
        Some(added.as_ref()?.contains(&ObjectId::from_hex(commit)?.0))
    }

    fn lines(&self, commit: &str) -> Option<String> {
        super::delivery::lines_of_commit(self.repo, commit.parse().ok()?)
    }

    fn has_branch(&self, name: &str) -> bool {
        let mut exists = self.branch_exists.borrow_mut();
        *exists.entry(name.to_owned()).or_insert_with(|| self.look_for_branch(name))
    }
}
