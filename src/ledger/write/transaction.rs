//! The files that one decision changes. Nothing here is stored yet.

use std::cell::RefCell;
use std::collections::{BTreeMap, HashSet};

use super::change::Change;
use crate::ledger::snapshot::Snapshot;
use crate::model::event::CheckoutPosition;
use crate::model::layout::{self, CLAIMS, LedgerPath, META};
use crate::model::meta::REVIEW;
use crate::model::picture::Picture;
use crate::model::statement::{Act, StoredStatement};
use crate::model::thread::{Comment, CommentKind, MAX_THREAD_BYTES};
use crate::model::{Agent, Artifact, Claim, Event, Format, Id, Identity, Kind, Meta, Result, Time};
use crate::plan::rules::{FileChange, LedgerView};

/// The writer of one command's operation: for whom it is written, by whom, and from where.
#[derive(Clone, Debug, serde::Serialize, serde::Deserialize)]
pub struct Author {
    pub agent: Identity,
    /// Who ran the command, if not the agent.
    pub actor: Option<Agent>,
    /// Who ran the command, by git identity.
    pub person: Option<Agent>,
    /// Whether the writer is a worker of `run`, or a command that one has started.
    pub is_under_run: bool,
    /// Whether the write may have what looks like a secret. Such a write is never carried.
    #[serde(skip)]
    pub allows_secret: bool,
    pub position: CheckoutPosition,
    /// The unique ID of the operation.
    pub operation: String,
    /// An identifier of the checkout from which a named agent writes.
    pub checkout: Option<String>,
    /// A condition on the write: it counts only while the live claim on this ID has this token.
    pub token: Option<(Id, u64)>,
    /// The statements that were signed for this command. They go with a request, since a carrier
    /// cannot sign.
    pub signed: RefCell<Vec<StoredStatement>>,
}

impl Author {
    /// Creates an author with a new operation ID.
    pub fn new(agent: Identity, actor: Option<Agent>, position: CheckoutPosition) -> Self {
        Self {
            agent,
            actor,
            person: None,
            is_under_run: false,
            allows_secret: false,
            position,
            operation: new_operation(),
            checkout: None,
            token: None,
            signed: RefCell::default(),
        }
    }

    /// Returns the same author with a new operation ID, and with no token to check.
    pub fn for_another_operation(&self) -> Self {
        Self { operation: new_operation(), token: None, ..self.clone() }
    }
}

/// Returns a new, random operation ID.
fn new_operation() -> String {
    uuid::Uuid::new_v4().simple().to_string()
}

/// The changes that one decision makes to a snapshot of the ledger.
pub struct Transaction<'a> {
    /// The ledger on which the decision is made.
    pub before: Snapshot<'a>,
    pub author: &'a Author,
    pub now: Time,
    /// What `ledger.yaml` is to hold afterwards.
    pub meta: Meta,
    /// The number that the commit will have, which is also the token of a claim that it grants.
    sequence: u64,
    /// Each path's new contents, or None to remove it.
    files: BTreeMap<String, Option<Vec<u8>>>,
    /// The ID that each changed file belongs to, with its path, in the order in which the commit
    /// will name the IDs.
    owners: Vec<(Id, String)>,
    forced: bool,
    evidence: Option<Id>,
    /// The hash of a commit whose violation this one accepts.
    pub accepts: Option<String>,
    /// The tip of a lost history that this commit merges back.
    pub recovers: Option<String>,
    /// The command that the code passed, if this commit records a landing.
    pub check: Option<String>,
    /// What the commit is to state, if its changes do not say.
    pub act: Option<Act>,
    /// The reason for the write, which the log shows.
    pub reason: Option<String>,
    pub(super) warnings: Vec<String>,
}

/// What a commit will say and do.
pub struct Proposal {
    pub event: Event,
    pub changes: Vec<FileChange>,
}

impl<'a> Transaction<'a> {
    /// Starts a transaction on a snapshot. Fails if this release may not write to the ledger, or
    /// the author's token is not that of the live claim.
    pub(super) fn begin(before: Snapshot<'a>, author: &'a Author, now: Time) -> Result<Self> {
        before.meta().check_writable()?;
        if let Some((id, token)) = &author.token {
            before.slot(id, now)?.check_token(id, *token)?;
        }
        let mut meta = before.meta().clone();
        if meta.format == Format::One {
            meta.upgrade();
        }
        Ok(Self {
            author,
            now,
            meta,
            sequence: before.sequence()? + 1,
            before,
            files: BTreeMap::new(),
            owners: Vec::new(),
            forced: false,
            evidence: None,
            accepts: None,
            recovers: None,
            check: None,
            act: None,
            reason: None,
            warnings: Vec::new(),
        })
    }

