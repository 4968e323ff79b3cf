//! Sends a write to the ledger that this clone follows.

use super::change::Change;
use super::job::{BatchOptions, Job, WriteResult};
use super::transaction::{Author, Transaction};
use super::{local, shared};
use crate::ledger::membership::{Route, check_at_home, route};
use crate::ledger::mirror::Mirror;
use crate::ledger::remarks::{LedgerScope, Remarks};
use crate::ledger::snapshot::Snapshot;
use crate::ledger::store::Store;
use crate::ledger::transport::no_ledger;
use crate::model::{Error, ErrorKind, Result};

/// The entry point for writing to the ledger that this clone follows.
#[derive(Clone, Copy)]
pub struct LedgerWriter<'s> {
    pub store: &'s Store,
    pub remarks: &'s Remarks,
}

impl<'s> LedgerWriter<'s> {
    /// Makes one write to the local or the shared ledger, whichever the clone follows. `decide`
    /// fills a transaction, and runs again whenever another writer got there first.
    pub fn write<T>(
        self,
        author: &Author,
        batch_options: BatchOptions,
        mut decide: impl FnMut(&mut Transaction) -> Result<Change<T>>,
    ) -> Result<WriteResult<'s, T>> {
        let Self { store, remarks } = self;
        let deadline = &store.deadline();
        let batch_options = Some(batch_options);
        loop {
            match route(store, remarks, deadline)? {
                Route::Diverged(error) => return Err(error),
                Route::Shared(_) if store.options.offline => {
                    let error = Error::invalid("a write to a shared ledger needs the remote");
                    return Err(error
                        .fix("run the command without --offline")
                        .kind(ErrorKind::Offline));
                }
                Route::Shared(remote) | Route::JustJoined(remote) => {
                    let mirror = Mirror::new(store, &remote);
                    // Only `init` starts a ledger on a remote, so a clone with no mirror fetches
                    // first.
                    if mirror.tip()?.is_none() && mirror.fetch(deadline)?.is_none() {
                        return Err(no_ledger(&remote));
                    }
                    let decide = &mut |tx: &mut Transaction| {
                        check_at_home(store, &remote, &tx.meta)?;
                        decide(tx)
                    };
                    let written = shared::write(
                        mirror,
                        &mut Job { author, deadline, remarks, decide, batch_options },
                    )?;
                    remarks.wrote_to(LedgerScope::Shared);
                    return Ok(written);
                }
                Route::Local => {
                    let mut job =
                        Job { author, deadline, remarks, decide: &mut decide, batch_options };
                    if let Some(written) = local::try_write(store, &mut job)? {
                        remarks.wrote_to(LedgerScope::Local);
                        return Ok(written);
                    }
                }
            }
            tracing::debug!("the ledger changed meanwhile, so we decide again");
            deadline.check("other writers")?;
        }
    }

    /// Decides a write on a snapshot as a dry run, and returns its answer. Nothing is written.
    pub fn rehearse<T>(
        self,
        snapshot: Snapshot,
        author: &Author,
        decide: impl FnOnce(&mut Transaction) -> Result<Change<T>>,
    ) -> Result<T> {
        let Self { store, remarks } = self;
        let mut tx = Transaction::begin(Snapshot::at(store, snapshot.tip())?, author, store.now())?;
        let change = decide(&mut tx)?;
        for warning in tx.warnings {
            remarks.warn(warning);
        }
        Ok(change.answer)
    }
}
