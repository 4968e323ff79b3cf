//! Reads and writes commits, trees and files in git's object store. Nothing here moves a ref.

use std::collections::BTreeMap;
use std::path::Path;

use git2::{FileMode, ObjectType, Repository, Signature};

use super::id::ObjectId;
use super::staging::Staged;
use super::tree::{Node, NodeKind, Tree};
use crate::model::document::MAX_FILE_BYTES;
use crate::model::{Person, Readable, Result, Time};
use crate::sys::Access;

/// A handle on a repository's object store. What it writes stays in memory until `store` is called.
#[derive(Clone, Copy)]
pub struct Objects<'r> {
    pub(super) git: &'r Repository,
    pub(super) git_dir: &'r Path,
    pub(super) access: Access,
    pub(super) staged: &'r Staged,
}

/// A commit that was read from the object store.
#[derive(Clone)]
pub struct Commit<'r> {
    objects: Objects<'r>,
    inner: git2::Commit<'r>,
}

/// A commit that is about to be written.
pub struct NewCommit<'a> {
    pub tree: ObjectId,
    pub parent: Option<ObjectId>,
    pub message: &'a str,
    pub time: Time,
}

impl<'r> Objects<'r> {
    /// Reads a commit.
    pub fn commit(self, id: ObjectId) -> Result<Commit<'r>> {
        Ok(Commit { objects: self, inner: self.git.find_commit(id.0)? })
    }

    /// Reads the tree of a node. Returns None if there is no node, or it is not a folder.
    pub fn folder(self, node: Option<Node>) -> Result<Option<Tree<'r>>> {
        match node {
            Some(Node { id, kind: NodeKind::Folder }) => Ok(Some(Tree(self.git.find_tree(id.0)?))),
            _ => Ok(None),
        }
    }

    /// Reads a file's contents. The inner error is for a symlink, a folder or a file over
    /// `MAX_FILE_BYTES`, none of which is ever loaded.
    pub fn file(self, node: Node) -> Result<Readable<Vec<u8>>> {
        self.file_up_to(node, MAX_FILE_BYTES)
    }

    /// Reads a file's contents. The inner error is for a symlink, a folder or a file over
    /// `most_bytes`, none of which is ever loaded.
    pub fn file_up_to(self, node: Node, most_bytes: usize) -> Result<Readable<Vec<u8>>> {
        if node.kind != NodeKind::File {
            return Ok(Err("it is not a plain file".into()));
        }
        let odb = self.git.odb()?;
        let (size, _) = odb.read_header(node.id.0)?;
        if size > most_bytes {
            return Ok(Err(format!("it is too large ({size} bytes)")));
        }
        Ok(Ok(odb.read(node.id.0)?.data().to_vec()))
    }

    /// Reads a commit that anyone may have pushed. Returns None if the object is no commit, or is
    /// larger than `most_bytes`.
    pub fn small_commit(self, id: ObjectId, most_bytes: usize) -> Result<Option<Commit<'r>>> {
        let (size, kind) = self.git.odb()?.read_header(id.0)?;
        Ok(if kind == ObjectType::Commit && size <= most_bytes {
            self.commit(id).ok()
        } else {
            None
        })
    }

    /// Writes a commit with no parent and no files, which only carries a message.
    pub fn write_message(self, message: &str, by: &Person, time: Time) -> Result<ObjectId> {
        let tree = self.staged.add(self.git.treebuilder(None)?.write()?);
        let signature = by.signature(time)?;
        self.write_commit(&NewCommit { tree, parent: None, message, time }, &signature, &signature)
    }

    /// Whether `commit` is `tip` or in its history. With no tip the answer is no.
    pub fn contains(self, tip: Option<ObjectId>, commit: ObjectId) -> Result<bool> {
        let Some(tip) = tip else { return Ok(false) };
        Ok(tip == commit || self.git.graph_descendant_of(tip.0, commit.0)?)
    }

    /// Returns the newest commit that both histories have.
    pub fn merge_base(self, one: ObjectId, other: ObjectId) -> Option<ObjectId> {
        self.git.merge_base(one.0, other.0).ok().map(ObjectId)
    }

    /// Writes a file's contents as a blob, and returns its node.
    pub fn write_file(self, bytes: &[u8]) -> Result<Node> {
        Ok(Node::file(self.staged.add(self.git.blob(bytes)?)))
    }

    /// Writes a copy of the tree `base` with edits applied. Each edit puts a node at a path, or
    /// with None removes the path. Returns None if the tree ends up empty.
    pub fn write_tree(
        self,
        base: Option<&Tree>,
        edits: &[(&str, Option<Node>)],
    ) -> Result<Option<Node>> {
        let mut builder = self.git.treebuilder(base.map(|tree| &tree.0))?;
        let mut entry_edits = Vec::new();
        let mut edits_by_subfolder: BTreeMap<&str, Vec<_>> = BTreeMap::new();
        for (path, node) in edits {
            match path.split_once('/') {
                Some((folder, rest)) => {
                    edits_by_subfolder.entry(folder).or_default().push((rest, *node))
                }
                None => entry_edits.push((*path, *node)),
            }
        }
        for (folder, edits) in edits_by_subfolder {
            let old = self.folder(base.and_then(|tree| tree.get(folder)))?;
            entry_edits.push((folder, self.write_tree(old.as_ref(), &edits)?));
        }
        for (name, node) in entry_edits {
            let Some(node) = node else {
                builder.remove(name)?;
                continue;
            };
            let mode = if node.kind == NodeKind::Folder { FileMode::Tree } else { FileMode::Blob };
            builder.insert(name, node.id.0, mode.into())?;
        }
        if builder.is_empty() {
            return Ok(None);
        }
        Ok(Some(Node::folder(self.staged.add(builder.write()?))))
    }

    /// Writes an unsigned commit, and returns its ID.
    pub(super) fn write_commit(
        self,
        commit: &NewCommit,
        author: &Signature,
        committer: &Signature,
    ) -> Result<ObjectId> {
        let parent = commit.parent.map(|id| self.git.find_commit(id.0)).transpose()?;
        let tree = self.git.find_tree(commit.tree.0)?;
        // `Repository::commit` is avoided, since it reports success when the object could not be
        // stored.
        let parents = parent.as_ref();
        let bytes = self.git.commit_create_buffer(
            author,
            committer,
            commit.message,
            &tree,
            parents.as_slice(),
        )?;
        Ok(self.staged.add(self.git.odb()?.write(ObjectType::Commit, &bytes)?))
    }

    /// Writes all staged objects to the disk. Until then no other process can read them, and no ref
    /// may lead to them.
    pub fn store(self) -> Result<()> {
        self.staged.store(self.git, self.git_dir, self.access)
    }
}