    pub fn sequence(&self) -> u64 {
        self.sequence
    }

    /// Raises the sequence number and the ID counters past those of a ledger that is being left, so
    /// that numbers and tokens keep growing. It also takes on that ledger's features.
    pub fn count_on_from(&mut self, other: &Snapshot) -> Result<()> {
        self.sequence = self.sequence.max(other.sequence()? + 1);
        other.meta().check_writable()?;

        self.meta.reserve_all(other.meta());
        self.meta.require_features_of(other.meta());
        Ok(())
    }

    /// Adds a warning, which is shown only if this decision is the one that counts.
    pub fn warn(&mut self, warning: impl Into<String>) {
        self.warnings.push(warning.into());
    }

    /// Records that a claim or the gate was overridden.
    pub fn record_force(&mut self) {
        self.forced = true;
    }

    pub fn is_forced(&self) -> bool {
        self.forced
    }

    /// Records the evidence that lets an artifact through the gate.
    pub fn cite(&mut self, evidence: &Id) {
        self.evidence = Some(evidence.clone());
    }

    /// Takes the next free ID of a kind. A file that someone pushed past the counter keeps its
    /// number.
    pub fn take_id(&mut self, kind: Kind) -> Result<Id> {
        loop {
            let id = self.meta.allocate_id(kind)?;
            if !self.before.exists(&id)? {
                return Ok(id);
            }
        }
    }

    /// Writes, or with None removes, a file that belongs to an ID.
    fn set_file(&mut self, id: &Id, path: &str, bytes: Option<Vec<u8>>) {
        self.files.insert(path.to_owned(), bytes);
        self.owners.push((id.clone(), path.to_owned()));
    }

    /// Writes an artifact's file, as rendered from the artifact.
    pub fn put(&mut self, artifact: &Artifact) -> Result<()> {
        self.put_as_typed(artifact, artifact.document().render().into_bytes())
    }

    /// Writes an artifact's file with exactly these bytes. Fails if they could not be read back, as
    /// when the header grew too large.
    pub fn put_as_typed(&mut self, artifact: &Artifact, bytes: Vec<u8>) -> Result<()> {
        Artifact::parse(&artifact.path, &bytes).map_err(|error| error.within(artifact.id()))?;
        self.set_file(artifact.id(), &artifact.path, Some(bytes));
        Ok(())
    }

    pub fn remove(&mut self, id: &Id, path: &str) {
        self.set_file(id, path, None);
    }

    /// Appends rendered entries to the ID's thread. Returns false, and writes nothing, if the
    /// thread is full.
    pub fn append_to_thread(&mut self, id: &Id, items: &str) -> Result<bool> {
        self.append_up_to(MAX_THREAD_BYTES, id, items)
    }

    /// Appends a new entry to the ID's thread. Returns false, and writes nothing, if the thread is
    /// too full for its kind.
    pub fn add_comment(&mut self, id: &Id, comment: &Comment) -> Result<bool> {
        let kind = comment.kind.known().unwrap_or(CommentKind::Comment);
        self.append_up_to(kind.thread_limit(), id, &comment.render())
    }

    fn append_up_to(&mut self, limit: usize, id: &Id, items: &str) -> Result<bool> {
        let path = layout::thread_path(id);
        let mut thread = match self.files.get(&path) {
            Some(Some(bytes)) => bytes.clone(),
            _ => self.before.bytes(&path)?.unwrap_or_default(),
        };
        if thread.last().is_some_and(|last| *last != b'\n') {
            thread.push(b'\n');
        }
        thread.extend(items.as_bytes());
        let fits = thread.len() <= limit;
        if fits {
            self.set_file(id, &path, Some(thread));
        }
        Ok(fits)
    }

    /// Sets the team's template for a kind. With no text, the built-in template applies again.
    pub fn set_template(&mut self, kind: Kind, text: Option<&str>) {
        self.files.insert(layout::template_path(kind), text.map(Into::into));
    }

    /// Writes a picture's file, and makes the ledger require the feature that pictures need.
    pub fn put_picture(&mut self, picture: &Picture) {
        self.meta.require(REVIEW);
        self.put_file(&layout::picture_path(&picture.name), &picture.bytes);
    }

    /// Whether the ledger or this transaction has a picture of this name.
    pub fn has_picture(&self, name: &str) -> Result<bool> {
        let path = layout::picture_path(name);
        Ok(self.files.contains_key(&path) || self.before.has(&path)?)
    }

    /// Returns each file that the transaction writes, with its new contents.
    pub fn written_files(&self) -> impl Iterator<Item = (&str, &[u8])> {
        self.files.iter().filter_map(|(path, bytes)| Some((path.as_str(), bytes.as_deref()?)))
    }

