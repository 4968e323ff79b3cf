//! Lists the work in review in the order in which it lands, and gathers the facts about each
//! submission's code. `plan::landing` decides from those facts whether it may land.

use std::cell::OnceCell;

use super::inspector::Inspector;
use super::ownership::{CommitOwners, CommitOwnership};
use super::program::check_command;
use super::queue_notes::QueueNote;
use super::remote;
use super::target::{Target, TargetView};
use crate::git::tree_diff::{Missing, TreeDiff};
use crate::git::{Repo, conflicts, history, presence};
use crate::ledger::Snapshot;
use crate::model::text::one_line;
use crate::model::work::Delivery;
use crate::model::{CommitId, Id, Result, Settings};
use crate::operation::context::Context;
use crate::plan::Catalog;
use crate::plan::commit_message::{closed_ids, is_worded_as_revert};
use crate::plan::done::Presence;
use crate::plan::inspection::{Findings, TaskFiles};
use crate::plan::landing::{CodeFacts, Defect, LandingRule, Waits};
use crate::plan::own_commits::OwnCommits;
use crate::plan::urgency::WaitGraph;

/// A filter for the submissions that a lander takes.
#[derive(Clone, Default)]
pub struct Selection {
    /// The tasks to take. An empty list selects every task.
    pub ids: Vec<Id>,
    /// Whether to take only what `run` submitted. A fleet never merges a person's open pull
    /// request.
    pub only_by_run: bool,
}

/// A task's work in review.
#[derive(Clone, PartialEq)]
pub struct Submission {
    pub id: Id,
    pub title: String,
    pub work: Delivery,
}

impl Selection {
    /// Selects everything that `run` has submitted.
    pub fn for_fleet() -> Self {
        Self { ids: Vec::new(), only_by_run: true }
    }

    /// Returns the selected submissions: the most urgent first, and then the longest in review.
    pub fn submissions(&self, catalog: &Catalog) -> Vec<Submission> {
        let mut found = Vec::new();
        for (at, record) in catalog.all().iter().map(|summary| &summary.record).enumerate() {
            let Some(work) = record.in_review() else { continue };
            let is_named = self.ids.is_empty() || self.ids.contains(&record.id);
            if is_named && (!self.only_by_run || work.by_run == Some(true)) {
                let title = one_line(&record.title);
                found.push((at, Submission { id: record.id.clone(), title, work: work.clone() }));
            }
        }
        if found.len() > 1 {
            let urgencies = WaitGraph::new(catalog).urgencies();
            found.sort_by_key(|(at, submission)| (urgencies[*at], submission.work.at));
        }
        found.into_iter().map(|(_, submission)| submission).collect()
    }
}

/// What the code's history shows of one submission.
#[derive(Default)]
pub struct ExaminedSubmission {
    pub facts: CodeFacts,
    /// The submission's own commits, or None if this clone cannot tell which they are.
    pub change: Option<OwnCommits>,
    /// Whether the target has the submission's change already.
    pub is_merged: bool,
    /// Whether one of the submission's commits says that it reverts something.
    pub is_revert: bool,
}

/// Examines submissions against one view of the target.
pub struct Examiner<'e> {
    cx: &'e Context,
    catalog: &'e Catalog,
    target: &'e TargetView<'e>,
    owners: OnceCell<CommitOwners<'e>>,
    settings: Settings,
    /// The command that the submissions must pass, if the caller knows it.
    check: Option<String>,
}

impl<'e> Examiner<'e> {
    /// Creates an examiner. Without `check`, the clone's configured check is used.
    pub fn new(
        cx: &'e Context,
        rule: LandingRule<'e>,
        target: &'e TargetView<'e>,
        check: Option<&String>,
    ) -> Result<Self> {
        let settings = rule.ledger.settings()?;
        let check = check_command(cx, check)?;
        Ok(Self { cx, catalog: rule.catalog, target, owners: OnceCell::new(), settings, check })
    }

