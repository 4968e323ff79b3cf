//! Lists the files that a ledger commit changed, with their contents.

use std::cmp::Ordering;

use git2::TreeEntry;

use super::objects::{Commit, Objects};
use super::tree::{Node, NodeKind, Tree, name_of};
use crate::model::Result;
use crate::model::layout::{ROOT, size_limit};
use crate::plan::rules::FileChange;

/// How many folders deep a ledger is. A folder below that is reported as one path.
const DEPTH: usize = 2;

/// Returns the files that a commit changed against its first parent. Anything but a plain file
/// within its size limit reads as empty.
pub fn changes(commit: &Commit) -> Result<Vec<FileChange>> {
    let before = commit.parent()?.map(|parent| parent.tree()).transpose()?;
    let mut diff = Diff { objects: commit.objects(), changes: Vec::new() };
    diff.compare("", before.as_ref(), Some(&commit.tree()?))?;
    Ok(diff.changes)
}

/// Returns the files that a commit changed in some of the folders in `.forgeplan/`. See `changes`.
pub fn changes_in(commit: &Commit, folders: &[&str]) -> Result<Vec<FileChange>> {
    let objects = commit.objects();
    let old_root = match commit.parent()? {
        Some(parent) => parent.node(ROOT)?,
        None => None,
    };
    let before = objects.folder(old_root)?;
    let after = objects.folder(commit.node(ROOT)?)?;
    let mut diff = Diff { objects, changes: Vec::new() };
    for folder in folders {
        let [old, new] =
            [&before, &after].map(|root| root.as_ref().and_then(|root| root.get(folder)));
        if old != new {
            diff.compare(
                &format!("{ROOT}/{folder}/"),
                objects.folder(old)?.as_ref(),
                objects.folder(new)?.as_ref(),
            )?;
        }
    }
    Ok(diff.changes)
}

/// A comparison of two trees that skips the folders that are the same. libgit2's own diff visits
/// every entry of every folder.
struct Diff<'r> {
    objects: Objects<'r>,
    changes: Vec<FileChange>,
}

impl Diff<'_> {
    /// Walks two versions of the folder at `prefix` side by side, and adds each file that differs
    /// to `changes`. None stands for a folder that does not exist.
    fn compare(&mut self, prefix: &str, before: Option<&Tree>, after: Option<&Tree>) -> Result<()> {
        let mut old_entries = before.into_iter().flat_map(|tree| &tree.0).peekable();
        let mut new_entries = after.into_iter().flat_map(|tree| &tree.0).peekable();
        loop {
            let order = match (old_entries.peek(), new_entries.peek()) {
                (None, None) => return Ok(()),
                (Some(old), Some(new)) => old.cmp(new),
                (Some(_), None) => Ordering::Less,
                (None, Some(_)) => Ordering::Greater,
            };
            let old = old_entries.next_if(|_| order.is_le());
            let new = new_entries.next_if(|_| order.is_ge());
            if old.as_ref().map(id_and_mode) == new.as_ref().map(id_and_mode) {
                continue;
            }
            let Some(entry) = old.as_ref().or(new.as_ref()) else { continue };
            let path = format!("{prefix}{}", name_of(entry));
            let is_folder = Node::from_entry(entry).kind == NodeKind::Folder;
            let old = old.as_ref().map(Node::from_entry);
            let new = new.as_ref().map(Node::from_entry);
            if is_folder && prefix.matches('/').count() < DEPTH {
                let old = self.objects.folder(old)?;
                let new = self.objects.folder(new)?;
                self.compare(&format!("{path}/"), old.as_ref(), new.as_ref())?;
            } else {
                let change = FileChange {
                    before: self.read(&path, old)?,
                    after: self.read(&path, new)?,
                    path,
                };
                self.changes.push(change);
            }
        }
    }

    /// Returns a file's contents, or None if there is no file. Anything but a plain file within its
    /// size limit reads as empty.
    fn read(&self, path: &str, node: Option<Node>) -> Result<Option<Vec<u8>>> {
        let Some(node) = node else { return Ok(None) };
        Ok(Some(self.objects.file_up_to(node, size_limit(path))?.unwrap_or_default()))
    }
}

/// Returns what tells two versions of an entry apart: its object and its mode.
fn id_and_mode(entry: &TreeEntry) -> (git2::Oid, i32) {
    (entry.id(), entry.filemode_raw())
}
