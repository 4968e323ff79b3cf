//! The write lock, and the ref moves that it guards.

use std::fs;
use std::path::Path;
use std::time::Duration;

use super::store::Store;
use crate::git::{ObjectId, RefSwap, retry_during_gc};
use crate::model::Result;
use crate::sys::files::age;
use crate::sys::signals::DelayingSuspension;
use crate::sys::{Deadline, FileLock};

/// The age at which one of git's `.lock` files counts as abandoned. No live writer keeps one for
/// this long.
const ABANDONED_AFTER: Duration = Duration::from_secs(10);

/// The file of the `WriteLock`.
pub const WRITE_LOCK: &str = "write.lock";
/// The lock of the writer that has the turn to push.
pub const PUSH_LOCK: &str = "push.lock";
/// The lock that is taken while the clone changes which ledger it follows.
pub const SWITCH_LOCK: &str = "init.lock";

/// The clone-wide lock that is needed to move the ledger's ref or to change the queue. Ctrl-Z is
/// delayed meanwhile, since other writers may be waiting.
pub struct WriteLock<'a> {
    pub store: &'a Store,
    deadline: &'a Deadline<'a>,
    _file: FileLock,
    _suspend_guard: DelayingSuspension,
}

impl<'a> WriteLock<'a> {
    /// Takes the lock, waiting for it until the deadline.
    pub fn take(store: &'a Store, deadline: &'a Deadline) -> Result<Self> {
        let file = store.state().lock(WRITE_LOCK, deadline, &*store.progress)?;
        Ok(Self { store, deadline, _file: file, _suspend_guard: DelayingSuspension::begin() })
    }

    /// Moves a ref from `from` to `to`, waiting while git's own lock file is in the way. Returns
    /// false if the ref is no longer at `from`.
    pub fn move_ref(&self, name: &str, from: Option<ObjectId>, to: ObjectId) -> Result<bool> {
        loop {
            match retry_during_gc(|| self.store.repo.refs().swap(name, from, to))? {
                RefSwap::Done => return Ok(true),
                RefSwap::Lost => return Ok(false),
                RefSwap::Locked(lock_file) => self.wait_out(&lock_file)?,
            }
        }
    }

    /// Waits a moment for one of git's lock files, and removes it if it was abandoned. Only we can
    /// be doing that, since we hold the OS lock.
    pub fn wait_out(&self, lock_file: &Path) -> Result<()> {
        if is_abandoned(lock_file) {
            let _ = fs::remove_file(lock_file);
        }
        let obstacle = format!("{}, which is removed once it is 10 s old", lock_file.display());
        tracing::debug!("waiting for {obstacle}");
        self.store.progress.waiting(&obstacle);
        Ok(self.deadline.pause(&obstacle)?)
    }

    /// Points a ref at `to` wherever it is now, or with None deletes it. Use it only for refs of
    /// our own that nobody races for.
    pub fn set_ref(&self, name: &str, to: Option<ObjectId>) -> Result<()> {
        let refs = self.store.repo.refs();
        match to {
            Some(to) => self.move_ref(name, refs.tip(name)?, to).map(drop),
            None => refs.delete(name),
        }
    }
}

/// Whether one of git's lock files is so old that its process must have died.
pub fn is_abandoned(lock_file: &Path) -> bool {
    age(lock_file).is_some_and(|age| age > ABANDONED_AFTER)
}
