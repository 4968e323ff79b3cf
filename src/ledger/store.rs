//! This clone's copy of the ledger: its repository, and the clock and patience to use with it.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use super::home::REF;
use crate::git::{ObjectId, Objects, Repo};
use crate::model::{Result, Time};
use crate::sys::{Clock, Deadline, Progress, replace_file};

/// Raise the number when the shape of a file in it changes, or how the index is derived.
const OWN_FOLDER: &str = concat!("v", env!("CARGO_PKG_VERSION"), "-2");
const GRACE: Duration = Duration::from_secs(10);

#[derive(Clone, Copy, Debug)]
pub struct Options {
    pub timeout: Duration,
    pub offline: bool,
    /// A person is at the terminal, so git may ask for a password.
    pub attended: bool,
}

pub struct Store {
    pub repo: Repo,
    pub clock: Arc<dyn Clock>,
    pub progress: Arc<dyn Progress>,
    pub options: Options,
}

impl Store {
    pub fn open(
        dir: Option<&Path>,
        options: Options,
        clock: Arc<dyn Clock>,
        progress: Arc<dyn Progress>,
    ) -> Result<Self> {
        Ok(Self { repo: Repo::open(dir)?, clock, progress, options })
    }

    pub fn now(&self) -> Time {
        Time::now(&*self.clock)
    }

    pub(super) fn objects(&self) -> Objects<'_> {
        self.repo.objects()
    }

    pub(super) fn tip(&self) -> Result<Option<ObjectId>> {
        self.repo.refs().tip(REF)
    }

    /// A file whose shape only this release knows. Another release that works in the same clone
    /// has a folder of its own, so neither misreads or undoes the other's.
    pub(super) fn own_file(&self, name: &str) -> PathBuf {
        self.state_file(OWN_FOLDER).join(name)
    }

    /// A file that every release agrees on, such as a lock. All worktrees share it.
    pub(super) fn state_file(&self, name: &str) -> PathBuf {
        self.repo.shared_state().join(name)
    }

    /// For one read or write of the ledger.
    pub fn deadline(&self) -> Deadline<'_> {
        Deadline::after(self.options.timeout, &*self.clock)
    }

    /// For what must still be done after the deadline, such as finding out what became of a push.
    pub(super) fn grace(&self) -> Deadline<'_> {
        Deadline::after(GRACE, &*self.clock)
    }

    /// When the mirror was last known to be current.
    pub(super) fn fetched_at(&self) -> Option<Time> {
        fs::read_to_string(self.state_file("fetched_at")).ok()?.parse().ok()
    }

    pub(super) fn note_fetch(&self) {
        let _ = replace_file(&self.state_file("fetched_at"), self.now().to_string().as_bytes());
    }
}
