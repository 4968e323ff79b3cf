//! Finds the commits that revert landed work.
//!
//! A commit reverts work if its message names one of the work's commits, as `git revert` does. It
//! also does if it undoes all of the work, and either calls itself a revert or does nothing else.
//! Code that is moved, rewritten, or removed by a later task has not been reverted.

use std::cell::OnceCell;
use std::collections::{HashMap, HashSet};
use std::path::Path;

use super::recent::RecentHistory;
use crate::git::Repo;
use crate::git::history::{self, CommitDetails};
use crate::git::tree_diff::{LineBalance, Missing, TreeDiff};
use crate::model::{CommitId, Id};
use crate::plan::commit_message::{is_worded_as_revert, reverted_commits};

/// Where one task's work is in the target's history.
pub struct Landing<'l> {
    pub id: &'l Id,
    /// The commit before the work. The work's commits on the target are those of `after` that
    /// `before` lacks.
    pub before: CommitId,
    pub after: CommitId,
    /// Two commits whose difference is the whole of the work.
    pub change: (CommitId, CommitId),
}

/// A search of the target's recent history for commits that revert these landings.
pub struct RevertSearch<'s> {
    pub repo: &'s Repo,
    pub recent: &'s RecentHistory,
    pub tip: CommitId,
    pub landings: &'s [Landing<'s>],
}

impl<'s> RevertSearch<'s> {
    /// Returns the commit that reverted each task, unless the work was restored later. Only the
    /// mainline from the index `start` on is searched.
    pub fn run(&self, start: usize) -> HashMap<&'s Id, &'s CommitDetails> {
        let mut found = self.find_by_content(start);
        found.extend(self.find_by_message(start));
        found
    }

