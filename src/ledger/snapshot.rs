//! The ledger at one commit. Nothing is read until it is asked for.

use std::cell::{OnceCell, RefCell};
use std::collections::{BTreeMap, HashMap};
use std::path::Path;
use std::rc::Rc;

use git2::{Commit, Oid, Tree, TreeEntry};

use super::history::event_of;
use super::listing::Listing;
use super::{Ledger, Repo};
use crate::model::document::MAX_FILE_BYTES;
use crate::model::layout::{self, CLAIMS, META, Meta, Place, ROOT};
use crate::model::text::one_line;
use crate::model::{Action, Artifact, Code, Error, Id, Result, Slot, Time};
use crate::plan::Broken;
use crate::plan::rules::Past;

pub struct Snapshot<'l> {
    pub(super) ledger: &'l Ledger,
    /// None before the first write.
    pub(super) commit: Option<Commit<'l>>,
    /// The `.forgeplan` tree.
    pub(super) root: Option<Tree<'l>>,
    meta: Meta,
    meta_fault: Option<String>,
    /// libgit2 does not cache large trees.
    folders: RefCell<HashMap<String, Tree<'l>>>,
    pub(super) listings: RefCell<HashMap<String, Option<Rc<Listing>>>>,
    deletions: OnceCell<HashMap<Id, Oid>>,
}

/// What a tree has under one name.
#[derive(Clone, Copy)]
pub(super) struct Object {
    pub id: Oid,
    /// Not a symlink, a folder or a submodule.
    pub is_file: bool,
}

impl Object {
    pub fn of(entry: &TreeEntry) -> Self {
        Self { id: entry.id(), is_file: entry.filemode() & 0o170000 == 0o100000 }
    }
}

/// A file as the ledger holds it.
#[derive(Clone)]
pub struct Stored {
    pub artifact: Artifact,
    pub bytes: Vec<u8>,
    /// Changes whenever the file does.
    pub revision: String,
}

pub struct Deletion<'l> {
    pub by: crate::model::Agent,
    pub at: Time,
    /// The artifacts that lost a link to it.
    pub unlinked: Vec<Id>,
    /// The ledger just before.
    pub before: Snapshot<'l>,
}

impl<'l> Snapshot<'l> {
    pub(super) fn at(ledger: &'l Ledger, commit: Option<Oid>) -> Result<Self> {
        let repo = &ledger.repo;
        let commit = commit.map(|id| repo.git.find_commit(id)).transpose()?;
        let tree = commit.as_ref().map(Commit::tree).transpose()?;
        let root = tree.as_ref().map(|tree| repo.subtree(tree, ROOT)).transpose()?.flatten();
        let (meta, meta_fault) = last_good_meta(repo, commit.clone())?;
        let (folders, listings, deletions) = Default::default();
        Ok(Self { ledger, commit, root, meta, meta_fault, folders, listings, deletions })
    }

    pub fn hash(&self) -> Option<String> {
        self.commit.as_ref().map(|commit| commit.id().to_string())
    }

    pub(super) fn time(&self) -> Option<Time> {
        self.commit.as_ref().map(|commit| Time::from_unix(commit.time().seconds()))
    }

    pub(super) fn meta_fault(&self) -> Option<&str> {
        self.meta_fault.as_deref()
    }

