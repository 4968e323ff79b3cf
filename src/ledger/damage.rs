//! Finds lost objects, leftover locks and leftover offers, and repairs what can be repaired without
//! loss.

use std::path::PathBuf;

use super::home::{OFFER_REFS, REF, TEMPORARY_REFS};
use super::lock::{PUSH_LOCK, SWITCH_LOCK, WRITE_LOCK, WriteLock, is_abandoned};
use super::membership::LedgerChoice;
use super::mirror::Mirror;
use super::remote::LedgerRemote;
use super::snapshot::Snapshot;
use super::store::Store;
use super::temporary_refs;
use super::transport::{OfferRef, Transport, Wanted};
use super::write::forget_last_seen_offers;
use super::write::offers::{FetchedOffers, MOST_IN_A_PUSH};
use crate::git::completeness::{Reach, is_whole};
use crate::git::{Have, ObjectId, Push};
use crate::model::hint::{Hint, step};
use crate::model::text::count;
use crate::model::{Error, Result};
use crate::sys::LockHolder;

/// Returns the hint to run `doctor --fix`.
pub(super) fn doctor_fix_hint() -> Hint {
    step("doctor").flag("fix")
}

/// Fails if the ledger lacks some of its objects. For a local ledger, the fix goes back to the last
/// whole commit in the reflog.
pub(super) fn check_objects(store: &Store, reach: Reach) -> Result<()> {
    let Some(tip) = damaged_tip(store, reach)? else { return Ok(()) };
    if matches!(LedgerChoice::load(&store.repo), LedgerChoice::Shared { .. }) {
        return Err(Error::invalid("the mirror lacks some of its objects, which the remote has")
            .fix(doctor_fix_hint()));
    }
    let log = store.repo.refs().log(REF)?;
    // Once a commit lacks something, every later one does.
    let damaged_commits =
        log.partition_point(|commit| !is_whole(&store.repo, *commit, Reach::Everything));
    let Some(whole) = log.get(damaged_commits) else {
        return Err(Error::invalid(
            "the ledger lacks some of its objects, and no commit in its reflog is complete",
        )
        .fix("restore .git/objects from a backup, or import .forgeplan/ into a new clone"));
    };
    Err(Error::invalid(format!(
        "the ledger lacks some of its objects, and was last complete {} ago; going back drops those writes, so copy .forgeplan/ first, and import the copy afterwards",
        count(damaged_commits, "write")
    ))
    .fix(format!("git update-ref {REF} {whole} {tip}")))
}

/// Returns the ledger's tip if its history lacks objects, and None if it is whole.
fn damaged_tip(store: &Store, reach: Reach) -> Result<Option<ObjectId>> {
    Ok(store.tip()?.filter(|tip| !is_whole(&store.repo, *tip, reach)))
}

/// Returns git's lock files that are so old that their process must have died, here and in a remote
/// on this disk.
fn abandoned_locks(store: &Store) -> Vec<PathBuf> {
    let repo = &store.repo;
    let mut files = vec![repo.refs().lock_file(REF)];
    files.extend(["packed-refs.lock", "config.lock"].map(|name| repo.common_dir().join(name)));
    if let LedgerChoice::Shared { remote, home } = LedgerChoice::load(repo) {
        files.extend(
            LedgerRemote::new(store, &remote, home).ok().and_then(|remote| remote.lock_file()),
        );
    }
    files.retain(|file| is_abandoned(file));
    files
}

/// Returns an error for each abandoned lock file of git's, and for each of our locks that a
/// suspended process has.
pub(super) fn lock_faults(store: &Store) -> Vec<Error> {
    let mut faults = Vec::new();
    for file in abandoned_locks(store) {
        faults.push(
            Error::invalid(format!("{} was left by a process that died", file.display()))
                .fix(doctor_fix_hint()),
        );
    }
    let state = store.state();
    for name in [WRITE_LOCK, PUSH_LOCK, SWITCH_LOCK] {
        if matches!(state.try_lock(name), Ok(None))
            && let LockHolder::Stopped(process) = LockHolder::read(&state.path(name))
        {
            let message = format!("process {process} is suspended, and has the lock {name}");
            faults.push(Error::invalid(message).fix(format!("kill -CONT {process}")));
        }
    }
    faults
}

