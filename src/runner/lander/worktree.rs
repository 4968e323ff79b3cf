//! The lander's own worktree. It stays between batches, so that build caches stay warm.

use std::path::Path;
use std::time::Duration;

use crate::git::worktree::{self, Worktree, WorktreeMerger};
use crate::model::{CommitId, Error, Result};
use crate::operation::context::Context;
use crate::runner::remote;

/// The git worktree in which a lander merges and tests.
pub struct LanderWorktree<'c> {
    cx: &'c Context,
    pub tree: Worktree,
    /// The Unix time, in seconds, at which the files were last written for a check.
    written_in: Option<i64>,
}

impl<'c> LanderWorktree<'c> {
    /// Finds the worktree of an earlier lander in this clone, or a place for a new one.
    pub fn find(cx: &'c Context) -> Result<Self> {
        let repo = cx.repo();
        let mut trees =
            worktree::candidate_folders(repo, "_land")?.map(|folder| Worktree::at(repo, folder));
        let tree = trees.find(|tree| worktree::is_vacant(&tree.folder) || tree.is_ours(repo));
        let tree = tree.ok_or_else(|| Error::bug("there is no place for a worktree"))?;
        Ok(Self { cx, tree, written_in: None })
    }

    pub fn folder(&self) -> &Path {
        &self.tree.folder
    }

    pub fn merger(&self) -> WorktreeMerger<'_> {
        WorktreeMerger { repo: self.cx.repo(), tree: &self.tree }
    }

    /// Puts HEAD and the tracked files at the commit. The worktree is created if it is missing, and
    /// made anew if it cannot be reused.
    pub fn start_from(&self, commit: CommitId) -> Result<()> {
        let repo = self.cx.repo();
        if self.tree.is_ours(repo) {
            if self.reuse(commit).is_ok() {
                return Ok(());
            }
            // A lander that was killed may have left a lock file or half a checkout.
            self.tree.remove(repo)?;
        }
        self.tree.add(repo, None, commit)
    }

    /// Removes stray files from the existing worktree, and resets it to the commit.
    fn reuse(&self, commit: CommitId) -> Result<()> {
        let has_cache = worktree::remove_untracked_except_caches(&self.tree, self.folder())?;
        // Some caches tell two versions of a file apart only by the second of their writing.
        while has_cache && self.written_in == Some(self.unix_seconds()) {
            self.cx.store.clock.sleep(Duration::from_millis(20));
        }
        // A check may have switched to a branch, which is not ours to move.
        self.tree.detach()?;
        self.tree.reset_to(commit)
    }

    /// Makes the worktree a clean checkout of the commit, for a check to run in.
    pub fn check_out(&mut self, commit: CommitId) -> Result<()> {
        let remote = remote::code_remote(self.cx);
        worktree::check_out_cleanly(self.cx.repo(), &self.tree, commit, remote.as_deref())?;
        self.written_in = Some(self.unix_seconds());
        Ok(())
    }

    fn unix_seconds(&self) -> i64 {
        self.cx.store.clock.unix_millis() / 1000
    }
}