    pub(super) fn folder(&self, name: &str) -> Result<Option<Tree<'l>>> {
        if let Some(tree) = self.folders.borrow().get(name) {
            return Ok(Some(tree.clone()));
        }
        let Some(root) = &self.root else { return Ok(None) };
        let tree = self.ledger.repo.subtree(root, name)?;
        self.folders.borrow_mut().extend(tree.clone().map(|tree| (name.to_owned(), tree)));
        Ok(tree)
    }

    /// The folders that may hold artifacts.
    pub(super) fn artifact_folders(&self) -> Vec<String> {
        let trees =
            self.root.iter().flatten().filter(|entry| entry.kind() == Some(git2::ObjectType::Tree));
        let holds_artifacts = |name: &String| Place::of(&layout::path(name, "a.md")).is_some();
        trees.map(|entry| name_of(&entry)).filter(holds_artifacts).collect()
    }

    fn entry(&self, path: &str) -> Result<Option<Object>> {
        let inside = path.strip_prefix(ROOT).unwrap_or(path).trim_start_matches('/');
        let (tree, name) = match inside.split_once('/') {
            Some((folder, name)) => match self.listing(folder) {
                Some(listing) => return Ok(listing.file_named(name)),
                None => (self.folder(folder)?, name),
            },
            None => (self.root.clone(), inside),
        };
        Ok(tree
            .and_then(|tree| tree.get_name_bytes(name.as_bytes()).map(|entry| Object::of(&entry))))
    }

    pub fn has(&self, path: &str) -> Result<bool> {
        Ok(self.entry(path)?.is_some())
    }

    /// Something that is not a plain file of a sane size reads as empty, which never parses.
    pub fn bytes(&self, path: &str) -> Result<Option<Vec<u8>>> {
        self.entry(path)?
            .map(|entry| Ok(self.ledger.repo.file(entry)?.unwrap_or_default()))
            .transpose()
    }

    /// For a path that the catalog lists, which is quicker than to look for an ID.
    pub fn artifact_at(&self, path: &str) -> Result<Artifact> {
        Artifact::parse(path, &self.bytes(path)?.unwrap_or_default())
    }

    /// The files that could hold the artifact, going by their names.
    fn candidates(&self, id: &Id) -> Result<Vec<(String, Object)>> {
        let folders = match id {
            Id::Numbered(kind, _) => vec![kind.folder().to_owned()],
            Id::Other(_) => self.artifact_folders(),
        };
        let mut found = Vec::new();
        for folder in folders {
            if let Some(listing) = self.listing(&folder) {
                found.extend(
                    listing
                        .files_of(id)
                        .into_iter()
                        .map(|(name, object)| (layout::path(&folder, &name), object)),
                );
                continue;
            }
            for entry in self.folder(&folder)?.iter().flatten() {
                if let Some(name) = entry.name().ok().filter(|name| id.names_file(name)) {
                    found.push((layout::path(&folder, name), Object::of(&entry)));
                }
            }
        }
        Ok(found)
    }

    /// Whether the ID has a file, readable or not.
    pub fn exists(&self, id: &Id) -> Result<bool> {
        match id {
            Id::Numbered(..) => Ok(!self.candidates(id)?.is_empty()),
            Id::Other(_) => Ok(self.stored(id)?.is_some()),
        }
    }

    /// The files that are named for the ID and cannot be read.
    pub fn broken_files(&self, id: &Id) -> Result<Vec<String>> {
        let is_broken = |(path, object): &(String, Object)| {
            self.read_artifact(path, *object).is_ok_and(|read| read.is_err())
        };
        Ok(self.candidates(id)?.into_iter().filter(is_broken).map(|(path, _)| path).collect())
    }

    pub fn stored(&self, id: &Id) -> Result<Option<Stored>> {
        let mut fault = None;
        for (path, entry) in self.candidates(id)? {
            match self.read_artifact(&path, entry)? {
                Ok(stored) if stored.artifact.id() == id => return Ok(Some(stored)),
                Err(reason) if matches!(id, Id::Numbered(..)) => fault = Some((path, reason)),
                _ => {}
            }
        }
        fault.map_or(Ok(None), |(path, reason)| {
            let fix = format!(
                "see who broke it with `forgeplan log {id} -p`; `forgeplan delete {id} --yes` \
                 clears it"
            );
            Err(Error::new(Code::UnreadableArtifact, format!("{}: {reason}", one_line(&path)), fix)
                .with("id", id))
        })
    }

    /// The inner error says what is wrong with this one file.
    pub(super) fn read_artifact(
        &self,
        path: &str,
        entry: Object,
    ) -> Result<Result<Stored, String>> {
        let Some(place) = Place::of(path) else { return Ok(Err(STRAY.into())) };
        Ok(self.ledger.repo.file(entry)?.and_then(|bytes| {
            let artifact = Artifact::parse(path, &bytes).map_err(|error| error.message)?;
            if !place.suits(artifact.id()) {
                return Err(format!(
                    "it holds {}, which does not belong at this path",
                    artifact.id()
                ));
            }
            Ok(Stored { artifact, bytes, revision: entry.id.to_string()[..12].to_owned() })
        }))
    }

    /// The artifact, or an error that says what became of it.
    pub fn require(&self, id: &Id) -> Result<Stored> {
        if let Some(stored) = self.stored(id)? {
            return Ok(stored);
        }
        let Some(Deletion { by, at, .. }) = self.deletion(id)? else {
            return Err(id.not_found());
        };
        let error = Error::new(
            Code::NotFound,
            format!("{id} was deleted by {by} at {at}"),
            format!("forgeplan restore {id}"),
        );
        Err(error.with("id", id).with("deleted_by", by).with("deleted_at", at))
    }

    /// The last commit that deleted the artifact.
    pub fn deletion(&self, id: &Id) -> Result<Option<Deletion<'l>>> {
        if matches!(id, Id::Numbered(..)) && !self.meta.covers(id) {
            return Ok(None);
        }
        let deletions = self.deletions.get_or_init(|| {
            let mut deletions = HashMap::new();
            for commit in self.first_parents() {
                // A delete names the deleted artifact first, then those that lost a link to it.
                let deleted = event_of(&commit).filter(|event| event.action == Action::Delete);
                if let Some(id) = deleted.and_then(|event| event.ids.into_iter().next()) {
                    deletions.entry(id).or_insert(commit.id());
                }
            }
            deletions
        });
        let Some(commit) = deletions.get(id) else { return Ok(None) };
        let commit = self.ledger.repo.git.find_commit(*commit)?;
        let before = Self::at(self.ledger, commit.parent_id(0).ok())?;
        let at = Time::from_unix(commit.time().seconds());
        Ok(event_of(&commit).map(|event| {
            let unlinked = event.ids.into_iter().skip(1).collect();
            Deletion { by: event.agent.name, at, unlinked, before }
        }))
    }

    pub(super) fn first_parents(&self) -> impl Iterator<Item = Commit<'l>> + use<'l> {
        std::iter::successors(self.commit.clone(), |commit| commit.parent(0).ok())
    }

    pub fn slot(&self, id: &Id, now: Time) -> Result<Slot> {
        let Some(entry) = self.entry(&layout::claim_path(id))? else { return Ok(Slot::Empty) };
        Ok(self
            .ledger
            .repo
            .file(entry)?
            .map_or_else(Slot::Unreadable, |bytes| Slot::read(id, &bytes, now)))
    }

    /// The IDs that have a claim file, and the files there that are named for no ID.
    pub fn claim_files(&self) -> Result<(Vec<Id>, Vec<Broken>)> {
        let (mut ids, mut strays) = (Vec::new(), Vec::new());
        for entry in self.folder(CLAIMS)?.iter().flatten() {
            let path = layout::path(CLAIMS, &name_of(&entry));
            match Place::of(&path) {
                Some(Place::Claim(id)) => ids.push(id),
                _ => strays.push(stray(&path)),
            }
        }
        Ok((ids, strays))
    }

    pub fn claims(&self, now: Time) -> Result<BTreeMap<Id, Slot>> {
        self.claim_files()?.0.into_iter().map(|id| Ok((id.clone(), self.slot(&id, now)?))).collect()
    }
}

