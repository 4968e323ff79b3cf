//! What a run has done.

use crate::ledger::Snapshot;
use crate::operation::prelude::*;
use crate::ops::history::log::summary::WorkSummary;
use crate::runner::events::Ended;

#[derive(Default, Serialize)]
pub struct RunReport {
    pub finished: Vec<Id>,
    pub submitted: Vec<Id>,
    pub failed: Vec<Id>,
    /// The command released these itself, without finishing them.
    pub handed_on: Vec<Id>,
    /// That of the last command that failed.
    pub exit_code: u8,
    /// What the whole team did meanwhile. Only `--jobs` gives it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub summary: Option<WorkSummary>,
}

impl RunReport {
    pub fn note(&mut self, Ended { id, exit_code, action }: Ended) {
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

    /// Another worker may have done what failed here, and what was submitted may have landed.
    /// For a run that `repeats`, work that has ended up on hold counts as failed.
    pub fn bring_up_to_date(&mut self, ledger: &Snapshot, repeats: bool) {
        let record = |id: &Id| Some(ledger.find(id).ok()??.record().clone());
        self.failed.retain(|id| {
            record(id).is_none_or(|now| {
                now.done.is_none() && now.in_review().is_none() && !now.status.is_terminal()
            })
        });
        if repeats {
            let is_held = |id: &mut Id| record(id).is_some_and(|now| now.work().hold.is_some());
            self.failed.extend(self.submitted.extract_if(.., is_held));
            self.failed.extend(self.handed_on.extract_if(.., is_held));
        }
        if self.summary.is_some() {
            let is_done = |id: &mut Id| record(id).is_some_and(|now| now.done.is_some());
            self.finished.extend(self.submitted.extract_if(.., is_done));
        }
        if self.failed.is_empty() {
            self.exit_code = 0;
        } else if self.exit_code == 0 {
            self.exit_code = 1;
        }
    }
}

// Without a summary, stdout is the command's. The run has told its story on stderr as it went.
renders!(RunReport, |ran, page| match &ran.summary {
    Some(summary) => summary.render(page),
    None => page.is_document = true,
});
