//! What failed checks have shown, and so which pieces to test next.

use std::time::Duration;

use crate::model::{CommitId, Id};
use crate::runner::queue::Submission;

const MOST_IN_A_BATCH: usize = 8;
/// A branch may be red for a cause outside the code, which passes.
const RED_FOR: Duration = Duration::from_secs(5 * 60);

#[derive(Default)]
pub struct Bisect {
    /// What is left of a batch that failed.
    suspects: Vec<Id>,
    red: Option<Red>,
}

/// The default branch fails by itself.
struct Red {
    tip: CommitId,
    since: Duration,
    /// The commits that do not mend it.
    tried: Vec<CommitId>,
}

impl Bisect {
    /// The next batch on top of `tip`. It is empty if nothing is worth testing.
    pub fn choose<'p>(
        &mut self,
        line: &'p [Submission],
        tip: CommitId,
        uptime: Duration,
    ) -> Vec<&'p Submission> {
        self.red.take_if(|red| red.tip != tip || uptime - red.since > RED_FOR);
        if let Some(red) = &self.red {
            let is_untried = |submission: &&Submission| {
                !red.tried.iter().any(|commit| Some(*commit) == submission.work.commit)
            };
            return line.iter().filter(is_untried).take(1).collect();
        }
        let suspects: Vec<&Submission> =
            line.iter().filter(|submission| self.suspects.contains(&submission.id)).collect();
        match suspects.len() {
            0 => line.iter().take(MOST_IN_A_BATCH).collect(),
            all => suspects.into_iter().take(all.div_ceil(2)).collect(),
        }
    }

    pub fn suspect(&mut self, batch: &[Submission]) {
        self.suspects = batch.iter().map(|submission| submission.id.clone()).collect();
    }

    /// The culprit is found, so the others are as good as any.
    pub fn acquit_the_rest(&mut self) {
        self.suspects.clear();
    }

    pub fn is_red(&self) -> bool {
        self.red.is_some()
    }

    /// `tip` fails alone, and with this piece too.
    pub fn note_red(&mut self, tip: CommitId, submission: &Submission, uptime: Duration) {
        self.suspects.clear();
        let red = self.red.get_or_insert(Red { tip, since: uptime, tried: Vec::new() });
        red.tried.extend(submission.work.commit);
    }
}
