//! OS file locks, which end with their process.

use std::fs::{self, File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};

use super::deadline::{Deadline, TimedOut};
use super::progress::Progress;

pub struct FileLock(File);

#[derive(Debug, thiserror::Error)]
pub enum LockError {
    #[error("could not lock {}: {source}", path.display())]
    Failed { path: PathBuf, source: io::Error },
    #[error(transparent)]
    TimedOut(#[from] TimedOut),
}

impl FileLock {
    /// None if another process, or another thread, holds it.
    pub fn try_take(path: &Path) -> Result<Option<Self>, LockError> {
        let fail = |source| LockError::Failed { path: path.to_owned(), source };
        if let Some(folder) = path.parent() {
            fs::create_dir_all(folder).map_err(fail)?;
        }
        let file = File::options().create(true).append(true).open(path).map_err(fail)?;
        match file.try_lock() {
            Ok(()) => Ok(Some(Self(file))),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(error)) => Err(fail(error)),
        }
    }

    pub fn take(
        path: &Path,
        deadline: &Deadline,
        progress: &dyn Progress,
    ) -> Result<Self, LockError> {
        const HOLDER: &str = "another writer in this clone";
        if let Some(lock) = Self::try_take(path)? {
            return Ok(lock);
        }
        tracing::debug!("waiting for the lock {}", path.display());
        loop {
            progress.waiting(HOLDER);
            deadline.pause(HOLDER)?;
            if let Some(lock) = Self::try_take(path)? {
                tracing::debug!("took the lock {}", path.display());
                return Ok(lock);
            }
        }
    }
}

impl Drop for FileLock {
    /// Closing is not enough while a child that another thread is starting shares the descriptor.
    fn drop(&mut self) {
        let _ = self.0.unlock();
    }
}
