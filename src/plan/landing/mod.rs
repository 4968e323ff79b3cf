//! Decides whether a submission may land. The lander and every view of the queue use this one rule.

use std::collections::{HashMap, HashSet};
use std::fmt;

use super::approval::Verdicts;
use super::ledger_view::LedgerView;
use super::stop::{self, Stop};
use super::{Catalog, graph, text_digests};
use crate::model::hint::{Hint, prose, step};
use crate::model::text::{count, one_line, sample};
use crate::model::work::Delivery;
use crate::model::{Agent, Artifact, CommitId, Id, Record, Result, Time};

/// What the code's history shows about a submission. The default means that nothing is known, and
/// delays nothing: the lander finds out the rest before it pushes.
#[derive(Clone, Debug, Default)]
pub struct CodeFacts {
    /// The branch on which the caller would land it.
    pub target: Option<String>,
    pub is_missing_from_remote: bool,
    /// The tasks whose commits lie beneath its own.
    pub builds_on: Vec<Id>,
    /// Whether it has been seen to fail without the commits of the tasks in `builds_on`.
    pub needs_its_base: bool,
    /// The tasks that have some of the very same commits, which would land with it.
    pub shares_commits_with: Vec<Id>,
    /// The tasks that have all of its commits and more, so that it would land a part of them.
    pub contained_in: Vec<Id>,
    /// The other tasks that its commit messages close.
    pub closes: Vec<Id>,
    /// Whether its branch has commits that are not its own, and that the target lacks.
    pub leaves_commits_out: bool,
    /// Why the inspection wants a person's approval of it.
    pub concern: Option<String>,
    pub defect: Option<Defect>,
}

/// Why a submission cannot land as it is, however long it waits.
#[derive(Clone, Debug, PartialEq)]
pub enum Defect {
    /// The change conflicts with the target branch in these files.
    Conflicts(Vec<String>),
    /// The change conflicts in these files once the commits that are not its own are left out.
    ConflictsAlone(Vec<String>),
    /// The submission changes files in a merge commit. Others' commits lie between its own, so its
    /// own must be copied one by one, and that would lose those changes.
    ChangesInMerge,
    /// The inspection refuses it, for this reason.
    Unfit(String),
    /// Someone merged it and then reverted it.
    Reverted,
    /// The submission has no commit of its own, or they change nothing.
    Empty,
    UnrelatedHistory,
    /// The submission goes on from this task's earlier code, which the target has lost.
    BuildsOnLostCode,
    /// The submission has commits of this task, which is retired.
    HasCommitsOf(Id),
}

/// Why a submission may not land now.
#[derive(Clone, Debug, PartialEq)]
pub enum WaitReason {
    /// The task is not in review, or was submitted without a commit.
    NoCode,
    /// A person has stopped the task itself.
    Stopped(Stop),
    /// A person has stopped this container of the task, or this task that would land with it.
    OtherStopped(Id, Stop),
    /// Someone has claimed it again.
    Reclaimed(Agent),
    /// This dependency is not done yet.
    Dependency(Id),
    /// This dependency was rejected without being done.
    RetiredDependency(Id),
    /// This agent changed the task's text after the work began.
    TextChanged(Agent),
    Approvals {
        has: usize,
        needs: usize,
    },
    /// The inspection wants a person's approval, for this reason.
    Concern(String),
    /// It was submitted for this branch, and not for the one being landed on.
    OtherTarget(String),
    NotOnRemote(CommitId),
    /// It needs the commits of this task, which has not landed.
    BuildsOn(Id),
    /// It has some of the same commits as this task, which may not land yet.
    SharesCommits(Id),
    /// It would finish this task, whose own submission may not land.
    WouldFinish(Id),
    /// It must go back to be redone.
    Redo(Defect),
}

/// The reason why each waiting submission may not land, by the ID of its task.
pub type Waits = HashMap<Id, WaitReason>;

/// The rule that decides what may land, applied to a ledger at one moment.
#[derive(Clone, Copy)]
pub struct LandingRule<'r> {
    pub ledger: &'r dyn LedgerView,
    pub catalog: &'r Catalog,
    pub now: Time,
}

