//! Gets a snapshot of the current ledger, or of the mirror with a remark that it may be old.

use std::time::Duration;

use super::membership::{LedgerChoice, Route, check_at_home, route};
use super::mirror::Mirror;
use super::remarks::Remarks;
use super::snapshot::Snapshot;
use super::store::Store;
use super::transport::no_ledger;
use crate::model::time::format_span;
use crate::model::{Error, ErrorCode, ErrorKind, Result};
use crate::plan::rules::LedgerView;
use crate::sys::Deadline;

/// How long a read waits for a remote that sends nothing, when the mirror could answer instead.
pub const SILENCE_TIMEOUT_WITH_MIRROR: Duration = Duration::from_secs(5);

/// The entry point for reading the ledger that this clone follows.
#[derive(Clone, Copy)]
pub struct LedgerReader<'s> {
    pub store: &'s Store,
    pub remarks: &'s Remarks,
}

impl<'s> LedgerReader<'s> {
    /// Returns the current ledger. If the remote cannot be reached, or the fetch cannot be stored,
    /// it returns the mirror with a warning.
    pub fn read(self) -> Result<Snapshot<'s>> {
        let has_mirror = self.store.tip()?.is_some();
        let mut deadline = self.store.deadline();
        if has_mirror {
            deadline.first_output_timeout = SILENCE_TIMEOUT_WITH_MIRROR;
        }
        let mirror_will_do = |error: &Error| {
            error.code == ErrorCode::RemoteUnreachable
                || error.kind == Some(ErrorKind::CannotStoreFetch)
        };
        match self.fetch(&deadline) {
            Err(error) if has_mirror && mirror_will_do(&error) => self.read_mirror(&error.message),
            result => result,
        }
    }

    /// Returns the current ledger, and fails if the remote cannot be reached. It is for answers on
    /// which others act: only `--offline` lets them come from the mirror.
    pub fn read_current(self) -> Result<Snapshot<'s>> {
        self.fetch(&self.store.deadline()).map_err(|mut error| {
            if error.code == ErrorCode::RemoteUnreachable && error.kind.is_none() {
                error.fix = error.fix.prose("; reads also take --offline");
            }
            error
        })
    }

    /// Fetches the ledger if it is shared, and returns its snapshot. It warns if the remote has no
    /// ledger, a copy, or one that has diverged from a local one.
    fn fetch(self, deadline: &Deadline) -> Result<Snapshot<'s>> {
        let remote = match route(self.store, self.remarks, deadline)? {
            Route::Local => return self.peek(),
            Route::Diverged(error) => {
                self.remarks.warn(format!(
                    "{error}; this answer is from the local ledger. Fix: {}",
                    error.fix
                ));
                return self.peek();
            }
            Route::Shared(_) if self.store.options.offline => return self.read_mirror("--offline"),
            Route::Shared(remote) => {
                Mirror::new(self.store, &remote).fetch(deadline)?;
                remote
            }
            Route::JustJoined(remote) => remote,
        };
        let snapshot = self.peek()?;
        let problem = match snapshot.tip() {
            Some(_) => check_at_home(self.store, &remote, snapshot.meta()).err(),
            None => Some(no_ledger(&remote)),
        };
        if let Some(error) = problem {
            self.remarks.warn(format!("{error}. Fix: {}", error.fix));
        }
        Ok(snapshot)
    }

    /// Returns the mirror, with a warning that gives its age and `why` the remote was not read.
    fn read_mirror(self, why: &str) -> Result<Snapshot<'s>> {
        let fetched_at = self.store.fetched_at();
        let age = fetched_at
            .map_or("an unknown time".into(), |at| format_span(self.store.now().since(at)));
        self.remarks.warn(format!("this answer is from the mirror, fetched {age} ago ({why})"));
        self.remarks.read_from_mirror(fetched_at);
        self.peek()
    }

    /// Returns the ledger at the local ref, without asking the remote. Unlike `peek`, it remarks
    /// that a shared ledger was read from the mirror, with its age.
    pub fn read_without_asking(self) -> Result<Snapshot<'s>> {
        if matches!(LedgerChoice::load(&self.store.repo), LedgerChoice::Shared { .. }) {
            self.remarks.read_from_mirror(self.store.fetched_at());
        }
        self.peek()
    }

    /// Returns the ledger at the local ref as it stands, without asking the remote.
    pub fn peek(self) -> Result<Snapshot<'s>> {
        let snapshot = Snapshot::at(self.store, self.store.tip()?)?;
        snapshot.warn_of_oddities(self.remarks);
        Ok(snapshot)
    }
}
