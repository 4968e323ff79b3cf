//! The local copy of a shared ledger. It only moves forward, to commits that the remote accepted.

use super::home::REF;
use super::lock::WriteLock;
use super::store::Store;
use super::transport::Transport;
use super::upkeep;
use crate::git::ObjectId;
use crate::model::{Code, Error, Result};
use crate::sys::Deadline;

#[derive(Clone, Copy)]
pub struct Mirror<'s, 'r> {
    pub store: &'s Store,
    pub remote: &'r dyn Transport,
    /// The local ref.
    pub name: &'static str,
}

impl<'s, 'r> Mirror<'s, 'r> {
    pub fn of(store: &'s Store, remote: &'r dyn Transport) -> Self {
        Self { store, remote, name: REF }
    }

    pub fn tip(&self) -> Result<Option<ObjectId>> {
        self.store.repo.refs().tip(self.name)
    }

    /// Returns the mirror's tip, which is now at least as new as the remote's was when we asked.
    pub fn fetch(&self, deadline: &Deadline) -> Result<Option<ObjectId>> {
        // Read first: another process may move the mirror past what this fetch finds.
        let had = self.tip()?;
        let theirs = self.remote.fetch(deadline)?;
        if let Some(had) = had
            && !self.store.objects().contains(theirs, had)?
        {
            return Err(self.rewound(theirs));
        }
        if let Some(theirs) = theirs {
            self.advance(theirs)?;
        }
        self.tip()
    }

    pub fn advance(&self, to: ObjectId) -> Result<()> {
        let objects = self.store.objects();
        let grace = self.store.grace();
        while !objects.contains(self.tip()?, to)? {
            let lock = WriteLock::take(self.store, &grace)?;
            let from = self.tip()?;
            let is_behind = from.map_or(Ok(true), |from| objects.contains(Some(to), from))?;
            if is_behind {
                lock.move_ref(self.name, from, to)?;
                upkeep::consider(self.store, from, to);
            } else if !objects.contains(from, to)? {
                return Err(self.rewound(Some(to)));
            }
        }
        self.store.note_fetch();
        Ok(())
    }

    pub fn rewound(&self, theirs: Option<ObjectId>) -> Error {
        let what =
            if theirs.is_some() { "lacks commits that it had before" } else { "has vanished" };
        Error::new(
            Code::LedgerRewound,
            format!("the ledger on {} {what}", self.remote.name()),
            "publish this clone's copy again with `forgeplan sync --restore`, or follow the \
             remote with `forgeplan sync --accept-remote`",
        )
    }
}
