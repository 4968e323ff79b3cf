//! Recovers from a remote that has lost commits or objects.

use super::choice::LedgerChoice;
use super::join::Merge;
use super::switch::{Followed, Switch};
use crate::git::{Have, ObjectId, Push, RefUpdate};
use crate::ledger::damage;
use crate::ledger::mirror::Mirror;
use crate::ledger::remarks::{LedgerScope, Remarks};
use crate::ledger::remote::LedgerRemote;
use crate::ledger::snapshot::Snapshot;
use crate::ledger::store::Store;
use crate::ledger::temporary_refs::TemporaryRefs;
use crate::ledger::transport::{Transport, push_error};
use crate::ledger::write::{Author, Transaction};
use crate::model::hint::{prose, step};
use crate::model::{Error, ErrorCode, ErrorKind, Result};

/// What `restore` had to do.
pub enum RestoreResult<T> {
    NothingWasLost,
    /// The remote had nothing that this clone lacks, so it was sent this clone's history.
    Published,
    /// The remote had newer writes, so what it had lost was merged into its ledger.
    Merged(Followed<T>),
}

/// The tips of the mirror and of a remote that lacks some of the mirror's commits.
struct Rewind {
    ours: ObjectId,
    theirs: Option<ObjectId>,
}

/// Gives the remote back what it has lost, and keeps what it has gained since.
pub fn restore<T>(
    store: &Store,
    remarks: &Remarks,
    author: &Author,
    merge: &mut Merge<T>,
) -> Result<RestoreResult<T>> {
    let switch = begin(store, remarks, author)?;
    // One broken offer makes git refuse every push.
    let _ = damage::clear_offers(store, &mut Vec::new());
    if resend_lost_objects(&switch)? {
        return Ok(RestoreResult::Published);
    }
    while let Some(Rewind { ours, theirs }) = find_rewind(&switch)? {
        if let Some(theirs) = theirs
            && !store.objects().contains(Some(ours), theirs)?
        {
            return merge_back(&switch, ours, theirs, merge).map(RestoreResult::Merged);
        }
        if switch.publish(ours, theirs)? {
            return Ok(RestoreResult::Published);
        }
    }
    Ok(RestoreResult::NothingWasLost)
}

/// Gives up the commits that the remote has lost, and follows its ledger, keeping the higher
/// counters. `survey` sees both ledgers, to report what is given up. Returns None if the remote
/// lacked nothing.
pub fn accept_remote<T>(
    store: &Store,
    remarks: &Remarks,
    author: &Author,
    survey: &mut Merge<T>,
) -> Result<Option<Followed<T>>> {
    let switch = begin(store, remarks, author)?;
    let Some(Rewind { ours, theirs }) = find_rewind(&switch)? else { return Ok(None) };
    // With nothing there to follow, this would start a second ledger.
    let Some(theirs) = theirs else {
        return Err(Mirror::new(store, &switch.remote).rewound_error(None));
    };
    let base = last_in_common(&switch, ours, theirs)?;
    switch.follow(ours, theirs, |tx, old| survey(tx, old, &base)).map(Some)
}

/// Sends the remote the objects that it has lost, for `doctor --fix`. Returns false if the ledger
/// is not shared, or its remote cannot be asked or has lost no object.
pub fn repair_remote(store: &Store, remarks: &Remarks, author: &Author) -> Result<bool> {
    if store.options.offline
        || !matches!(LedgerChoice::load(&store.repo), LedgerChoice::Shared { .. })
    {
        return Ok(false);
    }
    match resend_lost_objects(&begin(store, remarks, author)?) {
        // The checkup reports a remote that does not answer.
        Err(error) if error.code == ErrorCode::RemoteUnreachable => Ok(false),
        result => result,
    }
}

/// Starts a `Switch` with the remote that this clone follows. Fails if the ledger is not shared.
fn begin<'s>(store: &'s Store, remarks: &'s Remarks, author: &'s Author) -> Result<Switch<'s>> {
    let LedgerChoice::Shared { remote, home } = LedgerChoice::load(&store.repo) else {
        return Err(
            Error::invalid("this ledger is not shared").fix(step("init").with("remote", "origin"))
        );
    };
    remarks.wrote_to(LedgerScope::Shared);
    Switch::begin(store, remarks, LedgerRemote::new(store, &remote, home)?, author)
}

