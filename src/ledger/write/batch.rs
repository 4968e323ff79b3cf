//! The commits that this clone's writers have chained on the mirror, and that wait for a push.
//! Whoever pushes carries them all. The batch is read and changed only under the write lock.

use std::fs;

use serde::{Deserialize, Serialize};

use crate::git::ObjectId;
use crate::ledger::lock::WriteLock;
use crate::model::{Error, Result};
use crate::sys::{FileLock, replace_file};

const FILE: &str = "batch.json";
const TICKETS: &str = "tickets";

/// Shows that a writer is alive and still wants its commit to land. The commit of one that was
/// killed, or that gave up, is never pushed by another.
pub struct Ticket {
    _lock: FileLock,
}

#[derive(Default, Serialize, Deserialize)]
struct State {
    /// The mirror's tip, on which the chain starts.
    base: Option<ObjectId>,
    /// Each commit with the name of its writer's ticket, oldest first.
    chain: Vec<(ObjectId, String)>,
    /// Commits that went out with a lease on `base` and got no answer, or none yet. They can
    /// land until the remote moves.
    in_doubt: Vec<ObjectId>,
}

pub struct Batch<'a> {
    lock: &'a WriteLock<'a>,
    state: State,
}

impl<'a> Batch<'a> {
    pub fn load(lock: &'a WriteLock, mirror: Option<ObjectId>) -> Result<Self> {
        let bytes = fs::read(lock.store.own_file(FILE)).unwrap_or_default();
        let mut state: State = serde_json::from_slice(&bytes).unwrap_or_default();
        if state.base != mirror {
            // What follows the mirror's new tip is still good; a chain that it left is not.
            let chain = match state.chain.iter().position(|(commit, _)| Some(*commit) == mirror) {
                Some(landed) => state.chain.split_off(landed + 1),
                None => Vec::new(),
            };
            state = State { base: mirror, chain, in_doubt: Vec::new() };
        }
        let live = live_tickets(lock)?;
        let wanted = state.chain.iter().take_while(|(_, ticket)| live.contains(ticket)).count();
        state.chain.truncate(wanted);
        Ok(Self { lock, state })
    }

    fn save(&self) -> Result<()> {
        let bytes = serde_json::to_vec(&self.state).map_err(Error::internal)?;
        replace_file(&self.lock.store.own_file(FILE), &bytes)
            .map_err(|error| Error::storage("queue the commit", error))
    }

    pub fn base(&self) -> Option<ObjectId> {
        self.state.base
    }

    /// The last commit of the chain, or the base if the batch is empty.
    pub fn head(&self) -> Option<ObjectId> {
        self.state.chain.last().map(|(commit, _)| *commit).or(self.state.base)
    }

    pub fn holds(&self, commit: ObjectId) -> bool {
        self.state.chain.iter().any(|(queued, _)| *queued == commit)
    }

    pub fn is_in_doubt(&self, commit: ObjectId) -> bool {
        self.state.in_doubt.contains(&commit)
    }

    pub fn append(&mut self, commit: ObjectId) -> Result<Ticket> {
        let name = uuid::Uuid::new_v4().simple().to_string();
        let lock = FileLock::try_take(&self.lock.store.own_file(TICKETS).join(&name))?;
        let ticket = Ticket { _lock: lock.ok_or_else(|| Error::bug("a new ticket is taken"))? };
        self.state.chain.push((commit, name));
        self.save()?;
        Ok(ticket)
    }

    /// Records, before the chain is pushed, that it may land. Returns the commits that this push
    /// sends for the first time.
    pub fn begin_push(&mut self) -> Result<Vec<ObjectId>> {
        let commits = self.state.chain.iter().map(|(commit, _)| *commit);
        let first_sent: Vec<ObjectId> =
            commits.filter(|commit| !self.is_in_doubt(*commit)).collect();
        self.state.in_doubt.extend(&first_sent);
        self.save()?;
        Ok(first_sent)
    }

    /// Takes `begin_push` back, for a push that is known to have failed.
    pub fn push_failed(&mut self, first_sent: &[ObjectId]) -> Result<()> {
        self.state.in_doubt.retain(|commit| !first_sent.contains(commit));
        self.save()
    }
}

/// The names of the tickets that are still held. The others are cleared away.
fn live_tickets(lock: &WriteLock) -> Result<Vec<String>> {
    let mut live = Vec::new();
    for entry in fs::read_dir(lock.store.own_file(TICKETS)).into_iter().flatten().flatten() {
        if FileLock::try_take(&entry.path())?.is_some() {
            let _ = fs::remove_file(entry.path());
        } else {
            live.push(entry.file_name().to_string_lossy().into_owned());
        }
    }
    Ok(live)
}
