//! Works out which commits belong to which task. A submission's own commits are those that no other
//! task has recorded, and that were never on the target branch.

use std::collections::{HashMap, HashSet};

use super::target::TargetView;
use crate::git::tree_diff::{Missing, TreeDiff};
use crate::git::{Repo, history, presence};
use crate::model::work::Delivery;
use crate::model::{CommitId, Id, Record, Result};
use crate::plan::Catalog;
use crate::plan::own_commits::{CommitNode, OwnCommits};

/// The commits that one unfinished task has recorded as its work.
struct RecordedCommits {
    id: Id,
    /// The newest of the commits.
    tip: CommitId,
    commits: HashSet<CommitId>,
}

/// An index from commits to the tasks that have recorded them.
pub struct CommitOwners<'o> {
    repo: &'o Repo,
    pub target_tip: CommitId,
    unfinished: Vec<RecordedCommits>,
    /// For each commit, the indexes of the entries of `unfinished` that have it.
    recorded_by: HashMap<CommitId, Vec<usize>>,
    /// Finished work, keyed by its last commit. There is too much of it to list every commit.
    finished: HashMap<CommitId, (&'o Id, &'o Delivery)>,
    /// The commits that were once on the target, and have been removed from it.
    removed: HashSet<CommitId>,
}

/// A task's own commits, and how they relate to the commits of other tasks.
pub struct CommitOwnership {
    pub change: OwnCommits,
    /// The tasks whose commits lie beneath this task's.
    pub builds_on: Vec<Id>,
    /// The tasks that have recorded some of this task's own commits too.
    pub shared_with: Vec<Id>,
    /// The tasks that have all of this task's commits, and more on top.
    pub contained_in: Vec<Id>,
    /// The commits on the task's branch that are neither its own nor on the target, oldest first.
    pub left_out: Vec<CommitId>,
}

/// What is known of a task's commits before other tasks are considered.
#[derive(Default)]
struct KnownOwnership {
    /// Commits that are not the task's, and neither are their ancestors.
    bases: Vec<CommitId>,
    /// Further commits that are not the task's, each with the task that it belongs to, if any.
    foreign: HashMap<CommitId, Option<Id>>,
    /// Commits that are the task's, even if another has recorded them too.
    own: HashSet<CommitId>,
    /// Whether the task has recorded this work already. If not, a commit that another task has
    /// recorded belongs to that task.
    is_recorded: bool,
}

/// Returns a task's records of code that has not landed, or is no longer on the target: in review,
/// sent back, left by an attempt, or reopened.
pub fn unlanded_work(record: &Record) -> impl Iterator<Item = &Delivery> {
    let header = record.work();
    let reopened = header.reopened.as_ref().and_then(|reopened| reopened.work.as_deref());
    header.review.iter().chain(&header.sent_back).chain(&header.attempt).chain(reopened)
}

/// Returns the commits that the work has recorded as its own. Without such a list, it uses the
/// range from the work's base to its commit or, if this clone lacks that, the commit alone.
pub fn commits_of(repo: &Repo, work: &Delivery) -> HashSet<CommitId> {
    let range = || {
        let commits = history::range(repo, work.commit?, &[work.base?]).ok()?;
        Some(commits.iter().map(|node| node.id).collect())
    };
    let commits = work.commits.clone().or_else(range);
    commits.unwrap_or_else(|| Vec::from_iter(work.commit)).into_iter().collect()
}

impl<'o> CommitOwners<'o> {
    /// Indexes the commits that every task in the catalog has recorded.
    pub fn new(repo: &'o Repo, catalog: &'o Catalog, target: &TargetView) -> Self {
        let mut owners = Self {
            repo,
            target_tip: target.tip,
            unfinished: Vec::new(),
            recorded_by: HashMap::new(),
            finished: HashMap::new(),
            removed: target.removed_commits(),
        };
        for record in catalog.all().iter().map(|summary| &summary.record) {
            if let Some(done) = record.done.as_deref() {
                owners.finished.extend(done.commit.map(|commit| (commit, (&record.id, done))));
            }
            for work in unlanded_work(record) {
                // The ledger knows of a removal even in a clone that never saw the target before
                // it.
                let is_removed = work.merged_as.is_some_and(|landed| !target.has(landed))
                    && record.work().reopened.as_ref().is_some_and(|reopened| reopened.was_lost());
                if is_removed {
                    owners.removed.extend(commits_of(repo, work).into_iter().chain(work.merged_as));
                } else {
                    owners.add(&record.id, work);
                }
            }
        }
        owners
    }