impl LandingRule<'_> {
    /// Returns why the submission of a task may not land, or None if it may.
    pub fn reason_to_wait(&self, id: &Id, code: &CodeFacts) -> Result<Option<WaitReason>> {
        let Some(artifact) = self.ledger.find(id)? else { return Ok(Some(WaitReason::NoCode)) };
        let Some(work) = artifact.record().in_review() else { return Ok(Some(WaitReason::NoCode)) };
        let Some(commit) = work.commit else { return Ok(Some(WaitReason::NoCode)) };
        if let Some(wait) = self.wait_in_ledger(&artifact, work)? {
            return Ok(Some(wait));
        }
        match self.wait_in_code(id, work, commit, code)? {
            // A missing approval is reported before a conflict, since the lander attempts the merge
            // only once nothing else is in the way.
            wait @ (None
            | Some(WaitReason::Redo(Defect::Conflicts(_) | Defect::ConflictsAlone(_)))) => {
                Ok(self.wait_for_concern(&artifact, code.concern.as_ref())?.or(wait))
            }
            wait => Ok(wait),
        }
    }

    /// Returns the first reason to wait that the ledger alone shows: a new claim, a stop, a
    /// dependency, a changed text or missing approvals.
    fn wait_in_ledger(&self, artifact: &Artifact, work: &Delivery) -> Result<Option<WaitReason>> {
        let id = artifact.id();
        if let Some(claim) = self.ledger.slot(id, self.now)?.live() {
            return Ok(Some(WaitReason::Reclaimed(claim.agent_id.clone())));
        }
        match stop::at_or_above(self.ledger, self.catalog, id)? {
            Some((stopped, stop)) if stopped == *id => return Ok(Some(WaitReason::Stopped(stop))),
            Some((container, stop)) => return Ok(Some(WaitReason::OtherStopped(container, stop))),
            None => {}
        }
        if let Some(blocker) = graph::blockers(self.catalog, artifact.record()).into_iter().next() {
            return Ok(Some(WaitReason::Dependency(blocker)));
        }
        let is_dropped = |id: &&Id| {
            self.record(id).is_some_and(|record| record.is_rejected && record.done.is_none())
        };
        if let Some(dropped) =
            graph::prerequisites(self.catalog, artifact.record()).into_iter().find(is_dropped)
        {
            return Ok(Some(WaitReason::RetiredDependency(dropped.clone())));
        }

        let approvals = Verdicts::load(self.ledger, artifact)?.approvals;
        // A changed text matters only without approvals. An approval covers both this code and the
        // current text, so a person has seen that they fit.
        if approvals == 0
            && let Some(editor) = self.other_editor(artifact, work)?
        {
            return Ok(Some(WaitReason::TextChanged(editor)));
        }
        if let Some(wait) = self.wait_for_concern(artifact, work.concern.as_ref())? {
            return Ok(Some(wait));
        }
        let needs = self.ledger.settings()?.land_approvals() as usize;
        Ok((approvals < needs).then_some(WaitReason::Approvals { has: approvals, needs }))
    }

    /// Returns the inspection's `concern` as a reason to wait, unless there is none or a person has
    /// vouched for the work.
    fn wait_for_concern(
        &self,
        artifact: &Artifact,
        concern: Option<&String>,
    ) -> Result<Option<WaitReason>> {
        let Some(concern) = concern else { return Ok(None) };
        let is_approved = Verdicts::load(self.ledger, artifact)?.is_vouched_for;
        Ok((!is_approved).then(|| WaitReason::Concern(concern.clone())))
    }

    /// Returns who, other than the submitter, has changed the text since the attempt began.
    fn other_editor(&self, artifact: &Artifact, work: &Delivery) -> Result<Option<Agent>> {
        let is_unchanged =
            work.text.as_ref().is_some_and(|text| text_digests::has_text(artifact, text));
        match work.token {
            Some(token) if !is_unchanged => {
                self.ledger.editor_since(artifact.id(), token, &work.by)
            }
            _ => Ok(None),
        }
    }

    /// Returns the first reason to wait that the code shows: another target, an unpushed commit,
    /// other tasks that would land with it or that it builds on, or a defect.
    fn wait_in_code(
        &self,
        id: &Id,
        work: &Delivery,
        commit: CommitId,
        code: &CodeFacts,
    ) -> Result<Option<WaitReason>> {
        if let Some((intended, actual)) = work.target.as_ref().zip(code.target.as_ref())
            && intended != actual
        {
            return Ok(Some(WaitReason::OtherTarget(intended.clone())));
        }
        if code.is_missing_from_remote {
            return Ok(Some(WaitReason::NotOnRemote(commit)));
        }
        for other in &code.shares_commits_with {
            if let Some(wait) = self.wait_for_sharer(other)? {
                return Ok(Some(wait));
            }
        }
        let is_open = |other: &&Id| self.record(other).is_some_and(|record| record.done.is_none());
        for other in code.contained_in.iter().chain(&code.closes).filter(is_open) {
            if let Some((stopped, stop)) = stop::at_or_above(self.ledger, self.catalog, other)? {
                return Ok(Some(WaitReason::OtherStopped(stopped, stop)));
            }
        }
        for other in &code.closes {
            match self.reason_to_wait(other, &CodeFacts::default())? {
                None | Some(WaitReason::NoCode) => {}
                Some(WaitReason::Dependency(first)) if first == *id => {}
                Some(_) => return Ok(Some(WaitReason::WouldFinish(other.clone()))),
            }
        }
        let needs_its_base =
            code.needs_its_base || matches!(code.defect, Some(Defect::Conflicts(_)));
        if let Some(base) =
            code.builds_on.iter().find(|base| needs_its_base && self.may_come_before(base, id))
        {
            return Ok(Some(WaitReason::BuildsOn(base.clone())));
        }
        Ok(match code.defect.clone() {
            Some(Defect::Conflicts(paths)) if code.leaves_commits_out => {
                Some(WaitReason::Redo(Defect::ConflictsAlone(paths)))
            }
            defect => defect.map(WaitReason::Redo),
        })
    }

    /// Returns the reason to wait for the task `other`, which shares commits with the submission.
    /// Shared commits land only if both tasks may.
    fn wait_for_sharer(&self, other: &Id) -> Result<Option<WaitReason>> {
        let Some(artifact) = self.ledger.find(other)? else { return Ok(None) };
        let record = artifact.record();
        Ok(match record.in_review() {
            _ if record.done.is_some() => None,
            _ if record.status.is_terminal() => {
                Some(WaitReason::Redo(Defect::HasCommitsOf(other.clone())))
            }
            Some(work) if self.wait_in_ledger(&artifact, work)?.is_none() => None,
            _ => Some(WaitReason::SharesCommits(other.clone())),
        })
    }

    /// Whether the task `base` is yet to land, and does not itself wait for the task `id`, be it
    /// directly or through others.
    fn may_come_before(&self, base: &Id, id: &Id) -> bool {
        let mut seen = HashSet::new();
        let mut unvisited = vec![base.clone()];
        while let Some(next) = unvisited.pop() {
            if next == *id {
                return false;
            }
            if let Some(record) = self.record(&next).filter(|record| seen.insert(&record.id)) {
                let builds_on = record.in_review().and_then(|work| work.builds_on.clone());
                unvisited.extend(builds_on.into_iter().flatten());
                unvisited.extend(graph::blockers(self.catalog, record));
            }
        }
        self.record(base).is_some_and(Record::is_current)
    }

    fn record(&self, id: &Id) -> Option<&Record> {
        self.catalog.get(id).map(|summary| &summary.record)
    }
}

