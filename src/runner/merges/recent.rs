//! The target branch's recent commits, read once for all tasks.

use std::collections::HashMap;

use crate::git::Repo;
use crate::git::history::{self, CommitDetails, MOST_SEARCHED};
use crate::model::{CommitId, Id, Result, Time};
use crate::plan::commit_message::closed_ids;

/// The target branch's recent commits, indexed by when they reached the branch and by the IDs that
/// they close.
pub struct RecentHistory {
    commits: HashMap<CommitId, CommitDetails>,
    /// The tips that the branch has had, oldest first: the chain of first parents.
    pub mainline: Vec<CommitId>,
    /// For each commit, the index in `mainline` at which it reached the branch.
    arrivals: HashMap<CommitId, usize>,
    /// For each ID, the newest commit with a closing line for it.
    closings: HashMap<Id, CommitId>,
}

impl RecentHistory {
    /// Reads and indexes the recent commits up to `tip`.
    pub fn read(repo: &Repo, tip: CommitId) -> Result<Self> {
        let commits = history::recent(repo, tip)?.into_iter();
        let commits: HashMap<_, _> = commits.map(|commit| (commit.id, commit)).collect();
        let first_parent = |commit: &CommitId| {
            commits
                .get(commit)?
                .parents
                .first()
                .copied()
                .filter(|parent| commits.contains_key(parent))
        };
        let mut mainline = Vec::from_iter(std::iter::successors(Some(tip), first_parent));
        mainline.reverse();

        let mut arrivals = HashMap::new();
        for (index, tip) in mainline.iter().enumerate() {
            let mut pending = vec![*tip];
            while let Some(commit) = pending.pop() {
                if let Some(details) =
                    commits.get(&commit).filter(|_| !arrivals.contains_key(&commit))
                {
                    arrivals.insert(commit, index);
                    pending.extend(&details.parents);
                }
            }
        }
        let mut oldest_first = Vec::from_iter(commits.values());
        oldest_first
            .sort_by_key(|commit| (arrivals.get(&commit.id), commit.committed_at, commit.id));
        let closings = oldest_first
            .iter()
            .flat_map(|commit| closed_ids(&commit.message).map(|id| (id, commit.id)))
            .collect();
        Ok(Self { commits, mainline, arrivals, closings })
    }

    pub fn get(&self, commit: CommitId) -> Option<&CommitDetails> {
        self.commits.get(&commit)
    }

    pub fn all(&self) -> impl Iterator<Item = &CommitDetails> {
        self.commits.values()
    }

    /// Returns the index in `mainline` at which the commit reached the branch, if it is a recent
    /// commit.
    pub fn arrival(&self, commit: CommitId) -> Option<usize> {
        self.arrivals.get(&commit).copied()
    }

    /// Returns the newest commit that has a closing line for the ID.
    pub fn closing(&self, id: &Id) -> Option<&CommitDetails> {
        self.get(*self.closings.get(id)?)
    }

    pub fn closed_ids(&self) -> impl Iterator<Item = &Id> {
        self.closings.keys()
    }

    /// Whether the limit on searched commits was reached, so that there may be older ones.
    pub fn is_full(&self) -> bool {
        self.commits.len() >= MOST_SEARCHED
    }

    /// Whether something that happened at this time is within the part that is searched.
    pub fn reaches_back_to(&self, time: Time) -> bool {
        let oldest = self.mainline.first().and_then(|commit| self.get(*commit));
        !self.is_full() || oldest.is_some_and(|oldest| oldest.committed_at < time)
    }
}
