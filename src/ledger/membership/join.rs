//! `init --remote`: joining the remote's ledger, or publishing this one.

use super::choice::Choice;
use super::switch::{Followed, Switch};
use crate::git::ObjectId;
use crate::ledger::home::{Home, REF};
use crate::ledger::lock::WriteLock;
use crate::ledger::mirror::Mirror;
use crate::ledger::remarks::{Remarks, Scope};
use crate::ledger::remote::LedgerRemote;
use crate::ledger::snapshot::Snapshot;
use crate::ledger::store::Store;
use crate::ledger::transport::Transport;
use crate::ledger::write::{Author, Change, Request, Transaction};
use crate::model::{Action, Error, Result};

pub enum Sharing<T> {
    Published,
    Joined,
    /// The local ledger was added to the remote's.
    Merged(Followed<T>),
}

/// Where both ledgers exist, this is given the clone's own and the last state that the two had in
/// common.
pub type Merge<'a, T> = dyn FnMut(&mut Transaction, &Snapshot, &Snapshot) -> Result<Change<T>> + 'a;

pub fn share<T>(
    store: &Store,
    remarks: &Remarks,
    remote: &str,
    home: Home,
    author: &Author,
    merge: &mut Merge<T>,
) -> Result<Sharing<T>> {
    let switch = Switch::begin(store, remarks, LedgerRemote::new(store, remote, home)?, author)?;
    let sharing = loop {
        if let Some(sharing) = try_to_share(&switch, merge)? {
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
    store.note_fetch();
    remarks.wrote_to(Scope::Shared);
    Ok(sharing)
}

/// None if a rival moved the remote first.
fn try_to_share<T>(switch: &Switch, merge: &mut Merge<T>) -> Result<Option<Sharing<T>>> {
    let Switch { store, remote, deadline, .. } = switch;
    let is_chosen = matches!(
        Choice::of(&store.repo),
        Choice::Shared { remote: chosen, .. } if chosen == remote.configured
    );
    if is_chosen && Mirror::of(store, remote).fetch(deadline)?.is_some() {
        remote.as_choice().record(&WriteLock::take(store, deadline)?)?;
        return Ok(Some(Sharing::Joined));
    }

    let theirs = remote.fetch(deadline)?;
    // A ledger in a newer format is refused here.
    Snapshot::at(store, theirs)?;
    let objects = store.objects();
    let lock = WriteLock::take(store, deadline)?;
    let ours = store.tip()?;
    let (tip, sharing) = match (ours, theirs) {
        (None, Some(theirs)) => (theirs, Sharing::Joined),
        (Some(ours), Some(theirs)) if objects.contains(Some(theirs), ours)? => {
            (theirs, Sharing::Joined)
        }
        (Some(ours), Some(theirs)) if !objects.contains(Some(ours), theirs)? => {
            drop(lock);
            let base = Snapshot::at(store, objects.merge_base(ours, theirs))?;
            let followed = switch.follow(ours, Some(theirs), |tx, old| merge(tx, old, &base))?;
            return Ok(Some(Sharing::Merged(followed)));
        }
        _ => {
            let commit = mark_as_shared(switch, ours)?;
            if !switch.publish(commit, theirs)? {
                return Ok(None);
            }
            (commit, Sharing::Published)
        }
    };
    lock.move_ref(REF, ours, tip)?;
    remote.as_choice().record(&lock)?;
    Ok(Some(sharing))
}

fn mark_as_shared(switch: &Switch, ours: Option<ObjectId>) -> Result<ObjectId> {
    let Switch { store, remarks, author, deadline, remote, .. } = switch;
    let mut decide = |_: &mut Transaction| Ok(Change::new(Action::Init, "share the ledger", ()));
    let mut request = Request { author, deadline, remarks, decide: &mut decide };
    let prepared = request.prepare(store, ours, remote.home())?;
    prepared.commit.ok_or_else(|| Error::bug("there is nothing to publish"))
}
