//! Carries out `init --here`: gives the ledger a new home, and seals the old one.

use super::home_check::last_home;
use super::switch::Switch;
use crate::git::url::redact;
use crate::git::{ObjectId, Push};
use crate::ledger::home::Home;
use crate::ledger::mirror::Mirror;
use crate::ledger::remote::LedgerRemote;
use crate::ledger::transport::{Transport, push_error};
use crate::ledger::write::{Change, Job, Transaction};
use crate::model::repository_name::RepositoryName;
use crate::model::{Action, Error, Result};

/// Adds this remote to the names of the ledger's home, in the remote's own ledger, and lifts any
/// seal. Does nothing if the remote has no ledger.
pub fn declare_home(switch: &Switch) -> Result<()> {
    let remote = &switch.remote;
    let repository = switch.remote.repository_name();
    while let Some(theirs) = remote.fetch(&switch.deadline)? {
        let commit = change_home(switch, remote, theirs, &|home| {
            home.retain(|name| !name.is_seal() && !name.is_same(&repository));
            home.push(repository.clone());
            format!("make {repository} the ledger's home")
        })?;
        if switch.publish(commit, Some(theirs))? {
            break;
        }
        switch.deadline.check("other writers")?;
    }
    Ok(())
}

/// Prepares a commit on `parent` that edits the names of the ledger's home, and does not push it.
/// `change` makes the edit, and returns the commit's subject.
fn change_home(
    switch: &Switch,
    remote: &LedgerRemote,
    parent: ObjectId,
    change: &dyn Fn(&mut Vec<RepositoryName>) -> String,
) -> Result<ObjectId> {
    let Switch { store, remarks, deadline, .. } = switch;
    let mut decide =
        |tx: &mut Transaction| Ok(Change::new(Action::Init, change(&mut tx.meta.home), ()));
    let author = &switch.author.for_another_operation();
    let mut job = Job { author, deadline, remarks, decide: &mut decide, batch_options: None };
    let commit = job.prepare(store, Some(parent), remote.home())?.commit;
    commit.ok_or_else(|| Error::bug("a change of home has no commit"))
}

/// The remote that was the ledger's home before a move.
pub struct OldHome<'s>(LedgerRemote<'s>);

impl<'s> OldHome<'s> {
    /// Fetches the old home's last writes into the mirror, so that they move too. Returns None if
    /// this clone knows no other home, or with a warning if it cannot reach it.
    pub fn catch_up(switch: &Switch<'s>) -> Option<Self> {
        let url = last_home(switch.store)?;
        if url == switch.remote.git.address().url() {
            return None;
        }
        // An old host that hangs must not use up the time for the move.
        let deadline = switch.deadline.at_most(switch.deadline.left() / 3);
        let reached = LedgerRemote::new(switch.store, &url, Home::Ref)
            .and_then(|old| Mirror::new(switch.store, &old).fetch(&deadline).map(|_| Self(old)));
        reached.inspect_err(|error| warn_of_open_ledger(switch, error)).ok()
    }

    /// Seals the ledger at the old home. A failure is only a warning.
    pub fn seal(&self, switch: &Switch) {
        if let Err(error) = self.try_to_seal(switch) {
            warn_of_open_ledger(switch, &error);
        }
    }

    /// Pushes a commit to the old home that closes its ledger to writes and names the new home.
    fn try_to_seal(&self, switch: &Switch) -> Result<()> {
        let Self(old) = self;
        let Switch { store, deadline, .. } = switch;
        let Some(moved) = store.tip()? else { return Ok(()) };
        let new_home = redact(switch.remote.git.address().url());
        while let Some(tip) = old.fetch(deadline)? {
            // If the old home has the move's own commit, the two URLs are names of one repository.
            if store.objects().contains(Some(tip), moved)? {
                break;
            }
            let commit = change_home(switch, old, tip, &|home| {
                *home = vec![RepositoryName::moved_to(&new_home)];
                format!("seal this ledger, which has moved to {new_home}")
            })?;
            match old.push(commit, Some(tip), deadline) {
                Push::Accepted => {
                    let sealed =
                        format!("the ledger on {} is sealed, and names its new home", old.name());
                    switch.remarks.warn(sealed);
                    break;
                }
                Push::Stale => deadline.check("other writers")?,
                failed => return Err(push_error(failed, old, &switch.author.operation)),
            }
        }
        Ok(())
    }
}

/// Warns that the ledger at the old home could not be sealed.
fn warn_of_open_ledger(switch: &Switch, error: &Error) {
    switch.remarks.warn(format!(
        "the old ledger is not sealed, so a clone that stays there can still write to it: {error}"
    ));
}
