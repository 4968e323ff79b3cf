//! git's trees and their entries.

use git2::TreeEntry;
use serde::{Deserialize, Serialize};

use super::id::ObjectId;

/// A folder in a commit.
#[derive(Clone)]
pub struct Tree<'r>(pub(super) git2::Tree<'r>);

/// An entry of a tree, without its name.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Node {
    pub id: ObjectId,
    pub kind: NodeKind,
}

/// What sort of thing a tree's entry is.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum NodeKind {
    File,
    Folder,
    /// A symlink or a submodule.
    Other,
}

impl Node {
    pub fn file(id: ObjectId) -> Self {
        Self { id, kind: NodeKind::File }
    }

    pub fn folder(id: ObjectId) -> Self {
        Self { id, kind: NodeKind::Folder }
    }

    /// Converts libgit2's entry of a tree. Its mode gives the kind.
    pub(super) fn from_entry(entry: &TreeEntry) -> Self {
        let kind = match entry.filemode() & 0o170000 {
            0o100000 => NodeKind::File,
            0o040000 => NodeKind::Folder,
            _ => NodeKind::Other,
        };
        Self { id: ObjectId(entry.id()), kind }
    }
}

impl Tree<'_> {
    pub fn id(&self) -> ObjectId {
        ObjectId(self.0.id())
    }

    /// Returns the number of entries.
    pub fn size(&self) -> usize {
        self.0.len()
    }

    pub fn get(&self, name: &str) -> Option<Node> {
        self.0.get_name_bytes(name.as_bytes()).map(|entry| Node::from_entry(&entry))
    }

    /// Returns the name of the entry at this position in git's order.
    pub fn name_at(&self, at: usize) -> Option<String> {
        self.0.get(at).map(|entry| name_of(&entry))
    }

    /// Iterates over the entries with their names, in git's order.
    pub fn entries(&self) -> impl Iterator<Item = (String, Node)> {
        self.0.iter().map(|entry| (name_of(&entry), Node::from_entry(&entry)))
    }

    /// Returns the entries whose names pass a test. That is quicker than filtering `entries` in a
    /// large folder, since it copies only those names.
    pub fn entries_named(&self, passes: impl Fn(&str) -> bool) -> Vec<(String, Node)> {
        let wanted = self.0.iter().filter(|entry| entry.name().is_ok_and(&passes));
        wanted.map(|entry| (name_of(&entry), Node::from_entry(&entry))).collect()
    }
}

pub(super) fn name_of(entry: &TreeEntry) -> String {
    String::from_utf8_lossy(entry.name_bytes()).into_owned()
}
