//! Getting a snapshot that is current, or that says it is not.

use super::membership::{Route, route};
use super::mirror::Mirror;
use super::remarks::Remarks;
use super::snapshot::Snapshot;
use super::store::Store;
use crate::model::time::span;
use crate::model::{Code, Result};

#[derive(Clone, Copy)]
pub struct Reader<'s> {
    pub store: &'s Store,
    pub remarks: &'s Remarks,
}

impl<'s> Reader<'s> {
    /// The current ledger or, with a warning, the mirror if the remote is unreachable.
    pub fn read(self) -> Result<Snapshot<'s>> {
        match self.read_current() {
            Err(error) if error.code == Code::RemoteUnreachable && self.store.tip()?.is_some() => {
                self.read_mirror(&error.message)
            }
            result => result,
        }
    }

    /// For answers on which others act: only `--offline` lets them come from the mirror.
    pub fn read_current(self) -> Result<Snapshot<'s>> {
        let deadline = self.store.deadline();
        match route(self.store, self.remarks, &deadline)? {
            Route::Local | Route::JustJoined(_) => {}
            Route::Apart(error) => {
                let fix = &error.fix;
                self.remarks
                    .warn(format!("{error}; this answer is from the local one. Fix: {fix}"));
            }
            Route::Shared(_) if self.store.options.offline => {
                return self.read_mirror("--offline");
            }
            Route::Shared(remote) => {
                Mirror::of(self.store, &remote).fetch(&deadline)?;
            }
        }
        self.peek()
    }

    fn read_mirror(self, why: &str) -> Result<Snapshot<'s>> {
        let fetched_at = self.store.fetched_at();
        let age =
            fetched_at.map_or("an unknown time".into(), |at| span(self.store.now().since(at)));
        self.remarks.warn(format!("this answer is from the mirror, fetched {age} ago ({why})"));
        self.remarks.read_from_mirror(fetched_at);
        self.peek()
    }

    /// The local ref as it stands, without asking the remote.
    pub fn peek(self) -> Result<Snapshot<'s>> {
        let snapshot = Snapshot::at(self.store, self.store.tip()?)?;
        snapshot.warn_of_oddities(self.remarks);
        Ok(snapshot)
    }
}
