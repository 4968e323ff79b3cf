//! Decides what to trust after a merge commit in the ledger's history. forgeplan makes no merges,
//! so one side comes from a forger.

use super::Trust;
use crate::model::Result;
use crate::model::thread::CommentKind;

impl Trust {
    /// Returns the trust that follows a merge, from the trust on each of its `sides`. It picks the
    /// side with the most statements among those that used no key that another side revoked, and
    /// then adds the revocations of those sides and the objections of all. `remembered` is what
    /// this clone knew before the merge. `at_fork` returns the trust at the merge base, which is
    /// used if no side can be picked.
    pub fn after_merge(
        sides: &[&Self],
        remembered: &Self,
        at_fork: impl FnOnce() -> Result<Self>,
    ) -> Result<Self> {
        let not_outranked_by = |others: &[&Self]| {
            Vec::from_iter(
                sides
                    .iter()
                    .copied()
                    .filter(|side| !others.iter().any(|other| other.outranks(side))),
            )
        };
        let mut candidates = not_outranked_by(sides);
        if candidates.is_empty() {
            // Each side has revoked a key of the other. Only a clone that has seen one of those
            // revocations before the merge can tell which came first.
            let by_memory = not_outranked_by(&[remembered]);
            if by_memory.len() == 1 {
                candidates = by_memory;
            }
        }
        // A forger can leave signed statements out but cannot add any, so the side with the most is
        // the honest one.
        let fullest = candidates.iter().rev().max_by_key(|side| side.fullness());
        let mut trust = fullest.map_or_else(at_fork, |side| Ok((*side).clone()))?;
        for side in if candidates.is_empty() { sides } else { &candidates } {
            trust.add_revocations_from(side);
        }
        sides.iter().for_each(|side| trust.add_objections_from(side));
        Ok(trust)
    }

    /// Whether this side has revoked a key that signed something on the `other` side that this side
    /// has not seen.
    fn outranks(&self, other: &Self) -> bool {
        let mut revoked = self.keys.iter().filter(|key| self.owner_of(&key.key).is_none());
        revoked.any(|revoked| {
            let is_known = |commit| self.keys.iter().any(|key| key.signed.contains(commit));
            let same_key_there = other.keys.iter().filter(|key| key.key == revoked.key);
            !same_key_there.flat_map(|key| &key.signed).all(is_known)
        })
    }

    /// Returns how much this side vouches for, in order of importance: admins' acts, approvals and
    /// accepted texts.
    fn fullness(&self) -> (usize, usize, usize) {
        let approvals =
            self.verdicts.values().flatten().filter(|entry| entry.kind == CommentKind::Approved);
        (self.acts_by_admins, approvals.count(), self.accepted.len())
    }

    /// Revokes each key here that `side` has revoked.
    fn add_revocations_from(&mut self, side: &Self) {
        for revoked in side.keys.iter().filter(|key| side.owner_of(&key.key).is_none()) {
            // A key that was added again later is another entry.
            let is_same = |key: &&mut super::TrustedKey| {
                key.key == revoked.key && key.added_at == revoked.added_at
            };
            for key in self.keys.iter_mut().filter(is_same) {
                key.revoked_at = key.revoked_at.or(revoked.revoked_at);
            }
        }
    }

    /// Appends each request for changes that `side` has and this trust lacks.
    fn add_objections_from(&mut self, side: &Self) {
        for objection in side
            .verdicts
            .values()
            .flatten()
            .filter(|entry| entry.kind == CommentKind::ChangesRequested)
        {
            let entries = self.verdicts.entry(objection.verdict.id.clone()).or_default();
            if entries.iter().all(|entry| entry.in_commit != objection.in_commit) {
                entries.push(objection.clone());
            }
        }
    }
}
