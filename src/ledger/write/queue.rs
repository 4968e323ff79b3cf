//! The requests of this clone's writers, who wait while one of them has the turn to push. The
//! queue is read and changed only under the write lock.

use std::fs;

use super::batch::Batch;
use super::in_doubt::{Doubts, Sent};
use super::request::Request;
use crate::git::ObjectId;
use crate::ledger::lock::WriteLock;
use crate::model::{Error, Result};
use crate::sys::{FileLock, StateFolder};

const FOLDER: &str = "queue";

/// Shows that a writer is alive and still wants its request to land. The request of one that was
/// killed, or that gave up, is never pushed by another.
pub struct QueueLock {
    _lock: FileLock,
}

/// The tip that a push expects the remote to have.
pub struct Lease(pub Option<ObjectId>);

pub struct Queue<'a> {
    lock: &'a WriteLock<'a>,
    doubts: Doubts,
}

impl<'a> Queue<'a> {
    pub fn load(lock: &'a WriteLock, mirror: Option<ObjectId>) -> Result<Self> {
        Ok(Self { lock, doubts: Doubts::read(lock.store, mirror)? })
    }

    fn folder(&self) -> StateFolder {
        self.lock.store.own_state().subfolder(FOLDER)
    }

    pub fn join(&self, request: &Request) -> Result<QueueLock> {
        let operation = &request.author.operation;
        let lock = self.folder().try_lock(&format!("{operation}.lock"))?;
        let queue_lock = QueueLock {
            _lock: lock.ok_or_else(|| Error::bug("a new place in the queue is taken"))?,
        };
        let written =
            self.folder().write(&format!("{operation}.json"), request.render().as_bytes());
        written.map_err(|error| Error::storage("queue the write", error))?;
        Ok(queue_lock)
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
            .any(|pushed| pushed.operation == operation)
            .then_some(Lease(self.doubts.base))
    }

    /// Records, before a batch is pushed, that these operations may land. False if the mirror has
    /// moved, or a writer has left, since the batch was decided.
    pub fn begin_push(&mut self, batch: &Batch, operations: &[Sent]) -> Result<bool> {
        for Sent { operation, .. } in &batch.queued {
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
    pub fn push_failed(&mut self, batch: &Batch, operations: &[Sent]) -> Result<()> {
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
        self.doubts.offered.push(request.clone());
        self.save()
    }

    fn save(&self) -> Result<()> {
        self.doubts.save(self.lock.store)
    }
}