impl WaitReason {
    /// Whether only a person can end the wait. Other waits end by themselves as other work
    /// proceeds.
    pub fn needs_a_person(&self) -> bool {
        !matches!(
            self,
            Self::Reclaimed(_)
                | Self::Dependency(_)
                | Self::BuildsOn(_)
                | Self::SharesCommits(_)
                | Self::WouldFinish(_)
                | Self::Redo(_)
        )
    }

    /// Returns what a person can do to end this wait, for the submission `work` of the task `id`.
    pub fn next_step(&self, id: &Id, work: &Delivery) -> Hint {
        let approve = || step("comment").on(id).flag("approve");
        match self {
            Self::NoCode => prose("if it needs no code: ").step("release").on(id).flag("done"),
            Self::Stopped(stop) => stop.next_step(id),
            Self::OtherStopped(other, stop) => stop.next_step(other),
            Self::Reclaimed(_) => step("claims"),
            Self::Dependency(other)
            | Self::BuildsOn(other)
            | Self::SharesCommits(other)
            | Self::WouldFinish(other) => step("get").on(other),
            Self::RetiredDependency(other) => {
                prose("if it does not need that dependency: ").step("unlink").on(id).on(other)
            }
            Self::TextChanged(_) => {
                prose("have someone else approve it if the code still fits, or: ")
                    .then(step("comment").on(id).on("<what to change>").flag("request-changes"))
            }
            Self::Approvals { .. } => prose("have a reviewer run: ").then(approve()),
            Self::Concern(_) => prose("if that is right: ").then(approve()),
            Self::OtherTarget(branch) => step("land").with("onto", branch).flag("dry-run"),
            Self::NotOnRemote(_) => {
                prose(format!("have {} push it; or, if it was merged: ", work.by))
                    .step("sync")
                    .flag("merged")
            }
            Self::Redo(_) => prose("to redo it on the target's present tip: ").step("claim").on(id),
        }
    }
}

