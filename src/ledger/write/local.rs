//! A write to a local ledger, where moving the ref is the lock.

use super::request::{Request, Written};
use crate::ledger::home::{Home, REF};
use crate::ledger::lock::WriteLock;
use crate::ledger::membership::Choice;
use crate::ledger::store::Store;
use crate::ledger::upkeep;
use crate::model::Result;

/// None if the ledger moved or became shared meanwhile, and nothing was written.
pub fn try_write<'s, T>(
    store: &'s Store,
    request: &mut Request<T>,
) -> Result<Option<Written<'s, T>>> {
    let lock = WriteLock::take(store, request.deadline)?;
    if matches!(Choice::of(&store.repo), Choice::Shared { .. }) {
        return Ok(None);
    }
    let tip = store.tip()?;
    let prepared = request.prepare(store, tip, Home::Ref)?;
    let Some(commit) = prepared.commit else {
        return request.conclude(store, prepared, tip).map(Some);
    };
    if !lock.move_ref(REF, tip, commit)? {
        return Ok(None);
    }
    drop(lock);
    upkeep::consider(store, tip, commit);
    request.conclude(store, prepared, Some(commit)).map(Some)
}
