//! Writes to a local ledger, where moving the ref is what makes a write count.

use super::job::{Job, WriteResult};
use crate::ledger::home::{Home, REF};
use crate::ledger::lock::{SWITCH_LOCK, WriteLock};
use crate::ledger::maintenance;
use crate::ledger::membership::LedgerChoice;
use crate::ledger::store::Store;
use crate::model::Result;

/// Makes one attempt at a write to the local ledger. Returns None, with nothing written, if the
/// ledger moved or became shared meanwhile, or the call was cancelled.
pub fn try_write<'s, T>(store: &'s Store, job: &mut Job<T>) -> Result<Option<WriteResult<'s, T>>> {
    let lock = WriteLock::take(store, job.deadline)?;
    if store.state().try_lock(SWITCH_LOCK)?.is_none() {
        // The clone is leaving this ledger, and would not take our commit along.
        drop(lock);
        store.state().lock(SWITCH_LOCK, job.deadline, &*store.progress)?;
        return Ok(None);
    }
    if matches!(LedgerChoice::current(&store.repo)?, LedgerChoice::Shared { .. }) {
        return Ok(None);
    }
    let tip = store.tip()?;
    let prepared = job.prepare(store, tip, Home::Ref)?;
    let Some(commit) = prepared.commit else {
        return Ok(Some(job.conclude(store, prepared, tip)));
    };
    if store.call.is_cancelled() {
        return Ok(None);
    }
    // No remote has a copy, so the reflog is the way back from damage. The write itself does not
    // need it.
    let _ = store.repo.refs().keep_log(REF);
    if !lock.move_ref(REF, tip, commit)? {
        return Ok(None);
    }
    drop(lock);
    maintenance::start_if_due(store, tip, commit);
    Ok(Some(job.conclude(store, prepared, Some(commit))))
}
