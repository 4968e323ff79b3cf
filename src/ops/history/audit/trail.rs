//! Collects what an audit needs from the ledger's history, while that is read from newest to
//! oldest.

use std::collections::HashMap;

use crate::model::event::CheckoutPosition;
use crate::model::layout::{self, LedgerPath};
use crate::model::work::Delivery;
use crate::model::{Action, Artifact, Event, Id, Slot, Time};
use crate::plan::ArtifactSummary;
use crate::plan::audit::{Acceptance, ForcedAction, Listings};
use crate::plan::claim_history::WorkLocations;
use crate::plan::rules::FileChange;
use crate::plan::signature_trust::Trust;
use crate::plan::timeline::{EntryKind, LedgerCommit, LogEntry};
use crate::services::history_walk::Listener;

/// The facts that an audit collects from the ledger's history, besides the claims themselves.
pub struct AuditTrail<'t> {
    /// When the oldest of the audited commits was written.
    pub since: Time,
    /// Which files each artifact listed, and when that changed.
    pub listings: Listings,
    /// The uses of force on each ID, oldest first.
    pub forced: HashMap<Id, Vec<ForcedAction>>,
    /// The acceptances of findings, by the hash of the commit whose findings may stand.
    pub acceptances: HashMap<String, Acceptance>,
    /// The ledger's keys. It is `None` if there are none, or once the walk has gone back past the
    /// commit that added the first.
    trust: Option<&'t Trust>,
}

impl<'t> AuditTrail<'t> {
    pub fn new(since: Time, listings: Listings, trust: &'t Trust) -> Self {
        let trust = Some(trust).filter(|trust| trust.has_keys());
        Self { since, listings, forced: HashMap::new(), acceptances: HashMap::new(), trust }
    }

    /// Records a forced entry of the log under `id`. Entries arrive newest first, and are kept
    /// oldest first.
    fn note_force(&mut self, id: &Id, entry: &LogEntry) {
        let summary = if entry.previous_holder.is_some() {
            format!("release, {}", entry.summary)
        } else {
            entry.summary.clone()
        };
        let forced = ForcedAction { by: entry.agent.clone(), at: entry.timestamp, summary };
        self.forced.entry(id.clone()).or_default().insert(0, forced);
    }

    /// Records the acceptance that a ledger commit makes, if it makes one. From the first key on,
    /// it counts only if an admin signed it.
    fn note_acceptance(&mut self, revision: &LedgerCommit) {
        if let Some(Event { accepts: Some(commit), agent, reason, .. }) = &revision.event
            && self.trust.is_none_or(|trust| trust.has_acceptance(&revision.hash))
        {
            let reason = reason.clone().unwrap_or_default();
            self.acceptances.insert(
                commit.clone(),
                Acceptance { by: agent.name.clone(), at: revision.time, reason },
            );
        }
        self.trust = self.trust.filter(|trust| !trust.is_first_key_commit(&revision.hash));
    }
}

/// Parses one side of a file change as an artifact. Returns `None` if the file is absent, is not at
/// an artifact's path, or cannot be parsed.
fn parse_artifact(path: &str, bytes: &Option<Vec<u8>>) -> Option<Artifact> {
    let bytes = bytes.as_ref()?;
    if !matches!(LedgerPath::parse(path), Some(LedgerPath::Artifact { .. })) {
        return None;
    }
    Artifact::parse(path, bytes).ok()
}

/// Returns the submission of `id`, or else its finished work, as a ledger commit's `changes` left
/// it.
fn delivery_in(changes: &[FileChange], id: &Id) -> Option<Box<Delivery>> {
    let mut artifacts =
        changes.iter().filter_map(|change| parse_artifact(&change.path, &change.after));
    let artifact = artifacts.find(|artifact| artifact.id() == id)?;
    let record = artifact.record();
    record.work().review.clone().map(Box::new).or(record.done.clone())
}

impl Listener for AuditTrail<'_> {
    /// Whether the audit needs the commit's changes to artifacts: it is a submission, or it is
    /// recent enough to matter and does more than change a claim.
    fn wants_artifacts(&self, revision: &LedgerCommit) -> bool {
        let action = revision.event.as_ref().and_then(|event| event.action.known());
        action == Some(Action::Submit)
            || (revision.time >= self.since
                && !matches!(action, Some(Action::Claim | Action::Renew | Action::Release)))
    }

    /// Records a ledger commit's acceptance and, unless it is older than the audited code, its
    /// changes to the files that artifacts list.
    fn commit(&mut self, revision: &LedgerCommit, changes: &[FileChange]) {
        self.note_acceptance(revision);
        if revision.time < self.since {
            return;
        }
        let code_commit = revision.event.as_ref().and_then(|event| event.position.commit.clone());
        for FileChange { path, before, after } in changes {
            let [old, new] = [before, after]
                .map(|bytes| parse_artifact(path, bytes).as_ref().map(ArtifactSummary::new));
            let Some(id) = old.as_ref().or(new.as_ref()).map(|summary| summary.id().clone()) else {
                continue;
            };
            let [old, new] =
                [old, new].map(|summary| summary.map(|summary| summary.files).unwrap_or_default());
            if old != new {
                self.listings.add_edit(&id, revision.time, code_commit.clone(), &old);
            }
        }
    }

    /// Records any use of force, and returns what the entry shows about where the work was done: by
    /// whom, on which branch and commit, with which reserved paths, and what was delivered.
    fn entry(
        &mut self,
        entry: &LogEntry,
        commit: Option<(&LedgerCommit, &[FileChange])>,
    ) -> WorkLocations {
        let Some((id, (revision, changes))) = entry.artifact_id.as_ref().zip(commit) else {
            return WorkLocations::default();
        };
        if entry.forced {
            self.note_force(id, entry);
        }
        // The author and checkout of a commit that passes a claim on are those of the old holder,
        // so they say nothing about the new one.
        if entry.action == EntryKind::Did(Action::Pass) {
            return WorkLocations {
                positions: vec![CheckoutPosition::default()],
                ..WorkLocations::default()
            };
        }

        let claim_path = layout::claim_path(id);
        let claim = changes
            .iter()
            .find(|change| change.path == claim_path)
            .and_then(|change| change.after.as_ref());
        let claim = claim.and_then(|bytes| Slot::read(id, bytes, revision.time).live().cloned());
        let delivery = match entry.action {
            EntryKind::Did(Action::Submit | Action::Finish) => delivery_in(changes, id),
            _ => None,
        };
        WorkLocations {
            people: vec![(revision.author.clone(), revision.email.clone())],
            positions: vec![CheckoutPosition {
                branch: entry.branch.clone(),
                commit: entry.code_commit.clone(),
            }],
            delivery,
            addresses: claim
                .iter()
                .flat_map(|claim| &claim.author)
                .map(ToString::to_string)
                .collect(),
            reserved: claim
                .into_iter()
                .flat_map(|claim| claim.files)
                .map(|path| (entry.timestamp, path))
                .collect(),
        }
    }
}
