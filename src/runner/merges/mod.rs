//! Makes the ledger agree with the target branch: finishes the work that has reached it, and
//! reopens the work that it has lost. `plan::done` has the rule.

mod recent;
mod reverts;
mod survey;

use self::survey::TargetSurvey;
use super::target::TargetView;
use crate::git::{Repo, delivery, history};
use crate::ledger::Snapshot;
use crate::model::text::sample;
use crate::model::thread::CommentKind;
use crate::model::work::Delivery;
use crate::model::{Artifact, Note, Record, Time};
use crate::operation::prelude::*;
use crate::plan::Catalog;
use crate::plan::done::{self, Conclusion, Presence, TargetFacts};
use crate::services::threads::keep_note;
use crate::services::work_changes::{self, mark_finished};

/// A task whose code is on the target branch.
#[derive(Clone, Serialize)]
pub struct Merged {
    pub id: Id,
    /// The commit that brought the code to the target branch.
    pub commit: CommitId,
    #[serde(skip)]
    pub branch: Option<String>,
}

/// Work that stays in review.
#[derive(Serialize)]
pub struct Unmerged {
    pub id: Id,
    pub reason: String,
}

/// Landed work whose code the target no longer has.
#[derive(Clone, Serialize)]
pub struct Lost {
    pub id: Id,
    pub cause: String,
}

/// The result of comparing the ledger with the target branch.
#[derive(Default)]
pub struct Reconciled {
    pub merged: Vec<Merged>,
    pub reopened: Vec<Lost>,
    /// The work that stays in review, each with the reason.
    pub left: Vec<Unmerged>,
}

/// Which work to compare with the target.
#[derive(Clone, Copy, PartialEq)]
pub enum ReconcileScope {
    All,
    OnlyLanded,
}

/// One task's record, what the target shows of it, and the conclusion that follows.
struct JudgedTask<'f> {
    record: &'f Record,
    facts: TargetFacts,
    conclusion: Conclusion,
}

/// Marks as done the tasks whose code has been merged into the target branch, and reopens those
/// whose code has left it. `ledger` must have been read before `target`.
pub fn reconcile(
    cx: &Context,
    ledger: &Snapshot,
    target: &TargetView,
    scope: ReconcileScope,
    actor: &ActorArgs,
) -> Result<Reconciled> {
    let catalog = ledger.catalog()?;
    let mut survey = TargetSurvey::new(cx, ledger, &catalog, target)?;
    survey.deepen()?;
    let judged_tasks = judge_all(&survey, &catalog, scope)?;
    let with_conclusion = |is_wanted: fn(&Conclusion) -> bool| {
        Vec::from_iter(judged_tasks.iter().filter(|task| is_wanted(&task.conclusion)))
    };
    let to_reopen = with_conclusion(|it| matches!(it, Conclusion::Reopen(_)));
    let to_finish = with_conclusion(|it| matches!(it, Conclusion::Finish(_)));
    let unchanged = with_conclusion(|it| *it == Conclusion::Unchanged);
    let mut reconciled = Reconciled {
        reopened: reopen(cx, &to_reopen, target, actor)?,
        merged: finish(cx, &to_finish, target, actor)?,
        left: unchanged.into_iter().filter_map(JudgedTask::unmerged).collect(),
    };
    if scope == ReconcileScope::All {
        reconciled.merged.extend(end_tickets(cx, ledger, &survey, actor)?);
    }
    Ok(reconciled)
}

/// Returns the finished work that `reconcile` would reopen, and changes nothing.
pub fn find_lost(
    cx: &Context,
    ledger: &Snapshot,
    catalog: &Catalog,
    target: &TargetView,
) -> Result<Vec<Lost>> {
    let survey = TargetSurvey::new(cx, ledger, catalog, target)?;
    let lost = |task: JudgedTask| match task.conclusion {
        Conclusion::Reopen(loss) => {
            Some(Lost { id: task.record.id.clone(), cause: loss.describe(&target.name) })
        }
        _ => None,
    };
    Ok(judge_all(&survey, catalog, ReconcileScope::OnlyLanded)?
        .into_iter()
        .filter_map(lost)
        .collect())
}

/// Whether the ledger records any work as merged, so that the target could have lost some.
pub fn has_landed_work(catalog: &Catalog) -> bool {
    catalog
        .all()
        .iter()
        .any(|summary| summary.record.done.as_ref().is_some_and(|done| done.merged_as.is_some()))
}

