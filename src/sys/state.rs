//! A folder for forgeplan's own files inside a git directory.

use std::io;
use std::path::{Path, PathBuf};

use super::access::Access;
use super::deadline::Deadline;
use super::files::replace_file;
use super::lock::{FileLock, LockError};
use super::progress::Progress;

/// A folder in which forgeplan keeps locks and caches. Files that are made through it get the
/// permissions that `core.sharedRepository` asks for.
#[derive(Clone)]
pub struct StateFolder {
    git_dir: PathBuf,
    folder: PathBuf,
    access: Access,
}

impl StateFolder {
    /// Returns the folder `forgeplan` in a git directory, without creating it.
    pub fn in_git_dir(git_dir: &Path, access: Access) -> Self {
        Self { git_dir: git_dir.to_owned(), folder: git_dir.join("forgeplan"), access }
    }

    pub fn subfolder(&self, name: &str) -> Self {
        Self { folder: self.folder.join(name), ..self.clone() }
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.join(name)
    }

    pub fn read(&self, name: &str) -> Option<Vec<u8>> {
        std::fs::read(self.path(name)).ok()
    }

    /// Replaces a file's contents atomically, and creates its folder if need be.
    pub fn write(&self, name: &str, contents: &[u8]) -> io::Result<()> {
        replace_file(&self.path(name), contents)?;
        self.share(name);
        Ok(())
    }

    /// Takes the lock file `name` without waiting. Returns None if another process or thread has
    /// it.
    pub fn try_lock(&self, name: &str) -> Result<Option<FileLock>, LockError> {
        let lock = FileLock::try_take(&self.path(name));
        self.share(name);
        lock
    }

    /// Takes the lock file `name`, waiting for it until the deadline.
    pub fn lock(
        &self,
        name: &str,
        deadline: &Deadline,
        progress: &dyn Progress,
    ) -> Result<FileLock, LockError> {
        match self.try_lock(name)? {
            Some(lock) => Ok(lock),
            None => FileLock::wait_for(&self.path(name), deadline, progress),
        }
    }

    /// Gives a file the repository's shared permissions. Call it for a file that was not made
    /// through this type.
    pub fn share(&self, name: &str) {
        self.access.grant(&self.git_dir, &self.path(name));
    }
}