    /// Returns the diff of the whole of the landed work.
    fn change(&self, landing: &Landing, missing: Missing) -> Option<TreeDiff<'s>> {
        TreeDiff::between(self.repo, landing.change.0, landing.change.1, missing)
    }

    /// Finds the reverts whose messages name one of a landing's commits, from the mainline index
    /// `start` on.
    fn find_by_message(&self, start: usize) -> HashMap<&'s Id, &'s CommitDetails> {
        let mut found = HashMap::new();
        for revert in
            self.recent.all().filter(|commit| self.recent.arrival(commit.id) >= Some(start))
        {
            for named in reverted_commits(&revert.message) {
                let is_earlier = |landing: &&Landing| {
                    self.recent.arrival(landing.after) < self.recent.arrival(revert.id)
                };
                for landing in self.landings.iter().filter(is_earlier) {
                    if self.has_commit(landing, named) && !self.was_restored(landing, revert) {
                        found.insert(landing.id, revert);
                    }
                }
            }
        }
        found
    }

    /// Whether the commit is one of the work's, or the merge that brought the work.
    fn has_commit(&self, landing: &Landing, commit: CommitId) -> bool {
        let Some(index) = self.recent.arrival(commit) else { return false };
        let contains = |tip| history::contains(self.repo, tip, commit);
        let came_with_it = Some(index) == self.recent.arrival(landing.after);
        let is_its_merge = came_with_it && self.recent.mainline[index] == commit;
        let may_be_among_them = self.recent.arrival(landing.before) <= Some(index)
            && Some(index) <= self.recent.arrival(landing.after);
        is_its_merge || (may_be_among_them && contains(landing.after) && !contains(landing.before))
    }

    /// Whether the reverted work was restored: the tip has it, or a commit after the revert made
    /// the same change.
    fn was_restored(&self, landing: &Landing, revert: &CommitDetails) -> bool {
        let undoing = revert
            .parents
            .first()
            .and_then(|parent| TreeDiff::between(self.repo, revert.id, *parent, Missing::Fetch));
        let mut changes = self.change(landing, Missing::Fetch).into_iter().chain(undoing);
        changes.any(|change| {
            change.is_in(self.tip) || change.first_made_on(self.tip, revert.id).is_some()
        })
    }

    /// Finds the commits whose diffs undo all of a landing, from the mainline index `start` on.
    /// Such a commit counts only if it calls itself a revert, or does nothing else.
    fn find_by_content(&self, start: usize) -> HashMap<&'s Id, &'s CommitDetails> {
        let mut found = HashMap::new();
        let suspects = self.suspects(start);
        if suspects.is_empty() {
            return found;
        }
        let changes = self.landings.iter().filter_map(|landing| {
            Some((landing, LazyDiff::new(self.change(landing, Missing::GiveUp)?)))
        });
        let changes = Vec::from_iter(changes);
        let mut by_first_path: HashMap<&Path, Vec<_>> = HashMap::new();
        for (landing, change) in &changes {
            if let Some(path) = change.diff.paths().next() {
                by_first_path.entry(path).or_default().push((*landing, change));
            }
        }
        for (suspect, is_called_revert) in suspects {
            let Some(parent) = suspect.parents.first().copied() else { continue };
            let Some(own) = TreeDiff::between(self.repo, parent, suspect.id, Missing::GiveUp)
                .map(LazyDiff::new)
            else {
                continue;
            };
            let paths: HashSet<&Path> = own.diff.paths().collect();
            let mut undone =
                Vec::from_iter(paths.iter().filter_map(|path| by_first_path.get(path)).flatten());
            // The cheapest tests come first.
            undone.retain(|(landing, change)| {
                self.recent.arrival(landing.after) < self.recent.arrival(suspect.id)
                    && change.diff.paths().all(|path| paths.contains(path))
                    && own.lines().takes_back(change.lines())
                    && change.diff.is_undone_in(suspect.id)
                    && !change.diff.is_undone_in(parent)
            });
            let changes = Vec::from_iter(undone.iter().map(|(_, change)| *change));
            if !undone.is_empty() && (is_called_revert || own.only_undoes(&changes)) {
                undone.retain(|(landing, _)| !self.was_restored(landing, suspect));
                found.extend(undone.iter().map(|(landing, _)| (landing.id, suspect)));
            }
        }
        found
    }

    /// Returns the mainline's commits that may be reverts, each with whether its message calls it
    /// one. A commit that landed a task is a suspect only if it is called a revert.
    fn suspects(&self, start: usize) -> Vec<(&'s CommitDetails, bool)> {
        let recent = self.recent;
        let worded = recent.all().filter(|commit| is_worded_as_revert(&commit.message));
        let called_revert: HashSet<usize> =
            worded.filter_map(|commit| recent.arrival(commit.id)).collect();
        let mut landed = HashSet::new();
        for landing in self.landings {
            let Some(last) = recent.arrival(landing.after) else { continue };
            let is_on_mainline = recent.mainline[last] == landing.after;
            let first = recent.arrival(landing.before).filter(|_| is_on_mainline);
            landed.extend(first.map_or(last, |index| index + 1)..=last);
        }
        let first_landing = landed.iter().min().copied().unwrap_or(usize::MAX);
        (start.max(first_landing)..recent.mainline.len())
            .filter(|index| called_revert.contains(index) || !landed.contains(index))
            .filter_map(|index| {
                Some((recent.get(recent.mainline[index])?, called_revert.contains(&index)))
            })
            .collect()
    }
}

/// A diff, whose lines are read when they are first needed.
struct LazyDiff<'r> {
    diff: TreeDiff<'r>,
    lines: OnceCell<LineBalance>,
}

impl<'r> LazyDiff<'r> {
    fn new(diff: TreeDiff<'r>) -> Self {
        Self { diff, lines: OnceCell::new() }
    }

    fn lines(&self) -> &LineBalance {
        self.lines.get_or_init(|| self.diff.line_balance())
    }

    /// Whether this diff undoes these changes, and does nothing else.
    fn only_undoes(&self, changes: &[&Self]) -> bool {
        let paths: HashSet<&Path> = changes.iter().flat_map(|change| change.diff.paths()).collect();
        self.diff.paths().all(|path| paths.contains(path))
            && LineBalance::cancel_out(changes.iter().chain([&self]).map(|change| change.lines()))
    }
}
