//! Replays commits against the rules that the write path keeps.

use std::collections::HashMap;
use std::rc::Rc;

use serde::Serialize;

use super::history::RecordedEvent;
use super::home::{Home, OFFER_REFS, REF};
use super::snapshot::Snapshot;
use super::store::Store;
use super::trust;
use super::write::offers;
use crate::git::{ObjectId, signing};
use crate::model::layout::META;
use crate::model::text::quoted;
use crate::model::time::{INTOLERABLE_SKEW, span};
use crate::model::{Agent, Error, ErrorCode, Event, Meta, Result, Time};
use crate::plan::rules::{self, ProposedCommit};
use crate::plan::timeline::LedgerCommit;
use crate::plan::trust::Trust;

#[derive(Debug, Serialize)]
pub struct Violation {
    pub commit: String,
    pub subject: String,
    pub problems: Vec<String>,
}

/// A violation that the team has looked at, and lets stand.
#[derive(Debug, Serialize)]
pub struct Accepted {
    #[serde(flatten)]
    pub violation: Violation,
    pub by: Agent,
    pub at: Time,
    pub reason: String,
}

#[derive(Default)]
pub struct Replay {
    pub accepted: Vec<Accepted>,
    pub commits: usize,
    /// Those made under a feature that we lack, so that we do not know their rules.
    pub unchecked: usize,
    pub violations: Vec<Violation>,
}

/// Which commits must have a signature that git trusts.
#[derive(Clone, Copy)]
pub enum Signatures {
    None,
    All,
    From(ObjectId),
}

pub struct Verifier<'s> {
    store: &'s Store,
    signatures: Signatures,
    /// The server's time, when the commits are arriving in a push.
    received_at: Option<Time>,
    replay: Replay,
}

/// One line of a pre-receive hook's input. None stands for a ref that does not exist.
struct Update<'a> {
    old: Option<ObjectId>,
    new: Option<ObjectId>,
    name: &'a str,
}

impl<'s> Verifier<'s> {
    pub fn new(store: &'s Store, signatures: Signatures) -> Self {
        Self { store, signatures, received_at: None, replay: Replay::default() }
    }

    /// `root` is the fingerprint that the first key must have.
    pub fn history(mut self, snapshot: &Snapshot, root: Option<&str>) -> Result<Replay> {
        trust::check_root(self.store, &snapshot.unpinned_trust()?, root)?;
        if let Some(tip) = snapshot.tip() {
            self.check_range(None, tip)?;
        }
        Ok(self.replay)
    }

    /// Checks what a push would do, from a pre-receive hook's input. libgit2 finds the quarantined
    /// objects through the hook's environment.
    pub fn push(mut self, input: &str) -> Result<Replay> {
        self.received_at = Some(self.store.now());
        let mut updates = Vec::new();
        let mut other_updates = Vec::new();
        for line in input.lines().filter(|line| !line.trim().is_empty()) {
            let update = Update::parse(line).ok_or_else(|| {
                Error::invalid(format!("{} is not a hook's `old new ref` line", quoted(line)))
            })?;
            if self.is_to_ledger(&update) {
                updates.push(update);
            } else if update.name.starts_with(OFFER_REFS) {
                self.check_offer(&update).map_err(blame_server)?;
            } else {
                other_updates.push(update);
            }
        }
        for update in &updates {
            // A push may move the ledger, whole, from one of its names to the other.
            let is_moved =
                updates.iter().any(|other| other.old.is_none() && other.new == update.old)
                    || (updates.len() == 1 && self.sets_aside(update, &other_updates)?);
            match (update.old, update.new) {
                (Some(old), None) if !is_moved => self.refuse(update, old, "it deletes the ledger"),
                (_, None) => {}
                (Some(old), Some(new)) if !self.store.objects().contains(Some(new), old)? => {
                    self.refuse(update, new, "it rewinds the ledger");
                }
                (old, Some(new)) => self.check_range(old, new).map_err(blame_server)?,
            }
        }
        Ok(self.replay)
    }