/// Gathers what the target shows of the tasks in `scope`, and concludes for each whether to finish
/// it, reopen it or leave it.
fn judge_all<'c>(
    survey: &TargetSurvey<'c, '_>,
    catalog: &'c Catalog,
    scope: ReconcileScope,
) -> Result<Vec<JudgedTask<'c>>> {
    let mut all = survey.landed_work_facts()?;
    if scope == ReconcileScope::All {
        survey.add_open_work_facts(&mut all)?;
    }
    let judged = |record: &'c Record| {
        let facts = *all.get(&record.id)?;
        Some(JudgedTask { record, facts, conclusion: done::judge(record, &facts) })
    };
    Ok(catalog.all().iter().filter_map(|summary| judged(&summary.record)).collect())
}

/// Marks the tasks as finished by a merge, and ends their claims, in one ledger write. Each is
/// judged again on the current ledger first. Returns those that it finished.
fn finish(
    cx: &Context,
    judged_tasks: &[&JudgedTask],
    target: &TargetView,
    actor: &ActorArgs,
) -> Result<Vec<Merged>> {
    update_tasks(cx, judged_tasks, actor, finishing_change, |edit, task| {
        let Some((mut artifact, Conclusion::Finish(commit))) = task.judge_again(edit)? else {
            return Ok(None);
        };
        let id = artifact.id().clone();
        let branch = artifact.record().in_review().and_then(|review| review.branch.clone());
        let done = task.finished_work(cx.repo(), edit, artifact.record(), commit, target)?;
        mark_finished(&mut artifact, &done)?;
        if !save_if_it_fits(edit, &mut artifact)? {
            return Ok(None);
        }
        if edit.slot_before(&id)?.live().is_some() {
            edit.tx.end_claim(&id);
        }
        Ok(Some(Merged { id, commit, branch }))
    })
}

/// Returns the ledger change that records these tasks or tickets as finished by a merge.
fn finishing_change(finished: Vec<Merged>) -> Change<Vec<Merged>> {
    let ids = Vec::from_iter(finished.iter().map(|merged| &merged.id));
    Change::new(Action::Merge, format!("finish {}, as merged", sample(&ids)), finished)
}

/// Reopens the tasks whose code the target has lost, and puts them on hold, in one ledger write.
/// Each is judged again on the current ledger first. Returns those that it reopened.
fn reopen(
    cx: &Context,
    judged_tasks: &[&JudgedTask],
    target: &TargetView,
    actor: &ActorArgs,
) -> Result<Vec<Lost>> {
    let reopening_change = |reopened: Vec<Lost>| {
        let ids = Vec::from_iter(reopened.iter().map(|lost| &lost.id));
        let subject = format!("reopen {}, whose code {} has lost", sample(&ids), target.name);
        Change::new(Action::Update, subject, reopened)
    };
    update_tasks(cx, judged_tasks, actor, reopening_change, |edit, task| {
        let Some((mut artifact, Conclusion::Reopen(loss))) = task.judge_again(edit)? else {
            return Ok(None);
        };
        let cause = loss.describe(&target.name);
        let note = Note::truncated(&cause);
        work_changes::reopen_as_lost(edit, &mut artifact, &note)?;
        if !save_if_it_fits(edit, &mut artifact)? {
            return Ok(None);
        }
        keep_note(edit, artifact.id(), CommentKind::Hold, Some(&note))?;
        Ok(Some(Lost { id: artifact.id().clone(), cause }))
    })
}

/// Calls `update` for each task in one ledger write, and returns its results. `update` returns None
/// for a task that it skips, and `into_change` gives the write its action and subject. With no
/// tasks, no write is begun.
fn update_tasks<T>(
    cx: &Context,
    judged_tasks: &[&JudgedTask],
    actor: &ActorArgs,
    into_change: impl Fn(Vec<T>) -> Change<Vec<T>>,
    update: impl Fn(&mut LedgerEdit, &JudgedTask) -> Result<Option<T>>,
) -> Result<Vec<T>> {
    if judged_tasks.is_empty() {
        return Ok(Vec::new());
    }
    let written = cx.write(actor, None, |edit| {
        let mut updated = Vec::new();
        for task in judged_tasks {
            updated.extend(update(edit, task)?);
        }
        Ok(into_change(updated))
    })?;
    Ok(written.answer)
}

/// Saves the artifact, or only warns if its header is too large, so that one task does not block
/// the others. Returns whether it was saved.
fn save_if_it_fits(edit: &mut LedgerEdit, artifact: &mut Artifact) -> Result<bool> {
    if artifact.is_within_limits() {
        return edit.save_quietly(artifact);
    }
    edit.warn(format!("the header of {} is full, so its state cannot change", artifact.id()));
    Ok(false)
}

