//! Turns a proposal into git objects. Nothing here moves a ref.

use std::collections::BTreeMap;

use super::transaction::Proposal;
use crate::git::{NewCommit, ObjectId, commit_signing};
use crate::ledger::home::Home;
use crate::ledger::snapshot::Snapshot;
use crate::ledger::store::Store;
use crate::model::layout::ROOT;
use crate::model::{Error, Person, Result, Time};
use crate::plan::rules::{self, FileChange, ProposedCommit};
use crate::sys::Deadline;

/// Checks the proposal as `verify` will, and writes it as a commit on top of `before`. The caller
/// must still store its objects, which are only in memory so far.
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
    let faults = rules::faults(&ProposedCommit { event, time, changes, parent: before });
    if !faults.is_empty() {
        return Err(Error::bug(format!(
            "refused to write an illegal commit: {}",
            faults.join("; ")
        )));
    }
    let message = event.message(home == Home::Branch);
    let repo = &store.repo;
    let tree = write_tree(store, before, changes)?;
    if commit_signing::is_on(repo) {
        store.progress.clear();
    }
    let commit = NewCommit { tree, parent: before.tip(), message: &message, time };
    commit_signing::write_commit(repo, &commit, author, store.unless_attended(deadline))
}

/// Writes the changed files and the trees above them, and returns the commit's root tree.
fn write_tree(store: &Store, before: &Snapshot, changes: &[FileChange]) -> Result<ObjectId> {
    let objects = store.objects();
    let mut in_folders: BTreeMap<&str, Vec<_>> = BTreeMap::new();
    let mut in_root = Vec::new();
    for (done, change) in changes.iter().enumerate() {
        store.progress.advanced("writing", done as u64, changes.len() as u64);
        let file = change.after.as_ref().map(|bytes| objects.write_file(bytes)).transpose()?;
        let inside = &change.path[ROOT.len() + 1..];
        match inside.split_once('/') {
            Some((folder, name)) => in_folders.entry(folder).or_default().push((name, file)),
            None => in_root.push((inside, file)),
        }
    }
    let folders = &before.folders;
    for (folder, edits) in in_folders {
        let tree = objects.write_tree(folders.open(folder)?.as_ref(), &edits)?;
        in_root.push((folder, tree));
    }
    let root = objects.write_tree(folders.root.as_ref(), &in_root)?;
    let top = objects.write_tree(folders.top.as_ref(), &[(ROOT, root)])?;
    top.map(|top| top.id).ok_or_else(|| Error::bug("the ledger's tree is empty"))
}