    /// Whether the transaction changes an artifact other than a task.
    pub fn changes_a_document(&self) -> bool {
        let is_document = |path: &String| matches!(LedgerPath::parse(path), Some(LedgerPath::Artifact { folder, .. }) if folder != Kind::Task.folder());
        self.files.keys().any(is_document)
    }

    /// Writes a file that belongs to no ID.
    pub fn put_file(&mut self, path: &str, bytes: &[u8]) {
        self.files.insert(path.to_owned(), Some(bytes.to_vec()));
    }

    /// Ends a claim by removing its file.
    pub fn end_claim(&mut self, id: &Id) {
        self.remove(id, &layout::claim_path(id));
    }

    /// Ends a claim, and keeps its file so that the next holder sees the note in it.
    pub fn end_claim_with_note(&mut self, claim: Claim) {
        self.put_claim(&Claim { expires_at: self.now, released: true, ..claim });
    }

    fn put_claim(&mut self, claim: &Claim) {
        self.set_file(&claim.id, &layout::claim_path(&claim.id), Some(claim.render().into_bytes()));
    }

    /// Ends the transaction, and returns the event and the file changes of its commit, or None if
    /// no commit is needed. It adds the claims that `change` grants and any change to
    /// `ledger.yaml`, and a write about claims also clears old claim files away.
    pub(super) fn propose<T>(&mut self, change: &Change<T>) -> Result<Option<Proposal>> {
        for claim in &change.grants {
            self.put_claim(claim);
        }
        let swept = if change.action.is_about_claims() { self.sweep_claims()? } else { Vec::new() };
        let mut changes = self.changed_files()?;
        let ids = self.owners_of(&changes);
        let changes_ledger = change.action.is_about_ledger()
            && (self.meta != *self.before.meta() || !changes.is_empty() || self.act.is_some());
        if ids.is_empty() && !change.action.is_worth_an_empty_commit() && !changes_ledger {
            return Ok(None);
        }
        let has_sound_meta = self.before.tip().is_some() && self.before.meta_fault().is_none();
        if self.meta != *self.before.meta() || !has_sound_meta {
            let after = Some(self.meta.render().into_bytes());
            changes.push(FileChange { path: META.into(), before: self.before.bytes(META)?, after });
        }
        let Author { agent, actor, position, operation, .. } = self.author.clone();
        let event = Event {
            subject: change.subject.clone(),
            action: change.action.into(),
            ids,
            agent,
            actor,
            carrier: None,
            accepts: self.accepts.take(),
            recovers: self.recovers.take(),
            check: self.check.take(),
            reason: self.reason.take(),
            statement: None,
            forced: self.forced,
            evidence: self.evidence.take(),
            swept,
            sequence: self.sequence,
            position,
            operation,
        };
        Ok(Some(Proposal { event, changes }))
    }

    /// Removes claim files that have been kept long enough, and returns their IDs. Each commit
    /// looks at a few, in turn, so that its cost does not grow with the ledger.
    fn sweep_claims(&mut self) -> Result<Vec<Id>> {
        const AT_A_TIME: usize = 8;
        let mut swept = Vec::new();
        let Some(claims) = self.before.folders.open(CLAIMS)? else { return Ok(swept) };
        let start = (self.sequence as usize).wrapping_mul(AT_A_TIME) % claims.size().max(1);
        for position in (start..).take(AT_A_TIME.min(claims.size())) {
            let path =
                layout::path(CLAIMS, &claims.name_at(position % claims.size()).unwrap_or_default());
            let Some(LedgerPath::Claim(id)) = LedgerPath::parse(&path) else { continue };
            let is_written_here = self.files.contains_key(&path);
            if !is_written_here && self.before.slot(&id, self.now)?.is_due_for_removal(self.now) {
                self.files.insert(path, None);
                swept.push(id);
            }
        }
        Ok(swept)
    }

    /// Takes the files out of the transaction, and returns those that differ from the snapshot's.
    fn changed_files(&mut self) -> Result<Vec<FileChange>> {
        let mut changes = Vec::new();
        for (path, after) in std::mem::take(&mut self.files) {
            let before = self.before.bytes(&path)?;
            if before != after {
                changes.push(FileChange { path, before, after });
            }
        }
        Ok(changes)
    }

    /// Returns the IDs that the changed files belong to, each once and in the order of writing.
    fn owners_of(&self, changes: &[FileChange]) -> Vec<Id> {
        let changed: HashSet<&String> = changes.iter().map(|change| &change.path).collect();
        let mut seen = HashSet::new();
        let mut ids = Vec::new();
        for (id, path) in &self.owners {
            if changed.contains(path) && seen.insert(id) {
                ids.push(id.clone());
            }
        }
        ids
    }
}
