//! Works out what the ledger's keys vouch for, by replaying the statements in its history. A cache
//! remembers how far it got.

use std::collections::HashMap;
use std::rc::Rc;

use serde::{Deserialize, Serialize};

use super::history::{RecordedEvent, event_of};
use super::snapshot::Snapshot;
use super::store::Store;
use crate::git::{Commit, ObjectId};
use crate::model::hint::prose;
use crate::model::statement::{Act, Texts};
use crate::model::thread::{Comment, CommentKind};
use crate::model::{Error, ErrorCode, Id, Result};
use crate::plan::ArtifactSummary;
use crate::plan::rules::LedgerView;
use crate::plan::signature_trust::Trust;

const CACHE: &str = "trust.json";
/// The state file with the fingerprint of the first key that this clone saw.
const ROOT: &str = "root";
/// The number of commits from which a replay is cached. Fewer are quicker to look through again
/// than the cache is to write.
const WORTH_SAVING: usize = 32;

/// The result of the last replay that was saved, with the commit and the sequence number that it
/// reached.
#[derive(Default, Serialize, Deserialize)]
struct Cache {
    tip: String,
    sequence: u64,
    trust: Trust,
}

/// Whether a commit's message has a statement's trailer.
pub fn has_statement(commit: &Commit) -> bool {
    commit.message().contains("Forgeplan-Statement: ")
}

/// Returns what the history up to `tip` vouches for. Only the commits since the cached result are
/// replayed.
pub fn at(store: &Store, tip: Option<ObjectId>) -> Result<Trust> {
    let Some(tip) = tip else { return Ok(Trust::default()) };
    let saved = store.release_state().read(CACHE);
    let cache: Cache =
        saved.and_then(|bytes| serde_json::from_slice(&bytes).ok()).unwrap_or_default();
    let cached_tip = ObjectId::from_hex(&cache.tip);
    let commit = store.objects().commit(tip)?;
    let sequence = event_of(&commit).map_or(0, |event| event.sequence);
    let is_earlier =
        || sequence < cache.sequence && store.objects().contains(cached_tip, tip).unwrap_or(false);
    if !cache.trust.has_keys() && is_earlier() {
        return Ok(cache.trust);
    }

    if cached_tip == Some(tip) {
        return Ok(cache.trust);
    }
    let mut replay = TrustReplay {
        store,
        results: HashMap::new(),
        remembered: cache.trust.clone(),
        is_worth_saving: false,
    };
    replay.results.extend(cached_tip.map(|cached_tip| (cached_tip, cache.trust)));
    let cache = Cache { tip: tip.to_string(), sequence, trust: replay.up_to(tip)? };
    if replay.is_worth_saving && store.tip()? == Some(tip) {
        let _ = store.release_state().write(CACHE, serde_json::json!(cache).to_string().as_bytes());
    }
    Ok(cache.trust)
}

/// A replay of the history's statements, in progress.
struct TrustReplay<'s> {
    store: &'s Store,
    /// The result at each commit that has been worked out so far.
    results: HashMap<ObjectId, Trust>,
    /// The result that this clone had cached before the replay.
    remembered: Trust,
    is_worth_saving: bool,
}

