//! The lander's own worktree. It stays between batches, so that builds stay warm.

use std::path::Path;
use std::time::Duration;

use crate::git::content::has_same_files;
use crate::git::history;
use crate::git::worktrees::{self, Worktree};
use crate::model::text::sample;
use crate::ops::prelude::*;
use crate::runner::queue::Submission;

#[derive(Clone, Copy, Default, PartialEq, clap::ValueEnum)]
pub enum Method {
    /// A merge commit for each piece
    #[default]
    Merge,
    /// One commit for each piece
    Squash,
    /// Each piece's own commits, or one if they do not apply one by one
    Rebase,
}

pub struct LanderWorktree<'c> {
    cx: &'c Context,
    tree: Worktree,
    /// The second in which the files were last written.
    written_in: i64,
}

impl<'c> LanderWorktree<'c> {
    pub fn new(cx: &'c Context) -> Self {
        let folder = worktrees::home(cx.repo()).join("_land");
        Self { cx, tree: Worktree::at(cx.repo(), folder), written_in: 0 }
    }

    pub fn folder(&self) -> &Path {
        &self.tree.folder
    }

    /// Leaves only this commit's files, and those that git ignores.
    pub fn start_from(&mut self, commit: CommitId) -> Result<()> {
        let (repo, clock) = (self.cx.repo(), &self.cx.store.clock);
        if self.folder().exists() {
            if !self.tree.is_ours() {
                let folder = self.folder().display();
                return Err(Error::invalid(format!("{folder} is not the lander's worktree"))
                    .fix("move it away"));
            }
            // Caches such as Python's tell two versions of a file apart only by the second.
            while clock.unix_millis() / 1000 == self.written_in {
                clock.sleep(Duration::from_millis(20));
            }
            // A check may have switched to a branch, which is not ours to move.
            if self.tree.detach().and_then(|()| self.tree.reset_to(commit)).is_ok() {
                return Ok(());
            }
            self.tree.remove(repo)?;
        }
        if let Some(complaint) = self.tree.add(repo, None, commit)? {
            self.cx.warn(format!(
                "the post-checkout hook failed in the lander's worktree: {complaint}"
            ));
        }
        Ok(())
    }

    /// Adds a piece to what is there. The inner error says why it does not fit.
    pub fn add(&self, submission: &Submission, method: Method) -> Result<Result<(), String>> {
        let (repo, tree, before) = (self.cx.repo(), &self.tree, self.tree.head()?);
        let Submission { id, title, work, .. } = submission;
        let Some(commit) = work.commit else { return Ok(Err("it has no code".into())) };
        if history::merge_base(repo, before, commit).is_none() {
            return Ok(Err("it has no history in common with the default branch".into()));
        }
        let closes = format!("Closes: {id}");
        let conflicts = tree.merge(commit, &format!("Merge {id}: {title}\n\n{closes}"), true)?;
        let merged = tree.head()?;
        if !conflicts.is_empty() {
            tree.reset_to(before)?;
            return Ok(Err(format!(
                "it conflicts with the default branch in {}",
                sample(&conflicts)
            )));
        } else if has_same_files(repo, before, merged) {
            tree.reset_to(before)?;
            return Ok(Err(
                "merging it changes nothing; if it was reverted, make the changes again".into(),
            ));
        }
        if method == Method::Rebase {
            tree.reset_to(before)?;
            // A merge among its commits may have resolved a conflict, which a rebase would lose.
            if tree.replay(commit, &closes).is_ok() && has_same_files(repo, tree.head()?, merged) {
                return Ok(Ok(()));
            }
            tree.reset_to(merged)?;
        }
        if method != Method::Merge {
            tree.squash(before, commit, &format!("{id}: {title}\n\n{closes}"))?;
        }
        Ok(Ok(()))
    }

    /// Returns the commit that is to be tested.
    pub fn complete(&mut self) -> Result<CommitId> {
        self.tree.update_submodules()?;
        self.written_in = self.cx.store.clock.unix_millis() / 1000;
        self.tree.head()
    }
}
