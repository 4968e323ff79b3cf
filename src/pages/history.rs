//! Gathers what the pages show of the ledger's history, in one walk through it.

use std::collections::HashMap;

use serde::Serialize;

use crate::ledger::Snapshot;
use crate::model::{Action, Agent, Id, Result, Time};
use crate::operation::context::Context;
use crate::operation::definition::Operation;
use crate::ops::history::log;
use crate::plan::claim_history::{ClaimPeriod, WorkLocations};
use crate::plan::rules::FileChange;
use crate::plan::timeline::{EntryKind, Inferred, LedgerCommit, LogEntry};
use crate::services::history_walk::{self, Listener};

/// The number of history entries that an artifact's page shows.
const LATEST: usize = 50;

/// The ledger's whole history, for the timeline and the artifacts' pages.
#[derive(Default)]
pub struct History {
    /// Every claim, oldest first.
    pub claims: Vec<ClaimPeriod>,
    /// Everything other than taking and ending claims, newest first.
    pub actions: Vec<HistoryEntry>,
    /// Each artifact's own history. It is not gathered if no artifact pages are written.
    pub by_artifact: Option<HashMap<Id, ArtifactHistory>>,
}

/// One entry of the log, as a page shows it.
#[derive(Serialize)]
pub struct HistoryEntry {
    at: Time,
    action: EntryKind,
    id: Option<Id>,
    agent: Agent,
    #[serde(skip_serializing_if = "Option::is_none")]
    actor: Option<Agent>,
    detail: String,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    is_forced: bool,
}

/// The latest entries in the history of one artifact.
#[derive(Default, Serialize)]
pub struct ArtifactHistory {
    latest: Vec<HistoryLine>,
    has_earlier: bool,
}

/// One entry in the history of an artifact.
#[derive(Serialize)]
struct HistoryLine {
    at: Time,
    action: EntryKind,
    who: String,
    detail: String,
}

impl ArtifactHistory {
    /// Reads the history of one ID from its log.
    pub fn load(cx: &Context, id: Id) -> Result<Self> {
        let log = log::Request::for_id(id, LATEST).run(cx)?.outcome;
        let mut story = Self { has_earlier: log.truncated, ..Self::default() };
        log.entries.iter().for_each(|entry| story.add(entry));
        Ok(story)
    }

    /// Adds an older entry or, once the list is full, notes that there are more.
    fn add(&mut self, entry: &LogEntry) {
        if self.latest.len() == LATEST {
            self.has_earlier = true;
            return;
        }
        let at = entry.timestamp;
        let action = entry.action.clone();
        self.latest.push(HistoryLine { at, action, who: entry.who(), detail: entry.detail() });
    }
}

impl History {
    /// Reads the whole history. With `with_stories`, it also gathers each artifact's own.
    pub fn read(snapshot: &Snapshot, now: Time, with_stories: bool) -> Result<Self> {
        let mut history = Self { by_artifact: with_stories.then(HashMap::new), ..Self::default() };
        history.claims = history_walk::read(snapshot, now, &mut history)?;
        Ok(history)
    }
}

impl Listener for History {
    fn entry(
        &mut self,
        entry: &LogEntry,
        _: Option<(&LedgerCommit, &[FileChange])>,
    ) -> WorkLocations {
        let at = entry.timestamp;
        let action = entry.action.clone();
        if action == EntryKind::Did(Action::Renew) {
            return WorkLocations::default();
        }
        if let Some((stories, id)) = self.by_artifact.as_mut().zip(entry.artifact_id.clone()) {
            stories.entry(id).or_default().add(entry);
        }
        let is_shown_as_a_claim = matches!(
            action,
            EntryKind::Did(Action::Claim | Action::Release)
                | EntryKind::Inferred(Inferred::Takeover | Inferred::Expire)
        );
        if !is_shown_as_a_claim {
            let LogEntry { artifact_id: id, agent, actor, .. } = entry.clone();
            let detail = entry.detail();
            let is_forced = entry.is_by_force();
            self.actions.push(HistoryEntry { at, action, id, agent, actor, detail, is_forced });
        }
        WorkLocations::default()
    }
}
