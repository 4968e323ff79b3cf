//! A write that is wanted, and the commits that are prepared for it.

use super::change::Change;
use super::commit;
use super::transaction::{Author, Transaction};
use crate::git::ObjectId;
use crate::ledger::home::Home;
use crate::ledger::remarks::Remarks;
use crate::ledger::snapshot::Snapshot;
use crate::ledger::store::Store;
use crate::model::{Action, Claim, Result};
use crate::sys::Deadline;

/// What to do, for whom, and by when.
pub struct Job<'a, T> {
    pub author: &'a Author,
    pub deadline: &'a Deadline<'a>,
    pub remarks: &'a Remarks,
    /// Runs again on a newer snapshot whenever a rival got there first, so it may do nothing but
    /// fill the transaction.
    pub decide: &'a mut dyn FnMut(&mut Transaction) -> Result<Change<T>>,
}

/// A decision whose objects are stored, but which no ref leads to yet.
#[must_use]
pub struct Prepared<T> {
    /// None if there was nothing to do.
    pub commit: Option<ObjectId>,
    change: Change<T>,
    sequence: u64,
    warnings: Vec<String>,
}

/// A decision that counts.
pub struct Written<'s, T> {
    pub answer: T,
    pub granted: Vec<Claim>,
    pub sequence: u64,
    /// The ledger with the write in it, and possibly later ones.
    pub tip: Option<ObjectId>,
    /// The ledger at that tip. The write counts even if this cannot be read.
    pub after: Result<Snapshot<'s>>,
}

impl<T> Job<'_, T> {
    /// Decides on the ledger at `parent`.
    pub fn prepare(
        &mut self,
        store: &Store,
        parent: Option<ObjectId>,
        home: Home,
    ) -> Result<Prepared<T>> {
        let before = Snapshot::at(store, parent)?;
        before.warn_of_oddities(self.remarks);
        let mut tx = Transaction::begin(before, self.author, store.now())?;
        let change = (self.decide)(&mut tx)?;
        let commit = match tx.propose(&change)? {
            Some(proposal) => {
                Some(commit::write(store, &tx.before, &proposal, tx.now, home, self.deadline)?)
            }
            None => None,
        };
        Ok(Prepared { commit, change, sequence: tx.sequence(), warnings: tx.warnings })
    }

    /// For the one decision that counts, with the tip that has it.
    pub fn conclude<'s>(
        &self,
        store: &'s Store,
        prepared: Prepared<T>,
        tip: Option<ObjectId>,
    ) -> Written<'s, T> {
        for warning in prepared.warnings {
            self.remarks.warn(warning);
        }
        let Change { answer, grants, .. } = prepared.change;
        Written {
            answer,
            granted: grants,
            sequence: prepared.sequence,
            tip,
            after: Snapshot::at(store, tip),
        }
    }
}

impl<T> Prepared<T> {
    /// A late renewal costs its holder the claim.
    pub fn is_urgent(&self) -> bool {
        self.change.action == Action::Renew
    }
}
