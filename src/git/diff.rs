//! The files that a ledger commit changed.

use std::cmp::Ordering;

use git2::TreeEntry;

use super::objects::{Commit, Objects};
use super::tree::{Node, NodeKind, Tree, name_of};
use crate::model::Result;
use crate::model::layout::{ROOT, size_limit};
use crate::plan::rules::FileChange;

/// A ledger is two folders deep. Anything below is reported as one path.
const DEPTH: usize = 2;

/// Against the first parent. What is not a plain file of a sane size reads as empty.
pub fn changes(commit: &Commit) -> Result<Vec<FileChange>> {
    let before = commit.parent()?.map(|parent| parent.tree()).transpose()?;
    let mut diff = Diff { objects: commit.objects(), changes: Vec::new() };
    diff.compare("", before.as_ref(), Some(&commit.tree()?))?;
    Ok(diff.changes)
}

/// The same, for some of the folders in `.forgeplan/` alone.
pub fn changes_in(commit: &Commit, folders: &[&str]) -> Result<Vec<FileChange>> {
    let objects = commit.objects();
    let before =
        objects.folder(commit.parent()?.map(|parent| parent.node(ROOT)).transpose()?.flatten())?;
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

/// libgit2's own diff visits every entry of every folder; this skips what is the same.
struct Diff<'r> {
    objects: Objects<'r>,
    changes: Vec<FileChange>,
}

impl Diff<'_> {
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
            if old.as_ref().map(contents) == new.as_ref().map(contents) {
                continue;
            }
            let Some(entry) = old.as_ref().or(new.as_ref()) else { continue };
            let path = format!("{prefix}{}", name_of(entry));
            let is_folder = Node::of(entry).kind == NodeKind::Folder;
            let old = old.as_ref().map(Node::of);
            let new = new.as_ref().map(Node::of);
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

    fn read(&self, path: &str, node: Option<Node>) -> Result<Option<Vec<u8>>> {
        let Some(node) = node else { return Ok(None) };
        Ok(Some(self.objects.file_up_to(node, size_limit(path))?.unwrap_or_default()))
    }
}

fn contents(entry: &TreeEntry) -> (git2::Oid, i32) {
    (entry.id(), entry.filemode_raw())
}
