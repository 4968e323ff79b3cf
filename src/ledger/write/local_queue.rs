//! The queue of this clone's writers, who wait while one of them has the turn to push. It is read
//! and changed only under the write lock.

use std::fs;

use super::batch::Batch;
use super::in_doubt::{SentOperation, WritesInDoubt};
use super::request::WriteRequest;
use crate::git::ObjectId;
use crate::ledger::lock::WriteLock;
use crate::model::{Error, Result};
use crate::sys::{FileLock, StateFolder};

const FOLDER: &str = "queue";

/// A lock that shows that a queued writer is alive and still wants its request to land. The request
/// of a writer that was killed, or that gave up, is never pushed by another.
pub struct QueuedRequestLock {
    _lock: FileLock,
}

/// The tip that a push expects the remote to have.
pub struct ExpectedTip(pub Option<ObjectId>);

/// The clone's queued requests and its writes in doubt, while the write lock is taken.
pub struct PushQueue<'a> {
    lock: &'a WriteLock<'a>,
    in_doubt: WritesInDoubt,
}

impl<'a> PushQueue<'a> {
    /// Opens the queue. `mirror` is the mirror's tip, which says which writes are still in doubt.
    pub fn load(lock: &'a WriteLock, mirror: Option<ObjectId>) -> Result<Self> {
        Ok(Self { lock, in_doubt: WritesInDoubt::read(lock.store, mirror)? })
    }

    fn folder(&self) -> StateFolder {
        self.lock.store.release_state().subfolder(FOLDER)
    }

    /// Adds a request to the queue. It counts until the returned lock is dropped.
    pub fn join(&self, request: &WriteRequest) -> Result<QueuedRequestLock> {
        let operation = &request.author.operation;
        let lock = self.folder().try_lock(&format!("{operation}.lock"))?;
        let queue_lock = QueuedRequestLock {
            _lock: lock.ok_or_else(|| Error::bug("a new place in the queue is taken"))?,
        };
        let written =
            self.folder().write(&format!("{operation}.json"), request.render().as_bytes());
        written.map_err(|error| Error::storage("queue the write", error))?;
        Ok(queue_lock)
    }

    /// Returns the queued requests whose writers still wait, and deletes the files of the others.
    pub fn requests(&self) -> Result<Vec<WriteRequest>> {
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
                requests.extend(WriteRequest::parse(&text, operation));
            }
        }
        Ok(requests)
    }

    /// Returns the tip that an unanswered push of the operation expects, or None if no push of it
    /// can still land.
    pub fn push_in_doubt(&self, operation: &str) -> Option<ExpectedTip> {
        let is_in_doubt = self.in_doubt.pushed.iter().any(|pushed| pushed.operation == operation);
        is_in_doubt.then_some(ExpectedTip(self.in_doubt.base))
    }

    /// Records, before a batch is pushed, that these operations may land. Returns false, and
    /// records nothing, if the mirror has moved or a queued writer has left since the batch was
    /// decided.
    pub fn begin_push(&mut self, batch: &Batch, operations: &[SentOperation]) -> Result<bool> {
        for SentOperation { operation, .. } in &batch.queued {
            if self.folder().try_lock(&format!("{operation}.lock"))?.is_some() {
                return Ok(false);
            }
        }
        if self.in_doubt.base != batch.base {
            return Ok(false);
        }
        self.in_doubt.pushed.extend_from_slice(operations);
        self.save().map(|()| true)
    }

    /// Undoes `begin_push`, for a push that is known to have failed.
    pub fn push_failed(&mut self, batch: &Batch, operations: &[SentOperation]) -> Result<()> {
        if self.in_doubt.base != batch.base {
            return Ok(());
        }
        for operation in operations {
            if let Some(at) = self.in_doubt.pushed.iter().position(|other| other == operation) {
                self.in_doubt.pushed.swap_remove(at);
            }
        }
        self.save()
    }

    /// Records an offer that could not be withdrawn, and so may still land.
    pub fn note_stray_offer(&mut self, request: &WriteRequest) -> Result<()> {
        self.in_doubt.offered.push(request.clone());
        self.save()
    }

    fn save(&self) -> Result<()> {
        self.in_doubt.save(self.lock.store)
    }
}
