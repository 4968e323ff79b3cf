//! The ledger at one commit. Nothing is read until it is asked for.

use std::cell::OnceCell;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::rc::Rc;

use super::folders::{Folders, foreign_path};
use super::history::{RecordedEvent, event_of, events_since};
use super::index::{ClaimSummary, Index, Table};
use super::remarks::Remarks;
use super::store::Store;
use crate::git::{Commit, ObjectId, Tree};
use crate::model::event::CheckoutPosition;
use crate::model::layout::{self, CLAIMS, LedgerPath, META, THREADS};
use crate::model::thread::Comment;
use crate::model::time::{ASSUMED_SKEW, format_span};
use crate::model::{
    Agent, Artifact, Error, ErrorCode, Event, Format, Id, Kind, Meta, Record, Result, Settings,
    Slot, Time,
};
use crate::plan::discussion::ThreadSummary;
use crate::plan::excerpt::Excerpt;
use crate::plan::rules::LedgerView;
use crate::plan::signature_trust::{Trust, is_past_gate};
use crate::plan::similar_titles::TitleEntry;
use crate::plan::{ArtifactSummary, BrokenFile, Catalog, search, text_digests};

/// A read-only view of the ledger at one commit.
pub struct Snapshot<'s> {
    pub(super) store: &'s Store,
    /// The commit, or None before the first write.
    commit: Option<Commit<'s>>,
    pub(super) folders: Folders<'s>,
    /// The contents of `ledger.yaml`.
    meta: Meta,
    /// Why `meta` had to come from an older commit.
    meta_fault: Option<String>,
    /// For each deleted ID, the last commit that deleted it.
    pub(super) deletions: OnceCell<HashMap<Id, ObjectId>>,
    /// What the ledger's keys vouch for, once it has been asked for.
    pub(super) trust: OnceCell<Rc<Trust>>,
}

impl<'s> Snapshot<'s> {
    /// Opens the ledger at a commit, or with None an empty ledger. Fails if it is in a newer
    /// format.
    pub fn at(store: &'s Store, commit: Option<ObjectId>) -> Result<Self> {
        let commit = commit.map(|id| store.objects().commit(id)).transpose()?;
        let mut snapshot = Self {
            store,
            folders: Folders::open_commit(store.objects(), commit.as_ref())?,
            commit,
            meta: Meta::default(),
            meta_fault: None,
            deletions: OnceCell::new(),
            trust: OnceCell::new(),
        };
        snapshot.load_meta()?;
        Ok(snapshot)
    }

    /// Loads `ledger.yaml` from the newest commit in which it can be read. A careless commit may
    /// break the file, but the counters are still in its history.
    fn load_meta(&mut self) -> Result<()> {
        for commit in self.commits() {
            let bytes = match commit?.node(META)? {
                Some(node) => self.store.objects().file(node)?,
                None => Err("it is missing".into()),
            };
            match bytes.map_err(Error::invalid).and_then(|bytes| Meta::parse(&bytes)) {
                Ok(meta) => {
                    self.meta = meta;
                    break;
                }
                Err(error) if error.code == ErrorCode::NewerFormat => return Err(error),
                Err(error) => {
                    self.meta_fault.get_or_insert(error.within(META).message);
                }
            }
        }
        Ok(())
    }

    /// Returns the snapshot's commit, or None before the first write.
    pub fn tip(&self) -> Option<ObjectId> {
        self.commit.as_ref().map(Commit::id)
    }

    /// Returns a text that changes with every commit, and whenever a claim expires. A live view
    /// compares it to know when to refresh.
    pub fn version(&self, now: Time) -> Result<String> {
        let live = self.claim_summaries()?.iter().filter(|claim| !claim.has_expired(now)).count();
        Ok(format!("{} {live}", self.tip().map(|tip| tip.to_string()).unwrap_or_default()))
    }

    /// Returns the time of the snapshot's commit.
    pub(super) fn time(&self) -> Option<Time> {
        self.commit.as_ref().map(Commit::time)
    }

    /// Returns why this commit's `ledger.yaml` could not be read, if it could not.
    pub(super) fn meta_fault(&self) -> Option<&str> {
        self.meta_fault.as_deref()
    }