impl fmt::Display for WaitReason {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::NoCode => write!(f, "it has no code"),
            Self::Stopped(stop) => f.write_str(&stop.describe(None)),
            Self::OtherStopped(id, stop) => f.write_str(&stop.describe(Some(id))),
            Self::Reclaimed(agent) => write!(f, "{agent} is working on it again"),
            Self::Dependency(id) => write!(f, "{id} must be done first"),
            Self::RetiredDependency(id) => write!(f, "{id} must be done first, but is rejected"),
            Self::TextChanged(editor) => {
                write!(f, "{editor} changed its text after the work began")
            }
            Self::Approvals { has, needs } => {
                write!(f, "it has {has} of {}", count(*needs, "approval"))
            }
            Self::Concern(why) => write!(f, "a person must approve it, since {}", one_line(why)),
            Self::OtherTarget(branch) => {
                write!(f, "it is meant for the branch {}", one_line(branch))
            }
            Self::NotOnRemote(_) => write!(f, "its commit has not been pushed"),
            Self::BuildsOn(id) => write!(f, "it needs the commits of {id}, which has not landed"),
            Self::SharesCommits(id) => {
                write!(f, "it shares commits with {id}, which may not land yet")
            }
            Self::WouldFinish(id) => write!(f, "it closes {id}, which may not land yet"),
            Self::Redo(defect) => defect.fmt(f),
        }
    }
}

impl fmt::Display for Defect {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        const REDO: &str = "make the changes again, on the target branch as it is now";
        match self {
            Self::Conflicts(paths) => {
                write!(f, "it conflicts with the target branch in {}", one_line(&sample(paths)))
            }
            Self::ConflictsAlone(paths) => write!(
                f,
                "without the commits beneath it, which are not its own, it conflicts in {}; {REDO}",
                one_line(&sample(paths))
            ),
            Self::ChangesInMerge => write!(
                f,
                "it changes files in a merge commit, and has others' commits between its own; {REDO}"
            ),
            Self::Unfit(why) => f.write_str(why),
            Self::Reverted => write!(f, "it was merged, and then reverted; {REDO}"),
            Self::Empty => write!(f, "it has no change of its own; {REDO}"),
            Self::UnrelatedHistory => {
                write!(f, "it has no history in common with the target branch")
            }
            Self::BuildsOnLostCode => {
                write!(
                    f,
                    "it builds on its own earlier code, which was reverted or removed; {REDO}"
                )
            }
            Self::HasCommitsOf(id) => write!(f, "it has commits of {id}, which is retired; {REDO}"),
        }
    }
}

#[cfg(test)]
mod tests;