impl Past for Snapshot<'_> {
    /// A commit that forgeplan did not write has no number, but it counts.
    fn sequence(&self) -> u64 {
        let mut foreign = 0;
        for commit in self.first_parents() {
            match event_of(&commit) {
                Some(event) => return event.sequence + foreign,
                None => foreign += 1,
            }
        }
        foreign
    }

    fn meta(&self) -> &Meta {
        &self.meta
    }

    fn find(&self, id: &Id) -> Result<Option<Artifact>> {
        Ok(self.stored(id)?.map(|stored| stored.artifact))
    }

    fn find_deleted(&self, id: &Id) -> Result<Option<Artifact>> {
        self.deletion(id)?.map_or(Ok(None), |deletion| deletion.before.find(id))
    }
}

const STRAY: &str = "forgeplan does not write this path, and ignores it";

pub(super) fn stray(path: &str) -> Broken {
    Broken { path: one_line(path), reason: STRAY.into() }
}

pub(super) fn name_of(entry: &TreeEntry) -> String {
    String::from_utf8_lossy(entry.name_bytes()).into_owned()
}

/// A careless commit may break `ledger.yaml`. The counters are still in its history.
fn last_good_meta(repo: &Repo, tip: Option<Commit>) -> Result<(Meta, Option<String>)> {
    let mut fault = None;
    for commit in std::iter::successors(tip, |commit| commit.parent(0).ok()) {
        let bytes = match commit.tree()?.get_path(Path::new(META)) {
            Ok(entry) => repo.file(Object::of(&entry))?,
            Err(_) => Err("it is missing".into()),
        };
        match bytes.map_err(Error::invalid).and_then(|bytes| Meta::parse(&bytes)) {
            Ok(meta) => return Ok((meta, fault)),
            Err(error) if error.code == Code::NewerFormat => return Err(error),
            Err(error) => _ = fault.get_or_insert(error.within(META).message),
        }
    }
    Ok((Meta::default(), fault))
}

impl Repo {
    pub(super) fn subtree(&self, tree: &Tree, name: &str) -> Result<Option<Tree<'_>>> {
        let entry = tree
            .get_name_bytes(name.as_bytes())
            .filter(|e| e.kind() == Some(git2::ObjectType::Tree));
        Ok(entry.map(|entry| self.git.find_tree(entry.id())).transpose()?)
    }

    /// The inner error is for a symlink, a folder or a huge file, none of which is ever loaded.
    pub(super) fn file(&self, object: Object) -> Result<Result<Vec<u8>, String>> {
        if !object.is_file {
            return Ok(Err("it is not a plain file".into()));
        }
        let odb = self.git.odb()?;
        let (size, _) = odb.read_header(object.id)?;
        if size > MAX_FILE_BYTES {
            return Ok(Err(format!("it is too large ({size} bytes)")));
        }
        Ok(Ok(odb.read(object.id)?.data().to_vec()))
    }
}
