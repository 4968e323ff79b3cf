//! The ledger: the only code that knows git. `docs/ledger.md` describes the format and protocol.

pub mod checkup;
mod choice;
mod code;
mod deadline;
mod history;
mod index;
mod listing;
mod lock;
mod mirror;
mod process;
mod queue;
mod remote;
mod repo;
mod shared;
mod sharing;
mod snapshot;
pub mod text;
mod transaction;
mod transport;
mod upkeep;
pub mod verify;

#[cfg(test)]
#[path = "../../tests/simulation/mod.rs"]
mod simulation;

use std::cell::RefCell;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use serde::Serialize;

pub use self::choice::Choice;
use self::choice::Route;
pub use self::history::Recorded;
use self::mirror::Mirror;
pub use self::repo::Repo;
pub use self::sharing::Sharing;
pub use self::snapshot::{Snapshot, Stored};
use self::transaction::Prepared;
pub use self::transaction::{Author, Transaction};
#[cfg(test)]
pub use self::transport::Push;
pub use self::transport::{Home, redact};
use crate::model::time::{ASSUMED_SKEW, span};
use crate::model::{Code, Error, Result, Time};
use crate::sys::{Clock, Progress};

pub const REF: &str = "refs/forgeplan/main";

#[derive(Clone, Copy, Debug)]
pub struct Settings {
    pub timeout: Duration,
    pub offline: bool,
    /// A person is at the terminal, so git may ask for a password.
    pub attended: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Scope {
    Local,
    Shared,
}

/// What a reply has to say besides its result.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Remarks {
    /// Where a write went.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub scope: Option<Scope>,
    #[serde(flatten)]
    pub stale: Option<Stale>,
    #[serde(skip)]
    pub warnings: Vec<String>,
}

#[derive(Clone, Copy, Debug, Serialize)]
pub struct Stale {
    from_mirror: bool,
    fetched_at: Option<Time>,
}

pub struct Written<'l, T> {
    pub value: T,
    /// The ledger with the write in it, and possibly later ones.
    pub after: Snapshot<'l>,
}

pub struct Ledger {
    pub repo: Repo,
    pub clock: Arc<dyn Clock>,
    pub progress: Arc<dyn Progress>,
    pub settings: Settings,
    remarks: RefCell<Remarks>,
}

impl Ledger {
    /// With no directory, the repository is found as git would find it.
    pub fn open(
        dir: Option<&Path>,
        settings: Settings,
        clock: Arc<dyn Clock>,
        progress: Arc<dyn Progress>,
    ) -> Result<Self> {
        Ok(Self { repo: Repo::open(dir)?, clock, progress, settings, remarks: RefCell::default() })
    }

    pub fn now(&self) -> Time {
        Time::now(&*self.clock)
    }

    pub fn warn(&self, warning: impl Into<String>) {
        let (warning, warnings) = (warning.into(), &mut self.remarks.borrow_mut().warnings);
        if !warnings.contains(&warning) {
            warnings.push(warning);
        }
    }

    pub fn take_warnings(&self) -> Vec<String> {
        std::mem::take(&mut self.remarks.borrow_mut().warnings)
    }

    pub fn take_remarks(&self) -> Remarks {
        self.remarks.take()
    }