/// Fetches the remote's ledger, and returns both tips if it lacks commits that the mirror has.
fn find_rewind(switch: &Switch) -> Result<Option<Rewind>> {
    let ours = switch.store.tip()?;
    let theirs = switch.remote.fetch(&switch.deadline)?;
    let Some(ours) = ours else { return Ok(None) };
    let has_ours = switch.store.objects().contains(theirs, ours)?;
    Ok((!has_ours).then_some(Rewind { ours, theirs }))
}

/// Sends the whole ledger to the remote again, if the remote has lost some of its objects. Returns
/// false if it has lost none, or if another clone published meanwhile.
fn resend_lost_objects(switch: &Switch) -> Result<bool> {
    let Switch { store, remote, deadline, author, .. } = switch;
    let listed = remote.list_tips(deadline)?;
    let Some(theirs) = listed.at_ref.or(listed.at_branch) else { return Ok(false) };
    let damage = match remote.fetch_tips(Have::NothingAndResend, deadline) {
        Ok(_) => return Ok(false),
        Err(error) if error.kind == Some(ErrorKind::RemoteLostObjects) => error,
        Err(error) => return Err(error),
    };
    // The mirror may still be able to catch up, since what the remote has lost may be older than
    // anything that we lack.
    let _ = Mirror::new(store, remote).fetch(deadline);
    let name = remote.home().ref_name();
    let Some(ours) = store.tip()? else { return Err(damage) };
    if !store.objects().contains(Some(ours), theirs).unwrap_or(false) {
        let fix = prose("this clone lacks them too; in the clone that wrote last: ")
            .step("sync")
            .flag("restore");
        return Err(damage.fix(fix));
    }
    // git sends nothing that a ref of the remote's leads to, so the ref has to go first. Nobody
    // can write to a ledger that has vanished, and a second try goes on from there.
    match remote.send(&[RefUpdate { name, commit: None, lease: Some(theirs) }], deadline).0 {
        Push::Accepted => switch.publish(ours, None),
        refused => Err(push_error(refused, remote, &author.operation).fix(
            prose(format!("on the remote, run `git update-ref -d {name}`; then here: "))
                .step("sync")
                .flag("restore"),
        )),
    }
}

/// Merges the history that the remote has lost, up to `ours`, into its present ledger at `theirs`,
/// and follows that. The lost history is first pushed under a ref of its own, so that other clones
/// can fetch it.
fn merge_back<T>(
    switch: &Switch,
    ours: ObjectId,
    theirs: ObjectId,
    merge: &mut Merge<T>,
) -> Result<Followed<T>> {
    let Switch { remote, deadline, remarks, .. } = switch;
    let base = last_in_common(switch, ours, theirs)?;
    let name = format!("{}{}", remote.home().aside_prefix(), ours.short());
    let aside = RefUpdate { name: &name, commit: Some(ours), lease: None };
    if remote.send(&[aside], deadline).0 != Push::Accepted {
        remarks.warn(format!(
            "{} did not take {name}, so only this clone keeps the lost history",
            remote.name()
        ));
    }
    switch.follow(ours, theirs, |tx: &mut Transaction, old| {
        tx.recovers = Some(ours.to_string());
        tx.record_force();
        merge(tx, old, &base)
    })
}

/// Returns the latest state of our ledger that the remote has: in its history, or in a lost history
/// that another clone has merged back.
fn last_in_common<'s>(
    switch: &Switch<'s>,
    ours: ObjectId,
    theirs: ObjectId,
) -> Result<Snapshot<'s>> {
    let store = switch.store;
    let objects = switch.store.objects();
    let mut base = objects.merge_base(ours, theirs);
    let mut recovered = Vec::new();
    for recorded in Snapshot::at(store, Some(theirs))?.history() {
        let recorded = recorded?;
        if Some(recorded.commit.id()) == base {
            break;
        }
        let tip = recorded.info.event.and_then(|event| event.recovers);
        recovered.extend(tip.and_then(|tip| ObjectId::from_hex(&tip)));
    }
    let temporary_refs = TemporaryRefs::new(store);
    if !recovered.is_empty() {
        let lost_histories =
            format!("+{}*:{}*", switch.remote.home().aside_prefix(), temporary_refs.prefix);
        switch.remote.fetch_extra(&[lost_histories], Have::AnyRef, &switch.deadline)?;
    }
    for common in recovered.into_iter().filter_map(|tip| objects.merge_base(ours, tip)) {
        if !objects.contains(base, common)? {
            base = Some(common);
        }
    }
    Snapshot::at(store, base)
}
