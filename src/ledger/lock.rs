//! The write lock, and the ref moves that it guards.

use std::fs;
use std::time::Duration;

use super::store::Store;
use crate::git::{ObjectId, Swap, despite_gc};
use crate::model::Result;
use crate::sys::files::age;
use crate::sys::{Deadline, FileLock};

/// No live writer holds one of git's `.lock` files for this long.
pub const ABANDONED_AFTER: Duration = Duration::from_secs(10);

/// Held by whoever moves the local ref or edits the batch.
pub struct WriteLock<'a> {
    pub store: &'a Store,
    deadline: &'a Deadline<'a>,
    _file: FileLock,
}

impl<'a> WriteLock<'a> {
    pub fn take(store: &'a Store, deadline: &'a Deadline) -> Result<Self> {
        let file = FileLock::take(&store.state_file("write.lock"), deadline, &*store.progress)?;
        Ok(Self { store, deadline, _file: file })
    }

    /// Compare and swap. False if the ref is no longer at `from`.
    pub fn move_ref(&self, name: &str, from: Option<ObjectId>, to: ObjectId) -> Result<bool> {
        loop {
            let lock_file = match despite_gc(|| self.store.repo.refs().swap(name, from, to))? {
                Swap::Done => return Ok(true),
                Swap::Lost => return Ok(false),
                Swap::Locked(lock_file) => lock_file,
            };
            // Only we can be healing it, since we hold the OS lock.
            if age(&lock_file).is_some_and(|age| age > ABANDONED_AFTER) {
                let _ = fs::remove_file(&lock_file);
            }
            let obstacle = format!("{}, which is removed once it is 10 s old", lock_file.display());
            tracing::debug!("waiting for {obstacle}");
            self.store.progress.waiting(&obstacle);
            self.deadline.pause(&obstacle)?;
        }
    }

    /// For refs of our own that nobody races for.
    pub fn set_ref(&self, name: &str, to: Option<ObjectId>) -> Result<()> {
        let refs = self.store.repo.refs();
        match to {
            Some(to) => self.move_ref(name, refs.tip(name)?, to).map(drop),
            None => refs.delete(name),
        }
    }
}
