//! Tracks what failed checks and refused pushes have shown, to choose which submissions to try
//! next.

use std::collections::HashSet;
use std::time::Duration;

use crate::model::{CommitId, Error, Id};
use crate::runner::queue::Submission;

const MOST_IN_A_BATCH: usize = 8;
/// How long a target counts as failing after its last check. The cause may be outside the code, and
/// temporary.
const FAILING_FOR: Duration = Duration::from_secs(5 * 60);

/// Narrows a failed batch down to the submission that is at fault.
#[derive(Default)]
pub struct Bisect {
    /// The tasks of a failed batch among which the culprit is still sought.
    suspects: Vec<Id>,
    failing_target: Option<FailingTarget>,
}

/// A tip of the target branch that fails the check by itself.
struct FailingTarget {
    tip: CommitId,
    /// The clock's uptime when a check on that tip last failed.
    last_seen: Duration,
    /// The submitted commits that were tested on that tip, and do not repair it.
    tried: Vec<CommitId>,
}

impl Bisect {
    /// Reduces `queue` to the submissions that are worth testing on `tip`, and returns how many to
    /// test at once: one on a failing target, half of the suspects during a search, and otherwise a
    /// full batch.
    pub fn narrow(
        &mut self,
        queue: &mut Vec<Submission>,
        tip: CommitId,
        uptime: Duration,
    ) -> usize {
        self.failing_target.take_if(|red| red.tip != tip || uptime - red.last_seen > FAILING_FOR);
        if let Some(red) = &self.failing_target {
            queue.retain(|submission| {
                submission.work.commit.is_none_or(|commit| !red.tried.contains(&commit))
            });
            return 1;
        }
        self.suspects.retain(|id| queue.iter().any(|submission| submission.id == *id));
        if self.suspects.is_empty() {
            return MOST_IN_A_BATCH;
        }
        queue.retain(|submission| self.suspects.contains(&submission.id));
        queue.len().div_ceil(2)
    }

    /// Starts or narrows the search, with the tasks of a batch that has failed.
    pub fn set_suspects(&mut self, ids: impl Iterator<Item = Id>) {
        self.suspects = ids.collect();
    }

    /// Ends the search, as when the culprit is found. Returns whether one was under way.
    pub fn end_search(&mut self) -> bool {
        !std::mem::take(&mut self.suspects).is_empty()
    }

    /// Whether the target branch is known to fail the check by itself.
    pub fn is_target_failing(&self) -> bool {
        self.failing_target.is_some()
    }

    /// Notes that `tip` fails alone, and with this submitted commit too.
    pub fn note_failing_target(&mut self, tip: CommitId, tried: CommitId, uptime: Duration) {
        self.suspects.clear();
        let red = self.failing_target.get_or_insert(FailingTarget {
            tip,
            last_seen: uptime,
            tried: Vec::new(),
        });
        red.last_seen = uptime;
        red.tried.push(tried);
    }
}

/// Pushes that the host refused without saying whose fault that was.
///
/// A host that then takes other work on the same branch has refused those submissions, and not the
/// branch. Until it does, a submission that was refused alone is only set aside.
#[derive(Default)]
pub struct Refusals {
    /// The submitted commits that were in a refused push.
    refused: HashSet<CommitId>,
    /// The refused commits after whose refusal the host has accepted another push.
    singled_out: HashSet<CommitId>,
    /// The submissions that were refused alone, each with the refusal and its time.
    pub set_aside: Vec<(Submission, Error, Duration)>,
}

impl Refusals {
    /// Records the submitted commits of a push that the host refused.
    pub fn note(&mut self, commits: impl Iterator<Item = CommitId>) {
        self.refused.extend(commits);
    }

    /// Whether the host refused a push with this commit, and has accepted another push since.
    pub fn is_singled_out(&self, commit: CommitId) -> bool {
        self.singled_out.contains(&commit)
    }

    pub fn is_set_aside(&self, submission: &Submission) -> bool {
        self.set_aside.iter().any(|(other, ..)| other == submission)
    }

    /// Notes that the host has accepted a push. Returns the submissions that were set aside, which
    /// this shows to be at fault.
    pub fn note_success(&mut self) -> Vec<(Submission, Error, Duration)> {
        self.singled_out.extend(self.refused.drain());
        std::mem::take(&mut self.set_aside)
    }
}
