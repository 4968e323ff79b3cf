//! Records what became of each submission, and tells the operator and the hook.

use super::config::LanderConfig;
use super::journal::{self, JournalEntry, LandingStatus};
use crate::git::{history, worktree};
use crate::ledger::Snapshot;
use crate::model::Note;
use crate::model::work::WorkHeader;
use crate::operation::prelude::*;
use crate::plan::landing::{Defect, WaitReason, Waits};
use crate::runner::control::RunControl;
use crate::runner::hook::HookEvent;
use crate::runner::merges::{Lost, Merged, Reconciled};
use crate::runner::queue::Submission;
use crate::runner::queue_notes::QueueNote;
use crate::runner::remote::{RemoteBranches, is_run_branch};
use crate::services::failed_attempts::{self, gist};

/// What a lander has done.
#[derive(Default, Serialize)]
pub struct LandReport {
    pub landed: Vec<Merged>,
    /// The work that was on the target already.
    pub merged: Vec<Merged>,
    pub reopened: Vec<Lost>,
    pub sent_back: Vec<SentBack>,
    /// How many times a commit was tested.
    pub checks: usize,
    /// Why the target branch fails the check by itself, if it does.
    pub red: Option<String>,
    /// Why submissions were passed over, where only the lander could know.
    #[serde(skip)]
    pub waits: Waits,
}

/// A submission that the lander returned for more work.
#[derive(Serialize)]
pub struct SentBack {
    pub id: Id,
    pub cause: String,
    /// Whether the task was also put on hold.
    pub held: bool,
}

/// Records and announces what becomes of each submission, and builds the lander's report.
pub struct Recorder<'r, 'c> {
    config: &'r LanderConfig,
    pub control: &'r mut RunControl<'c>,
    pub report: LandReport,
}

impl<'r, 'c> Recorder<'r, 'c> {
    pub fn new(config: &'r LanderConfig, control: &'r mut RunControl<'c>) -> Self {
        Self { config, control, report: LandReport::default() }
    }

    /// Announces the work that was found merged or lost, and adds it to the report.
    pub fn note_reconciled(&mut self, reconciled: Reconciled) {
        self.config.hook.announce_all(self.control, &reconciled);
        self.report.merged.extend(reconciled.merged);
        self.report.reopened.extend(reconciled.reopened);
    }

    /// Records why a submission waits, which perhaps only the lander can know. The reason is
    /// reported only if it is new.
    pub fn note_wait(&mut self, id: &Id, wait: WaitReason) {
        if self.report.waits.get(id) != Some(&wait) {
            self.control.tell(format!("{id} waits: {wait}"));
            self.report.waits.insert(id.clone(), wait);
        }
    }

    /// Announces a landing, deletes the local branch that `run` made for it, and takes it out of
    /// the journal.
    pub fn note_landed(&mut self, entry: &JournalEntry) -> Result<()> {
        let JournalEntry { id, target, commit, branch, landed_as } = entry;
        let cx = self.control.cx;
        self.control.tell(format!("landed {id} on {target} as {}", landed_as.short()));
        if let Some(branch) = branch.as_ref().filter(|branch| is_run_branch(branch, id))
            && history::branch_tip(cx.repo(), branch) == Some(*commit)
        {
            let _ = worktree::set_branch(cx.repo(), branch, None);
        }
        QueueNote::NeedsItsBase.note(cx, *commit, false);
        self.config.hook.announce(self.control, HookEvent::Landed, id, branch.as_deref());
        self.report.waits.remove(id);
        self.report.landed.push(Merged {
            id: id.clone(),
            commit: *landed_as,
            branch: branch.clone(),
        });
        journal::update(cx, |entries| entries.retain(|other| other.id != *id))
    }

    /// Warns if the landed submission's branch has commits that did not land with it.
    pub fn warn_of_later_commits(&self, entry: &JournalEntry, branches: &RemoteBranches) {
        let Some(branch) = &entry.branch else { return };
        let local =
            || history::branch_tip(self.control.cx.repo(), branch).filter(|_| !branches.is_known());
        if branches.tip(branch).or_else(local).is_some_and(|tip| tip != entry.commit)
            && *branch != entry.target
        {
            let id = &entry.id;
            let commit = entry.commit.short();
            self.control.tell(format!("the branch {branch} has moved on since {id} was submitted as {commit}; what it gained has not landed"));
        }
    }

    /// Announces each landing in the journal that the ledger has recorded, and keeps only the
    /// entries that are still in doubt. Returns whether it announced any.
    pub fn settle_journal(&mut self, ledger: &Snapshot) -> Result<bool> {
        let cx = self.control.cx;
        let mut landed = journal::read(cx);
        landed.retain(|entry| entry.status(ledger) == LandingStatus::Landed);
        landed.iter().try_for_each(|entry| self.note_landed(entry))?;
        journal::update(cx, |entries| {
            entries.retain(|entry| entry.status(ledger) == LandingStatus::InDoubt)
        })?;
        Ok(!landed.is_empty())
    }

    /// Sends a submission back with the cause, unless the task has moved on meanwhile.
    pub fn send_back(&mut self, submission: &Submission, cause: &str) -> Result<()> {
        self.send_back_with(failed_attempts::report, submission, cause)
    }

    /// Sends a submission back for a defect. A conflict is recorded as such, since it only means
    /// that other work landed first.
    pub fn send_back_for(&mut self, defect: &Defect, submission: &Submission) -> Result<()> {
        let record_failure = match defect {
            Defect::Conflicts(_) => failed_attempts::report_conflict,
            _ => failed_attempts::report,
        };
        self.send_back_with(record_failure, submission, &defect.to_string())
    }

    /// Sends a submission back by calling `record_failure` in a ledger write, and reports that.
    /// Does nothing if the task has been claimed or its submission has changed meanwhile.
    fn send_back_with(
        &mut self,
        record_failure: fn(&mut LedgerEdit, &Id, &Note) -> Result<WorkHeader>,
        submission: &Submission,
        cause: &str,
    ) -> Result<()> {
        let Submission { id, work, .. } = submission;
        let note = Note::truncated(cause);
        let written = self.control.cx.write(&self.config.actor, None, |edit| {
            let is_same = edit
                .ledger()
                .find(id)?
                .is_some_and(|found| found.record().in_review() == Some(work));
            if !is_same || edit.slot_before(id)?.live().is_some() {
                return Ok(Change::nothing(None));
            }
            let header = record_failure(edit, id, &note)?;
            Ok(Change::new(Action::Comment, format!("send {id} back"), Some(header.hold.is_some())))
        })?;
        let Some(held) = written.answer else { return Ok(()) };
        let verb = if held { "held" } else { "sent back" };
        self.control.tell(format!("{verb} {id}: {}", gist(cause)));
        if held {
            self.config.hook.announce(self.control, HookEvent::Held, id, work.branch.as_deref());
        }
        self.report.waits.remove(id);
        self.report.sent_back.push(SentBack { id: id.clone(), cause: cause.into(), held });
        Ok(())
    }
}
