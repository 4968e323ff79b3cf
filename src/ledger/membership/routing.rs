//! Decides which ledger a read or a write goes to, also while the clone has made no choice.

use std::time::Duration;

use super::choice::LedgerChoice;
use super::home_check::remote_at_home;
use crate::git::{ObjectId, checkout};
use crate::ledger::home::{Home, REF};
use crate::ledger::lock::WriteLock;
use crate::ledger::remarks::{LedgerScope, Remarks};
use crate::ledger::remote::LedgerRemote;
use crate::ledger::snapshot::Snapshot;
use crate::ledger::store::Store;
use crate::ledger::transport::{Transport, unreachable};
use crate::model::hint::step;
use crate::model::{Error, ErrorCode, ErrorKind, Result};
use crate::plan::rules::LedgerView;
use crate::sys::Deadline;

/// The ledger that a read or a write goes to.
pub enum Route<'s> {
    Local,
    Shared(LedgerRemote<'s>),
    /// The clone joined the remote's ledger in this very call, so the mirror is current.
    JustJoined(LedgerRemote<'s>),
    /// The local ledger and the remote's have diverged. Only `init --remote` may write; others
    /// report this error.
    Diverged(Error),
}

/// Records that this clone keeps its ledger local.
pub fn keep_local(store: &Store, remarks: &Remarks) -> Result<()> {
    LedgerChoice::Local.record(&WriteLock::take(store, &store.deadline())?)?;
    remarks.wrote_to(LedgerScope::Local);
    Ok(())
}

/// Returns the ledger that this clone follows. If it has made no choice, this joins the team's
/// ledger if a remote has it.
pub fn route<'s>(store: &'s Store, remarks: &Remarks, deadline: &Deadline) -> Result<Route<'s>> {
    let choice = LedgerChoice::current(&store.repo)?;
    if choice.lacks_mark(&store.repo) {
        // The mark only lets us notice a rename of the remote, so a failure here does no harm.
        let _ = WriteLock::take(store, deadline)
            .and_then(|lock| LedgerChoice::current(&store.repo)?.record(&lock));
    }
    match choice {
        LedgerChoice::Local => return Ok(Route::Local),
        LedgerChoice::Shared { remote, home } => {
            return Ok(Route::Shared(LedgerRemote::new(store, &remote, home)?));
        }
        LedgerChoice::Undecided => {}
    }
    let Some((remote, theirs)) = look_for_ledger(store, remarks, deadline)? else {
        return Ok(Route::Local);
    };

    let lock = WriteLock::take(store, deadline)?;
    if LedgerChoice::current(&store.repo)? != LedgerChoice::Undecided {
        drop(lock);
        return route(store, remarks, deadline);
    }
    let ours = store.tip()?;
    if let Some(ours) = ours
        && !store.objects().contains(Some(theirs), ours)?
    {
        let name = remote.name();
        let message = format!("this clone has a local ledger, and {name} has another");
        let fix = step("init").with("remote", &name);
        return Ok(Route::Diverged(Error::new(ErrorCode::LedgerDiverged, message, fix)));
    }
    // The ref moves before the choice is recorded, so that a crash in between leaves a clone that
    // joins again.
    lock.move_ref(REF, ours, theirs)?;
    remote.as_choice().record(&lock)?;
    store.note_fetch();
    Ok(Route::JustJoined(remote))
}

/// Looks for the team's ledger for a clone that has made no choice, and returns its remote and its
/// tip. Returns None if the clone is to go on with a local ledger, with a warning if it has a
/// remote. An unreachable remote is an error unless there is a local ledger already.
fn look_for_ledger<'s>(
    store: &'s Store,
    remarks: &Remarks,
    deadline: &Deadline,
) -> Result<Option<(LedgerRemote<'s>, ObjectId)>> {
    let Some(name) = checkout::default_remote(&store.repo) else { return Ok(None) };
    let has_local_ledger = store.tip()?.is_some();
    let answer = if store.options.offline {
        Err(unreachable(&name, "--offline"))
    } else if has_local_ledger {
        // A local ledger can be used without the remote, so some of the time is kept for that.
        let timeout = (deadline.left() / 2).min(Duration::from_secs(10));
        find_ledger(store, None, &deadline.at_most(timeout))
    } else {
        find_ledger(store, None, deadline)
    };
    match answer {
        Ok(Some(found)) => return Ok(Some(found)),
        Ok(None) => remarks.warn(format!(
            "this ledger is local: share it with `{}`, or keep it so with `{}`",
            step("init").with("remote", name),
            step("init").flag("local")
        )),
        Err(error) if error.code != ErrorCode::RemoteUnreachable => return Err(error),
        Err(error) if has_local_ledger => {
            remarks.warn(format!("{error}; going on with the local ledger"));
        }
        Err(mut error) => {
            error.message += "; it may have the team's ledger";
            return Err(error.kind(ErrorKind::FirstContact).with("first_contact", true));
        }
    }
    Ok(None)
}

/// Asks each remote that may be the team's, other than `except`, and returns the first that has a
/// ledger, with its tip. If that is only a copy, the remote that leads to its home is preferred.
pub fn find_ledger<'s>(
    store: &'s Store,
    except: Option<&str>,
    deadline: &Deadline,
) -> Result<Option<(LedgerRemote<'s>, ObjectId)>> {
    for name in
        checkout::likely_remotes(&store.repo).iter().filter(|name| Some(name.as_str()) != except)
    {
        let remote = LedgerRemote::new(store, name, Home::Ref)?;
        let Some(tip) = remote.fetch(deadline)? else { continue };
        let meta = Snapshot::at(store, Some(tip))?.meta().clone();
        if !meta.is_at_home(&remote.repository_name())
            && let Some(home_remote) = remote_at_home(store, &meta)
            && let Some(tip) = home_remote.fetch(deadline)?
        {
            return Ok(Some((home_remote, tip)));
        }
        return Ok(Some((remote, tip)));
    }
    Ok(None)
}
