//! Puts one submission's change on top of the lander's worktree, by the chosen method.

use super::config::Method;
use super::failure::{Culprit, LandingFailure};
use crate::git::history::{self, CommitDetails};
use crate::git::worktree::{Applied, WorktreeMerger};
use crate::model::{CommitId, Error, Id, Result};
use crate::plan::commit_message::{closing_line, credits, subject_for, with_trailer};
use crate::plan::own_commits::OwnCommits;

/// The result of applying one submission on top of a batch.
pub enum ApplyOutcome {
    /// This commit has the change, and is the worktree's new HEAD.
    Added(CommitId),
    Conflicts(Vec<String>),
    /// git will not merge the change, as when a signature is missing.
    Refused(Error),
    /// The files are the same with the change as without it.
    NoEffect,
}

/// One submission that is about to be applied on top of `head`.
pub struct Addition<'a> {
    pub merger: WorktreeMerger<'a>,
    pub head: CommitId,
    pub id: &'a Id,
    pub title: &'a str,
    pub change: &'a OwnCommits,
}

impl Addition<'_> {
    /// Adds the change. With any outcome but `Added`, the worktree is back at `head`.
    pub fn apply(&self, method: Method) -> Result<ApplyOutcome> {
        let outcome = match self
            .resulting_tree()
            .map_err(|error| LandingFailure::from_local_git(error, Culprit::Submission))
        {
            Ok(Applied::Conflicts(paths)) => ApplyOutcome::Conflicts(paths),
            Ok(Applied::Cleanly(tree)) if tree == self.details(self.head)?.tree => {
                ApplyOutcome::NoEffect
            }
            Ok(Applied::Cleanly(tree)) => {
                return self.commit(&tree, method).map(ApplyOutcome::Added);
            }
            Err(LandingFailure { culprit: Culprit::Submission, error }) => {
                ApplyOutcome::Refused(error)
            }
            Err(LandingFailure { error, .. }) => return Err(error),
        };
        self.merger.tree.reset_to(self.head)?;
        Ok(outcome)
    }

    fn details(&self, commit: CommitId) -> Result<CommitDetails> {
        history::details(self.merger.repo, commit)
    }

    /// Applies the change, and returns the ID of the resulting tree, or the conflicts. The tree is
    /// the same under every method.
    fn resulting_tree(&self) -> Result<Applied<String>> {
        let OwnCommits { commit, bases, is_interleaved, .. } = self.change;
        if !is_interleaved {
            return self.merger.apply(self.head, *commit, bases);
        }
        Ok(match self.merger.replay(&self.change.without_merges())? {
            Applied::Cleanly(last) => Applied::Cleanly(self.details(last)?.tree),
            Applied::Conflicts(paths) => Applied::Conflicts(paths),
        })
    }

    /// Commits `tree` on top of `head` by `method`, with a line that closes the task, and returns
    /// the new tip. Commits that cannot be copied one by one are squashed.
    fn commit(&self, tree: &str, method: Method) -> Result<CommitId> {
        let closes = closing_line(self.id);
        match method {
            Method::Merge => {
                let side = match self.brings_only_own_commits() {
                    true => self.change.commit,
                    false => match self.copy_commits(tree)? {
                        Some(last) => last.id,
                        None => self.squash(tree, None)?,
                    },
                };
                let message = with_trailer(&format!("Merge {}: {}", self.id, self.title), &closes);
                self.merger.commit(tree, &[self.head, side], &message, None)
            }
            Method::Squash => self.squash(tree, Some(closes)),
            Method::Rebase => match self.copy_commits(tree)? {
                Some(last) => {
                    let message = with_trailer(&last.message, &closes);
                    self.merger.commit(tree, &last.parents, &message, Some(&last))
                }
                None => self.squash(tree, Some(closes)),
            },
        }
    }

    /// Whether the submitted commit can be a parent without bringing others' commits into the
    /// target's history.
    fn brings_only_own_commits(&self) -> bool {
        let is_on_target = |base: &CommitId| history::contains(self.merger.repo, self.head, *base);
        !self.change.is_interleaved && self.change.bases.iter().all(is_on_target)
    }

    /// Copies the submission's commits onto `head`, and returns the last copy. Returns None if git
    /// cannot copy one, or if the copies do not result in `tree`, as when one of its merges
    /// resolved a conflict.
    fn copy_commits(&self, tree: &str) -> Result<Option<CommitDetails>> {
        let commits = self.change.without_merges();
        if commits.is_empty() {
            return Ok(None);
        }
        self.merger.tree.reset_to(self.head)?;
        let replayed = self.merger.replay(&commits);
        match replayed.map_err(|error| LandingFailure::from_local_git(error, Culprit::Submission)) {
            Ok(Applied::Cleanly(last)) => {
                Ok(Some(self.details(last)?).filter(|last| last.tree == tree))
            }
            Ok(Applied::Conflicts(_))
            | Err(LandingFailure { culprit: Culprit::Submission, .. }) => Ok(None),
            Err(LandingFailure { error, .. }) => Err(error),
        }
    }

    /// Makes one commit of `tree` on top of `head`, by the author of the submission's first commit.
    /// Trailers keep the other authors and the sign-offs.
    fn squash(&self, tree: &str, closes: Option<String>) -> Result<CommitId> {
        let commits = self.change.without_merges().into_iter().map(|commit| self.details(commit));
        let commits = commits.collect::<Result<Vec<_>>>()?;
        let first = commits.first();
        let mut trailers = Vec::new();
        for commit in &commits {
            if first.is_some_and(|first| first.author != commit.author) {
                trailers.push(format!("Co-authored-by: {}", commit.author));
            }
            trailers.extend(credits(&commit.message));
        }
        trailers.extend(closes);
        let subject = format!("{}\n", subject_for(self.id, self.title));
        let message = trailers.iter().fold(subject, |message, line| with_trailer(&message, line));
        self.merger.commit(tree, &[self.head], &message, first)
    }
}