impl JudgedTask<'_> {
    /// Says why the work stays in review, if it is in review.
    fn unmerged(&self) -> Option<Unmerged> {
        let reason = match self.facts.submission? {
            _ if self.record.in_review()?.commit.is_none() => {
                "it has no code, and no commit closes it"
            }
            Presence::There(_) => "it was reopened after that code was merged",
            Presence::Reverted => "it was merged, and then reverted",
            Presence::Absent => "the branch does not have all of its changes",
            Presence::Unknown => "neither this clone nor the remote has its commit",
        };
        Some(Unmerged { id: self.record.id.clone(), reason: reason.into() })
    }

    /// Loads the task and judges it as it is now, since the ledger may have moved while the code
    /// was searched. Returns None if the task is gone, or its recorded landing has changed.
    fn judge_again(&self, edit: &mut LedgerEdit) -> Result<Option<(Artifact, Conclusion)>> {
        let id = &self.record.id;
        let landed = |record: &Record| record.done.as_ref().map(|done| done.merged_as);
        let Some(found) =
            edit.ledger().find(id)?.filter(|found| landed(found.record()) == landed(self.record))
        else {
            return Ok(None);
        };
        let is_same_submission = found.record().in_review() == self.record.in_review();
        let submission = self.facts.submission.filter(|_| is_same_submission);
        let conclusion = done::judge(found.record(), &TargetFacts { submission, ..self.facts });
        Ok(Some((edit.load(id)?.artifact, conclusion)))
    }

    /// Builds the `done` record for a task that `commit` has finished, from its earlier landing or
    /// its submission, if it has one. The record says if the merged code is not what was submitted.
    fn finished_work(
        &self,
        repo: &Repo,
        edit: &LedgerEdit,
        record: &Record,
        commit: CommitId,
        target: &TargetView,
    ) -> Result<Delivery> {
        let header = record.work();
        let lost = header.reopened.as_ref().and_then(|reopened| reopened.work.as_deref());
        let restored = lost.filter(|work| work.merged_as == Some(commit));
        let holder = edit.slot_before(&record.id)?.live().map(|claim| claim.agent_id.clone());
        let unsubmitted = Delivery::new(holder.unwrap_or(edit.who().name), edit.now());
        let is_other_code = header.review.as_ref().is_some_and(|work| {
            let is_there = record.in_review() == self.record.in_review()
                && matches!(self.facts.submission, Some(Presence::There(_)));
            // A squash may have the submitted change, and more.
            let is_copy = work.commit.is_some_and(|own| !history::contains(repo, commit, own));
            let has_more = || {
                delivery::lines_of_commit(repo, commit)
                    .is_some_and(|lines| !work.may_have_lines(&lines))
            };
            !is_there || (is_copy && has_more())
        });
        let work = restored.or(header.review.as_ref()).cloned().unwrap_or(unsubmitted);
        Ok(Delivery {
            at: edit.now(),
            commit: work.commit.or(Some(commit)),
            merged_as: Some(commit),
            was_replaced: work.was_replaced.or(is_other_code.then_some(true)),
            target: Some(target.name.clone()),
            ..work
        })
    }
}

/// Ends the claim on each outside ticket that a commit closes, and returns those tickets. A ticket
/// has nothing but its claim, and a commit from before that claim does not end it.
fn end_tickets(
    cx: &Context,
    ledger: &Snapshot,
    survey: &TargetSurvey,
    actor: &ActorArgs,
) -> Result<Vec<Merged>> {
    let is_ended = |ledger: &Snapshot, id: &Id, closed_at: Time| -> Result<bool> {
        let slot = ledger.slot(id, cx.now())?;
        Ok(slot.live().is_some_and(|claim| claim.claimed_at <= closed_at) && !ledger.exists(id)?)
    };
    let mut closed = Vec::new();
    for id in survey.recent.closed_ids().filter(|id| matches!(id, Id::Other(_))) {
        if let Some(commit) = survey.recent.closing(id)
            && is_ended(ledger, id, commit.committed_at)?
        {
            closed.push((id, commit));
        }
    }
    if closed.is_empty() {
        return Ok(Vec::new());
    }
    closed.sort_by_key(|(id, _)| *id);
    let written = cx.write(actor, None, |edit| {
        let mut ended = Vec::new();
        for &(id, commit) in &closed {
            if is_ended(edit.ledger(), id, commit.committed_at)? {
                edit.refresh_afterwards(id, None);
                edit.tx.end_claim(id);
                ended.push(Merged { id: id.clone(), commit: commit.id, branch: None });
            }
        }
        Ok(finishing_change(ended))
    })?;
    Ok(written.answer)
}
