//! What an audit needs of the ledger's history.

use std::collections::HashMap;

use crate::model::event::CheckoutPosition;
use crate::model::layout::{self, LedgerPath};
use crate::model::{Action, Artifact, Event, Id, Slot, Time};
use crate::plan::ArtifactSummary;
use crate::plan::audit::{Acceptance, Forced, Listings};
use crate::plan::claim_history::WorkLocations;
use crate::plan::rules::FileChange;
use crate::plan::timeline::{EntryKind, LedgerCommit, LogEntry};
use crate::plan::trust::Trust;
use crate::services::history_walk::Listener;

pub struct AuditTrail<'t> {
    /// When the oldest commit was written.
    pub since: Time,
    pub listings: Listings,
    pub forced: HashMap<Id, Vec<Forced>>,
    /// By the hash of the commit that may stand.
    pub acceptances: HashMap<String, Acceptance>,
    /// The ledger's keys. None once the reading has gone back past the first, or if there are none.
    trust: Option<&'t Trust>,
}

impl<'t> AuditTrail<'t> {
    pub fn new(since: Time, listings: Listings, trust: &'t Trust) -> Self {
        let trust = Some(trust).filter(|trust| trust.has_keys());
        Self { since, listings, forced: HashMap::new(), acceptances: HashMap::new(), trust }
    }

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
        self.trust = self.trust.filter(|trust| !trust.starts_with(&revision.hash));
    }
}

fn artifact_in(path: &str, bytes: &Option<Vec<u8>>) -> Option<Artifact> {
    let bytes = bytes
        .as_ref()
        .filter(|_| matches!(LedgerPath::of(path), Some(LedgerPath::Artifact { .. })))?;
    Artifact::parse(path, bytes).ok()
}

impl Listener for AuditTrail<'_> {
    fn wants_artifacts(&self, revision: &LedgerCommit) -> bool {
        let action = revision.event.as_ref().and_then(|event| event.action.known());
        action == Some(Action::Submit)
            || (revision.time >= self.since
                && !matches!(action, Some(Action::Claim | Action::Renew | Action::Release)))
    }

    fn commit(&mut self, revision: &LedgerCommit, changes: &[FileChange]) {
        self.note_acceptance(revision);
        let stood_at = revision.event.as_ref().and_then(|event| event.position.commit.clone());
        for FileChange { path, before, after } in
            changes.iter().filter(|_| revision.time >= self.since)
        {
            let [old, new] = [before, after]
                .map(|bytes| artifact_in(path, bytes).as_ref().map(ArtifactSummary::of));
            let Some(id) = old.as_ref().or(new.as_ref()).map(|summary| summary.id().clone()) else {
                continue;
            };
            let [old, new] =
                [old, new].map(|summary| summary.map(|summary| summary.files).unwrap_or_default());
            if old != new {
                self.listings.add_edit(&id, revision.time, stood_at.clone(), &old);
            }
        }
    }

    fn entry(
        &mut self,
        entry: &LogEntry,
        commit: Option<(&LedgerCommit, &[FileChange])>,
    ) -> WorkLocations {
        let Some((id, (revision, changes))) = entry.artifact_id.as_ref().zip(commit) else {
            return WorkLocations::default();
        };
        if entry.forced {
            let summary = if entry.previous_holder.is_some() {
                format!("release, {}", entry.summary)
            } else {
                entry.summary.clone()
            };
            self.forced
                .entry(id.clone())
                .or_default()
                .insert(0, Forced { by: entry.agent.clone(), at: entry.timestamp, summary });
        }
        // Who passes a claim on, and where they stand, says nothing of its new holder.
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
        let mut artifacts =
            changes.iter().filter_map(|change| artifact_in(&change.path, &change.after));
        let delivery = match entry.action {
            EntryKind::Did(Action::Submit | Action::Finish) => {
                artifacts.find(|artifact| artifact.id() == id).and_then(|artifact| {
                    artifact
                        .record()
                        .work()
                        .review
                        .clone()
                        .map(Box::new)
                        .or(artifact.record().done.clone())
                })
            }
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
