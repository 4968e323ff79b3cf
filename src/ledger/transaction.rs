//! One decision, and the commit that it becomes. Nothing here moves a ref.

use std::collections::BTreeMap;

use git2::{ObjectType, Oid, Signature, Tree};

use super::repo::despite_gc;
use super::transport::Home;
use super::{Ledger, Repo, Snapshot, process};
use crate::model::layout::{self, META, Meta, ROOT};
use crate::model::{
    Action, Agent, Artifact, Claim, Error, Event, Id, Identity, Kind, Result, Time,
};
use crate::plan::rules::{Change, Past, Step};

/// Who writes, in one command.
#[derive(Clone, Debug)]
pub struct Author {
    pub agent: Identity,
    pub actor: Option<Agent>,
    pub operation: String,
}

impl Author {
    pub fn new(agent: Identity, actor: Option<Agent>) -> Self {
        Self { agent, actor, operation: uuid::Uuid::new_v4().simple().to_string() }
    }
}

pub struct Transaction<'l> {
    pub before: Snapshot<'l>,
    pub now: Time,
    pub meta: Meta,
    /// What the commit will say. Its IDs are those of the files that change, in that order.
    pub event: Event,
    /// Waits less after a lost race: a late renewal costs its holder the claim.
    pub urgent: bool,
    files: BTreeMap<String, Option<Vec<u8>>>,
    named: Vec<(Id, String)>,
    warnings: Vec<String>,
}

/// A decision whose objects are stored, but which no ref leads to yet.
#[must_use]
pub struct Prepared<T> {
    pub value: T,
    /// None if there was nothing to do.
    pub commit: Option<Oid>,
    pub urgent: bool,
    pub warnings: Vec<String>,
}

impl Transaction<'_> {
    pub fn describe(&mut self, action: Action, subject: impl Into<String>) {
        (self.event.action, self.event.subject) = (action, subject.into());
    }

    /// Shown only if this decision is the one that counts.
    pub fn warn(&mut self, warning: impl Into<String>) {
        self.warnings.push(warning.into());
    }

    /// The next ID of a kind. A file that someone pushed past the counter keeps its number.
    pub fn take_id(&mut self, kind: Kind) -> Result<Id> {
        loop {
            let id = self.meta.take(kind)?;
            if !self.before.exists(&id)? {
                return Ok(id);
            }
        }
    }

    /// Sets or, with no bytes, removes one of the ID's files.
    pub fn put_file(&mut self, id: &Id, path: &str, bytes: Option<Vec<u8>>) {
        self.files.insert(path.to_owned(), bytes);
        self.named.push((id.clone(), path.to_owned()));
    }

    /// Refuses an artifact that could not be read back, such as one whose header grew too large.
    pub fn put(&mut self, artifact: &Artifact) -> Result<()> {
        let bytes = artifact.document().render().into_bytes();
        Artifact::parse(&artifact.path, &bytes).map_err(|error| error.within(artifact.id()))?;
        self.put_file(artifact.id(), &artifact.path, Some(bytes));
        Ok(())
    }

    pub fn put_claim(&mut self, id: &Id, claim: Option<&Claim>) {
        self.put_file(id, &layout::claim_path(id), claim.map(|claim| claim.render().into_bytes()));
    }

    /// Clears away claim files that have been kept long enough. Each commit looks at a few, in
    /// turn, so that its cost does not grow with the ledger.
    pub fn sweep_claims(&mut self) -> Result<()> {
        const AT_A_TIME: usize = 8;
        let (ids, _) = self.before.claim_files()?;
        let start = (self.event.sequence as usize).wrapping_mul(AT_A_TIME) % ids.len().max(1);
        for id in ids[start..].iter().chain(&ids[..start]).take(AT_A_TIME) {
            let path = layout::claim_path(id);
            if !self.files.contains_key(&path)
                && self.before.slot(id, self.now)?.is_litter(self.now)
            {
                self.files.insert(path, None);
                self.event.swept.push(id.clone());
            }
        }
        Ok(())
    }

    /// The files that really change, or None if no commit is needed.
    fn changes(&mut self) -> Result<Option<Vec<Change>>> {
        let mut changes = Vec::new();
        for (path, after) in std::mem::take(&mut self.files) {
            let before = self.before.bytes(&path)?;
            changes.extend((before != after).then_some(Change { path, before, after }));
        }
        let mut seen = std::collections::HashSet::new();
        self.event.ids = (self.named.iter())
            .filter(|(id, path)| {
                changes.binary_search_by(|c| c.path.cmp(path)).is_ok() && seen.insert(id)
            })
            .map(|(id, _)| id.clone())
            .collect();
        let marks_history =
            matches!(self.event.action, Action::Init | Action::Join | Action::Recover);
        if self.event.ids.is_empty() && !marks_history {
            return Ok(None);
        }
        if self.meta != *self.before.meta()
            || self.before.commit.is_none()
            || self.before.meta_fault().is_some()
        {
            let (before, after) = (self.before.bytes(META)?, Some(self.meta.render().into_bytes()));
            changes.push(Change { path: META.into(), before, after });
        }
        Ok(Some(changes))
    }
}

