//! Lets an agent tell its worker that it has finished, without submitting the work itself.
//!
//! When the agent calls `release --review`, its changes are not yet committed, checked or reviewed.
//! So that call only leaves a note in the git directory, and the worker keeps the claim and submits
//! the work afterwards. A lander therefore never sees work that has not passed those steps.

use crate::model::hint::prose;
use crate::model::{Claim, Error, ErrorCode, Id, Identity, Note, Result, Slot};
use crate::operation::context::Context;
use crate::operation::write::ActorArgs;
use crate::plan::ledger_view::LedgerView;
use crate::sys::{FileLock, StateFolder, descendants};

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

/// Returns the claim of the task that the caller works on, if a worker of this clone listens for its
/// end.
pub fn task_at_hand(cx: &Context, who: &Identity) -> Result<Option<Claim>> {
    if who.explicit_name().is_none() || !folder(cx).path("").exists() {
        return Ok(None);
    }
    let claims = cx.peek()?.claims(cx.now())?;
    for claim in claims.values().filter_map(Slot::live).filter(|claim| claim.is_controlled_by(who))
    {
        let [lock, _] = file_names(&claim.id, claim.token);
        if folder(cx).path(&lock).exists() && folder(cx).try_lock(&lock)?.is_none() {
            return Ok(Some(claim.clone()));
        }
    }
    Ok(None)
}

/// Returns the error for an agent that tries to take or end other work than its task `id`.
pub fn other_work_error(id: &Id) -> Error {
    let message = format!("`run` has given you {id}, so you cannot take or end other work");
    Error::new(ErrorCode::ValidationFailed, message, prose(format!("go on with {id}")))
}

/// Refuses a new claim by an agent whose worker listens. It could finish that work with no check.
pub fn refuse_other_work(cx: &Context, actor: &ActorArgs) -> Result<()> {
    if !descendants::has_mark() {
        return Ok(());
    }
    let task = task_at_hand(cx, &cx.identity(actor.agent.as_ref())?)?;
    task.map_or(Ok(()), |claim| Err(other_work_error(&claim.id)))
}

/// Tells the worker that has this claim that the work is finished.
pub fn send(cx: &Context, claim: &Claim, note: Option<&Note>) -> Result<()> {
    let [_, finished] = file_names(&claim.id, claim.token);
    let written = folder(cx).write(&finished, note.map_or("", Note::as_str).as_bytes());
    written.map_err(|error| Error::storage("tell the worker", error))
}