    fn repo(&self) -> &'e Repo {
        self.cx.repo()
    }

    /// Says what to do about objects that a partial clone lacks: fetch them only if the remote has
    /// answered.
    fn missing_objects(&self) -> Missing {
        if self.target.branches.is_known() { Missing::Fetch } else { Missing::GiveUp }
    }

    /// Gathers the facts about a submission's code that decide whether it may land. Conflicts are
    /// left out, since the lander learns of them from the merge itself. The submission's branch
    /// must have been fetched.
    pub fn examine(&self, submission: &Submission) -> Result<ExaminedSubmission> {
        let Submission { id, work, .. } = submission;
        let repo = self.repo();
        let tip = self.target.tip;
        let mut examined = ExaminedSubmission::default();
        examined.facts.target = Some(self.target.name.clone());
        let Some(commit) = work.commit else { return Ok(examined) };
        if work.target.as_ref().is_some_and(|name| *name != self.target.name) {
            return Ok(examined);
        }
        let is_in_clone = self.target.branches.obtain(work)?.is_some();
        examined.facts.is_missing_from_remote =
            self.is_missing_from_remote(work, commit, is_in_clone)?;
        if !is_in_clone || history::is_cut_between(repo, tip, commit) {
            return Ok(examined);
        }

        let owners = self.owners.get_or_init(|| CommitOwners::new(repo, self.catalog, self.target));
        let CommitOwnership { change, builds_on, shared_with, contained_in, left_out } =
            owners.attribute_submission(id, work, commit)?;
        let presence = presence::find(repo, tip, work, None);
        examined.is_merged = matches!(presence, Presence::There(_));
        let findings = if examined.is_merged {
            Findings::default()
        } else {
            self.inspect(submission, &change)
        };
        examined.facts.defect =
            self.defect(id, &change, presence).or(findings.refusal().map(Defect::Unfit));
        examined.facts.concern = findings.concern();
        examined.facts.needs_its_base = !builds_on.is_empty() && self.touches_its_base(&change);
        examined.facts.builds_on = builds_on;
        examined.facts.shares_commits_with = shared_with;
        examined.facts.contained_in = contained_in;
        examined.facts.leaves_commits_out = !left_out.is_empty();
        for own in change.own_ids() {
            let message = history::details(repo, own)?.message;
            examined.facts.closes.extend(closed_ids(&message).filter(|other| other != id));
            examined.is_revert |= is_worded_as_revert(&message);
        }
        examined.change = Some(change);
        Ok(examined)
    }

    /// Looks for problems in the submission's commits, such as secrets or edits to protected files.
    fn inspect(&self, submission: &Submission, change: &OwnCommits) -> Findings {
        let reserved = submission.work.files.as_deref().unwrap_or_default();
        let files = TaskFiles::new(self.catalog.get(&submission.id), reserved);
        Inspector::new(
            self.repo(),
            self.missing_objects(),
            files,
            &self.settings,
            self.check.clone(),
        )
        .inspect_commits(change)
    }

    /// Whether the commit is missing from where the lander takes code: the remote, or this clone if
    /// the ledger is local. The remote's answer is cached, for views that do not ask the remote.
    fn is_missing_from_remote(
        &self,
        work: &Delivery,
        commit: CommitId,
        is_in_clone: bool,
    ) -> Result<bool> {
        if !remote::is_shared(self.cx) {
            return Ok(!is_in_clone);
        }
        if !self.target.branches.is_known() {
            return Ok(QueueNote::Unpushed.is_noted(self.cx, commit));
        }
        let is_missing =
            !is_in_clone || !self.target.branches.leads_to(commit, work.branch.as_deref())?;
        QueueNote::Unpushed.note(self.cx, commit, is_missing);
        Ok(is_missing)
    }

    /// Returns what in the history keeps this change from ever landing as it is, if anything does.
    fn defect(&self, id: &Id, change: &OwnCommits, presence: Presence) -> Option<Defect> {
        match presence {
            Presence::There(_) => None,
            Presence::Reverted => Some(Defect::Reverted),
            _ if self.builds_on_lost_code(id, change) => Some(Defect::BuildsOnLostCode),
            _ if change.own.is_empty() => Some(Defect::Empty),
            _ if change.bases.is_empty() => Some(Defect::UnrelatedHistory),
            _ if change.is_interleaved
                && change.merges().any(|merge| !conflicts::is_plain_merge(self.repo(), merge)) =>
            {
                Some(Defect::ChangesInMerge)
            }
            _ => None,
        }
    }

    /// Whether the change starts from code that this task landed before, and that the target has
    /// since lost. Landing the rest alone would finish the task without that code.
    fn builds_on_lost_code(&self, id: &Id, change: &OwnCommits) -> bool {
        let reopened =
            self.catalog.get(id).and_then(|summary| summary.record.work().reopened.as_ref());
        let Some(earlier) = reopened.and_then(|reopened| reopened.work.as_deref()) else {
            return false;
        };
        let Some(landed) = earlier.merged_as else { return false };
        let Some(base) = earlier.base else { return false };
        let Some(commit) = earlier.commit else { return false };
        let Some(diff) = TreeDiff::between(self.repo(), base, commit, self.missing_objects())
        else {
            return false;
        };
        let has_earlier_code = |base: &CommitId| diff.is_in(*base);
        let was_lost = reopened.is_some_and(|reopened| reopened.was_lost());
        let is_lost = diff.is_undone_in(self.target.tip)
            || ((was_lost || !self.target.has(landed)) && !diff.is_in(self.target.tip));
        is_lost && change.bases.iter().any(has_earlier_code)
    }

    /// Whether the change edits a file that the unlanded commits beneath it edit too. It may undo
    /// their edits, which would apply without a conflict, and be lost when they land.
    fn touches_its_base(&self, change: &OwnCommits) -> bool {
        let diff =
            |before, after| TreeDiff::between(self.repo(), before, after, self.missing_objects());
        change.bases.iter().any(|base| {
            let fork = history::merge_base(self.repo(), self.target.tip, *base);
            let both = fork.and_then(|fork| diff(fork, *base)).zip(diff(*base, change.commit));
            both.is_some_and(|(beneath, own)| !beneath.paths_shared_with(&own).is_empty())
        })
    }

    /// Returns the facts of `examine`, plus the conflicts that the lander would meet, and what this
    /// clone's lander has found out by testing.
    fn examine_for_view(&self, submission: &Submission) -> Result<CodeFacts> {
        let ExaminedSubmission { mut facts, change, is_merged, .. } = self.examine(submission)?;
        facts.needs_its_base |= submission
            .work
            .commit
            .is_some_and(|commit| QueueNote::NeedsItsBase.is_noted(self.cx, commit));
        if let Some(change) = change.filter(|change| !change.is_interleaved && !is_merged)
            && let [base] = history::independent(self.repo(), &change.bases)[..]
            && facts.defect.is_none()
        {
            let paths = conflicts::predict(
                self.repo(),
                self.target.tip,
                base,
                change.commit,
                self.missing_objects(),
            );
            if !paths.is_empty() {
                facts.defect = Some(Defect::Conflicts(paths));
            }
        }
        Ok(facts)
    }
}

