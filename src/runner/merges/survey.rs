//! Gathers what the target branch shows of each task, for `plan::done` to judge.

use std::collections::{HashMap, HashSet};

use super::recent::RecentHistory;
use super::reverts::{Landing, RevertSearch};
use crate::git::history::{self, CommitDetails};
use crate::git::tree_diff::{Missing, TreeDiff};
use crate::git::{Repo, presence};
use crate::ledger::{Snapshot, arrivals};
use crate::model::work::Delivery;
use crate::model::{CommitId, Id, Record, Result};
use crate::operation::context::Context;
use crate::plan::Catalog;
use crate::plan::done::{self, Closing, LandedCommitState, Loss, Presence, TargetFacts};
use crate::plan::ledger_view::LedgerView;
use crate::runner::target::TargetView;

/// The state file that caches the search for reverts. Its first line is the last tip up to which no
/// revert was found, and the others are the commits of the landings that were looked for.
const SEARCHED: &str = "reverts-searched";

/// A search of the target branch's recent history for what became of each task's code.
pub struct TargetSurvey<'s, 'l> {
    cx: &'s Context,
    ledger: &'s Snapshot<'l>,
    catalog: &'s Catalog,
    target: &'s TargetView<'s>,
    pub recent: RecentHistory,
}

impl<'s, 'l> TargetSurvey<'s, 'l> {
    /// Reads the target's recent history. `ledger` must have been read before `target`. Otherwise
    /// it could record a landing that `target` is too old to show, which would look lost.
    pub fn new(
        cx: &'s Context,
        ledger: &'s Snapshot<'l>,
        catalog: &'s Catalog,
        target: &'s TargetView<'s>,
    ) -> Result<Self> {
        Ok(Self {
            cx,
            ledger,
            catalog,
            target,
            recent: RecentHistory::read(cx.repo(), target.tip)?,
        })
    }

