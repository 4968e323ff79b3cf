//! OS file locks, which end with their process. The holder writes its process ID in the file, so
//! that those who wait can say for whom.

use std::fs::{self, File, TryLockError};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use super::deadline::{Deadline, TimedOut};
use super::host;
use super::progress::Progress;

/// An exclusive lock on a file, which is released when this is dropped.
pub struct FileLock(File);

/// Why a lock could not be taken.
#[derive(Debug, thiserror::Error)]
pub enum LockError {
    #[error("could not lock {}: {source}", path.display())]
    Failed { path: PathBuf, source: io::Error },
    #[error(transparent)]
    TimedOut(#[from] TimedOut),
}

/// The process that has a lock, as far as the lock's file says.
#[derive(Clone, Copy, PartialEq, derive_more::Display)]
#[display("another writer in this clone{_variant}")]
pub enum LockHolder {
    #[display("")]
    Unknown,
    #[display(" (process {_0})")]
    Running(u32),
    /// The process is suspended, as by Ctrl-Z.
    #[display(" (process {_0}, which is suspended)")]
    Stopped(u32),
}

impl FileLock {
    /// Takes the lock without waiting, and writes our process ID in its file. Returns None if
    /// someone else has it.
    pub(super) fn try_take(path: &Path) -> Result<Option<Self>, LockError> {
        let fail = |source| LockError::Failed { path: path.to_owned(), source };
        if let Some(folder) = path.parent() {
            fs::create_dir_all(folder).map_err(fail)?;
        }
        let mut file =
            File::options().create(true).write(true).truncate(false).open(path).map_err(fail)?;
        match file.try_lock() {
            Ok(()) => {
                // The ID is padded to a fixed width, so that it overwrites all of the last
                // holder's.
                let _ = file.write_all(format!("{:<10}\n", std::process::id()).as_bytes());
                Ok(Some(Self(file)))
            }
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(error)) => Err(fail(error)),
        }
    }

    /// Polls until it can take the lock, or the deadline passes. Meanwhile it tells `progress` who
    /// has the lock.
    pub(super) fn wait_for(
        path: &Path,
        deadline: &Deadline,
        progress: &dyn Progress,
    ) -> Result<Self, LockError> {
        let holder = LockHolder::read(path).to_string();
        tracing::debug!("waiting for the lock {}, which {holder} holds", path.display());
        loop {
            progress.waiting(&holder);
            if deadline.pause(&holder).is_err() {
                return Err(LockHolder::read(path).timed_out().into());
            }
            if let Some(lock) = Self::try_take(path)? {
                tracing::debug!("took the lock {}", path.display());
                return Ok(lock);
            }
        }
    }
}

impl Drop for FileLock {
    /// Unlocks the file. Closing it is not enough while a child that another thread is starting
    /// shares the descriptor.
    fn drop(&mut self) {
        let _ = self.0.unlock();
    }
}

impl LockHolder {
    /// Reads who has a lock from the lock's file. The lock must be known to be taken, since the
    /// file keeps the ID afterwards.
    pub fn read(lock: &Path) -> Self {
        let text = fs::read_to_string(lock).unwrap_or_default();
        match text.trim().parse() {
            Ok(process) if !host::is_alive(process) => Self::Unknown,
            Ok(process) if host::is_stopped(process) => Self::Stopped(process),
            Ok(process) => Self::Running(process),
            Err(_) => Self::Unknown,
        }
    }

    /// Returns the error for having waited too long for this holder.
    pub fn timed_out(self) -> TimedOut {
        let mut timed_out = TimedOut::waiting_for(&self.to_string());
        if let Self::Stopped(process) = self {
            timed_out.stopped_process = Some(process);
        }
        timed_out
    }
}