    /// Adds the work's commits to the index, as unfinished work of the task `id`.
    pub fn add(&mut self, id: &Id, work: &Delivery) {
        let Some(tip) = work.commit else { return };
        let commits = commits_of(self.repo, work);
        for commit in &commits {
            self.recorded_by.entry(*commit).or_default().push(self.unfinished.len());
        }
        self.unfinished.push(RecordedCommits { id: id.clone(), tip, commits });
    }

    /// Whether the commit is part of unfinished work, or the last commit of finished work.
    pub fn is_known(&self, commit: CommitId) -> bool {
        self.recorded_by.contains_key(&commit) || self.finished.contains_key(&commit)
    }

    /// Works out which commits belong to a submission that the ledger has recorded, and which tasks
    /// it builds on.
    pub fn attribute_submission(
        &self,
        id: &Id,
        work: &Delivery,
        commit: CommitId,
    ) -> Result<CommitOwnership> {
        let mut premises = KnownOwnership { is_recorded: true, ..KnownOwnership::default() };
        self.inherit_exclusions(work, &mut premises)?;
        premises.own.extend(work.commits.iter().flatten());
        let mut attribution = self.attribute(id, commit, premises)?;
        attribution.builds_on.extend(work.builds_on.iter().flatten().cloned());
        attribution.builds_on.sort();
        attribution.builds_on.dedup();
        Ok(attribution)
    }

    /// Works out which commits would belong to the task if it submitted `commit`. `bases` and their
    /// ancestors are known not to be its own.
    pub fn attribute_new_work(
        &self,
        record: &Record,
        commit: CommitId,
        bases: &[CommitId],
    ) -> Result<CommitOwnership> {
        let mut premises = KnownOwnership { bases: bases.to_vec(), ..KnownOwnership::default() };
        let mut built_on = Vec::new();
        for earlier in unlanded_work(record) {
            let commits = commits_of(self.repo, earlier);
            if self.is_on_target(earlier) {
                premises.foreign.extend(commits.into_iter().map(|commit| (commit, None)));
                continue;
            }
            if earlier.commit.is_some_and(|old| history::contains(self.repo, commit, old)) {
                self.inherit_exclusions(earlier, &mut premises)?;
                built_on.extend(earlier.builds_on.iter().flatten().cloned());
            }
            premises.own.extend(commits);
        }
        self.mark_copies_as_foreign(&record.id, commit, &mut premises)?;
        let mut attribution = self.attribute(&record.id, commit, premises)?;
        if !attribution.left_out.is_empty() {
            built_on.retain(|id| !attribution.builds_on.contains(id));
            attribution.builds_on.extend(built_on);
        }
        Ok(attribution)
    }

    /// Whether the work has landed on the target, and has not been undone there.
    fn is_on_target(&self, work: &Delivery) -> bool {
        let Some(landed) = work.merged_as else { return false };
        let is_undone =
            |(base, commit)| presence::is_undone(self.repo, self.target_tip, base, commit);
        history::contains(self.repo, self.target_tip, landed)
            && !work.base.zip(work.commit).is_some_and(is_undone)
    }

    /// Adds to `premises` the commits that were not the task's own when it recorded `work`: the
    /// work's base, and any commits that its list leaves out. They are still not its own.
    fn inherit_exclusions(&self, work: &Delivery, premises: &mut KnownOwnership) -> Result<()> {
        premises.bases.extend(work.base);
        if let Some((commit, own)) = work.commit.zip(work.commits.as_ref()) {
            let range = self.range(commit, &premises.bases)?;
            let others = range.iter().filter(|node| !own.contains(&node.id));
            premises.foreign.extend(others.map(|node| (node.id, None)));
        }
        Ok(())
    }

    /// Returns `commit` and its ancestors, except those that `bases` or the target have.
    fn range(&self, commit: CommitId, bases: &[CommitId]) -> Result<Vec<CommitNode>> {
        history::range(self.repo, commit, &[bases, &[self.target_tip]].concat())
    }

