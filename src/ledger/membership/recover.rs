//! The two ways back from a remote that was rewound.

use super::choice::Choice;
use super::switch::{Followed, Switch};
use crate::git::ObjectId;
use crate::ledger::mirror::Mirror;
use crate::ledger::remarks::{Remarks, Scope};
use crate::ledger::remote::LedgerRemote;
use crate::ledger::snapshot::Snapshot;
use crate::ledger::store::Store;
use crate::ledger::transport::Transport;
use crate::ledger::write::{Author, Change};
use crate::model::{Action, Code, Error, Format, Result};
use crate::plan::rules::Past;

/// The remote lacks commits that the mirror has.
struct Rewind {
    ours: ObjectId,
    theirs: Option<ObjectId>,
}

/// Publishes the mirror again. False if the remote lacked nothing.
pub fn restore(store: &Store, remarks: &Remarks, author: &Author) -> Result<bool> {
    let switch = begin(store, remarks, author)?;
    while let Some(Rewind { ours, theirs }) = find_rewind(&switch)? {
        if let Some(theirs) = theirs
            && !store.objects().contains(Some(ours), theirs)?
        {
            let message = format!(
                "{} has taken new commits since it was rewound, which a restore would lose",
                switch.remote.name()
            );
            return Err(Error::new(
                Code::LedgerDiverged,
                message,
                "forgeplan sync --accept-remote",
            ));
        }
        if switch.publish(ours, theirs)? {
            return Ok(true);
        }
    }
    Ok(false)
}

/// Follows the remote, keeping the higher counters. `survey` is given the ledger that is left and
/// the one that is followed. None if the remote lacked nothing.
pub fn accept_remote<T>(
    store: &Store,
    remarks: &Remarks,
    author: &Author,
    mut survey: impl FnMut(&Snapshot, &Snapshot) -> Result<T>,
) -> Result<Option<Followed<T>>> {
    let switch = begin(store, remarks, author)?;
    let Some(Rewind { ours, theirs }) = find_rewind(&switch)? else { return Ok(None) };
    // With nothing there to follow, this would start a second ledger.
    let Some(theirs) = theirs else { return Err(Mirror::of(store, &switch.remote).rewound(None)) };
    let followed = switch.follow(ours, theirs, |tx, old| {
        if old.meta().has_tasks() && tx.meta.format == Format::One {
            tx.warn("the ledger is upgraded again, so that no task's number is used twice");
            tx.meta.upgrade();
        }
        let subject = "keep the counters of a ledger that was rewound";
        Ok(Change::new(Action::Recover, subject, survey(old, &tx.before)?))
    })?;
    Ok(Some(followed))
}

fn begin<'s>(store: &'s Store, remarks: &'s Remarks, author: &'s Author) -> Result<Switch<'s>> {
    let Choice::Shared { remote, home } = Choice::of(&store.repo) else {
        return Err(
            Error::invalid("this ledger is not shared").fix("forgeplan init --remote origin")
        );
    };
    remarks.wrote_to(Scope::Shared);
    Switch::begin(store, remarks, LedgerRemote::new(store, &remote, home)?, author)
}

fn find_rewind(switch: &Switch) -> Result<Option<Rewind>> {
    let ours = switch.store.tip()?;
    let theirs = switch.remote.fetch(&switch.deadline)?;
    let Some(ours) = ours else { return Ok(None) };
    let is_whole = switch.store.objects().contains(theirs, ours)?;
    Ok((!is_whole).then_some(Rewind { ours, theirs }))
}
