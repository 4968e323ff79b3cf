//! Replays the history's statements, and remembers how far it got.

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
use crate::plan::trust::Trust;

const CACHE: &str = "trust.json";
/// The fingerprint of the first key that this clone saw.
const ROOT: &str = "root";
/// So many commits are quicker to look through again than the cache is to write.
const WORTH_SAVING: usize = 32;

#[derive(Default, Serialize, Deserialize)]
struct Cache {
    tip: String,
    sequence: u64,
    trust: Trust,
}

pub fn has_statement(commit: &Commit) -> bool {
    commit.message().contains("Forgeplan-Statement: ")
}

/// What the history up to `tip` vouches for.
pub fn at(store: &Store, tip: Option<ObjectId>) -> Result<Trust> {
    let Some(tip) = tip else { return Ok(Trust::default()) };
    let saved = store.own_state().read(CACHE);
    let cache: Cache =
        saved.and_then(|bytes| serde_json::from_slice(&bytes).ok()).unwrap_or_default();
    let known = ObjectId::from_hex(&cache.tip);
    let commit = store.objects().commit(tip)?;
    let sequence = event_of(&commit).map_or(0, |event| event.sequence);
    let is_earlier =
        || sequence < cache.sequence && store.objects().contains(known, tip).unwrap_or(false);
    if !cache.trust.has_keys() && is_earlier() {
        return Ok(cache.trust);
    }

    if known == Some(tip) {
        return Ok(cache.trust);
    }
    let mut replay = Replay {
        store,
        known: HashMap::new(),
        remembered: cache.trust.clone(),
        is_worth_saving: false,
    };
    replay.known.extend(known.map(|known| (known, cache.trust)));
    let cache = Cache { tip: tip.to_string(), sequence, trust: replay.up_to(tip)? };
    if replay.is_worth_saving && store.tip()? == Some(tip) {
        let _ = store.own_state().write(CACHE, serde_json::json!(cache).to_string().as_bytes());
    }
    Ok(cache.trust)
}

struct Replay<'s> {
    store: &'s Store,
    known: HashMap<ObjectId, Trust>,
    /// What this clone last knew.
    remembered: Trust,
    is_worth_saving: bool,
}

impl Replay<'_> {
    /// An honest history is one stretch. A forger's merge could hide some of it behind a second
    /// parent, so each side is replayed.
    fn up_to(&mut self, tip: ObjectId) -> Result<Trust> {
        let mut pending = vec![tip];
        while let Some(&end) = pending.last() {
            let (starts, stating) = self.stretch_before(end)?;
            if let Some(unknown) = starts.iter().find(|start| !self.known.contains_key(start)) {
                pending.push(*unknown);
                continue;
            }
            let mut trust = match starts[..] {
                [] => Trust::default(),
                [only] => self.known.get(&only).cloned().unwrap_or_default(),
                _ => self.after_merge(&starts)?,
            };
            for id in stating.iter().rev() {
                // What does not count is passed over here, and `verify` names it.
                let _ = apply(
                    self.store,
                    &mut trust,
                    &RecordedEvent::of(self.store.objects().commit(*id)?),
                )?;
            }
            self.known.insert(end, trust);
            pending.pop();
        }
        Ok(self.known.get(&tip).cloned().unwrap_or_default())
    }

    fn after_merge(&mut self, parents: &[ObjectId]) -> Result<Trust> {
        let sides =
            Vec::from_iter(parents.iter().filter_map(|parent| self.known.get(parent).cloned()));
        let objects = self.store.objects();
        let fork = || {
            parents.iter().copied().map(Some).reduce(|a, b| objects.merge_base(a?, b?)).flatten()
        };
        let remembered = self.remembered.clone();
        Trust::after_merge(&Vec::from_iter(&sides), &remembered, || {
            let Some(fork) = fork() else { return Ok(Trust::default()) };
            self.up_to(fork)
        })
    }

    /// Goes back to a known commit or to a merge. Returns that commit or the merge's parents, and
    /// the commits since that state something, newest first.
    fn stretch_before(&mut self, end: ObjectId) -> Result<(Vec<ObjectId>, Vec<ObjectId>)> {
        let mut stating = Vec::new();
        for (walked, commit) in self.store.objects().commit(end)?.first_parents().enumerate() {
            let commit = commit?;
            if self.known.contains_key(&commit.id()) {
                return Ok((vec![commit.id()], stating));
            }
            if commit.is_merge() {
                self.is_worth_saving = true;
                return Ok((commit.parent_ids(), stating));
            }
            stating.extend(has_statement(&commit).then(|| commit.id()));
            self.is_worth_saving |= walked >= WORTH_SAVING || !stating.is_empty();
        }
        Ok((Vec::new(), stating))
    }
}