impl TrustReplay<'_> {
    /// Replays the statements up to `tip`, and returns the result. An honest history is linear. A
    /// forger's merge could hide some of it behind a second parent, so each side of a merge is
    /// replayed.
    fn up_to(&mut self, tip: ObjectId) -> Result<Trust> {
        let mut pending = vec![tip];
        while let Some(&end) = pending.last() {
            let (starts, with_statements) = self.stretch_before(end)?;
            if let Some(unknown) = starts.iter().find(|start| !self.results.contains_key(start)) {
                pending.push(*unknown);
                continue;
            }
            let mut trust = match starts[..] {
                [] => Trust::default(),
                [only] => self.results.get(&only).cloned().unwrap_or_default(),
                _ => self.after_merge(&starts)?,
            };
            for id in with_statements.iter().rev() {
                // A statement that does not count is passed over here, and `verify` names it.
                let _ = apply(
                    self.store,
                    &mut trust,
                    &RecordedEvent::from_commit(self.store.objects().commit(*id)?),
                )?;
            }
            self.results.insert(end, trust);
            pending.pop();
        }
        Ok(self.results.get(&tip).cloned().unwrap_or_default())
    }

    /// Returns the result after a merge, from the results at its parents, which must have been
    /// worked out.
    fn after_merge(&mut self, parents: &[ObjectId]) -> Result<Trust> {
        let sides =
            Vec::from_iter(parents.iter().filter_map(|parent| self.results.get(parent).cloned()));
        let objects = self.store.objects();
        let fork = || {
            let (first, others) = parents.split_first()?;
            others.iter().try_fold(*first, |base, parent| objects.merge_base(base, *parent))
        };
        let remembered = self.remembered.clone();
        Trust::after_merge(&Vec::from_iter(&sides), &remembered, || {
            let Some(fork) = fork() else { return Ok(Trust::default()) };
            self.up_to(fork)
        })
    }

    /// Walks back from `end` to a commit whose result is known, to a merge, or to the start.
    /// Returns that commit or the merge's parents, and the commits on the way that have a
    /// statement, newest first.
    fn stretch_before(&mut self, end: ObjectId) -> Result<(Vec<ObjectId>, Vec<ObjectId>)> {
        let mut with_statements = Vec::new();
        for (walked, commit) in self.store.objects().commit(end)?.first_parents().enumerate() {
            let commit = commit?;
            if self.results.contains_key(&commit.id()) {
                return Ok((vec![commit.id()], with_statements));
            }
            if commit.is_merge() {
                self.is_worth_saving = true;
                return Ok((commit.parent_ids(), with_statements));
            }
            if has_statement(&commit) {
                with_statements.push(commit.id());
            }
            self.is_worth_saving |= walked >= WORTH_SAVING || !with_statements.is_empty();
        }
        Ok((Vec::new(), with_statements))
    }
}

/// Checks the statement of a commit, and records it in `trust`. Returns the act that it states, or
/// None if it has no statement. The inner error says why the statement does not count.
pub fn apply(
    store: &Store,
    trust: &mut Trust,
    recorded: &RecordedEvent,
) -> Result<Result<Option<Act>, String>> {
    let revision = &recorded.info;
    let parent = recorded.commit.parent_id();
    let Some(event) = &revision.event else { return Ok(Ok(None)) };
    let Some(stated) = &event.statement else { return Ok(Ok(None)) };
    let checked = match trust.check(stated, &parent.map(|id| id.to_string()).unwrap_or_default()) {
        Ok(checked) => checked,
        Err(fault) => return Ok(Err(fault)),
    };
    let act = checked.statement.act.clone();
    if let Act::Activate(texts) = &act {
        let passes = |after: Snapshot| {
            let cited = event.evidence.as_ref().and_then(|id| after.find(id).ok()?);
            let has_evidence =
                cited.is_some_and(|cited| ArtifactSummary::new(&cited).evidence.is_some());
            trust.passes_gate(texts, &after, has_evidence, checked.statement.approval)
        };
        match Snapshot::trusting(store, Some(recorded.commit.id()), Rc::default()).map(passes) {
            Ok(true) => {}
            Err(error) if error.code != ErrorCode::NewerFormat => return Err(error),
            _ => return Ok(Err(format!("{} does not count: the gate was closed", act.describe()))),
        }
    }
    if !trust.has_keys() {
        let before = Snapshot::trusting(store, parent, Rc::default())?;
        trust.start(&revision.hash, before.meta().settings().gates(), texts_in_force(&before)?);
    }
    trust.record(checked, &revision.hash, revision.time);
    Ok(Ok(Some(act)))
}