impl<'r> Commit<'r> {
    pub fn id(&self) -> ObjectId {
        ObjectId(self.inner.id())
    }

    /// Returns the committer date.
    pub fn time(&self) -> Time {
        Time::from_unix(self.inner.time().seconds())
    }

    /// Returns the author's name.
    pub fn author(&self) -> String {
        String::from_utf8_lossy(self.inner.author().name_bytes()).into_owned()
    }

    /// Returns the email addresses of the author and the committer, in that order.
    pub fn emails(&self) -> [String; 2] {
        [self.inner.author(), self.inner.committer()]
            .map(|person| String::from_utf8_lossy(person.email_bytes()).into_owned())
    }

    pub fn message(&self) -> std::borrow::Cow<'_, str> {
        String::from_utf8_lossy(self.inner.message_raw_bytes())
    }

    pub fn tree(&self) -> Result<Tree<'r>> {
        Ok(Tree(self.inner.tree()?))
    }

    /// Returns the file or folder that the commit has at a path.
    pub fn node(&self, path: &str) -> Result<Option<Node>> {
        let mut node = Some(Node::folder(ObjectId(self.inner.tree_id())));
        for name in path.split('/') {
            node = self.objects.folder(node)?.and_then(|folder| folder.get(name));
        }
        Ok(node)
    }

    pub fn is_merge(&self) -> bool {
        self.inner.parent_count() > 1
    }

    pub fn parent_ids(&self) -> Vec<ObjectId> {
        self.inner.parent_ids().map(ObjectId).collect()
    }

    /// Returns the ID of the first parent.
    pub fn parent_id(&self) -> Option<ObjectId> {
        self.inner.parent_id(0).ok().map(ObjectId)
    }

    /// Reads the first parent.
    pub fn parent(&self) -> Result<Option<Self>> {
        self.parent_id().map(|id| self.objects.commit(id)).transpose()
    }

    /// Iterates over this commit, its first parent, and so on. A commit that cannot be read ends
    /// the walk with an error, so that damage never passes for the start of the history.
    pub fn first_parents(&self) -> impl Iterator<Item = Result<Self>> + use<'r> {
        std::iter::successors(Some(Ok(self.clone())), |last: &Result<Self>| {
            last.as_ref().ok()?.parent().transpose()
        })
    }

    pub(super) fn objects(&self) -> Objects<'r> {
        self.objects
    }
}
