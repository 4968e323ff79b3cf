//! The local copy of a shared ledger. It only moves forward, to commits that the remote accepted.

use std::time::Duration;

use super::home::REF;
use super::lock::WriteLock;
use super::maintenance;
use super::store::Store;
use super::transport::{Fetched, Transport, Wanted};
use crate::git::ObjectId;
use crate::model::hint::{prose, step};
use crate::model::{Error, ErrorCode, Result};
use crate::sys::Deadline;

/// How long to wait before each new fetch from a remote that seems to have lost commits. A host may
/// answer from a replica that is a moment behind.
const PAUSES_FOR_A_REPLICA: [Duration; 2] =
    [Duration::from_millis(200), Duration::from_millis(800)];

/// A local ref that follows a remote's ledger.
#[derive(Clone, Copy)]
pub struct Mirror<'s, 'r> {
    pub store: &'s Store,
    pub remote: &'r dyn Transport,
    /// The local ref.
    pub name: &'static str,
}

impl<'s, 'r> Mirror<'s, 'r> {
    /// Returns the mirror at the ledger's usual ref.
    pub fn new(store: &'s Store, remote: &'r dyn Transport) -> Self {
        Self { store, remote, name: REF }
    }

    pub fn tip(&self) -> Result<Option<ObjectId>> {
        self.store.repo.refs().tip(self.name)
    }

    /// Brings the mirror up to date with the remote, and returns its tip.
    pub fn fetch(&self, deadline: &Deadline) -> Result<Option<ObjectId>> {
        Ok(self.bring(Wanted::Ledger, deadline)?.tip)
    }

    /// Fetches the ledger, with the offers if they are `wanted`, and advances the mirror. The tip
    /// that it returns is the mirror's, which is at least as new as the remote's was when we asked.
    /// Fails if the remote has lost commits.
    pub fn bring(&self, wanted: Wanted, deadline: &Deadline) -> Result<Fetched> {
        // The tip is read first, since another process may move the mirror past what this fetch
        // finds.
        let old_tip = self.tip()?;
        let mut theirs = self.remote.bring(wanted, deadline)?;
        let mut pauses = PAUSES_FOR_A_REPLICA.into_iter();
        while let Some(old_tip) = old_tip
            && !self.store.objects().contains(theirs.tip, old_tip)?
        {
            let Some(pause) = pauses.next() else { return Err(self.rewound_error(theirs.tip)) };
            tracing::debug!("the remote lacks commits that it had, so we look again in {pause:?}");
            deadline.sleep(pause);
            theirs = self.remote.bring(wanted, deadline)?;
        }
        if let Some(tip) = theirs.tip {
            self.advance(tip)?;
        }
        Ok(Fetched { tip: self.tip()?, offers: theirs.offers })
    }

    /// Moves the mirror forward to a commit that the remote has, unless it has that commit already.
    /// Fails if the two have diverged.
    pub fn advance(&self, to: ObjectId) -> Result<()> {
        let objects = self.store.objects();
        let grace = self.store.grace();
        while !objects.contains(self.tip()?, to)? {
            let lock = WriteLock::take(self.store, &grace)?;
            let from = self.tip()?;
            let is_behind = from.map_or(Ok(true), |from| objects.contains(Some(to), from))?;
            if is_behind {
                lock.move_ref(self.name, from, to)?;
                maintenance::start_if_due(self.store, from, to);
            } else if !objects.contains(from, to)? {
                return Err(self.rewound_error(Some(to)));
            }
        }
        self.store.note_fetch();
        Ok(())
    }

    /// Returns the error for a remote that has lost commits. `theirs` is its tip, or None if its
    /// ledger is gone.
    pub fn rewound_error(&self, theirs: Option<ObjectId>) -> Error {
        let name = self.remote.name();
        let restore = step("sync").flag("restore");
        let (loss, fix) = match theirs {
            Some(_) => {
                let fix = prose("if they were removed on purpose, as for a secret: `")
                    .step("sync")
                    .flag("accept-remote");
                (
                    "lacks commits that it had before",
                    fix.prose("`; if by accident, publish them again: ").then(restore),
                )
            }
            None => {
                let check =
                    format!("check that {name} is still the team's repository (git remote -v)");
                ("has vanished", prose(check).prose("; if so: ").then(restore))
            }
        };
        Error::new(ErrorCode::LedgerRewound, format!("the ledger on {name} {loss}"), fix)
    }
}
