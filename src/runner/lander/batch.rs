//! Builds and tests a batch: the submissions that are applied together, and must pass the check
//! together.

use super::apply::{Addition, ApplyOutcome};
use super::config::LanderConfig;
use super::failure::{Culprit, LandingFailure};
use super::journal;
use super::worktree::LanderWorktree;
use crate::git::worktree::InstalledFiles;
use crate::model::text::sample;
use crate::model::{CommitId, Result};
use crate::plan::landing::CodeFacts;
use crate::plan::own_commits::OwnCommits;
use crate::runner::control::RunControl;
use crate::runner::events::WorkerEvent;
use crate::runner::log::masked;
use crate::runner::program::{run_logged, shell};
use crate::runner::queue::Submission;
use crate::runner::target::TargetView;

/// A submission that may land, with the facts by which that was judged.
pub struct Candidate {
    pub submission: Submission,
    pub facts: CodeFacts,
    pub change: OwnCommits,
    pub is_revert: bool,
}

/// A candidate that has been applied.
pub struct AppliedCandidate {
    pub candidate: Candidate,
    /// The commit on which the candidate was applied.
    pub onto: CommitId,
    /// The commit that applying it made.
    pub landed_as: CommitId,
}

/// Submissions that are applied one on top of the other, to be tested and pushed together.
pub struct LandingBatch {
    /// The name of the target branch.
    pub target: String,
    /// The tip of the target branch, on which the batch is built.
    pub base: CommitId,
    /// Whether `base` is the tip of the remote's branch, and not only of this clone's.
    pub is_on_remote_tip: bool,
    pub applied: Vec<AppliedCandidate>,
}

impl LandingBatch {
    /// Creates an empty batch on the target's tip.
    pub fn new(target: &TargetView) -> Self {
        Self {
            target: target.name.clone(),
            base: target.tip,
            is_on_remote_tip: target.remote_tip == Some(target.tip),
            applied: Vec::new(),
        }
    }

    /// Returns the commit that is tested and pushed.
    pub fn tip(&self) -> CommitId {
        self.applied.last().map_or(self.base, |last| last.landed_as)
    }

    /// Applies a candidate on top of the batch, and returns None if that works. Otherwise the batch
    /// stays as it was, and the candidate is returned with the reason.
    pub fn add(
        &mut self,
        worktree: &LanderWorktree,
        candidate: Candidate,
        config: &LanderConfig,
    ) -> Result<Option<(Candidate, ApplyOutcome)>> {
        let Submission { id, title, .. } = &candidate.submission;
        let onto = self.tip();
        let addition = Addition {
            merger: worktree.merger(),
            head: onto,
            id,
            title,
            change: &candidate.change,
        };
        match addition.apply(config.method)? {
            ApplyOutcome::Added(landed_as) => {
                self.applied.push(AppliedCandidate { candidate, onto, landed_as });
                Ok(None)
            }
            not_added => Ok(Some((candidate, not_added))),
        }
    }

    pub fn candidates(&self) -> impl Iterator<Item = &Candidate> {
        self.applied.iter().map(|applied| &applied.candidate)
    }

    /// Returns the IDs of the batch's tasks, for people to read.
    pub fn names(&self) -> String {
        sample(&Vec::from_iter(self.candidates().map(|candidate| &candidate.submission.id)))
    }

    /// Returns an entry for the landing journal for each submission in the batch.
    pub fn journal_entries(&self) -> Vec<journal::JournalEntry> {
        let entry = |AppliedCandidate { candidate, landed_as, .. }: &AppliedCandidate| {
            journal::JournalEntry {
                id: candidate.submission.id.clone(),
                target: self.target.clone(),
                commit: candidate.change.commit,
                branch: candidate.submission.work.branch.clone(),
                landed_as: *landed_as,
            }
        };
        self.applied.iter().map(entry).collect()
    }
}

/// Runs the set-up and the check in a clean checkout of the commit. Returns why the commit fails,
/// or None if it passes. A failure of the machine is an error. `label` names the commit in the
/// progress messages.
pub fn test(
    commit: CommitId,
    label: &str,
    worktree: &mut LanderWorktree,
    config: &LanderConfig,
    control: &mut RunControl,
) -> Result<Option<String>> {
    control.tell(format!("testing {label}"));
    control.report(WorkerEvent::Status(format!("testing {label}")));
    if let Err(error) = worktree.check_out(commit) {
        return match LandingFailure::from_local_git(error, Culprit::Unclear) {
            LandingFailure { culprit: Culprit::Machine, error } => Err(error),
            LandingFailure { error, .. } => Ok(Some(masked(&error.message))),
        };
    }
    let log_name = format!("land.{}", control.cx.now().day());
    let set_up = config.setup.0.as_deref();
    InstalledFiles::unstash(&worktree.tree, set_up);
    let prepared = config.setup.prepare(
        &worktree.tree,
        &log_name,
        Some(config.time_limit),
        control,
        &|| Ok(()),
    )?;
    if prepared.failure.is_some() {
        return Ok(prepared.failure);
    }
    // What the set-up has installed is put aside after the check, for the next batch to reuse.
    let installed =
        set_up.map(|_| InstalledFiles::list(&worktree.tree, &prepared.included)).transpose()?;
    let command = shell(&config.check, worktree.folder());
    let check = run_logged(command, &log_name, Some(config.time_limit), control, || Ok(()))?;
    if let Some((installed, set_up)) = installed.zip(set_up) {
        installed.stash(&worktree.tree, set_up);
    }
    check.failure("the check")
}