    /// Warns if the last commit is dated ahead of this clock, or if `ledger.yaml` is broken.
    pub(super) fn warn_of_oddities(&self, remarks: &Remarks) {
        let ahead = self.time().map_or(0, |time| time.since(self.store.now()));
        if ahead > ASSUMED_SKEW {
            remarks.warn(format!(
                "the ledger's last commit is dated about {} ahead of this clock; claims are only \
                 safe while clocks agree within a minute",
                format_span(ahead / 60 * 60)
            ));
        }
        if let Some(fault) = &self.meta_fault {
            remarks.warn(format!(
                "{fault}; its last good version is used, and the next write restores that"
            ));
        }
    }

    /// Iterates over the ledger's commits, newest first.
    pub(super) fn commits(&self) -> impl Iterator<Item = Result<Commit<'s>>> + use<'s> {
        self.commit.as_ref().map(Commit::first_parents).into_iter().flatten()
    }

    /// Iterates over the ledger's commits with their events, newest first. Commits are read as they
    /// are asked for, so a short look is a quick one.
    pub fn history(&self) -> impl Iterator<Item = Result<RecordedEvent<'s>>> + use<'s> {
        self.commits().map(|commit| commit.map(RecordedEvent::from_commit))
    }

    /// Returns the events after this sequence number, newest first.
    pub fn events_since(&self, sequence: u64) -> Result<Vec<Event>> {
        let events = events_since(self.store.objects(), self.tip(), sequence)?;
        Ok(events.into_iter().map(|(_, event)| event).collect())
    }

    /// Returns the branch and the commit of the code that were checked out for the write with this
    /// sequence number.
    pub fn position_at(&self, sequence: u64) -> Option<CheckoutPosition> {
        let mut events = self.commits().filter_map(|commit| event_of(&commit.ok()?));
        let event = events.find(|event| event.sequence <= sequence)?;
        (event.sequence == sequence).then_some(event.position)
    }

    /// Iterates over the contents that the file at a path has had, newest first. The same contents
    /// may come more than once.
    pub fn versions<'a>(&'a self, path: &'a str) -> impl Iterator<Item = Vec<u8>> + 'a {
        let name = path.rsplit('/').next().unwrap_or_default();
        let may_change_it = move |commit: &Commit| {
            event_of(commit).is_none_or(|event| event.ids.iter().any(|id| id.names_file(name)))
        };
        let commits = self.commits().map_while(Result::ok).filter(may_change_it);
        commits.filter_map(move |commit| {
            self.store.objects().file(commit.node(path).ok()??).ok()?.ok()
        })
    }

    /// Returns the ledger as a commit of its history left it.
    pub fn after(&self, recorded: &RecordedEvent) -> Result<Self> {
        Self::at(self.store, Some(recorded.commit.id()))
    }

    /// Returns the ledger at a commit, or None unless the commit is in this snapshot's history.
    pub fn at_commit(&self, commit: ObjectId) -> Result<Option<Self>> {
        let is_ours = self.store.objects().contains(self.tip(), commit)?;
        is_ours.then(|| Self::at(self.store, Some(commit))).transpose()
    }

    /// Returns the ledger as it stood at a moment.
    pub fn as_of(&self, time: Time) -> Result<Self> {
        for commit in self.commits() {
            let commit = commit?;
            if commit.time() <= time {
                return Self::at(self.store, Some(commit.id()));
            }
        }
        Self::at(self.store, None)
    }

    pub(super) fn index(&self) -> Index<'_, 's> {
        self.store.index(&self.folders)
    }

    /// Returns the summary of every artifact, corrected by what the keys vouch for, with the files
    /// that are broken.
    pub fn catalog(&self) -> Result<Catalog> {
        let (mut summaries, mut broken) = self.summaries_and_other_files()?;
        match self.meta.format {
            Format::One => summaries.retain(|summary| {
                let fault = self.typo_in(&summary.record);
                let path = &summary.path;
                broken
                    .extend(fault.clone().map(|reason| BrokenFile { path: path.clone(), reason }));
                fault.is_none()
            }),
            Format::Two => broken.retain(|file| !layout::is_reserved_for_newer(&file.path)),
        }
        self.correct(&mut summaries)?;
        Ok(Catalog::new(summaries, broken))
    }

    /// Judges again which artifacts in the catalog are stubs, by the team's own templates. The
    /// index does not know those, so a command that reports stubs must call this.
    pub fn judge_by_templates(&self, catalog: &mut Catalog) -> Result<()> {
        for kind in Kind::ALL {
            let Some(template) = self.template(*kind)? else { continue };
            let of_kind = catalog.all().iter().filter(|summary| summary.record.is(*kind));
            for path in of_kind.map(|summary| summary.path.clone()).collect::<Vec<_>>() {
                catalog.apply_template(&template, &self.artifact_at(&path)?);
            }
        }
        Ok(())
    }

