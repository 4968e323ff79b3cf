//! Works out which commits make up a submission, and what they are built on.

use std::collections::HashSet;

use crate::model::CommitId;

/// A commit's place in the code's history.
#[derive(Clone, Debug, PartialEq)]
pub struct CommitNode {
    pub id: CommitId,
    pub parents: Vec<CommitId>,
}

/// The commits that are a submission's own. Landing applies these and nothing else.
#[derive(Clone, Debug)]
pub struct OwnCommits {
    /// The commit that was submitted.
    pub commit: CommitId,
    /// The submission's own commits, each after its parents.
    pub own: Vec<CommitNode>,
    /// The commits that it starts from: parents of its own commits that contain none of those.
    pub bases: Vec<CommitId>,
    /// Whether someone else's commit lies between its own, so that no one diff describes it.
    pub is_interleaved: bool,
}

impl OwnCommits {
    /// Picks a submission's own commits out of `range`, which has the ancestors of `commit`, each
    /// after its parents.
    pub fn new(commit: CommitId, range: &[CommitNode], is_own: impl Fn(CommitId) -> bool) -> Self {
        let mut commits =
            Self { commit, own: Vec::new(), bases: Vec::new(), is_interleaved: false };
        let mut descends_from_own = HashSet::new();
        for node in range {
            if is_own(node.id) {
                for parent in
                    node.parents.iter().filter(|parent| !descends_from_own.contains(*parent))
                {
                    if !commits.bases.contains(parent) {
                        commits.bases.push(*parent);
                    }
                }
                commits.own.push(node.clone());
                descends_from_own.insert(node.id);
            } else if node.parents.iter().any(|parent| descends_from_own.contains(parent)) {
                commits.is_interleaved = true;
                descends_from_own.insert(node.id);
            }
        }
        commits
    }

    pub fn own_ids(&self) -> impl Iterator<Item = CommitId> {
        self.own.iter().map(|node| node.id)
    }

    /// Returns the submission's own commits that are merges.
    pub fn merges(&self) -> impl Iterator<Item = CommitId> {
        self.own.iter().filter(|node| node.parents.len() > 1).map(|node| node.id)
    }

    /// Returns its own commits that are not merges, which are the ones that can be copied.
    pub fn without_merges(&self) -> Vec<CommitId> {
        self.own.iter().filter(|node| node.parents.len() < 2).map(|node| node.id).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn id(letter: char) -> CommitId {
        CommitId::from_hash(&[letter as u8; 20])
    }

    #[test]
    fn a_change_knows_its_bases_and_whether_others_lie_between_its_commits() {
        // Each word is a commit and then its parents. Capitals are the submission's own.
        for (history, own, bases, is_interleaved) in [
            ("Am BA", "AB", "m", false),
            ("xm Ax", "A", "x", false),
            ("Am BAn", "AB", "mn", false),
            ("xm Am BAx", "AB", "mx", false),
            ("Am xA Bx", "AB", "m", true),
            ("Am xA", "A", "m", true),
            ("xm yx", "", "", false),
            ("A", "A", "", false),
        ] {
            let ids = |letters: &str| Vec::from_iter(letters.chars().map(id));
            let node = |word: &str| CommitNode { id: ids(word)[0], parents: ids(&word[1..]) };
            let range = Vec::from_iter(history.split(' ').map(node));
            let tip = range[range.len() - 1].id;
            let commits = OwnCommits::new(tip, &range, |commit| ids("AB").contains(&commit));
            assert_eq!(Vec::from_iter(commits.own_ids()), ids(own), "{history}");
            assert_eq!(commits.bases, ids(bases), "{history}");
            assert_eq!(commits.is_interleaved, is_interleaved, "{history}");
        }
    }
}