/// How much to ask of the remote when gathering the facts about submitted code.
#[derive(Clone, Copy, PartialEq)]
pub enum CodeLookup {
    /// Use only what this clone has, as a live view does.
    Locally,
    /// Ask the remote too, if it answers soon.
    IfReachable,
    /// Fetch all that the lander would, and fail if that cannot be done.
    LikeTheLander,
}

/// Returns the reason why each submission cannot land yet. Submissions that may land have no entry.
/// The code is examined only if the ledger alone gives no reason.
pub fn waits(
    cx: &Context,
    ledger: &Snapshot,
    catalog: &Catalog,
    submissions: &[Submission],
    target: &Target,
    lookup: CodeLookup,
) -> Result<Waits> {
    let rule = LandingRule { ledger, catalog, now: cx.now() };
    let mut waits = Waits::new();
    let mut undecided = Vec::new();
    for submission in submissions {
        match rule.reason_to_wait(&submission.id, &CodeFacts::default())? {
            Some(wait) => {
                waits.insert(submission.id.clone(), wait);
            }
            None => undecided.push(submission),
        }
    }
    if undecided.is_empty() {
        return Ok(waits);
    }
    let mut examine_code = || -> Result<()> {
        let target = match lookup {
            CodeLookup::Locally => target.last_seen(),
            CodeLookup::IfReachable => target.fetch_if_possible(),
            CodeLookup::LikeTheLander => target.fetch(),
        }?;
        let work = Vec::from_iter(undecided.iter().map(|submission| &submission.work));
        match lookup {
            CodeLookup::LikeTheLander => target.fetch_submissions(&work)?,
            _ => target.branches.fetch(work.iter().filter_map(|work| work.branch.as_deref()))?,
        }
        let examiner = Examiner::new(cx, rule, &target, None)?;
        for submission in &undecided {
            let facts = examiner.examine_for_view(submission)?;
            waits.extend(
                rule.reason_to_wait(&submission.id, &facts)?
                    .map(|wait| (submission.id.clone(), wait)),
            );
        }
        Ok(())
    };
    match examine_code() {
        Err(error) if lookup == CodeLookup::LikeTheLander => return Err(error),
        Err(error) => tracing::debug!("the code of the work in review was not looked at: {error}"),
        Ok(()) => {}
    }
    Ok(waits)
}

/// Returns why the work in review cannot land yet, for a view of the plan. Only the submissions for
/// which `is_shown` is true are judged.
pub fn waits_to_show(
    cx: &Context,
    ledger: &Snapshot,
    catalog: &Catalog,
    lookup: CodeLookup,
    is_shown: impl Fn(&Submission) -> bool,
) -> Result<Waits> {
    let mut submissions = Selection::default().submissions(catalog);
    submissions.retain(is_shown);
    if submissions.is_empty() {
        return Ok(Waits::new());
    }
    waits(cx, ledger, catalog, &submissions, &Target::new(cx, None)?, lookup)
}
