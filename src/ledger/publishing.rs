//! Keeps the branch `forgeplan-docs` at the ledger's latest documents, so that the git host shows
//! them to people who do not have forgeplan.

use super::home::Home;
use super::membership::LedgerChoice;
use super::remote::LedgerRemote;
use super::snapshot::Snapshot;
use super::store::Store;
use super::transport::Transport;
use crate::git::{Address, ObjectId, Push};
use crate::model::{Artifact, web_address};
use crate::plan::ledger_view::LedgerView;

const BRANCH: &str = "forgeplan-docs";

/// Returns the address at which the host shows a document, if the ledger is published.
pub fn link(store: &Store, ledger: &Snapshot, artifact: &Artifact) -> Option<String> {
    let (remote, home) = published_through(store, ledger).filter(|_| !artifact.id().is_task())?;
    let branch = if home == Home::Branch {
        home.ref_name().trim_start_matches("refs/heads/")
    } else {
        BRANCH
    };
    web_address::of_file(Address::resolve(&store.repo, &remote).ok()?.url(), branch, &artifact.path)
}

/// Returns the remote and the ledger's name on it, if the ledger is shared and is to be published.
fn published_through(store: &Store, ledger: &Snapshot) -> Option<(String, Home)> {
    match ledger.meta().settings().publish().then(|| LedgerChoice::load(&store.repo))? {
        LedgerChoice::Shared { remote, home } => Some((remote, home)),
        _ => None,
    }
}

/// Moves the branch forward to the ledger's tip, if the ledger is published. Returns a warning if
/// that failed. It is a push of its own, so that a host that refuses the branch never fails a write.
pub fn move_branch(store: &Store, ledger: &Snapshot) -> Option<String> {
    // A ledger that is kept on a branch is shown by that branch.
    let (remote, home) = published_through(store, ledger).filter(|(_, home)| *home == Home::Ref)?;
    let remote = LedgerRemote::new(store, &remote, home).ok()?;
    let ref_name = format!("refs/heads/{BRANCH}");
    let cause = match remote.git.fast_forward(&ref_name, ledger.tip()?, &store.deadline()) {
        Push::Accepted => return None,
        Push::Stale if is_in_ledger(store, &remote, &ref_name) == Some(true) => return None,
        Push::Stale => format!(
            "it has commits that the ledger lacks; if nobody needs them, run `git push {} --delete {BRANCH}`",
            shell_words::quote(&remote.name())
        ),
        Push::Rejected(failure) | Push::NotSent(failure) | Push::Unanswered(failure) => {
            failure.to_string()
        }
    };
    Some(format!("the write is stored, but the branch {BRANCH} does not show it yet: {cause}"))
}

/// Whether the remote's branch is at a commit of the remote's ledger, as it is if another clone has
/// moved it further. Returns None if the remote does not tell.
fn is_in_ledger(store: &Store, remote: &LedgerRemote, ref_name: &str) -> Option<bool> {
    let deadline = store.deadline();
    let at: ObjectId = *remote.git.list(&[ref_name], &deadline).ok()?.get(ref_name)?;
    store.objects().contains(remote.fetch(&deadline).ok()?, at).ok()
}
