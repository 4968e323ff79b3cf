//! Finds the commits that have changed the files that a decision governs.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use super::pattern::Pattern;
use crate::model::Time;
use crate::model::text::folded;

/// A commit of the code, with the files that it changed.
#[derive(Clone, Serialize)]
pub struct CodeChange {
    pub hash: String,
    pub at: Time,
    pub author: String,
    pub subject: String,
    pub files: Vec<String>,
}

/// A list of commits, indexed by the paths that they changed.
pub struct CommitsByPath<'a> {
    commits: &'a [CodeChange],
    /// For each case-folded path, where it occurs: the index of the commit, and the index in that
    /// commit's files.
    by_path: BTreeMap<String, Vec<(usize, usize)>>,
}

impl<'a> CommitsByPath<'a> {
    /// Indexes these commits.
    pub fn new(commits: &'a [CodeChange]) -> Self {
        let mut by_path: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for (at, commit) in commits.iter().enumerate() {
            for (place, file) in commit.files.iter().enumerate() {
                by_path.entry(folded(file)).or_default().push((at, place));
            }
        }
        Self { commits, by_path }
    }

    /// Returns the commits from `since` on that changed a file under any of the `listed` paths or
    /// globs, each with only those files.
    pub fn touching(&self, listed: &[String], since: Time) -> Vec<CodeChange> {
        let mut places = BTreeSet::new();
        for pattern in Pattern::from_list(listed) {
            let base = pattern.base();
            let below = self
                .by_path
                .range(base.to_owned()..)
                .take_while(|(path, _)| path.starts_with(base));
            for (_, found) in below.filter(|(path, _)| pattern.touches(&Pattern::file(path))) {
                places.extend(found.iter().filter(|(at, _)| self.commits[*at].at >= since));
            }
        }
        let places: Vec<&(usize, usize)> = places.into_iter().collect();
        let abridged = |run: &[&(usize, usize)]| {
            let CodeChange { hash, at, author, subject, files } = &self.commits[run[0].0];
            let files = run.iter().map(|(_, place)| files[*place].clone()).collect();
            CodeChange {
                hash: hash.clone(),
                at: *at,
                author: author.clone(),
                subject: subject.clone(),
                files,
            }
        };
        places.chunk_by(|a, b| a.0 == b.0).map(abridged).collect()
    }
}