    /// Returns the index's summaries, uncorrected, and the files that are broken or that forgeplan
    /// does not write.
    fn summaries_and_other_files(&self) -> Result<(Vec<ArtifactSummary>, Vec<BrokenFile>)> {
        let (summaries, mut others) = self.index().derive(&self.folders.artifact_folders())?;
        others.extend(self.folders.foreign_paths());
        Ok((summaries, others))
    }

    /// Returns the paths of the files that are broken, or that only a newer forgeplan can read.
    pub fn unread_paths(&self) -> Result<BTreeSet<String>> {
        let others = self.summaries_and_other_files()?.1;
        Ok(others.into_iter().chain(self.catalog()?.broken).map(|file| file.path).collect())
    }

    /// Returns the fault of a record that has an unknown value in a ledger of format 1. Nothing
    /// newer writes in format 1, so a value that we do not know there is a mistake.
    pub(super) fn typo_in(&self, record: &Record) -> Option<String> {
        let value = record.unknown.first().filter(|_| self.meta.format == Format::One)?;
        Some(format!("{}: {}", value.key, value.reason))
    }

    /// Returns the summaries of one kind's folder, as the index has them and without the keys'
    /// corrections.
    pub fn summaries_of(&self, kind: Kind) -> Result<Vec<ArtifactSummary>> {
        Ok(self.index().derive(&[kind.folder().to_owned()])?.0)
    }

    /// Returns the searchable text of every artifact, each with that of its thread.
    pub fn search_texts(&self) -> Result<Vec<search::SearchDocument>> {
        let texts = self.index().derive(&self.folders.artifact_folders())?.0;
        Ok(search::with_threads(texts, self.index().derive(&[THREADS.to_owned()])?.0))
    }

    /// Returns the excerpt of every artifact's opening.
    pub fn excerpts(&self) -> Result<Vec<Excerpt>> {
        Ok(self.index().derive(&self.folders.artifact_folders())?.0)
    }

    /// Returns the titles of the artifacts in one kind's folder.
    pub fn titles_of(&self, kind: Kind) -> Result<Vec<TitleEntry>> {
        Ok(self.index().derive(&[kind.folder().to_owned()])?.0)
    }

    /// Returns the summary of every claim file, expired or not.
    pub(super) fn claim_summaries(&self) -> Result<Vec<ClaimSummary>> {
        Ok(self.index().derive(&[CLAIMS.to_owned()])?.0)
    }

    /// Returns the index's table of `Relations` for every folder of artifacts.
    pub(super) fn all_relations(&self) -> Result<Vec<Rc<Table>>> {
        self.relations_in(&self.folders.artifact_folders())
    }

    /// Returns the index's table of `Relations` for each of these folders that exists.
    pub(super) fn relations_in(&self, folders: &[String]) -> Result<Vec<Rc<Table>>> {
        folders.iter().filter_map(|folder| self.index().relations(folder).transpose()).collect()
    }

    /// Returns every file but the claims, and the paths of those that cannot be copied out.
    pub fn files(&self) -> Result<(layout::Files, Vec<String>)> {
        self.folders.files()
    }

    pub fn thread_summaries(&self) -> Result<Vec<ThreadSummary>> {
        Ok(self.index().derive(&[THREADS.to_owned()])?.0)
    }

    /// Returns what the ledger has for the claim on an ID, as of `now`.
    pub fn slot(&self, id: &Id, now: Time) -> Result<Slot> {
        match self.node(&layout::claim_path(id))? {
            Some(node) => self.folders.read_slot(id, node, now),
            None => Ok(Slot::Empty),
        }
    }

    /// Returns the IDs that have a claim file, and the files in that folder that are named for no
    /// ID.
    pub fn claim_files(&self) -> Result<(Vec<Id>, Vec<BrokenFile>)> {
        let mut ids = Vec::new();
        let mut misnamed = Vec::new();
        for (name, _) in self.folders.open(CLAIMS)?.iter().flat_map(Tree::entries) {
            let path = layout::path(CLAIMS, &name);
            match LedgerPath::parse(&path) {
                Some(LedgerPath::Claim(id)) => ids.push(id),
                _ => misnamed.push(foreign_path(&path)),
            }
        }
        Ok((ids, misnamed))
    }
}