    /// The current ledger or, with a warning, the mirror if the remote is unreachable.
    pub fn read(&self) -> Result<Snapshot<'_>> {
        match self.read_current() {
            Err(error)
                if error.code == Code::RemoteUnreachable && self.repo.tip(REF)?.is_some() =>
            {
                self.read_mirror(&error.message)
            }
            result => result,
        }
    }

    /// For answers on which others act: only `--offline` lets them come from the mirror.
    pub fn read_current(&self) -> Result<Snapshot<'_>> {
        let deadline = self.deadline();
        match self.route(&deadline)? {
            Route::Local | Route::Joined(_) => {}
            Route::Apart(error) => {
                self.warn(format!("{error}; this answer is from the local one. Fix: {}", error.fix))
            }
            Route::Shared(_) if self.settings.offline => return self.read_mirror("--offline"),
            Route::Shared(remote) => _ = Mirror::of(self, &remote).fetch(&deadline)?,
        }
        self.peek()
    }

    fn read_mirror(&self, why: &str) -> Result<Snapshot<'_>> {
        let fetched_at = self.repo.fetched_at();
        let age = fetched_at.map_or("an unknown time".into(), |at| span(self.now().since(at)));
        self.warn(format!("this answer is from the mirror, fetched {age} ago ({why})"));
        self.remarks.borrow_mut().stale = Some(Stale { from_mirror: true, fetched_at });
        self.peek()
    }

    /// The local ref as it stands, without asking the remote.
    pub fn peek(&self) -> Result<Snapshot<'_>> {
        self.snapshot(self.repo.tip(REF)?)
    }

    fn snapshot(&self, commit: Option<git2::Oid>) -> Result<Snapshot<'_>> {
        let snapshot = Snapshot::at(self, commit)?;
        let ahead = snapshot.time().map_or(0, |time| time.since(self.now()));
        if ahead > ASSUMED_SKEW {
            self.warn(format!(
                "the ledger's last commit is dated about {} ahead of this clock; claims are only \
                 safe while clocks agree within a minute",
                span(ahead / 60 * 60)
            ));
        }
        if let Some(fault) = snapshot.meta_fault() {
            self.warn(format!(
                "{fault}; its last good version is used, and the next write restores that"
            ));
        }
        Ok(snapshot)
    }

    /// The one write path: decide on a snapshot, then compare and swap. `decide` runs again
    /// whenever a rival got there first.
    pub fn write<T>(
        &self,
        author: &Author,
        mut decide: impl FnMut(&mut Transaction) -> Result<T>,
    ) -> Result<Written<'_, T>> {
        let deadline = self.deadline();
        let (scope, written) = loop {
            match self.route(&deadline)? {
                Route::Apart(error) => return Err(error),
                Route::Shared(_) if self.settings.offline => {
                    let error = Error::invalid("a write to a shared ledger needs the remote");
                    return Err(error.fix("run the command without --offline"));
                }
                Route::Shared(remote) | Route::Joined(remote) => {
                    break (
                        Scope::Shared,
                        Mirror::of(self, &remote).write(author, &deadline, &mut decide)?,
                    );
                }
                Route::Local => {
                    let lock = self.lock(&deadline)?;
                    // `init` may have shared the ledger while we queued.
                    if matches!(self.repo.choice(), Choice::Shared { .. }) {
                        continue;
                    }
                    let tip = self.repo.tip(REF)?;
                    let prepared = self.prepare(tip, author, Home::Ref, &mut decide)?;
                    let Some(commit) = prepared.commit else {
                        break (Scope::Local, self.conclude(prepared, tip)?);
                    };
                    if lock.move_ref(REF, tip, commit)? {
                        drop(lock);
                        self.consider_upkeep(tip, commit);
                        break (Scope::Local, self.conclude(prepared, Some(commit))?);
                    }
                    deadline.check("other writers")?;
                }
            }
        };
        self.set_scope(scope);
        Ok(written)
    }

    fn set_scope(&self, scope: Scope) {
        self.remarks.borrow_mut().scope = Some(scope);
    }

    fn conclude<T>(&self, prepared: Prepared<T>, tip: Option<git2::Oid>) -> Result<Written<'_, T>> {
        prepared.warnings.into_iter().for_each(|warning| self.warn(warning));
        Ok(Written { value: prepared.value, after: Snapshot::at(self, tip)? })
    }
}

/// libgit2's failures are those of the disk or of a damaged repository.
impl From<git2::Error> for Error {
    fn from(error: git2::Error) -> Self {
        Error::storage("use the repository", error.message())
    }
}