    /// Marks as foreign each commit that a rebase has copied from another task, from what lay
    /// beneath the work, or from what the target has lost. A copy has the same author, date and
    /// message, and makes much the same change.
    fn mark_copies_as_foreign(
        &self,
        id: &Id,
        commit: CommitId,
        premises: &mut KnownOwnership,
    ) -> Result<()> {
        let signature = |commit: CommitId| {
            let details = history::details(self.repo, commit).ok()?;
            let parent = details.parents.first().copied().filter(|_| details.parents.len() == 1)?;
            Some(((details.author, details.authored_at, details.message), (parent, commit)))
        };
        let range = self.range(commit, &premises.bases)?;
        let copies: HashMap<_, _> = range.iter().filter_map(|node| signature(node.id)).collect();
        let others = self.unfinished.iter().filter(|other| other.id != *id);
        let others =
            others.flat_map(|other| other.commits.iter().map(|commit| (*commit, Some(&other.id))));
        let mut unowned = self.removed.clone();
        for base in &premises.bases {
            unowned.extend(self.range(*base, &[])?.iter().map(|node| node.id));
        }
        let originals = unowned.into_iter().map(|commit| (commit, None)).chain(others);
        let diff = |(parent, commit)| TreeDiff::between(self.repo, parent, commit, Missing::Fetch);
        for (original, owner) in originals.filter(|(original, _)| !premises.own.contains(original))
        {
            if let Some((key, original_range)) = signature(original)
                && let Some(&copy_range @ (_, copy)) = copies.get(&key)
                && copy != original
                && !premises.own.contains(&copy)
                && diff(copy_range).zip(diff(original_range)).is_some_and(|(a, b)| a.resembles(&b))
            {
                premises.foreign.insert(copy, owner.cloned());
            }
        }
        Ok(())
    }

    /// Divides the commits up to `commit` into the task's own and those of others, by `premises`
    /// and by what other tasks have recorded.
    fn attribute(
        &self,
        id: &Id,
        commit: CommitId,
        premises: KnownOwnership,
    ) -> Result<CommitOwnership> {
        let KnownOwnership { bases, mut foreign, own, is_recorded } = premises;
        let range = self.range(commit, &bases)?;
        let in_range: HashSet<CommitId> = range.iter().map(|node| node.id).collect();
        foreign.extend(in_range.intersection(&self.removed).map(|commit| (*commit, None)));
        for (other, work) in
            in_range.iter().filter(|tip| **tip != commit).filter_map(|tip| self.finished.get(tip))
        {
            let theirs =
                commits_of(self.repo, work).into_iter().filter(|commit| !own.contains(commit));
            foreign.extend(theirs.map(|commit| (commit, Some((*other).clone()))));
        }

        let mut shared = Vec::new();
        let mut contained_in = Vec::new();
        for node in &range {
            let recorded_by = self.recorded_by.get(&node.id).into_iter().flatten();
            for other in recorded_by.map(|at| &self.unfinished[*at]).filter(|other| other.id != *id)
            {
                let is_theirs = !own.contains(&node.id)
                    && !other.commits.contains(&commit)
                    && (!is_recorded || in_range.contains(&other.tip));
                if is_theirs {
                    foreign.insert(node.id, Some(other.id.clone()));
                } else if other.tip != commit && other.commits.contains(&commit) {
                    contained_in.push(other.id.clone());
                } else {
                    shared.push((node.id, &other.id));
                }
            }
        }

        let change = OwnCommits::new(commit, &range, |commit| !foreign.contains_key(&commit));
        let mut builds_on = Vec::new();
        for base in &change.bases {
            let beneath = history::range(self.repo, *base, &[self.target_tip])?;
            builds_on
                .extend(beneath.iter().filter_map(|node| foreign.get(&node.id).cloned().flatten()));
        }
        let shared = shared.into_iter().filter(|(commit, _)| !foreign.contains_key(commit));
        let own: HashSet<CommitId> = change.own_ids().collect();
        let branch = self.range(commit, &[])?.into_iter().map(|node| node.id);
        let left_out = branch.filter(|commit| !own.contains(commit)).collect();
        Ok(CommitOwnership {
            change,
            builds_on: distinct(builds_on),
            shared_with: distinct(shared.map(|(_, id)| id.clone()).collect()),
            contained_in: distinct(contained_in),
            left_out,
        })
    }
}

/// Returns the IDs sorted, without duplicates.
fn distinct(mut ids: Vec<Id>) -> Vec<Id> {
    ids.sort();
    ids.dedup();
    ids
}