    /// Anyone may delete an offer, since its owner then only decides again.
    fn check_offer(&mut self, update: &Update) -> Result<()> {
        let Some(new) = update.new else { return Ok(()) };
        if update.old.is_some() {
            self.refuse(update, new, "it changes an offer, which may only be made and deleted");
            return Ok(());
        }
        match offers::check_arriving(self.store, new) {
            Err(fault) if fault.code == ErrorCode::InvalidInput => {
                self.refuse(update, new, &fault.message)
            }
            checked => checked?,
        }
        Ok(())
    }

    /// Whether the push keeps a second ledger under another name, and leaves the first in place.
    fn sets_aside(&self, update: &Update, others: &[Update]) -> Result<bool> {
        let home = if update.name == REF { Home::Ref } else { Home::Branch };
        let first = self.store.repo.refs().tip(home.other().ref_name())?;
        let is_kept = others
            .iter()
            .any(|other| other.name.starts_with(&home.aside_prefix()) && other.new == update.old);
        Ok(is_kept && first.is_some_and(|tip| self.is_ledger(tip)))
    }

    fn is_ledger(&self, id: ObjectId) -> bool {
        let meta = self.store.objects().commit(id).and_then(|commit| commit.node(META));
        matches!(meta, Ok(Some(_)))
    }

    fn is_to_ledger(&self, update: &Update) -> bool {
        let is_to_branch = update.name == Home::Branch.ref_name();
        update.name == REF
            || (is_to_branch
                && update.old.into_iter().chain(update.new).any(|id| self.is_ledger(id)))
    }

    fn refuse(&mut self, update: &Update, commit: ObjectId, problem: &str) {
        self.replay.violations.push(Violation {
            commit: commit.to_string(),
            subject: format!("push to {}", update.name),
            problems: vec![problem.into()],
        });
    }

    /// Checks the commits after `base`, up to `tip`.
    fn check_range(&mut self, base: Option<ObjectId>, tip: ObjectId) -> Result<()> {
        let objects = self.store.objects();
        let mut ids = Vec::new();
        for commit in objects.commit(tip)?.first_parents() {
            let id = commit?.id();
            if Some(id) == base {
                break;
            }
            ids.push(id);
        }
        let signature_faults = self.signature_faults(base, tip)?;
        let mut under_keys = self.check_under_keys(base, &ids)?;
        // Newest first is the order in which git stores deltas, and so the quick one.
        let mut violations = Vec::new();
        let mut acceptances = HashMap::new();
        for (done, id) in ids.iter().enumerate() {
            self.store.progress.advanced("verifying", done as u64, ids.len() as u64);
            let recorded = RecordedEvent::of(objects.commit(*id)?);
            let mut problems = match under_keys.remove(id) {
                Some(problems) => problems,
                None => self.problems(&recorded, Rc::default())?,
            };
            problems.extend(signature_faults.get(id).map(|fault| fault.to_string()));
            let LedgerCommit { hash, subject, time, event, .. } = recorded.revision;
            if problems.is_empty() {
                // A server takes no breach, whatever comes with it.
                if let Some(Event { accepts: Some(commit), agent, reason, .. }) =
                    event.filter(|_| self.received_at.is_none())
                {
                    acceptances.insert(commit, (agent.name, time, reason.unwrap_or_default()));
                }
                continue;
            }
            let violation = Violation { commit: hash, subject, problems };
            match acceptances.remove(&violation.commit) {
                Some((by, at, reason)) => {
                    self.replay.accepted.insert(0, Accepted { violation, by, at, reason })
                }
                None => violations.push(violation),
            }
        }
        self.replay.violations.extend(violations.into_iter().rev());
        self.replay.commits += ids.len();
        Ok(())
    }

