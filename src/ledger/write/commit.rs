//! Turns a proposal into git objects. Nothing here moves a ref.

use std::collections::BTreeMap;

use super::transaction::Proposal;
use crate::git::{NewCommit, ObjectId, Person, despite_gc, gc, signing};
use crate::ledger::home::Home;
use crate::ledger::snapshot::Snapshot;
use crate::ledger::store::Store;
use crate::model::layout::ROOT;
use crate::model::{Error, Result, Time};
use crate::plan::rules::{self, FileChange, Step};
use crate::sys::Deadline;

/// Checks the proposal as `verify` will, and stores it.
pub fn write(
    store: &Store,
    before: &Snapshot,
    proposal: &Proposal,
    author: &Person,
    time: Time,
    home: Home,
    deadline: &Deadline,
) -> Result<ObjectId> {
    let Proposal { event, changes } = proposal;
    let faults = rules::faults(&Step { event, time, changes, past: before });
    if !faults.is_empty() {
        return Err(Error::bug(format!(
            "refused to write an illegal commit: {}",
            faults.join("; ")
        )));
    }
    let message = event.message(home == Home::Branch);
    let repo = &store.repo;
    despite_gc(|| {
        let gc_was_running = gc::is_running(repo);
        let mut objects = Vec::new();
        let tree = write_tree(store, before, changes, &mut objects)?;
        if signing::is_on(repo) {
            store.progress.clear();
        }
        let commit = NewCommit { tree, parent: before.tip(), message: &message, time };
        let commit = signing::write_commit(repo, &commit, author, store.unless_attended(deadline))?;
        if gc_was_running || gc::is_running(repo) {
            objects.push(commit);
            gc::protect(repo, &objects)?;
        } else {
            gc::release_packs(repo);
        }
        Ok(commit)
    })
}

/// Returns the top tree, and adds every object that it writes to `written`.
fn write_tree(
    store: &Store,
    before: &Snapshot,
    changes: &[FileChange],
    written: &mut Vec<ObjectId>,
) -> Result<ObjectId> {
    let objects = store.objects();
    let mut in_folders: BTreeMap<&str, Vec<_>> = BTreeMap::new();
    let mut in_root = Vec::new();
    for (done, change) in changes.iter().enumerate() {
        store.progress.advanced("writing", done as u64, changes.len() as u64);
        let file = change.after.as_ref().map(|bytes| objects.write_file(bytes)).transpose()?;
        written.extend(file.map(|file| file.id));
        let inside = &change.path[ROOT.len() + 1..];
        match inside.split_once('/') {
            Some((folder, name)) => in_folders.entry(folder).or_default().push((name, file)),
            None => in_root.push((inside, file)),
        }
    }
    let folders = &before.folders;
    for (folder, edits) in in_folders {
        let tree = objects.write_tree(folders.open(folder)?.as_ref(), &edits)?;
        written.extend(tree.map(|tree| tree.id));
        in_root.push((folder, tree));
    }
    let root = objects.write_tree(folders.root.as_ref(), &in_root)?;
    let top = objects.write_tree(folders.top.as_ref(), &[(ROOT, root)])?;
    written.extend(root.iter().chain(&top).map(|tree| tree.id));
    top.map(|top| top.id).ok_or_else(|| Error::bug("the ledger's tree is empty"))
}
