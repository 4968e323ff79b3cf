//! Lets an agent tell its worker that it has finished, without submitting the work itself.
//!
//! When the agent calls `release --review`, its changes are not yet committed, checked or reviewed.
//! So that call only leaves a note in the git directory, and the worker keeps the claim and submits
//! the work afterwards. A lander therefore never sees work that has not passed those steps.

use crate::model::{Error, Id, Note, Result};
use crate::operation::context::Context;
use crate::sys::{FileLock, StateFolder};

fn folder(cx: &Context) -> StateFolder {
    cx.repo().shared_state().subfolder("attempts")
}

/// Returns the names of the lock file and of the note for one claim.
fn file_names(id: &Id, token: u64) -> [String; 2] {
    ["lock", "finished"].map(|ending| format!("{id}.{token}.{ending}"))
}

/// A worker's end of the signal. Its lock shows that the worker is alive and listening.
pub struct FinishSignal {
    folder: StateFolder,
    names: [String; 2],
    _lock: Option<FileLock>,
}

impl FinishSignal {
    /// Starts listening for the agent that works under this claim.
    pub fn listen(cx: &Context, id: &Id, token: u64) -> Result<Self> {
        let folder = folder(cx);
        let names = file_names(id, token);
        let lock = folder.try_lock(&names[0])?;
        Ok(Self { folder, names, _lock: lock })
    }

    /// Returns the agent's note, which may be empty, if it has said that it has finished.
    pub fn received(&self) -> Option<String> {
        Some(String::from_utf8_lossy(&self.folder.read(&self.names[1])?).into_owned())
    }
}

impl Drop for FinishSignal {
    fn drop(&mut self) {
        for name in &self.names {
            let _ = std::fs::remove_file(self.folder.path(name));
        }
    }
}

/// Tells the worker that has this claim that the work is finished. Returns false, and does nothing,
/// if no worker of this clone is listening.
pub fn send(cx: &Context, id: &Id, token: u64, note: Option<&Note>) -> Result<bool> {
    let folder = folder(cx);
    let [lock, finished] = file_names(id, token);
    if !folder.path(&lock).exists() || folder.try_lock(&lock)?.is_some() {
        return Ok(false);
    }
    let written = folder.write(&finished, note.map_or("", Note::as_str).as_bytes());
    written.map(|()| true).map_err(|error| Error::storage("tell the worker", error))
}
