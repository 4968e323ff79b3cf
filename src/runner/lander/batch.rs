//! One batch: the submissions that are applied together, and the check that they must pass.

use super::apply::{Addition, Outcome};
use super::config::LanderConfig;
use super::failure::{Failure, Owner};
use super::journal;
use super::worktree::LanderWorktree;
use crate::git::worktree::Installed;
use crate::model::text::sample;
use crate::model::{CommitId, Error, ErrorCode, Result};
use crate::plan::landing::CodeFacts;
use crate::plan::own_commits::OwnCommits;
use crate::runner::control::RunControl;
use crate::runner::events::WorkerEvent;
use crate::runner::log::{Log, masked};
use crate::runner::program::{Exit, Output, Program, shell};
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
    /// The commit on which it was put, and the one that it made.
    pub onto: CommitId,
    pub landed_as: CommitId,
}

pub struct Batch {
    /// The name and the tip of the target branch.
    pub target: String,
    pub base: CommitId,
    /// Whether that tip is the remote's, and not that of this clone's own branch.
    pub is_on_remote_tip: bool,
    pub applied: Vec<AppliedCandidate>,
}

impl Batch {
    pub fn on(target: &TargetView) -> Self {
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

    /// Applies a candidate on top. If it does not fit, the batch stays as it was, and the candidate
    /// comes back with the reason.
    pub fn add(
        &mut self,
        worktree: &LanderWorktree,
        candidate: Candidate,
        config: &LanderConfig,
    ) -> Result<Option<(Candidate, Outcome)>> {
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
            Outcome::Added(landed_as) => {
                self.applied.push(AppliedCandidate { candidate, onto, landed_as });
                Ok(None)
            }
            misfit => Ok(Some((candidate, misfit))),
        }
    }

    pub fn candidates(&self) -> impl Iterator<Item = &Candidate> {
        self.applied.iter().map(|applied| &applied.candidate)
    }

    /// Returns its IDs, for people to read.
    pub fn names(&self) -> String {
        sample(&Vec::from_iter(self.candidates().map(|candidate| &candidate.submission.id)))
    }

    pub fn journal_entries(&self) -> Vec<journal::Entry> {
        let entry =
            |AppliedCandidate { candidate, landed_as, .. }: &AppliedCandidate| journal::Entry {
                id: candidate.submission.id.clone(),
                target: self.target.clone(),
                commit: candidate.change.commit,
                branch: candidate.submission.work.branch.clone(),
                landed_as: *landed_as,
            };
        self.applied.iter().map(entry).collect()
    }
}

/// Runs the check in a clean checkout of the commit. Returns the failure, if the commit has one.
/// A failure of the machine is an error.
pub fn test(
    commit: CommitId,
    what: &str,
    worktree: &mut LanderWorktree,
    config: &LanderConfig,
    control: &mut RunControl,
) -> Result<Option<String>> {
    control.tell(format!("testing {what}"));
    control.report(WorkerEvent::Status(format!("testing {what}")));
    if let Err(error) = worktree.check_out(commit) {
        return match Failure::of_local_git(error, Owner::Unclear) {
            Failure { owner: Owner::Machine, error } => Err(error),
            Failure { error, .. } => Ok(Some(masked(&error.message))),
        };
    }
    let log_name = format!("land.{}", control.cx.now().day());
    let set_up = config.setup.0.as_deref();
    Installed::bring_back(&worktree.tree, set_up);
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
    let installed =
        set_up.map(|_| Installed::list(&worktree.tree, &prepared.included)).transpose()?;
    let log = Log::open(control.cx, &log_name)?;
    let program = Program {
        command: shell(&config.check, worktree.folder()),
        time_limit: Some(config.time_limit),
        output: Output::Logged(&log),
    };
    let exit = program.run(control, || Ok(()))?;
    if let Some((installed, set_up)) = installed.zip(set_up) {
        installed.put_aside(&worktree.tree, set_up);
    }
    match exit {
        Exit::SUCCESS => Ok(None),
        Exit::Stopped(_) => Err(Error::new(ErrorCode::Cancelled, "interrupted", "")),
        exit => Ok(Some(log.explain(&format!("the check {exit}")))),
    }
}
