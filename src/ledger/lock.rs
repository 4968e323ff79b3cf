//! OS file locks, which end with their process, and the ref moves that they guard.

use std::fs::{self, File, TryLockError};
use std::path::Path;
use std::time::Duration;

use git2::{ErrorCode, Oid};

use super::Ledger;
use super::deadline::Deadline;
use super::repo::despite_gc;
use crate::model::{Error, Result};
use crate::sys::files::age;

/// No live writer holds one of git's `.lock` files for this long.
pub const ABANDONED_AFTER: Duration = Duration::from_secs(10);

pub struct FileLock(File);

impl FileLock {
    pub fn try_take(path: &Path) -> Result<Option<Self>> {
        let fail = |error| Error::storage(format_args!("lock {}", path.display()), error);
        path.parent().map(fs::create_dir_all).transpose().map_err(fail)?;
        let file = File::options().create(true).append(true).open(path).map_err(fail)?;
        match file.try_lock() {
            Ok(()) => Ok(Some(Self(file))),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(error)) => Err(fail(error)),
        }
    }
}

impl Drop for FileLock {
    /// Closing is not enough while a child that another thread is starting shares the descriptor.
    fn drop(&mut self) {
        let _ = self.0.unlock();
    }
}

/// Held by whoever moves the local ref or edits the queue.
pub struct WriteLock<'a> {
    pub ledger: &'a Ledger,
    deadline: &'a Deadline<'a>,
    _file: FileLock,
}

impl Ledger {
    pub(super) fn wait_for_lock(&self, name: &str, deadline: &Deadline) -> Result<FileLock> {
        let path = self.repo.shared_state().join(name);
        loop {
            if let Some(lock) = FileLock::try_take(&path)? {
                return Ok(lock);
            }
            self.progress.waiting("another writer in this clone");
            deadline.pause("another writer in this clone")?;
        }
    }

    pub(super) fn lock<'a>(&'a self, deadline: &'a Deadline) -> Result<WriteLock<'a>> {
        Ok(WriteLock { ledger: self, deadline, _file: self.wait_for_lock("write.lock", deadline)? })
    }
}

impl WriteLock<'_> {
    /// Compare and swap. False if the ref is no longer at `from`.
    pub fn move_ref(&self, name: &str, from: Option<Oid>, to: Oid) -> Result<bool> {
        despite_gc(|| self.swap(name, from, to))
    }

    fn swap(&self, name: &str, from: Option<Oid>, to: Oid) -> Result<bool> {
        let git = &self.ledger.repo.git;
        let lock_file = git.commondir().join(format!("{name}.lock"));
        loop {
            match git.reference_matching(
                name,
                to,
                true,
                from.unwrap_or(Oid::ZERO_SHA1),
                "forgeplan",
            ) {
                Ok(_) => return Ok(true),
                // The ref moved and was packed at once, so its folder was gone before it could be
                // flushed.
                Err(_) if self.ledger.repo.tip(name)? == Some(to) => return Ok(true),
                Err(error) if matches!(error.code(), ErrorCode::Modified | ErrorCode::NotFound) => {
                    return Ok(false);
                }
                Err(error) if error.code() == ErrorCode::Locked => {
                    // Only we can be healing it, since we hold the OS lock.
                    if age(&lock_file).is_some_and(|age| age > ABANDONED_AFTER) {
                        let _ = fs::remove_file(&lock_file);
                    }
                    let what =
                        format!("{}, which is removed once it is 10 s old", lock_file.display());
                    self.ledger.progress.waiting(&what);
                    self.deadline.pause(&what)?;
                }
                Err(error) => return Err(error.into()),
            }
        }
    }

    /// For refs of our own that nobody races for.
    pub fn set_ref(&self, name: &str, to: Option<Oid>) -> Result<()> {
        let repo = &self.ledger.repo;
        match (repo.tip(name)?, to) {
            (from, Some(to)) => _ = self.move_ref(name, from, to)?,
            (Some(_), None) => repo.git.find_reference(name)?.delete()?,
            (None, None) => {}
        }
        Ok(())
    }
}
