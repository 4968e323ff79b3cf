//! Tells the team's ledger from a copy of it, such as a fork has. The ledger names the repository
//! that is its home.

use crate::ledger::home::Home;
use crate::ledger::remote::LedgerRemote;
use crate::ledger::store::Store;
use crate::ledger::transport::Transport;
use crate::model::hint::{prose, step};
use crate::model::text::joined;
use crate::model::{Error, ErrorCode, Meta, Result};

/// The state file with the URL at which this clone last found the ledger's home. `git remote
/// set-url` leaves no other trace of it.
const LAST_HOME: &str = "home_url";

/// Returns the URL at which this clone last found the ledger's home.
pub fn last_home(store: &Store) -> Option<String> {
    String::from_utf8(store.state().read(LAST_HOME)?).ok()
}

/// Remembers the remote's URL as that of the ledger's home.
fn note_home(store: &Store, remote: &LedgerRemote) {
    let url = remote.git.address().url();
    if last_home(store).as_deref() != Some(url) {
        // If this fails, a later move still works, but cannot seal the old ledger.
        let _ = store.state().write(LAST_HOME, url.as_bytes());
    }
}

/// Returns the remote of this clone's that leads to the ledger's home, if there is one.
pub fn remote_at_home<'s>(store: &'s Store, meta: &Meta) -> Option<LedgerRemote<'s>> {
    let names = store.repo.config().remotes();
    let mut remotes =
        names.iter().filter_map(|name| LedgerRemote::new(store, name, Home::Ref).ok());
    remotes.find(|remote| meta.is_at_home(&remote.repository_name()))
}

/// Fails if the remote has only a copy of the ledger, since the team would never see what is
/// written there. Otherwise it remembers the remote's URL as the home's.
pub fn check_at_home(store: &Store, remote: &LedgerRemote, meta: &Meta) -> Result<()> {
    if meta.is_at_home(&remote.repository_name()) {
        note_home(store, remote);
        return Ok(());
    }
    let name = remote.name();
    let home = joined(&meta.home, " or ");
    let message = format!(
        "{name} ({}) has only a copy of the ledger, whose home is {home}",
        remote.repository_name()
    );
    let fix = match remote_at_home(store, meta) {
        Some(home_remote) => step("init").with("remote", home_remote.name()).flag("force"),
        None => prose(format!("add {home} as a remote, and join that with `"))
            .step("init")
            .with("remote", "NAME")
            .flag("force")
            .prose(format!("`; or, if {name} is the same repository or its successor: "))
            .step("init")
            .with("remote", &name)
            .flag("here"),
    };
    Err(Error::new(ErrorCode::LedgerDiverged, message, fix))
}
