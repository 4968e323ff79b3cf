//! The report that a run returns: which tasks it finished, submitted or failed.

use crate::ledger::Snapshot;
use crate::model::usage::Usage;
use crate::operation::prelude::*;
use crate::ops::history::log::summary::WorkSummary;
use crate::runner::events::AttemptResult;

/// The tasks that a run attempted, grouped by how their last attempt ended.
#[derive(Default, Serialize)]
pub struct RunReport {
    pub finished: Vec<Id>,
    pub submitted: Vec<Id>,
    pub failed: Vec<Id>,
    /// The tasks that the command released itself, without finishing them.
    pub handed_on: Vec<Id>,
    /// The exit code of the last command that failed.
    pub exit_code: u8,
    /// What this run's coding agents have used, if it had any.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub usage: Option<Usage>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_budget_spent: bool,
    /// What the whole team did meanwhile. Only `--jobs` gives it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub summary: Option<WorkSummary>,
}

impl RunReport {
    /// Files the task under the result of this attempt, in place of any earlier result.
    pub fn record_attempt(&mut self, AttemptResult { id, exit_code, action }: AttemptResult) {
        for list in [&mut self.finished, &mut self.submitted, &mut self.failed, &mut self.handed_on]
        {
            list.retain(|earlier| *earlier != id);
        }
        match (exit_code, action) {
            (0, Action::Finish | Action::Merge) => self.finished.push(id),
            (0, Action::Submit) => self.submitted.push(id),
            (0, _) => self.handed_on.push(id),
            _ => {
                self.exit_code = exit_code;
                self.failed.push(id);
            }
        }
    }

    /// Corrects the lists and the exit code by the ledger's current state. Another worker may have
    /// done what failed here, and what was submitted may have landed. For a run that `repeats`,
    /// work that has ended up on hold counts as failed.
    pub fn bring_up_to_date(&mut self, ledger: &Snapshot, repeats: bool) {
        let record = |id: &Id| Some(ledger.find(id).ok()??.record().clone());
        self.failed.retain(|id| {
            record(id).is_none_or(|record| {
                record.done.is_none()
                    && record.in_review().is_none()
                    && !record.status.is_terminal()
            })
        });
        if repeats {
            let is_held =
                |id: &mut Id| record(id).is_some_and(|record| record.work().hold.is_some());
            self.failed.extend(self.submitted.extract_if(.., is_held));
            self.failed.extend(self.handed_on.extract_if(.., is_held));
        }
        if self.summary.is_some() {
            let is_done = |id: &mut Id| record(id).is_some_and(|record| record.done.is_some());
            self.finished.extend(self.submitted.extract_if(.., is_done));
        }
        if self.failed.is_empty() {
            self.exit_code = 0;
        } else if self.exit_code == 0 {
            self.exit_code = 1;
        }
    }
}

// Without a summary, stdout belongs to the command. The run has reported its progress on stderr.
renders!(RunReport, |report, out| match &report.summary {
    Some(summary) => summary.render(out),
    None => out.is_document = true,
});