impl LedgerView for Snapshot<'_> {
    /// Returns the sequence number of the last commit. A commit that forgeplan did not write has no
    /// number, but it counts.
    fn sequence(&self) -> Result<u64> {
        let mut foreign = 0;
        for commit in self.commits() {
            match event_of(&commit?) {
                Some(event) => return Ok(event.sequence + foreign),
                None => foreign += 1,
            }
        }
        Ok(foreign)
    }

    /// Returns a file's contents. Anything but a plain file within its size limit reads as empty,
    /// which never parses.
    fn bytes(&self, path: &str) -> Result<Option<Vec<u8>>> {
        let Some(node) = self.node(path)? else { return Ok(None) };
        Ok(Some(
            self.store.objects().file_up_to(node, layout::size_limit(path))?.unwrap_or_default(),
        ))
    }

    fn meta(&self) -> &Meta {
        &self.meta
    }

    /// Returns the ledger's settings. With keys, the gates are those that the keys vouch for.
    fn settings(&self) -> Result<Settings> {
        let trust = self.trust()?;
        let settings = self.meta.settings();
        Ok(if trust.has_keys() { settings.with_gates(&trust.gates) } else { settings })
    }

    fn has_keys(&self) -> Result<bool> {
        Ok(self.trust()?.has_keys())
    }

    /// Returns the artifact, corrected if the keys do not vouch for its acceptance.
    fn as_trusted(&self, mut artifact: Artifact) -> Result<Artifact> {
        if is_past_gate(artifact.record()) {
            self.trust()?.correct(&mut artifact)?;
        }
        Ok(artifact)
    }

    /// Returns the verdicts on an ID: those in its thread, or with keys those that `Trust` counts.
    fn verdicts(&self, id: &Id) -> Result<Vec<Comment>> {
        let trust = self.trust()?;
        let in_thread = self.thread(id)?.verdicts();
        Ok(if trust.has_keys() { trust.verdicts(id, &in_thread) } else { in_thread })
    }

    fn verdicts_before_feature(&self, id: &Id) -> Result<Vec<Comment>> {
        let trust = self.trust()?;
        let in_thread = self.thread(id)?.verdicts();
        Ok(if trust.has_keys() { trust.verdicts_before_feature(id, &in_thread) } else { in_thread })
    }

    fn slot(&self, id: &Id, now: Time) -> Result<Slot> {
        Snapshot::slot(self, id, now)
    }

    /// Returns the latest agent, other than `other_than`, that has changed the artifact's text
    /// after this sequence number.
    fn editor_since(&self, id: &Id, sequence: u64, other_than: &Agent) -> Result<Option<Agent>> {
        let text_at = |commit| {
            let artifact = Self::at(self.store, commit).ok()?.find(id).ok()??;
            Some(text_digests::text_digest(&artifact))
        };
        for commit in self.commits() {
            let commit = commit?;
            let editor = match event_of(&commit) {
                Some(event) if event.sequence <= sequence => break,
                Some(event) if !event.ids.contains(id) => continue,
                // A sub-agent goes by a name of its own.
                Some(event) if event.actor.as_ref() == Some(other_than) => continue,
                Some(event) => event.agent.name,
                None => Agent::from_prose(&commit.author()),
            };
            if editor != *other_than && text_at(Some(commit.id())) != text_at(commit.parent_id()) {
                return Ok(Some(editor));
            }
        }
        Ok(None)
    }

    fn claims(&self, now: Time) -> Result<BTreeMap<Id, Slot>> {
        let mut claims = BTreeMap::new();
        for id in self.claim_files()?.0 {
            let slot = self.slot(&id, now)?;
            claims.insert(id, slot);
        }
        Ok(claims)
    }

    fn find(&self, id: &Id) -> Result<Option<Artifact>> {
        Ok(self.stored(id)?.map(|stored| stored.artifact))
    }

    /// Returns the latest version of a retired artifact that was not retired yet.
    fn find_before_retirement(&self, retired: &Artifact) -> Option<Artifact> {
        let versions = self
            .versions(&retired.path)
            .filter_map(|bytes| Artifact::parse(&retired.path, &bytes).ok());
        let earlier =
            versions.into_iter().find(|version| !version.record().status.is_terminal())?;
        self.as_trusted(earlier).ok()
    }

    /// Returns an artifact as it was just before it was last deleted.
    fn find_deleted(&self, id: &Id) -> Result<Option<Artifact>> {
        self.deletion(id)?.map_or(Ok(None), |deletion| deletion.before.find(id))
    }
}