impl Ledger {
    fn begin<'l>(&self, before: Snapshot<'l>, author: &Author) -> Transaction<'l> {
        let event = Event {
            subject: String::new(),
            action: Action::Update,
            ids: Vec::new(),
            agent: author.agent.clone(),
            actor: author.actor.clone(),
            forced: false,
            evidence: None,
            swept: Vec::new(),
            sequence: before.sequence() + 1,
            position: self.repo.position(),
            operation: author.operation.clone(),
        };
        let (files, named, warnings) = Default::default();
        let (now, meta) = (self.now(), before.meta().clone());
        Transaction { before, now, meta, event, urgent: false, files, named, warnings }
    }

    /// Decides on the current ledger, and writes nothing.
    pub fn rehearse<T>(
        &self,
        author: &Author,
        decide: impl FnOnce(&mut Transaction) -> Result<T>,
    ) -> Result<T> {
        let mut transaction = self.begin(self.read()?, author);
        let value = decide(&mut transaction)?;
        transaction.warnings.into_iter().for_each(|warning| self.warn(warning));
        Ok(value)
    }

    pub(super) fn prepare<T>(
        &self,
        parent: Option<Oid>,
        author: &Author,
        home: Home,
        decide: &mut dyn FnMut(&mut Transaction) -> Result<T>,
    ) -> Result<Prepared<T>> {
        let mut tx = self.begin(self.snapshot(parent)?, author);
        let value = decide(&mut tx)?;
        let mut commit = None;
        if let Some(changes) = tx.changes()? {
            let faults =
                Step { event: &tx.event, time: tx.now, changes: &changes, past: &tx.before }
                    .faults();
            if !faults.is_empty() {
                return Err(Error::internal(format!(
                    "refused to write an illegal commit: {}",
                    faults.join("; ")
                )));
            }
            let message = tx.event.message(home == Home::Branch);
            commit = Some(despite_gc(|| {
                self.write_commit(self.write_tree(&tx.before, &changes)?, parent, &message, tx.now)
            })?);
        }
        Ok(Prepared { value, commit, urgent: tx.urgent, warnings: tx.warnings })
    }

    fn write_tree(&self, before: &Snapshot, changes: &[Change]) -> Result<Oid> {
        const FILE: i32 = 0o100644;
        const FOLDER: i32 = 0o040000;
        let mut folders: BTreeMap<&str, Vec<Edit>> = BTreeMap::new();
        let mut in_root = Vec::new();
        for (done, change) in changes.iter().enumerate() {
            self.progress.advanced("writing", done as u64, changes.len() as u64);
            let blob = change.after.as_ref().map(|bytes| self.repo.git.blob(bytes)).transpose()?;
            let inside = &change.path[ROOT.len() + 1..];
            match inside.split_once('/') {
                Some((folder, name)) => folders.entry(folder).or_default().push((name, blob, FILE)),
                None => in_root.push((inside, blob, FILE)),
            }
        }
        for (folder, edits) in folders {
            in_root.push((
                folder,
                self.repo.edit_tree(before.folder(folder)?.as_ref(), &edits)?,
                FOLDER,
            ));
        }
        let root = self.repo.edit_tree(before.root.as_ref(), &in_root)?;
        let top = before.commit.as_ref().map(git2::Commit::tree).transpose()?;
        self.repo
            .edit_tree(top.as_ref(), &[(ROOT, root, FOLDER)])?
            .ok_or_else(|| Error::internal("an empty ledger tree"))
    }

    fn write_commit(
        &self,
        tree: Oid,
        parent: Option<Oid>,
        message: &str,
        time: Time,
    ) -> Result<Oid> {
        let (repo, git) = (&self.repo, &self.repo.git);
        let email =
            repo.setting("user.email").unwrap_or_else(|| "unknown@forgeplan.invalid".into());
        let when = git2::Time::new(time.unix(), 0);
        let user = Signature::new(repo.user().as_str(), &email, &when)
            .or_else(|_| Signature::new("unknown", "unknown@forgeplan.invalid", &when))?;
        if repo.flag("forgeplan.sign") == Some(true) {
            return self.write_signed_commit(tree, parent, message, &user);
        }
        let parent = parent.map(|id| git.find_commit(id)).transpose()?;
        let tree = git.find_tree(tree)?;
        // Not `git.commit`: in libgit2 1.9 it reports success when the object could not be stored.
        let commit =
            git.commit_create_buffer(&user, &user, message, &tree, parent.as_ref().as_slice())?;
        Ok(git.odb()?.write(ObjectType::Commit, &commit)?)
    }

    /// git knows the user's signing set-up, be it GPG, SSH or X.509.
    fn write_signed_commit(
        &self,
        tree: Oid,
        parent: Option<Oid>,
        message: &str,
        user: &Signature,
    ) -> Result<Oid> {
        let file =
            self.repo.shared_state().join(format!("message-{}", uuid::Uuid::new_v4().simple()));
        crate::sys::replace_file(&file, message.as_bytes())
            .map_err(|error| Error::storage("sign", error))?;
        let mut command = self.repo.command();
        command.args(["commit-tree", "-S", &tree.to_string(), "-F"]).arg(&file);
        command.args(parent.iter().flat_map(|parent| ["-p".into(), parent.to_string()]));
        for role in ["AUTHOR", "COMMITTER"] {
            command
                .env(format!("GIT_{role}_NAME"), user.name()?)
                .env(format!("GIT_{role}_EMAIL"), user.email()?);
            command.env(format!("GIT_{role}_DATE"), format!("@{} +0000", user.when().seconds()));
        }
        self.progress.clear();
        let limit = (!self.settings.attended).then_some(self.settings.timeout);
        let ran = process::run(&mut command, limit, &mut |_| true);
        let _ = std::fs::remove_file(&file);
        let ran = ran?;
        if !ran.succeeded {
            return Err(Error::invalid(format!("git could not sign the commit: {}", ran.words()))
                .fix(
                    "set up signing so that `git commit -S` works, or `git config forgeplan.sign \
                     false`",
                ));
        }
        Ok(Oid::from_str(ran.stdout.trim())?)
    }
}

/// A name, the object to put there or None to remove it, and its mode.
type Edit<'a> = (&'a str, Option<Oid>, i32);

impl Repo {
    /// None if the tree ends up empty.
    fn edit_tree(&self, base: Option<&Tree>, edits: &[Edit]) -> Result<Option<Oid>> {
        let mut builder = self.git.treebuilder(base)?;
        for (name, object, mode) in edits {
            match object {
                Some(object) => _ = builder.insert(name, *object, *mode)?,
                None => builder.remove(name)?,
            }
        }
        Ok((!builder.is_empty()).then(|| builder.write()).transpose()?)
    }
}
