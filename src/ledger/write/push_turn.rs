//! The turn to push, which keeps one clone's writers from racing each other. Correctness does not
//! depend on it, so the turn of a suspended process is ignored.

use super::retry::OTHER_WRITERS;
use crate::git::ObjectId;
use crate::ledger::lock::PUSH_LOCK;
use crate::ledger::mirror::Mirror;
use crate::ledger::store::Store;
use crate::model::Result;
use crate::sys::{Deadline, FileLock, LockHolder};

/// The right to push for this clone, until it is dropped. It has no lock if a suspended process has
/// that.
pub struct PushTurn {
    _lock: Option<FileLock>,
}

impl PushTurn {
    /// Takes the turn without waiting. Returns None if another writer that is running has it.
    pub fn try_take(store: &Store) -> Result<Option<Self>> {
        let lock = store.state().try_lock(PUSH_LOCK)?;
        let is_ours = lock.is_some() || matches!(holder(store), LockHolder::Stopped(_));
        Ok(is_ours.then_some(Self { _lock: lock }))
    }

    /// Waits until the turn can be taken, or the mirror has moved on from `base`.
    pub fn wait(mirror: Mirror, base: Option<ObjectId>, deadline: &Deadline) -> Result<()> {
        const PAUSES_BETWEEN_LOOKS: usize = 50;
        let store = mirror.store;
        tracing::debug!("waiting for the push of {}", holder(store));
        store.progress.waiting(&mirror.remote.name());
        for pauses in 1.. {
            deadline.pause(OTHER_WRITERS).map_err(|_| holder(store).timed_out())?;
            let is_time_to_look = pauses % PAUSES_BETWEEN_LOOKS == 0;
            let is_stopped = is_time_to_look && matches!(holder(store), LockHolder::Stopped(_));
            if is_stopped || mirror.tip()? != base || store.state().try_lock(PUSH_LOCK)?.is_some() {
                break;
            }
        }
        Ok(())
    }
}

/// Returns the process that has the push lock.
fn holder(store: &Store) -> LockHolder {
    LockHolder::read(&store.state().path(PUSH_LOCK))
}
