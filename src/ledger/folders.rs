//! Reads the folders and files under `.forgeplan/` in one commit.

use std::cell::RefCell;
use std::collections::HashMap;

use crate::git::{Commit, Node, NodeKind, ObjectId, Objects, Tree};
use crate::model::hint::step;
use crate::model::layout::{self, CLAIMS, Files, LedgerPath, META, ROOT, THREADS};
use crate::model::picture::PICTURES;
use crate::model::text::one_line;
use crate::model::thread::Thread;
use crate::model::{Artifact, Error, Id, Readable, Result, Slot, Time};
use crate::plan::BrokenFile;

/// The reason that is given for a file at a path that forgeplan does not use.
const FOREIGN_PATH: &str = "forgeplan does not write this path, and ignores it";

/// The trees of one ledger commit, from which its files are read.
pub struct Folders<'s> {
    objects: Objects<'s>,
    /// The commit's own tree.
    pub top: Option<Tree<'s>>,
    /// The `.forgeplan` tree.
    pub root: Option<Tree<'s>>,
    /// The folders that were opened so far, by name. libgit2 does not cache large trees.
    opened: RefCell<HashMap<String, Tree<'s>>>,
}

/// An artifact as the ledger holds it.
#[derive(Clone)]
pub struct StoredArtifact {
    pub artifact: Artifact,
    pub bytes: Vec<u8>,
    /// The short hash of the file, which changes whenever the file does.
    pub revision: String,
}

impl<'s> Folders<'s> {
    /// Reads the top trees of a commit. With no commit, the ledger is empty.
    pub fn open_commit(objects: Objects<'s>, commit: Option<&Commit<'s>>) -> Result<Self> {
        let top = commit.map(Commit::tree).transpose()?;
        let root = objects.folder(top.as_ref().and_then(|top| top.get(ROOT)))?;
        Ok(Self { objects, top, root, opened: RefCell::default() })
    }

    /// Returns the file or folder of this name directly inside `.forgeplan/`.
    pub fn node(&self, name: &str) -> Option<Node> {
        self.root.as_ref()?.get(name)
    }

    /// Returns the ID of a folder's tree, which shows whether the folder has changed without
    /// opening it.
    pub fn id_of(&self, folder: &str) -> Option<ObjectId> {
        self.node(folder).map(|node| node.id)
    }

    /// Returns the tree of a folder in `.forgeplan/`, or None if there is no such folder.
    pub fn open(&self, folder: &str) -> Result<Option<Tree<'s>>> {
        if let Some(tree) = self.opened.borrow().get(folder) {
            return Ok(Some(tree.clone()));
        }
        let tree = self.objects.folder(self.node(folder))?;
        if let Some(tree) = &tree {
            self.opened.borrow_mut().insert(folder.to_owned(), tree.clone());
        }
        Ok(tree)
    }

    /// Returns the names of the folders that may hold artifacts.
    pub fn artifact_folders(&self) -> Vec<String> {
        let mut names = Vec::new();
        for (name, node) in self.root.iter().flat_map(Tree::entries) {
            if node.kind == NodeKind::Folder
                && LedgerPath::parse(&layout::path(&name, "a.md")).is_some()
            {
                names.push(name);
            }
        }
        names
    }

    /// Returns the entries of the commit's root and of `.forgeplan/` that forgeplan does not write.
    pub fn foreign_paths(&self) -> Vec<BrokenFile> {
        let mut found = Vec::new();
        for (name, _) in self.top.iter().flat_map(Tree::entries) {
            if name != ROOT {
                found.push(foreign_path(&name));
            }
        }
        let ours = self.artifact_folders();
        for (name, _) in self.root.iter().flat_map(Tree::entries) {
            let path = format!("{ROOT}/{name}");
            if ![CLAIMS, THREADS, PICTURES].contains(&name.as_str())
                && path != META
                && !ours.contains(&name)
            {
                found.push(foreign_path(&path));
            }
        }
        found
    }

    /// Returns every file but the claims, whether or not we know what it means. Also returns the
    /// paths of those that cannot be copied out. Fails beyond 2 GiB in all.
    pub fn files(&self) -> Result<(Files, Vec<String>)> {
        // Anyone may have pushed a tree that is small in git and endless when it is unfolded.
        let mut bytes_left: usize = 2 << 30;
        let mut files = Files::new();
        let mut skipped = Vec::new();
        let mut pending: Vec<_> = self.root.iter().flat_map(Tree::entries).collect();
        pending.retain(|(name, _)| name != CLAIMS);
        while let Some((path, node)) = pending.pop() {
            let mut size = path.len() + size_of::<Node>();
            if !layout::is_safe_path(&path) {
                skipped.push(path);
            } else if let Some(folder) = self.objects.folder(Some(node))? {
                pending
                    .extend(folder.entries().map(|(name, node)| (format!("{path}/{name}"), node)));
            } else if let Ok(bytes) = self.objects.file_up_to(node, bytes_left)? {
                size += bytes.len();
                files.insert(path, bytes);
            } else {
                skipped.push(path);
            }
            bytes_left = bytes_left.checked_sub(size).ok_or_else(|| {
                Error::invalid("the ledger's files are over the limit of 2 GiB").fix(step("verify"))
            })?;
        }
        Ok((files, skipped))
    }

    /// Reads the claim file of an ID, and says whether its claim is live at `now`.
    pub fn read_slot(&self, id: &Id, node: Node, now: Time) -> Result<Slot> {
        Ok(self
            .objects
            .file(node)?
            .map_or_else(Slot::Unreadable, |bytes| Slot::read(id, &bytes, now)))
    }

    /// Reads the claim file at a path, with the ID that it is named for. The inner error is for a
    /// path that is no claim's.
    pub fn read_claim(&self, path: &str, node: Node, now: Time) -> Result<Readable<(Id, Slot)>> {
        let Some(LedgerPath::Claim(id)) = LedgerPath::parse(path) else {
            return Ok(Err(FOREIGN_PATH.into()));
        };
        self.read_slot(&id, node, now).map(|slot| Ok((id, slot)))
    }

    /// Reads the thread file at a path, with the ID that it is named for. The inner error says what
    /// is wrong with this one file.
    pub fn read_thread(&self, path: &str, node: Node) -> Result<Readable<(Id, Thread)>> {
        let Some(LedgerPath::Thread(id)) = LedgerPath::parse(path) else {
            return Ok(Err(FOREIGN_PATH.into()));
        };
        Ok(self.objects.file(node)?.map(|bytes| (id, Thread::read(&bytes))))
    }

    /// Reads and parses the artifact at a path. The inner error says what is wrong with this one
    /// file.
    pub fn read_artifact(&self, path: &str, node: Node) -> Result<Readable<StoredArtifact>> {
        let Some(ledger_path) = LedgerPath::parse(path) else {
            return Ok(Err(FOREIGN_PATH.into()));
        };
        Ok(self.objects.file(node)?.and_then(|bytes| {
            let artifact = Artifact::parse(path, &bytes).map_err(|error| error.message)?;
            let id = artifact.id();
            if !ledger_path.is_valid_for(id) {
                return Err(format!("it has the ID {id}, which does not match its path"));
            }
            Ok(StoredArtifact { artifact, bytes, revision: node.id.short() })
        }))
    }
}

/// Describes a path that forgeplan does not write, as a broken file.
pub fn foreign_path(path: &str) -> BrokenFile {
    BrokenFile { path: one_line(path), reason: FOREIGN_PATH.into() }
}
