//! This clone's copy of the ledger: its repository, and the clock and timeouts to use with it.

use std::sync::Arc;
use std::time::Duration;

use super::folders::Folders;
use super::home::REF;
use super::index::{Index, LastRelations};
use crate::git::{ObjectId, Objects, Repo};
use crate::model::{Result, Time};
use crate::sys::{Call, Clock, Deadline, Progress, StateFolder};

/// The name of this release's state folder. Raise the number when the shape of a file in it
/// changes, or how the index is derived.
const OWN_FOLDER: &str = concat!("v", env!("CARGO_PKG_VERSION"), "-12");
/// How long the steps that must follow the deadline may take.
const GRACE: Duration = Duration::from_secs(10);

/// How a command may use the remote.
#[derive(Clone, Copy, Debug)]
pub struct Options {
    pub timeout: Duration,
    pub offline: bool,
    /// Whether a person is at the terminal, so that git may ask for a password.
    pub attended: bool,
}

/// Everything through which one command reaches the ledger: the repository, the clock, the progress
/// display and the time limits.
pub struct Store {
    pub repo: Repo,
    pub clock: Arc<dyn Clock>,
    pub progress: Arc<dyn Progress>,
    pub options: Options,
    /// The time limit and cancellation of the whole command.
    pub call: Arc<Call>,
    /// The index's tables that this command last used.
    pub last_relations: LastRelations,
}

impl Store {
    pub fn now(&self) -> Time {
        Time::now(&*self.clock)
    }

    pub fn objects(&self) -> Objects<'_> {
        self.repo.objects()
    }

    /// Returns the commit at the clone's ledger ref, or None if there is no ledger yet.
    pub fn tip(&self) -> Result<Option<ObjectId>> {
        self.repo.refs().tip(REF)
    }

    /// Returns the folder for files whose shape only this release knows. Another release that works
    /// in the same clone has a folder of its own, so neither misreads or undoes the other's.
    pub fn release_state(&self) -> StateFolder {
        self.state().subfolder(OWN_FOLDER)
    }

    /// Returns the index of the commit that has these folders.
    pub(super) fn index<'a, 's>(&'s self, folders: &'a Folders<'s>) -> Index<'a, 's> {
        Index {
            folders,
            repo: &self.repo,
            state_name: OWN_FOLDER,
            last_relations: &self.last_relations,
            progress: &*self.progress,
        }
    }

    /// Returns the folder for files that every release agrees on, such as the locks. All worktrees
    /// share it.
    pub(super) fn state(&self) -> StateFolder {
        self.repo.shared_state()
    }

    /// Starts the deadline for one read or write of the ledger.
    pub fn deadline(&self) -> Deadline<'_> {
        let time = self.call.cap_to_limit(self.options.timeout, Duration::ZERO, &*self.clock);
        Deadline::after(time, &*self.clock).unless_cancelled(&self.call)
    }

    /// Returns the deadline, or None if a person is at the terminal. A person who is asked for a
    /// passphrase may take their time.
    pub(super) fn unless_attended<'d>(
        &self,
        deadline: &'d Deadline<'d>,
    ) -> Option<&'d Deadline<'d>> {
        (!self.options.attended).then_some(deadline)
    }

    /// Starts a short deadline for what must still be done after the main one, such as finding out
    /// what became of a push. Cancelling the call does not end it.
    pub(super) fn grace(&self) -> Deadline<'_> {
        Deadline::after(self.call.cap_to_limit(GRACE, GRACE, &*self.clock), &*self.clock)
    }

    /// Returns when the mirror was last known to be current.
    pub(super) fn fetched_at(&self) -> Option<Time> {
        String::from_utf8(self.state().read("fetched_at")?).ok()?.parse().ok()
    }

    /// Records that the mirror is current as of now.
    pub(super) fn note_fetch(&self) {
        let _ = self.state().write("fetched_at", self.now().to_string().as_bytes());
    }
}