    fn repo(&self) -> &'s Repo {
        self.cx.repo()
    }

    fn records(&self) -> impl Iterator<Item = &'s Record> + use<'s> {
        self.catalog.all().iter().map(|summary| &summary.record)
    }

    /// Deepens a shallow clone until it has the landings on this target, and the history between
    /// the target and each submission.
    pub fn deepen(&mut self) -> Result<()> {
        let in_review = Vec::from_iter(self.records().filter_map(Record::in_review));
        let target = self.target;
        if !history::is_shallow(self.repo()) {
            return Ok(());
        }
        target.fetch_submissions(&in_review)?;
        self.recent = RecentHistory::read(self.repo(), target.tip)?;
        target.deepen_until(&[], || {
            self.recent = RecentHistory::read(self.repo(), target.tip)?;
            let mut landed =
                self.records().filter_map(|record| self.landed_work(record)?.merged_as);
            Ok(self.recent.is_full() || landed.all(|commit| self.recent.get(commit).is_some()))
        })
    }

    /// Returns what the target shows of each task that has landed, or was reopened when its code
    /// was lost: whether the code is there, was reverted, or was removed.
    pub fn landed_work_facts(&self) -> Result<HashMap<&'s Id, TargetFacts>> {
        let mut states = HashMap::new();
        let mut landings = Vec::new();
        for record in self.records() {
            let Some(work) = self.landed_work(record) else { continue };
            match self.locate(record, work) {
                // Work that was reopened is back only if the target has all of it again.
                found if record.done.is_none() => {
                    let is_back = |Landing { change: (before, after), .. }: &Landing| {
                        TreeDiff::between(self.repo(), *before, *after, Missing::Fetch)
                            .is_some_and(|diff| diff.is_in(self.target.tip))
                    };
                    states.extend(
                        found.filter(is_back).map(|landing| {
                            (&record.id, LandedCommitState::OnTarget(landing.after))
                        }),
                    );
                }
                Some(landing) => {
                    states.insert(&record.id, LandedCommitState::OnTarget(landing.after));
                    landings.push(landing);
                }
                None => states.extend(
                    self.state_outside_recent_history(record, work)?
                        .map(|state| (&record.id, state)),
                ),
            }
        }
        for (id, revert) in self.find_reverts(&landings) {
            states.insert(id, LandedCommitState::Lost(Loss::RevertedBy(revert.id)));
        }
        let evidence = |(id, state): (&'s Id, LandedCommitState)| {
            let is_after_revert = |closing: &&CommitDetails| match state {
                LandedCommitState::Lost(Loss::RevertedBy(revert)) => {
                    self.recent.arrival(closing.id) > self.recent.arrival(revert)
                }
                _ => false,
            };
            let closing = self.recent.closing(id).filter(is_after_revert);
            (
                id,
                TargetFacts {
                    landing: Some(state),
                    closing: closing.map(|it| self.closing(it)),
                    submission: None,
                },
            )
        };
        Ok(states.into_iter().map(evidence).collect())
    }

    /// Adds to `facts` what the target shows of unfinished work: whether it has each submission's
    /// change, and which commit closes each task.
    pub fn add_open_work_facts(&self, facts: &mut HashMap<&'s Id, TargetFacts>) -> Result<()> {
        let branches = &self.target.branches;
        branches
            .fetch(self.records().filter_map(|record| record.in_review()?.branch.as_deref()))?;
        let mut closed = Vec::new();
        for record in self.records().filter(|record| record.is_current()) {
            if let Some(review) = record.in_review() {
                branches.obtain(review)?;
                let later = review.branch.as_deref().and_then(|branch| branches.tip(branch));
                let presence = presence::find(self.repo(), self.target.tip, review, later);
                facts.entry(&record.id).or_default().submission = Some(presence);
            }
            // Clocks may differ, so the history says which lines are from before a reopening.
            let finished_with = record.work().reopened.as_ref().and_then(|reopened| reopened.after);
            let is_new = |commit: &&CommitDetails| {
                finished_with.is_none_or(|old| !history::contains(self.repo(), old, commit.id))
            };
            let closing =
                self.recent.closing(&record.id).filter(is_new).map(|commit| self.closing(commit));
            closed.extend(
                closing.filter(|closing| done::closes(record, closing)).map(|it| (&record.id, it)),
            );
        }
        // An imported task may be dated long before it had its number here.
        let arrivals = arrivals::find(self.ledger, closed.iter().map(|(id, _)| *id))?;
        for (id, mut closing) in closed {
            closing.predates_task = arrivals.get(id).is_some_and(|arrival| {
                let had_commit =
                    |checkout| history::contains(self.repo(), checkout, closing.commit);
                closing.committed_at < arrival.at || arrival.checked_out.is_some_and(had_commit)
            });
            facts.entry(id).or_default().closing = Some(closing);
        }
        Ok(())
    }

    /// Returns the facts about a commit that has a closing line. `predates_task` is left for the
    /// caller to set.
    fn closing(&self, commit: &CommitDetails) -> Closing {
        Closing {
            commit: commit.id,
            authored_at: commit.authored_at,
            committed_at: commit.committed_at,
            predates_task: false,
            is_reverted: presence::is_reverted(self.repo(), self.target.tip, commit.id),
        }
    }

    /// Returns the task's work, if that was recorded as merged into this target.
    fn landed_work(&self, record: &'s Record) -> Option<&'s Delivery> {
        let reopened = record.work().reopened.as_ref().filter(|reopened| reopened.was_lost());
        let work = record.done.as_deref().or(reopened.and_then(|it| it.work.as_deref()))?;
        let is_for_this_target = match &work.target {
            Some(name) => *name == self.target.name,
            None => self.target.is_default,
        };
        let has_landed_here = work.merged_as.is_some() && is_for_this_target;
        if has_landed_here && !record.status.is_terminal() { Some(work) } else { None }
    }

    /// Finds where the landed work is among the target's recent commits: by the commit that was
    /// recorded or, after a rewrite of the history, by its closing line.
    fn locate(&self, record: &'s Record, work: &Delivery) -> Option<Landing<'s>> {
        let recorded = self.recent.get(work.merged_as?);
        let was_there_before = |commit: &CommitDetails| {
            let start = work.merged_onto.or(work.base);
            record.created_at.is_some_and(|created| commit.committed_at < created)
                || start.is_some_and(|start| history::contains(self.repo(), start, commit.id))
        };
        let closing = || self.recent.closing(&record.id).filter(|commit| !was_there_before(commit));
        // Release 0.3 recorded the last commit of a batch for all of its tasks.
        let is_of_batch = work.check.is_some() && work.merged_onto.is_none();
        // After a rewrite of the history, only the closing line tells which commit is the copy.
        let copy = || closing().filter(|copy| self.has_all_of(work, copy.id));
        let after = if is_of_batch { closing().or(recorded) } else { recorded.or_else(copy) }?;

        let onto = work.merged_onto.filter(|_| recorded.is_some());
        let submitted =
            work.base.zip(work.commit).filter(|(_, commit)| history::has(self.repo(), *commit));
        let merged_as_it_is =
            submitted.filter(|(_, commit)| *commit == after.id).map(|(base, _)| base);
        let before = onto.or(merged_as_it_is).or(after.parents.first().copied())?;
        let change = submitted.filter(|_| onto.is_none()).unwrap_or((before, after.id));
        Some(Landing { id: &record.id, before, after: after.id, change })
    }

    /// Whether a commit has all that the work landed, as far as this clone still has that landing.
    fn has_all_of(&self, work: &Delivery, commit: CommitId) -> bool {
        let landed =
            |(before, after)| TreeDiff::between(self.repo(), before, after, Missing::GiveUp);
        work.merged_onto.zip(work.merged_as).and_then(landed).is_none_or(|diff| diff.is_in(commit))
    }

    /// Returns what became of landed work that is not among the recent commits: its change is on
    /// the target under another commit, or it was removed. Returns None if this clone cannot tell.
    fn state_outside_recent_history(
        &self,
        record: &Record,
        work: &Delivery,
    ) -> Result<Option<LandedCommitState>> {
        let Some(commit) = work.merged_as else { return Ok(None) };
        // `sync --merged REF` of release 0.3 did not say on which branch it had found the work.
        let is_known_to_have_landed_here = work.target.is_some() || work.check.is_some();
        let can_tell = self.target.is_current
            && is_known_to_have_landed_here
            && self.recent.reaches_back_to(work.at)
            && !history::is_shallow(self.repo());
        if !can_tell {
            return Ok(None);
        }
        // The catalog leaves out the patch IDs.
        let stored =
            self.ledger.find(&record.id)?.and_then(|artifact| artifact.record().done.clone());
        let work = stored.as_deref().unwrap_or(work);
        let found =
            self.target.tips().find_map(|tip| match presence::find(self.repo(), tip, work, None) {
                Presence::There(commit) => Some(LandedCommitState::OnTarget(commit)),
                _ => None,
            });
        Ok(Some(found.unwrap_or(LandedCommitState::Lost(Loss::Removed(commit)))))
    }

    /// Returns the commit that reverted each of the landings, for those that are reverted. It
    /// searches only the commits that have come since a search last found nothing, or since a
    /// landing which that search did not know of.
    fn find_reverts<'r>(
        &'r self,
        landings: &'r [Landing<'s>],
    ) -> HashMap<&'s Id, &'r CommitDetails> {
        let state = self.cx.store.release_state();
        let noted = String::from_utf8(state.read(SEARCHED).unwrap_or_default()).unwrap_or_default();
        let mut noted = noted.lines().filter_map(|line| line.parse::<CommitId>().ok());
        let searched_tip = noted.next();
        let searched: HashSet<CommitId> = noted.collect();
        let index = self.recent.mainline.iter().position(|tip| Some(*tip) == searched_tip);
        let unsearched = landings.iter().filter(|landing| !searched.contains(&landing.after));
        let start = unsearched
            .filter_map(|landing| self.recent.arrival(landing.after))
            .fold(index.map_or(0, |index| index + 1), usize::min);

        let tip = self.target.tip;
        let search = RevertSearch { repo: self.repo(), recent: &self.recent, tip, landings };
        let found = search.run(start);
        let saw_all = self.target.is_current && !history::is_shallow(self.repo());
        if found.is_empty() && saw_all && !landings.is_empty() && start < self.recent.mainline.len()
        {
            let commits = std::iter::once(tip).chain(landings.iter().map(|landing| landing.after));
            let lines: String = commits.map(|commit| format!("{commit}\n")).collect();
            let _ = state.write(SEARCHED, lines.as_bytes());
        }
        landings.iter().filter_map(|landing| Some((landing.id, *found.get(landing.id)?))).collect()
    }
}