    fn signature_faults(
        &self,
        base: Option<ObjectId>,
        tip: ObjectId,
    ) -> Result<HashMap<ObjectId, &'static str>> {
        let base = match self.signatures {
            Signatures::None => return Ok(HashMap::new()),
            Signatures::All => base,
            Signatures::From(first) => self.store.objects().commit(first)?.parent_id(),
        };
        self.store.progress.waiting("git to check the signatures");
        signing::faults(&self.store.repo, base, tip)
    }

    /// The problems of each commit since the first key. Each is judged by what its past vouches for,
    /// so they are taken oldest first.
    fn check_under_keys(
        &mut self,
        base: Option<ObjectId>,
        ids: &[ObjectId],
    ) -> Result<HashMap<ObjectId, Vec<String>>> {
        let store = self.store;
        let mut checked = HashMap::new();
        let mut trust = Rc::new(trust::at(store, base)?);
        for id in ids.iter().rev() {
            let commit = store.objects().commit(*id)?;
            if commit.is_merge() {
                trust = Rc::new(trust::at(store, Some(*id))?);
                continue;
            }
            if !trust.has_keys() && !trust::has_statement(&commit) {
                continue;
            }
            let recorded = RecordedEvent::of(commit);
            let mut problems = self.problems(&recorded, trust.clone())?;
            let changes = recorded.changes()?;
            let done =
                recorded.revision.event.as_ref().and_then(|event| trust.act_of(event, &changes));
            match (trust::apply(store, Rc::make_mut(&mut trust), &recorded)?, done) {
                (Err(fault), _) => problems.push(fault),
                (Ok(stated), Some(done)) if stated.as_ref() != Some(&done) => {
                    problems.push(format!("{} does not count: no statement backs it", done.name()))
                }
                _ => {}
            }
            checked.insert(*id, problems);
        }
        Ok(checked)
    }

    fn problems(&mut self, recorded: &RecordedEvent, trust: Rc<Trust>) -> Result<Vec<String>> {
        let revision = &recorded.revision;
        let mut problems = Vec::new();
        if recorded.commit.is_merge() {
            problems.push("it is a merge, and history must be linear".into());
        }
        match &revision.event {
            Some(event) => {
                let changes = &recorded.changes()?;
                let past = &Snapshot::trusting(self.store, recorded.commit.parent_id(), trust)?;
                let step = ProposedCommit { event, time: revision.time, changes, past };
                match lacking_feature(&step) {
                    None => problems.extend(rules::faults(&step)),
                    Some(error) if self.received_at.is_some() => return Err(error),
                    Some(_) if drops_a_feature(&step) => problems.push("it drops a feature".into()),
                    Some(_) => self.replay.unchecked += 1,
                }
            }
            None => problems.push("forgeplan did not write it: it has no valid trailers".into()),
        }
        let ahead = self.received_at.map_or(0, |now| revision.time.since(now));
        if ahead > INTOLERABLE_SKEW {
            problems.push(format!("it is dated {} ahead of the server's clock", span(ahead)));
        }
        Ok(problems)
    }
}

/// What `ledger.yaml` holds after the step, if the step changes it.
fn meta_after(step: &ProposedCommit) -> Option<Result<Meta>> {
    let change = step.changes.iter().find(|change| change.path == META)?;
    change.after.as_deref().map(Meta::parse)
}

fn lacking_feature(step: &ProposedCommit) -> Option<Error> {
    let after = meta_after(step).map_or(Ok(()), |meta| meta?.check_writable());
    step.past
        .meta()
        .check_writable()
        .and(after)
        .err()
        .filter(|error| error.code == ErrorCode::NewerFormat)
}

/// Otherwise a forger could name a feature, break the rules under it, and leave no trace of it.
fn drops_a_feature(step: &ProposedCommit) -> bool {
    matches!(meta_after(step), Some(Ok(after)) if !after.has_features_of(step.past.meta()))
}

fn blame_server(error: Error) -> Error {
    if error.code != ErrorCode::NewerFormat {
        return error;
    }
    error.within("the server's forgeplan is too old").fix("install a newer forgeplan on the server")
}

impl<'a> Update<'a> {
    fn parse(line: &'a str) -> Option<Self> {
        let mut fields = line.split_whitespace();
        let old = ObjectId::from_hex(fields.next()?)?;
        let new = ObjectId::from_hex(fields.next()?)?;
        let existing = |id: ObjectId| (!id.is_zero()).then_some(id);
        Some(Self { old: existing(old), new: existing(new), name: fields.next()? })
    }
}
