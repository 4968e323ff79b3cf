//! Commits that this clone's writers have chained on the mirror and that wait for a push. Whoever
//! pushes carries them all. The queue is read and changed only under the write lock.

use std::fs;
use std::path::PathBuf;

use git2::Oid;
use serde::{Deserialize, Serialize};

use super::lock::{FileLock, WriteLock};
use crate::model::{Error, Result};
use crate::sys::replace_file;

/// Shows that a writer is alive and still wants its commit to land. The commit of one that was
/// killed, or that gave up, is never pushed by another.
pub struct Ticket {
    name: String,
    _lock: FileLock,
}

#[derive(Default, Serialize, Deserialize)]
struct State {
    /// The mirror's tip, on which the chain starts.
    base: Option<String>,
    /// Each commit with its writer's ticket, oldest first.
    chain: Vec<(String, String)>,
    /// Commits that went out with a lease on `base` and got no answer, or none yet. They can
    /// land until the remote moves.
    in_doubt: Vec<String>,
}

pub struct Queue<'a> {
    lock: &'a WriteLock<'a>,
    pub base: Option<Oid>,
    state: State,
}

impl<'a> Queue<'a> {
    pub fn load(lock: &'a WriteLock, mirror: Option<Oid>) -> Result<Self> {
        let mut queue = Self { lock, base: mirror, state: State::default() };
        let saved =
            fs::read(queue.file()).ok().and_then(|bytes| serde_json::from_slice(&bytes).ok());
        let mut state: State = saved.unwrap_or_default();
        let base = mirror.map(|id| id.to_string());
        if state.base != base {
            // What follows the mirror's new tip is still good; a chain that it left is not.
            let landed = state.chain.iter().position(|(commit, _)| Some(commit) == base.as_ref());
            state = State {
                base,
                chain: landed.map(|at| state.chain.split_off(at + 1)).unwrap_or_default(),
                in_doubt: Vec::new(),
            };
        }
        let alive = queue.live_tickets()?;
        state
            .chain
            .truncate(state.chain.iter().take_while(|(_, ticket)| alive.contains(ticket)).count());
        queue.state = state;
        Ok(queue)
    }

    fn file(&self) -> PathBuf {
        self.lock.ledger.repo.shared_state().join("queue.json")
    }

    fn tickets(&self) -> PathBuf {
        self.lock.ledger.repo.shared_state().join("tickets")
    }

    /// Also clears away the others.
    fn live_tickets(&self) -> Result<Vec<String>> {
        let mut alive = Vec::new();
        for entry in fs::read_dir(self.tickets()).into_iter().flatten().flatten() {
            match FileLock::try_take(&entry.path())? {
                Some(_abandoned) => _ = fs::remove_file(entry.path()),
                None => alive.push(entry.file_name().to_string_lossy().into_owned()),
            }
        }
        Ok(alive)
    }

    fn save(&self) -> Result<()> {
        let bytes = serde_json::to_vec(&self.state).map_err(Error::internal)?;
        replace_file(&self.file(), &bytes)
            .map_err(|error| Error::storage("queue the commit", error))
    }

    pub fn head(&self) -> Option<Oid> {
        self.state.chain.last().and_then(|(commit, _)| Oid::from_str(commit).ok()).or(self.base)
    }

    pub fn holds(&self, commit: Oid) -> bool {
        let commit = commit.to_string();
        self.state.chain.iter().any(|(queued, _)| *queued == commit)
    }

    pub fn is_in_doubt(&self, commit: Oid) -> bool {
        self.state.in_doubt.contains(&commit.to_string())
    }

    pub fn append(&mut self, commit: Oid) -> Result<Ticket> {
        let name = uuid::Uuid::new_v4().simple().to_string();
        let lock = FileLock::try_take(&self.tickets().join(&name))?
            .ok_or_else(|| Error::internal("a new ticket is taken"))?;
        let ticket = Ticket { name, _lock: lock };
        self.state.chain.push((commit.to_string(), ticket.name.clone()));
        self.save().map(|()| ticket)
    }

    /// Records, before the chain is pushed, that it may land. Returns the commits for which
    /// that is news.
    pub fn begin_push(&mut self) -> Result<Vec<String>> {
        let commits = self.state.chain.iter().map(|(commit, _)| commit.clone());
        let news: Vec<String> =
            commits.filter(|commit| !self.state.in_doubt.contains(commit)).collect();
        self.state.in_doubt.extend(news.iter().cloned());
        self.save().map(|()| news)
    }

    /// Takes `begin_push` back, for a push that is known to have failed.
    pub fn push_failed(&mut self, news: &[String]) -> Result<()> {
        self.state.in_doubt.retain(|commit| !news.contains(commit));
        self.save()
    }
}
