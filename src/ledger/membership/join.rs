//! Carries out `init --remote`: joins the remote's ledger, or publishes this clone's.

use super::choice::LedgerChoice;
use super::home_check::check_at_home;
use super::moving::{OldHome, declare_home};
use super::reauthor;
use super::routing::find_ledger;
use super::switch::{Followed, Switch, keep_backup};
use crate::git::{Have, ObjectId, Push, RefUpdate};
use crate::ledger::home::{Home, REF};
use crate::ledger::lock::WriteLock;
use crate::ledger::mirror::Mirror;
use crate::ledger::remarks::{LedgerScope, Remarks};
use crate::ledger::remote::{LedgerRemote, Tips};
use crate::ledger::snapshot::Snapshot;
use crate::ledger::store::Store;
use crate::ledger::temporary_refs::TemporaryRefs;
use crate::ledger::transport::{Transport, push_error};
use crate::ledger::write::{Author, Change, Job, Transaction};
use crate::model::hint::{prose, step};
use crate::model::{Action, Error, ErrorCode, Result};
use crate::plan::rules::LedgerView;

/// How a clone came to share a ledger with the remote.
pub enum Sharing<T> {
    /// The remote received this clone's ledger, or a new one.
    Published,
    /// The remote's ledger had all that this clone's had.
    Joined,
    /// The local ledger was added to the remote's.
    Merged(Followed<T>),
}

/// A function that adds this clone's ledger to the remote's, where both exist. It gets a
/// transaction on the remote's ledger, the clone's own ledger, and the last state that the two had
/// in common.
pub type Merge<'a, T> = dyn FnMut(&mut Transaction, &Snapshot, &Snapshot) -> Result<Change<T>> + 'a;

/// What the user asked of `init --remote`.
pub struct JoinRequest<'a> {
    pub remote: &'a str,
    pub home: Home,
    /// Whether to publish although another remote has a ledger.
    pub force: bool,
    /// Whether to make this remote the ledger's home, whatever the ledger says.
    pub is_home: bool,
    /// Whether to give the unshared commits the user's present name and address.
    pub reset_author: bool,
    /// Which of two ledgers on the remote to move out of the way.
    pub set_aside: Option<Home>,
}

/// Makes this clone follow a remote's ledger: it joins the one that is there, merges its own into
/// that, or publishes its own. With `is_home`, the ledger's old home is then sealed.
pub fn share<T>(
    store: &Store,
    remarks: &Remarks,
    request: &JoinRequest,
    author: &Author,
    merge: &mut Merge<T>,
) -> Result<Sharing<T>> {
    let home = request.home;
    let switch =
        Switch::begin(store, remarks, LedgerRemote::new(store, request.remote, home)?, author)?;
    if let Some(second) = request.set_aside {
        set_aside(&switch, second)?;
    }
    let old_home = if request.is_home { OldHome::catch_up(&switch) } else { None };
    if request.is_home {
        declare_home(&switch)?;
    }
    let sharing = loop {
        if let Some(sharing) = try_to_share(&switch, request, merge)? {
            break sharing;
        }
        tracing::debug!("another clone published first, so we look again");
    };
    if home == Home::Branch && switch.remote.home() != home {
        let name = switch.remote.name();
        remarks.warn(format!(
            "{name} already keeps the ledger at {REF}, so this clone uses that; to move it: git \
             push --atomic {name} {REF}:{} :{REF}",
            home.ref_name()
        ));
    }
    if let Some(old_home) = old_home {
        old_home.seal(&switch);
    }
    store.note_fetch();
    remarks.wrote_to(LedgerScope::Shared);
    Ok(sharing)
}

/// Makes one attempt to join, merge or publish, whichever the two ledgers call for. Returns None if
/// another clone moved the remote first.
fn try_to_share<T>(
    switch: &Switch,
    request: &JoinRequest,
    merge: &mut Merge<T>,
) -> Result<Option<Sharing<T>>> {
    let Switch { store, remote, deadline, .. } = switch;
    let is_chosen = matches!(
        LedgerChoice::current(&store.repo)?,
        LedgerChoice::Shared { remote: chosen, .. } if chosen == remote.configured
    );
    if is_chosen
        && !request.is_home
        && request.set_aside.is_none()
        && let Some(tip) = Mirror::new(store, remote).fetch(deadline)?
    {
        check_at_home(store, remote, Snapshot::at(store, Some(tip))?.meta())?;
        remote.as_choice().record(&WriteLock::take(store, deadline)?)?;
        return Ok(Some(Sharing::Joined));
    }

    let theirs = remote.fetch(deadline)?;
    // A ledger in a newer format is refused here too.
    let their_ledger = Snapshot::at(store, theirs)?;
    check_at_home(store, remote, their_ledger.meta())?;
    if theirs.is_none() && !request.force && !request.is_home {
        check_no_other_remote_has_ledger(switch)?;
    }
    let objects = store.objects();
    let lock = WriteLock::take(store, deadline)?;
    let ours = store.tip()?;
    // The settings are the team's, so a clone that joins never brings its own.
    let has_same_settings =
        Snapshot::at(store, ours)?.meta().settings() == their_ledger.meta().settings();
    let (tip, sharing) = match (ours, theirs) {
        (None, Some(theirs)) => (theirs, Sharing::Joined),
        (Some(ours), Some(theirs)) if objects.contains(Some(theirs), ours)? => {
            (theirs, Sharing::Joined)
        }
        (Some(ours), Some(theirs))
            if !has_same_settings || !objects.contains(Some(ours), theirs)? =>
        {
            drop(lock);
            let base = Snapshot::at(store, objects.merge_base(ours, theirs))?;
            let followed = switch.follow(ours, theirs, |tx, old| merge(tx, old, &base))?;
            return Ok(Some(Sharing::Merged(followed)));
        }
        _ => {
            let Some(commit) = publish(switch, request, ours, theirs, &lock)? else {
                return Ok(None);
            };
            (commit, Sharing::Published)
        }
    };
    lock.move_ref(REF, ours, tip)?;
    remote.as_choice().record(&lock)?;
    Ok(Some(sharing))
}

