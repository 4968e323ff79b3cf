//! The requests of this clone's writers, who wait while one of them has the turn to push. The
//! queue is read and changed only under the write lock.

use std::fs;

use serde::{Deserialize, Serialize};

use super::batch::Batch;
use super::request::Request;
use crate::git::ObjectId;
use crate::ledger::lock::WriteLock;
use crate::ledger::snapshot::Snapshot;
use crate::ledger::store::Store;
use crate::model::time::ASSUMED_SKEW;
use crate::model::{Error, Result, Time};
use crate::sys::{FileLock, StateFolder};

const FOLDER: &str = "queue";
const DOUBTS: &str = "doubts.json";

/// Shows that a writer is alive and still wants its request to land. The request of one that was
/// killed, or that gave up, is never pushed by another.
pub struct Ticket {
    _lock: FileLock,
}

/// The tip that a push expects the remote to have.
pub struct Lease(pub Option<ObjectId>);

/// What has left this clone, and may land without our hearing of it.
#[derive(Default, Serialize, Deserialize)]
struct Doubts {
    /// The mirror's tip.
    base: Option<ObjectId>,
    /// Operations that went out with a lease on `base` and got no answer, or none yet. They can
    /// land until the remote moves. Each is here once for each push that carried it.
    pushed: Vec<String>,
    /// Operations whose offers could not be taken back, with their deadlines.
    offered: Vec<(String, Time)>,
}

impl Doubts {
    fn read(store: &Store, mirror: Option<ObjectId>) -> Self {
        let bytes = store.own_state().read(DOUBTS).unwrap_or_default();
        let doubts: Self = serde_json::from_slice(&bytes).unwrap_or_default();
        if doubts.base == mirror {
            doubts
        } else {
            Self { base: mirror, pushed: Vec::new(), ..doubts }
        }
    }
}

/// Whether something that this clone sent could yet land an operation that the ledger lacks.
pub fn may_still_land(store: &Store, operation: &str) -> Result<bool> {
    let tip = store.tip()?;
    let doubts = Doubts::read(store, tip);
    let latest = Snapshot::at(store, tip)?.time();
    let is_open = |(offered, deadline): &(String, Time)| {
        offered == operation && !is_shut_out(*deadline, latest)
    };
    Ok(doubts.pushed.iter().any(|pushed| pushed == operation) || doubts.offered.iter().any(is_open))
}

/// A carrier decides before the deadline, and its lease fails once a later commit has landed.
fn is_shut_out(deadline: Time, latest: Option<Time>) -> bool {
    latest.is_some_and(|latest| latest.since(deadline) > ASSUMED_SKEW)
}

pub struct Queue<'a> {
    lock: &'a WriteLock<'a>,
    doubts: Doubts,
}

impl<'a> Queue<'a> {
    pub fn load(lock: &'a WriteLock, mirror: Option<ObjectId>) -> Self {
        Self { lock, doubts: Doubts::read(lock.store, mirror) }
    }

    fn folder(&self) -> StateFolder {
        self.lock.store.own_state().subfolder(FOLDER)
    }

    pub fn join(&self, request: &Request) -> Result<Ticket> {
        let operation = &request.author.operation;
        let lock = self.folder().try_lock(&format!("{operation}.lock"))?;
        let ticket = Ticket { _lock: lock.ok_or_else(|| Error::bug("a new ticket is taken"))? };
        let written =
            self.folder().write(&format!("{operation}.json"), request.render().as_bytes());
        written.map_err(|error| Error::storage("queue the write", error))?;
        Ok(ticket)
    }

    /// Those whose writers still wait. The others are cleared away.
    pub fn requests(&self) -> Result<Vec<Request>> {
        let folder = self.folder();
        let mut requests = Vec::new();
        for entry in fs::read_dir(folder.path("")).into_iter().flatten().flatten() {
            let name = entry.file_name().to_string_lossy().into_owned();
            let Some(operation) = name.strip_suffix(".lock") else { continue };
            let file = folder.path(&format!("{operation}.json"));
            if folder.try_lock(&name)?.is_some() {
                let _ = fs::remove_file(file);
                let _ = fs::remove_file(entry.path());
            } else if let Ok(text) = fs::read_to_string(file) {
                requests.extend(Request::parse(&text, operation));
            }
        }
        Ok(requests)
    }

    /// Some if a push that has the operation could still land.
    pub fn doubt_of(&self, operation: &str) -> Option<Lease> {
        self.doubts
            .pushed
            .iter()
            .any(|pushed| pushed == operation)
            .then_some(Lease(self.doubts.base))
    }

    /// Records, before a batch is pushed, that these operations may land. False if the mirror has
    /// moved, or a writer has left, since the batch was decided.
    pub fn begin_push(&mut self, batch: &Batch, operations: &[String]) -> Result<bool> {
        for operation in &batch.queued {
            if self.folder().try_lock(&format!("{operation}.lock"))?.is_some() {
                return Ok(false);
            }
        }
        if self.doubts.base != batch.base {
            return Ok(false);
        }
        self.doubts.pushed.extend_from_slice(operations);
        self.save().map(|()| true)
    }

    /// Takes `begin_push` back, for a push that is known to have failed.
    pub fn push_failed(&mut self, batch: &Batch, operations: &[String]) -> Result<()> {
        if self.doubts.base != batch.base {
            return Ok(());
        }
        for operation in operations {
            if let Some(at) = self.doubts.pushed.iter().position(|other| other == operation) {
                self.doubts.pushed.swap_remove(at);
            }
        }
        self.save()
    }

    pub fn note_stray_offer(&mut self, request: &Request) -> Result<()> {
        let latest = Snapshot::at(self.lock.store, self.doubts.base)?.time();
        self.doubts.offered.retain(|(_, deadline)| !is_shut_out(*deadline, latest));
        self.doubts.offered.push((request.author.operation.clone(), request.stamp.deadline));
        self.save()
    }

    fn save(&self) -> Result<()> {
        let bytes = serde_json::to_vec(&self.doubts).map_err(Error::internal)?;
        let written = self.lock.store.own_state().write(DOUBTS, &bytes);
        written.map_err(|error| Error::storage("note the push", error))
    }
}