/// Returns the digest of the accepted text of each artifact that is in force. The first key takes
/// those on trust.
fn texts_in_force(ledger: &Snapshot) -> Result<Texts> {
    let accepted = |summary: &ArtifactSummary| {
        let text = summary.text_in_force.clone()?;
        Some((summary.id().clone(), summary.record.accepted_as.clone().unwrap_or(text)))
    };
    Ok(ledger.catalog()?.all().iter().filter_map(accepted).collect())
}

/// Fails if the ledger's first key is not the one that is `expected`, or else the one that this
/// clone remembers. If the check passes, the clone remembers the ledger's first key.
pub fn check_root(store: &Store, trust: &Trust, expected: Option<&str>) -> Result<()> {
    let remembered = store.state().read(ROOT).and_then(|bytes| String::from_utf8(bytes).ok());
    let root = trust.first_key_fingerprint();
    match expected.or(remembered.as_deref()) {
        Some(expected) if root.as_deref() != Some(expected) => {
            let (found, fix) = match &root {
                Some(root) => (
                    format!("starts from {root}"),
                    prose("ask an admin; if that is the team's key: ")
                        .step("verify")
                        .with("root", root),
                ),
                None => (
                    "has no keys".into(),
                    prose("have the key's owner add it again: ")
                        .step("key")
                        .on("add")
                        .on("<name>")
                        .on("<file.pub>"),
                ),
            };
            let message = format!("the ledger's first key should be {expected}, but it {found}");
            Err(Error::new(ErrorCode::LedgerDiverged, message, fix))
        }
        _ => {
            if let Some(root) = root.filter(|root| Some(root) != remembered.as_ref()) {
                let _ = store.state().write(ROOT, root.as_bytes());
            }
            Ok(())
        }
    }
}

impl<'s> Snapshot<'s> {
    /// Opens the ledger at a commit with a given `Trust`, so that nothing is replayed. The default
    /// `Trust` has no keys, and takes every file at its word.
    pub(super) fn trusting(
        store: &'s Store,
        commit: Option<ObjectId>,
        trust: Rc<Trust>,
    ) -> Result<Self> {
        let snapshot = Self::at(store, commit)?;
        snapshot.trust.get_or_init(|| trust);
        Ok(snapshot)
    }

    /// Returns what the ledger's keys vouch for. At the ledger's tip, it fails if the first key is
    /// not the one that this clone remembers.
    pub fn trust(&self) -> Result<&Trust> {
        if let Some(trust) = self.trust.get() {
            return Ok(trust);
        }
        let trust = at(self.store, self.tip())?;
        if self.tip() == self.store.tip()? {
            check_root(self.store, &trust, None)?;
        }
        Ok(self.trust.get_or_init(|| Rc::new(trust)))
    }

    /// Returns what the ledger's keys vouch for, without comparing the first key with the one that
    /// this clone remembers.
    pub fn unpinned_trust(&self) -> Result<Trust> {
        at(self.store, self.tip())
    }

    /// Returns an ID's thread as it is shown: numbered, and with unsigned approvals marked. None
    /// stands for an entry that cannot be read.
    pub fn comments(&self, id: &Id) -> Result<Vec<Option<Comment>>> {
        let number = |(position, entry): (usize, Option<Comment>)| {
            Some(Comment { number: Some(position + 1), ..entry? })
        };
        let mut entries: Vec<_> = self.thread(id)?.entries().enumerate().map(number).collect();
        if entries.iter().flatten().any(|comment| comment.kind == CommentKind::Approved) {
            self.trust()?.mark_unsigned(id, entries.iter_mut().flatten());
        }
        Ok(entries)
    }

    /// Replaces the summary of each artifact whose acceptance the keys do not vouch for. The index
    /// holds only what the files say.
    pub(super) fn correct(&self, summaries: &mut [ArtifactSummary]) -> Result<()> {
        for summary in summaries {
            let Some(text) = &summary.text_in_force else { continue };
            let trust = self.trust()?;
            if trust.has_keys() && !trust.has_accepted(summary.id(), text) {
                *summary = ArtifactSummary::new(&self.artifact_at(&summary.path)?);
            }
        }
        Ok(())
    }
}
