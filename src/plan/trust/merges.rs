//! What a merge in the ledger's history vouches for. forgeplan makes none, so one side is a forger's.

use super::Trust;
use crate::model::Result;
use crate::model::thread::CommentKind;

impl Trust {
    /// Chooses among the sides of a merge. `remembered` is what this clone knew before it, and
    /// `at_fork` gives what the sides have in common.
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
        let mut standing = not_outranked_by(sides);
        if standing.is_empty() {
            // Each side has revoked a key of the other. Only a clone that has seen one of those
            // revocations before the merge can tell which came first.
            standing = Some(not_outranked_by(&[remembered]))
                .filter(|left| left.len() == 1)
                .unwrap_or_default();
        }
        // A forger can only leave signatures out.
        let fullest = standing.iter().rev().max_by_key(|side| side.fullness());
        let mut trust = fullest.map_or_else(at_fork, |side| Ok((*side).clone()))?;
        for side in if standing.is_empty() { sides } else { &standing } {
            trust.take_revocations_of(side);
        }
        sides.iter().for_each(|side| trust.take_objections_of(side));
        Ok(trust)
    }

    /// Whether the other side has a signature by a key that this one has revoked without it.
    fn outranks(&self, other: &Self) -> bool {
        let mut revoked = self.keys.iter().filter(|key| self.owner_of(&key.key).is_none());
        revoked.any(|revoked| {
            let is_known = |commit| self.keys.iter().any(|key| key.signed.contains(commit));
            let there = other.keys.iter().filter(|key| key.key == revoked.key);
            !there.flat_map(|key| &key.signed).all(is_known)
        })
    }

    fn fullness(&self) -> (usize, usize, usize) {
        let approvals =
            self.verdicts.values().flatten().filter(|given| given.kind == CommentKind::Approved);
        (self.acts_by_admins, approvals.count(), self.accepted.len())
    }

    fn take_revocations_of(&mut self, side: &Self) {
        for revoked in side.keys.iter().filter(|key| side.owner_of(&key.key).is_none()) {
            // A key that was added again later is another entry.
            let is_same =
                |key: &&mut super::Key| key.key == revoked.key && key.added_at == revoked.added_at;
            for key in self.keys.iter_mut().filter(is_same) {
                key.revoked_at = key.revoked_at.or(revoked.revoked_at);
            }
        }
    }

    fn take_objections_of(&mut self, side: &Self) {
        for objection in side
            .verdicts
            .values()
            .flatten()
            .filter(|given| given.kind == CommentKind::ChangesRequested)
        {
            let given = self.verdicts.entry(objection.verdict.id.clone()).or_default();
            if given.iter().all(|known| known.in_commit != objection.in_commit) {
                given.push(objection.clone());
            }
        }
    }
}
