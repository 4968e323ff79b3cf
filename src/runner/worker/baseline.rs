//! Records what was in a task's worktree before its command started, so that those files are not
//! taken for the command's work.

use std::collections::{HashMap, HashSet};

use serde::{Deserialize, Serialize};

use crate::git::worktree::Worktree;
use crate::model::Result;
use crate::sys::StateFolder;

const FILE: &str = "baseline.json";

/// The files that the set-up made or changed. The list is stored with the worktree, since a later
/// attempt there finds the set-up's files already made.
#[derive(Default, Serialize, Deserialize)]
pub struct Baseline {
    /// The files that the set-up has changed, or that git takes for changed in any new checkout,
    /// each with a checksum.
    changed: HashMap<String, Option<u32>>,
    /// The ignored files and folders that the set-up made, and the files that were copied in.
    ignored: HashSet<String>,
    /// What the worktree had before the set-up. It is set only while the set-up runs, so that the
    /// set-up's files can still be told apart after a kill.
    before_set_up: Option<LeftOver>,
}

/// The uncommitted and ignored files that an earlier attempt or a merge has left in the worktree.
/// They belong to the work.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct LeftOver {
    changed: Vec<String>,
    ignored: Vec<String>,
}

impl Baseline {
    /// Reads the stored baseline, or returns an empty one.
    pub fn load(state: &StateFolder) -> Self {
        state.read(FILE).and_then(|bytes| serde_json::from_slice(&bytes).ok()).unwrap_or_default()
    }

    /// Returns what the worktree has beyond its commit and this baseline.
    pub fn left_over(&self, tree: &Worktree) -> Result<LeftOver> {
        if let Some(left) = &self.before_set_up {
            return Ok(left.clone());
        }
        let mut left = LeftOver { changed: tree.uncommitted()?, ignored: tree.ignored()? };
        left.changed.retain(|path| !self.has(tree, path));
        left.ignored.retain(|path| !self.has(tree, path));
        Ok(left)
    }

    /// Builds and stores the baseline after the set-up: every uncommitted or ignored file that is
    /// not in `left`, and the `included` files that were copied in.
    pub fn capture(
        tree: &Worktree,
        left: &LeftOver,
        included: Vec<String>,
        state: &StateFolder,
    ) -> Result<Self> {
        let changed = tree.uncommitted()?.into_iter().filter(|path| !left.changed.contains(path));
        let ignored = tree.ignored()?.into_iter().filter(|path| !left.ignored.contains(path));
        let baseline = Self {
            changed: changed.map(|path| (path.clone(), checksum(tree, &path))).collect(),
            ignored: ignored.chain(included).collect(),
            before_set_up: None,
        };
        baseline.store(state);
        Ok(baseline)
    }

    /// Stores what the worktree has before the set-up runs, in case the set-up is killed.
    pub fn begin(left: &LeftOver, state: &StateFolder) {
        Self { before_set_up: Some(left.clone()), ..Self::default() }.store(state);
    }

    fn store(&self, state: &StateFolder) {
        let _ = state.write(FILE, &serde_json::to_vec(self).unwrap_or_default());
    }

    /// Whether a file was ignored before the command started, or looked changed then and is still
    /// the same.
    pub fn has(&self, tree: &Worktree, path: &str) -> bool {
        let mut folders = path.match_indices('/').map(|(at, _)| &path[..=at]);
        self.ignored.contains(path)
            || folders.any(|folder| self.ignored.contains(folder))
            || self.changed.get(path).is_some_and(|before| checksum(tree, path) == *before)
    }
}

fn checksum(tree: &Worktree, path: &str) -> Option<u32> {
    std::fs::read(tree.folder.join(path)).ok().map(|bytes| crc32fast::hash(&bytes))
}
