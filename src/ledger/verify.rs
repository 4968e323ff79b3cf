//! Checks commits against the rules that the write path keeps, for `verify` and for a server's
//! hook.

use std::collections::HashMap;
use std::rc::Rc;

use serde::Serialize;

use super::history::RecordedEvent;
use super::home::{Home, OFFER_REFS, REF};
use super::snapshot::Snapshot;
use super::store::Store;
use super::trust_cache;
use super::write::offers;
use crate::git::{ObjectId, commit_signing};
use crate::model::layout::META;
use crate::model::text::quoted;
use crate::model::time::{INTOLERABLE_SKEW, format_span};
use crate::model::{Agent, Error, ErrorCode, Event, Meta, Result, Time};
use crate::plan::rules::{self, ProposedCommit};
use crate::plan::signature_trust::Trust;
use crate::plan::timeline::LedgerCommit;

/// A commit, or a ref update in a push, that breaks the rules.
#[derive(Debug, Serialize)]
pub struct Violation {
    pub commit: String,
    pub subject: String,
    pub problems: Vec<String>,
}

/// A violation that the team has looked at, and lets stand.
#[derive(Debug, Serialize)]
pub struct AcceptedViolation {
    #[serde(flatten)]
    pub violation: Violation,
    pub by: Agent,
    pub at: Time,
    pub reason: String,
}

/// The result of verifying some commits.
#[derive(Default)]
pub struct VerifyReport {
    pub accepted: Vec<AcceptedViolation>,
    /// The number of commits that were looked at.
    pub commits: usize,
    /// The number of commits that were made under a feature that we lack, so that we do not know
    /// their rules.
    pub unchecked: usize,
    pub violations: Vec<Violation>,
}

/// Which commits must have a signature that git trusts.
#[derive(Clone, Copy)]
pub enum Signatures {
    None,
    All,
    /// This commit, and all that come after it.
    From(ObjectId),
}

/// One verification, of a ledger's history or of a push.
pub struct Verifier<'s> {
    store: &'s Store,
    signatures: Signatures,
    /// The server's time, when the commits are arriving in a push.
    received_at: Option<Time>,
    report: VerifyReport,
}

/// One line of a pre-receive hook's input. None stands for a ref that does not exist.
struct HookUpdate<'a> {
    old: Option<ObjectId>,
    new: Option<ObjectId>,
    name: &'a str,
}

impl<'s> Verifier<'s> {
    pub fn new(store: &'s Store, signatures: Signatures) -> Self {
        Self { store, signatures, received_at: None, report: VerifyReport::default() }
    }

    /// Verifies the whole history of a snapshot. `root` is the fingerprint that the first key must
    /// have.
    pub fn history(mut self, snapshot: &Snapshot, root: Option<&str>) -> Result<VerifyReport> {
        trust_cache::check_root(self.store, &snapshot.unpinned_trust()?, root)?;
        if let Some(tip) = snapshot.tip() {
            self.check_range(None, tip)?;
        }
        Ok(self.report)
    }