/// Takes in what a commit states. The inner error says why that does not count.
pub fn apply(
    store: &Store,
    trust: &mut Trust,
    recorded: &RecordedEvent,
) -> Result<Result<Option<Act>, String>> {
    let revision = &recorded.revision;
    let parent = recorded.commit.parent_id();
    let Some(event) = &revision.event else { return Ok(Ok(None)) };
    let Some(stated) = &event.stated else { return Ok(Ok(None)) };
    let checked = match trust.check(stated, &parent.map(|id| id.to_string()).unwrap_or_default()) {
        Ok(checked) => checked,
        Err(fault) => return Ok(Err(fault)),
    };
    let act = checked.statement.act.clone();
    if let Act::Activate(texts) = &act {
        let passes = |after: Snapshot| {
            let cited = event.evidence.as_ref().and_then(|id| after.find(id).ok()?);
            let has_evidence =
                cited.is_some_and(|cited| ArtifactSummary::of(&cited).evidence.is_some());
            trust.passes_gate(texts, &after, has_evidence, checked.statement.approval)
        };
        match Snapshot::trusting(store, Some(recorded.commit.id()), Rc::default()).map(passes) {
            Ok(true) => {}
            Err(error) if error.code != ErrorCode::NewerFormat => return Err(error),
            _ => return Ok(Err(format!("{} does not count: the gate was closed", act.name()))),
        }
    }
    if !trust.has_keys() {
        let before = Snapshot::trusting(store, parent, Rc::default())?;
        trust.start(&revision.hash, before.meta().settings().gates(), texts_in_force(&before)?);
    }
    trust.record(checked, &revision.hash, revision.time);
    Ok(Ok(Some(act)))
}

fn texts_in_force(ledger: &Snapshot) -> Result<Texts> {
    let accepted = |summary: &ArtifactSummary| {
        let text = summary.text_in_force.clone()?;
        Some((summary.id().clone(), summary.record.accepted_as.clone().unwrap_or(text)))
    };
    Ok(ledger.catalog()?.all().iter().filter_map(accepted).collect())
}

/// Refuses a ledger whose first key is not the one that is `expected`, or else the one that this
/// clone remembers. Otherwise the clone remembers this one.
pub fn check_root(store: &Store, trust: &Trust, expected: Option<&str>) -> Result<()> {
    let remembered = store.state().read(ROOT).and_then(|bytes| String::from_utf8(bytes).ok());
    let root = trust.root();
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
                    prose("its owner adds it again: ")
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
    /// With what is known of its history already. The default takes every file at its word.
    pub(super) fn trusting(
        store: &'s Store,
        commit: Option<ObjectId>,
        trust: Rc<Trust>,
    ) -> Result<Self> {
        let snapshot = Self::at(store, commit)?;
        snapshot.trust.get_or_init(|| trust);
        Ok(snapshot)
    }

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

    /// The same, whichever key this clone remembers.
    pub fn unpinned_trust(&self) -> Result<Trust> {
        at(self.store, self.tip())
    }

    /// An ID's thread as it is shown. None stands for an entry that cannot be read.
    pub fn comments(&self, id: &Id) -> Result<Vec<Option<Comment>>> {
        let number = |(at, entry): (usize, Option<Comment>)| {
            Some(Comment { number: Some(at + 1), ..entry? })
        };
        let mut entries: Vec<_> = self.thread(id)?.entries().enumerate().map(number).collect();
        if entries.iter().flatten().any(|said| said.kind == CommentKind::Approved) {
            self.trust()?.mark_unsigned(id, entries.iter_mut().flatten());
        }
        Ok(entries)
    }

    /// The index holds what the files say, so it may need correcting.
    pub(super) fn correct(&self, summaries: &mut [ArtifactSummary]) -> Result<()> {
        for summary in summaries {
            let Some(text) = &summary.text_in_force else { continue };
            let trust = self.trust()?;
            if trust.has_keys() && !trust.has_accepted(summary.id(), text) {
                *summary = ArtifactSummary::of(&self.artifact_at(&summary.path)?);
            }
        }
        Ok(())
    }
}