/// Removes abandoned lock files and temporary refs, and fetches again the objects that a mirror has
/// lost. Adds a line to `done` for each repair.
pub fn repair(store: &Store, done: &mut Vec<String>) -> Result<()> {
    let deadline = store.deadline();
    let lock = WriteLock::take(store, &deadline)?;
    for file in abandoned_locks(store) {
        std::fs::remove_file(&file)
            .map_err(|error| Error::storage(format_args!("remove {}", file.display()), error))?;
        done.push(format!("removed the leftover lock {}", file.display()));
    }
    // git refuses to fetch while any ref leads to a missing commit.
    let refs = store.repo.refs();
    let abandoned = temporary_refs::abandoned(store);
    for name in refs.starting_with(TEMPORARY_REFS) {
        let is_broken =
            refs.tip(&name)?.is_some_and(|tip| !is_whole(&store.repo, tip, Reach::Everything));
        if is_broken || abandoned.contains(&name) {
            refs.delete(&name)?;
            done.push(format!("removed the leftover ref {name}"));
        }
    }
    let Some(tip) = damaged_tip(store, Reach::Everything)? else { return Ok(()) };
    let LedgerChoice::Shared { remote, home } = LedgerChoice::load(&store.repo) else {
        return Ok(());
    };
    let remote = LedgerRemote::new(store, &remote, home)?;
    lock.set_ref(REF, None)?;
    let fetched = remote.fetch_tips(Have::Nothing, &deadline);
    // The old tip goes back either way: it is what shows a remote that was rewound.
    lock.set_ref(REF, Some(tip))?;
    drop(lock);
    fetched?;
    Mirror::new(store, &remote).fetch(&deadline)?;
    if damaged_tip(store, Reach::Everything)?.is_none() {
        done.push("fetched the objects that the mirror lacked".into());
    }
    Ok(())
}

/// Deletes the remote's offers that nobody waits for, and says so in `done`. If the owner of one is
/// alive after all, it decides its write again.
pub fn clear_offers(store: &Store, done: &mut Vec<String>) -> Result<()> {
    let LedgerChoice::Shared { remote, home } = LedgerChoice::load(&store.repo) else {
        return Ok(());
    };
    let remote = LedgerRemote::new(store, &remote, home)?;
    let deadline = store.deadline();
    if store.options.offline {
        return Ok(());
    }
    // The checkup reports a remote that does not answer.
    let Ok(fetched) = remote.bring(Wanted::LedgerAndOffers, &deadline) else { return Ok(()) };
    let idle: Vec<OfferRef> = match fetched.offers {
        Some(offers) => FetchedOffers::read(store, &Snapshot::at(store, fetched.tip)?, offers)?
            .idle()
            .cloned()
            .collect(),
        // One of the offers cannot be fetched, and git does not say which, so all are deleted.
        None => {
            let listed = remote.git.list(&[&format!("{OFFER_REFS}*")], &deadline);
            listed.into_iter().flatten().map(|(name, id)| OfferRef { name, id }).collect()
        }
    };
    // A name that is not UTF-8 was misread, and would spoil the push.
    let deletable = idle.iter().filter(|offer| !offer.name.contains(char::REPLACEMENT_CHARACTER));
    let deletions: Vec<_> = deletable.map(OfferRef::deletion).collect();
    for chunk in deletions.chunks(MOST_IN_A_PUSH) {
        match remote.send(chunk, &deadline).0 {
            Push::Accepted => {
                forget_last_seen_offers(store);
                done.push(format!("removed {}", count(chunk.len(), "leftover offer")));
            }
            Push::Stale => {}
            Push::Rejected(failure) | Push::NotSent(failure) | Push::Unanswered(failure) => {
                let message = format!("{} did not delete the offers: {failure}", remote.name());
                return Err(Error::invalid(message)
                    .fix(format!("have the host allow deleting {OFFER_REFS}*")));
            }
        }
    }
    Ok(())
}