/// Fails if another remote has a ledger, or cannot be asked. In a fork, the team's ledger is on
/// another remote.
fn check_no_other_remote_has_ledger(switch: &Switch) -> Result<()> {
    let Switch { store, remote, deadline, .. } = switch;
    let advice = format!("to start a separate ledger on {}, add --force", remote.name());
    match find_ledger(store, Some(&remote.configured), deadline) {
        Ok(Some((other, _))) => {
            let message = format!("{} already has a ledger; {advice}", other.name());
            let fix = step("init").with("remote", other.name());
            Err(Error::new(ErrorCode::Cancelled, message, fix))
        }
        Ok(None) => Ok(()),
        Err(mut error) => {
            error.message += &format!("; it may have the team's ledger, so {advice}");
            Err(error)
        }
    }
}

/// Pushes this clone's ledger, or a new one, with a commit on top that shares it. Returns the
/// remote's new tip, or None if another clone moved it first.
fn publish(
    switch: &Switch,
    request: &JoinRequest,
    ours: Option<ObjectId>,
    theirs: Option<ObjectId>,
    lock: &WriteLock,
) -> Result<Option<ObjectId>> {
    let Switch { store, remarks, author, deadline, remote, .. } = switch;
    let parent = ours.map(|tip| reauthor::rewrite(store, tip, request.reset_author)).transpose()?;
    let mut decide = |tx: &mut Transaction| {
        if theirs.is_none() || tx.meta.home.is_empty() {
            tx.meta.home = vec![remote.repository_name()];
        }
        Ok(Change::new(Action::Init, "share the ledger", ()))
    };
    let mut job = Job { author, deadline, remarks, decide: &mut decide, batch_options: None };
    let commit = job.prepare(store, parent, remote.home())?.commit;
    let commit = commit.ok_or_else(|| Error::bug("there is nothing to publish"))?;
    let temporary_refs = TemporaryRefs::new(store);
    temporary_refs.keep(commit);
    match (switch.publish(commit, theirs), parent) {
        (Ok(false), _) => return Ok(None),
        (Ok(true), _) => {}
        (Err(mut error), Some(tip))
            if error.code == ErrorCode::RemoteRefused
                && reauthor::has_other_addresses(store, tip)? =>
        {
            error.fix =
                prose("if the host refuses an email address that you no longer use, add --reset-author; or ")
                    .then(error.fix);
            return Err(error);
        }
        (Err(error), _) => return Err(error),
    }
    if let Some(ours) = ours.filter(|_| ours != parent) {
        let backup = keep_backup(lock, ours)?;
        remarks.warn(format!("the ledger's commits now have your current name and email address; {backup} keeps the old ones"));
    }
    Ok(Some(commit))
}

/// Renames one of two ledgers on the remote, in one atomic push.
fn set_aside(switch: &Switch, home: Home) -> Result<()> {
    let Switch { remarks, author, deadline, remote, .. } = switch;
    let Tips { at_ref: Some(at_ref), at_branch: Some(at_branch) } =
        remote.fetch_tips(Have::AnyRef, deadline)?
    else {
        let message = format!("{} does not have two ledgers", remote.name());
        return Err(Error::invalid(message).fix("run the command without --set-aside"));
    };
    let tip = if home == Home::Ref { at_ref } else { at_branch };
    let aside = format!("{}{}", home.aside_prefix(), tip.short());
    let updates = [
        RefUpdate { name: &aside, commit: Some(tip), lease: None },
        RefUpdate { name: home.ref_name(), commit: None, lease: Some(tip) },
    ];
    match remote.git.push(&updates, deadline).0 {
        Push::Accepted => {
            remarks.warn(format!(
                "the ledger that was at {} is now at {aside} on {}",
                home.ref_name(),
                remote.name()
            ));
            Ok(())
        }
        failed => Err(push_error(failed, remote, &author.operation)),
    }
}
