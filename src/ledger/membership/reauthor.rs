//! Puts the user's present name and address on a ledger that was never shared. Some hosts refuse a
//! push if any commit in it has an address that they do not know.

use crate::git::identity::CommitRole;
use crate::git::{Commit, NewCommit, ObjectId, commit_signing, gc};
use crate::ledger::history::event_of;
use crate::ledger::store::Store;
use crate::ledger::trust_cache::has_statement;
use crate::model::person::UNKNOWN_EMAIL;
use crate::model::{Action, Error, Result};

/// Returns the ledger's commits, oldest first. Returns None if others may have them: the ledger has
/// been shared, or has a commit that forgeplan did not write.
fn private_history(store: &Store, tip: ObjectId) -> Result<Option<Vec<Commit<'_>>>> {
    let mut commits = Vec::new();
    for commit in store.objects().commit(tip)?.first_parents() {
        let commit = commit?;
        if event_of(&commit).is_none_or(|event| event.action == Action::Init) {
            return Ok(None);
        }
        commits.push(commit);
    }
    commits.reverse();
    Ok(Some(commits))
}

/// Whether `rewrite` with `every_address` would change anything.
pub fn has_other_addresses(store: &Store, tip: ObjectId) -> Result<bool> {
    let present = [CommitRole::Author, CommitRole::Committer].map(|role| role.email(&store.repo));
    let commits = private_history(store, tip)?.unwrap_or_default();
    Ok(commits.iter().any(|commit| commit.emails() != present)
        && !commits.iter().any(has_statement))
}

/// Copies the commits of an unshared ledger with the user's present identity, and returns the new
/// tip, or the old one if nothing is rewritten. Files, messages and times stay as they are.
///
/// Unless `every_address` is set, it does this only if some commit was made before git knew any
/// address.
pub fn rewrite(store: &Store, tip: ObjectId, every_address: bool) -> Result<ObjectId> {
    let Some(commits) = private_history(store, tip)? else { return Ok(tip) };
    // A signed statement names the commits before it, so those must keep their hashes.
    if commits.iter().any(has_statement) {
        let message = "the ledger has keys, so its commits cannot be given another author";
        return if every_address {
            Err(Error::invalid(message).fix("share it without --reset-author"))
        } else {
            Ok(tip)
        };
    }
    let lacks_address =
        |commit: &Commit| commit.emails().iter().any(|email| email == UNKNOWN_EMAIL);
    let can_do_better = commits.iter().any(lacks_address)
        && CommitRole::Committer.email(&store.repo) != UNKNOWN_EMAIL;
    if !every_address && !can_do_better {
        return Ok(tip);
    }
    let author = CommitRole::Author.person(&store.repo);
    let mut parent = None;
    for commit in commits {
        let copy = NewCommit {
            tree: commit.tree()?.id(),
            parent,
            message: &commit.message(),
            time: commit.time(),
        };
        let deadline = store.deadline();
        parent = Some(commit_signing::write_commit(
            &store.repo,
            &copy,
            &author,
            store.unless_attended(&deadline),
        )?);
    }
    gc::store_objects(&store.repo)?;
    Ok(parent.unwrap_or(tip))
}
