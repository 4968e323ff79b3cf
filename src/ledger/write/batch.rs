//! The commits that this clone's writers have chained on the mirror, and that wait for a push.
//! Whoever pushes carries them all. The batch is read and changed only under the write lock.

use std::fs;

use serde::{Deserialize, Serialize};

use crate::git::ObjectId;
use crate::ledger::history::event_of;
use crate::ledger::lock::WriteLock;
use crate::ledger::store::Store;
use crate::model::{Error, Result};
use crate::sys::FileLock;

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
    /// land until the remote moves. A commit is here once for each push that carried it.
    in_doubt: Vec<ObjectId>,
}

impl State {
    fn read(store: &Store) -> Self {
        serde_json::from_slice(&store.own_state().read(FILE).unwrap_or_default())
            .unwrap_or_default()
    }
}

/// Whether this clone pushed the operation, got no answer, and the remote is still where the push
/// expected it.
pub fn may_still_land(store: &Store, operation: &str) -> Result<bool> {
    let state = State::read(store);
    let is_of_operation = |commit: &ObjectId| match store.objects().commit(*commit) {
        Ok(commit) => event_of(&commit).is_some_and(|event| event.operation == operation),
        Err(_) => true,
    };
    Ok(state.base == store.tip()? && state.in_doubt.iter().any(is_of_operation))
}

pub struct Batch<'a> {
    lock: &'a WriteLock<'a>,
    state: State,
}

impl<'a> Batch<'a> {
    pub fn load(lock: &'a WriteLock, mirror: Option<ObjectId>) -> Result<Self> {
        let mut state = State::read(lock.store);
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
        self.lock
            .store
            .own_state()
            .write(FILE, &bytes)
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
        let lock = self.lock.store.own_state().subfolder(TICKETS).try_lock(&name)?;
        let ticket = Ticket { _lock: lock.ok_or_else(|| Error::bug("a new ticket is taken"))? };
        self.state.chain.push((commit, name));
        self.save()?;
        Ok(ticket)
    }

    /// Drops every commit. Their writers decide again.
    pub fn clear(&mut self) {
        self.state.chain.clear();
    }

    /// Records, before the chain is pushed, that it may land. Returns its commits.
    pub fn begin_push(&mut self) -> Result<Vec<ObjectId>> {
        let commits: Vec<ObjectId> = self.state.chain.iter().map(|(commit, _)| *commit).collect();
        self.state.in_doubt.extend(&commits);
        self.save()?;
        Ok(commits)
    }

    /// Takes `begin_push` back, for a push that is known to have failed.
    pub fn push_failed(&mut self, commits: &[ObjectId]) -> Result<()> {
        for commit in commits {
            if let Some(at) = self.state.in_doubt.iter().position(|other| other == commit) {
                self.state.in_doubt.swap_remove(at);
            }
        }
        self.save()
    }
}

/// The names of the tickets that are still held. The others are cleared away.
fn live_tickets(lock: &WriteLock) -> Result<Vec<String>> {
    let tickets = lock.store.own_state().subfolder(TICKETS);
    let mut live = Vec::new();
    for entry in fs::read_dir(tickets.path("")).into_iter().flatten().flatten() {
        let name = entry.file_name().to_string_lossy().into_owned();
        if tickets.try_lock(&name)?.is_some() {
            let _ = fs::remove_file(entry.path());
        } else {
            live.push(name);
        }
    }
    Ok(live)
}