    /// Checks what a push would do, from a pre-receive hook's input. libgit2 finds the quarantined
    /// objects through the hook's environment.
    pub fn push(mut self, input: &str) -> Result<VerifyReport> {
        self.received_at = Some(self.store.now());
        let mut updates = Vec::new();
        let mut other_updates = Vec::new();
        for line in input.lines().filter(|line| !line.trim().is_empty()) {
            let update = HookUpdate::parse(line).ok_or_else(|| {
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
        Ok(self.report)
    }

    /// Checks an update of an offer's ref. A new offer must be well formed, and none may be
    /// changed. Anyone may delete one, since its owner then only decides again.
    fn check_offer(&mut self, update: &HookUpdate) -> Result<()> {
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
    fn sets_aside(&self, update: &HookUpdate, others: &[HookUpdate]) -> Result<bool> {
        let home = if update.name == REF { Home::Ref } else { Home::Branch };
        let first = self.store.repo.refs().tip(home.other().ref_name())?;
        let is_kept = others
            .iter()
            .any(|other| other.name.starts_with(&home.aside_prefix()) && other.new == update.old);
        Ok(is_kept && first.is_some_and(|tip| self.is_ledger(tip)))
    }

    /// Whether the commit has a `ledger.yaml`.
    fn is_ledger(&self, id: ObjectId) -> bool {
        let meta = self.store.objects().commit(id).and_then(|commit| commit.node(META));
        matches!(meta, Ok(Some(_)))
    }

    /// Whether an update is to the ledger's ref, or to a branch `forgeplan` that holds a ledger
    /// before or after.
    fn is_to_ledger(&self, update: &HookUpdate) -> bool {
        let is_to_branch = update.name == Home::Branch.ref_name();
        update.name == REF
            || (is_to_branch
                && update.old.into_iter().chain(update.new).any(|id| self.is_ledger(id)))
    }

    /// Records that a ref update is a violation.
    fn refuse(&mut self, update: &HookUpdate, commit: ObjectId, problem: &str) {
        self.report.violations.push(Violation {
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
            let recorded = RecordedEvent::from_commit(objects.commit(*id)?);
            let mut problems = match under_keys.remove(id) {
                Some(problems) => problems,
                None => self.problems(&recorded, Rc::default())?,
            };
            problems.extend(signature_faults.get(id).map(|fault| fault.to_string()));
            let LedgerCommit { hash, subject, time, event, .. } = recorded.info;
            if problems.is_empty() {
                // A server takes no violation, even if a later commit in the push accepts it.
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
                    self.report.accepted.insert(0, AcceptedViolation { violation, by, at, reason })
                }
                None => violations.push(violation),
            }
        }
        self.report.violations.extend(violations.into_iter().rev());
        self.report.commits += ids.len();
        Ok(())
    }

    /// Returns what is wrong with the git signature of each commit, up to `tip`, that must have
    /// one.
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
        commit_signing::faults(&self.store.repo, base, tip)
    }

    /// Returns the problems of each commit since the ledger's first key, among the commits `ids`
    /// after `base`, which are listed newest first. Each is judged by what its past vouches for, so
    /// they are checked oldest first.
    fn check_under_keys(
        &mut self,
        base: Option<ObjectId>,
        ids: &[ObjectId],
    ) -> Result<HashMap<ObjectId, Vec<String>>> {
        let store = self.store;
        let mut checked = HashMap::new();
        let mut trust = Rc::new(trust_cache::at(store, base)?);
        for id in ids.iter().rev() {
            let commit = store.objects().commit(*id)?;
            if commit.is_merge() {
                trust = Rc::new(trust_cache::at(store, Some(*id))?);
                continue;
            }
            if !trust.has_keys() && !trust_cache::has_statement(&commit) {
                continue;
            }
            let recorded = RecordedEvent::from_commit(commit);
            let mut problems = self.problems(&recorded, trust.clone())?;
            let changes = recorded.changes()?;
            let performed =
                recorded.info.event.as_ref().and_then(|event| trust.required_act(event, &changes));
            match (trust_cache::apply(store, Rc::make_mut(&mut trust), &recorded)?, performed) {
                (Err(fault), _) => problems.push(fault),
                (Ok(stated), Some(performed)) if stated.as_ref() != Some(&performed) => problems
                    .push(format!(
                        "{} does not count: no statement backs it",
                        performed.describe()
                    )),
                _ => {}
            }
            checked.insert(*id, problems);
        }
        Ok(checked)
    }

    /// Returns the rules that one commit breaks. `trust` is what the history before it vouches for.
    /// In a push, a commit under a feature that we lack is an error.
    fn problems(&mut self, recorded: &RecordedEvent, trust: Rc<Trust>) -> Result<Vec<String>> {
        let revision = &recorded.info;
        let mut problems = Vec::new();
        if recorded.commit.is_merge() {
            problems.push("it is a merge, and history must be linear".into());
        }
        match &revision.event {
            Some(event) => {
                let changes = &recorded.changes()?;
                let past = &Snapshot::trusting(self.store, recorded.commit.parent_id(), trust)?;
                let proposed = ProposedCommit { event, time: revision.time, changes, parent: past };
                match lacking_feature(&proposed) {
                    None => problems.extend(rules::faults(&proposed)),
                    Some(error) if self.received_at.is_some() => return Err(error),
                    Some(_) if drops_a_feature(&proposed) => {
                        problems.push("it drops a feature".into())
                    }
                    Some(_) => self.report.unchecked += 1,
                }
            }
            None => problems.push("forgeplan did not write it: it has no valid trailers".into()),
        }
        let ahead = self.received_at.map_or(0, |now| revision.time.since(now));
        if ahead > INTOLERABLE_SKEW {
            problems
                .push(format!("it is dated {} ahead of the server's clock", format_span(ahead)));
        }
        Ok(problems)
    }
}

/// Returns what `ledger.yaml` holds after the commit, if the commit changes it.
fn meta_after(proposed: &ProposedCommit) -> Option<Result<Meta>> {
    let change = proposed.changes.iter().find(|change| change.path == META)?;
    change.after.as_deref().map(Meta::parse)
}

/// Returns the error for a commit whose ledger, before or after it, has a format or a feature that
/// this release lacks.
fn lacking_feature(proposed: &ProposedCommit) -> Option<Error> {
    let after = meta_after(proposed).map_or(Ok(()), |meta| meta?.check_writable());
    let before = proposed.parent.meta().check_writable();
    before.and(after).err().filter(|error| error.code == ErrorCode::NewerFormat)
}

/// Whether a commit removes a feature from `ledger.yaml`. That is forbidden, or a forger could name
/// a feature, break the rules under it, and leave no trace of it.
fn drops_a_feature(proposed: &ProposedCommit) -> bool {
    matches!(meta_after(proposed), Some(Ok(after)) if !after.has_features_of(proposed.parent.meta()))
}

/// Rewords an error about a newer format to say that the server's forgeplan is too old. Other
/// errors pass unchanged.
fn blame_server(error: Error) -> Error {
    if error.code != ErrorCode::NewerFormat {
        return error;
    }
    error.within("the server's forgeplan is too old").fix("install a newer forgeplan on the server")
}

impl<'a> HookUpdate<'a> {
    /// Parses a line of the form `old new ref`.
    fn parse(line: &'a str) -> Option<Self> {
        let mut fields = line.split_whitespace();
        let old = ObjectId::from_hex(fields.next()?)?;
        let new = ObjectId::from_hex(fields.next()?)?;
        let existing = |id: ObjectId| (!id.is_zero()).then_some(id);
        Some(Self { old: existing(old), new: existing(new), name: fields.next()? })
    }
}
