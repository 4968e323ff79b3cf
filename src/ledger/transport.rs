//! What the protocol needs from a remote, and the errors that come of it.

use super::home::Home;
use crate::git::{ObjectId, Push};
use crate::model::{Code, Error, Result};
use crate::sys::Deadline;

pub trait Transport {
    /// Fit to show: it has no credentials in it.
    fn name(&self) -> String;

    fn home(&self) -> Home;

    /// Brings the remote's ledger into the object store, and returns its tip. Moves no ref.
    fn fetch(&self, deadline: &Deadline) -> Result<Option<ObjectId>>;

    /// Asks the remote to move its ref to `commit`, only if it is still at `lease`.
    fn push(&self, commit: ObjectId, lease: Option<ObjectId>, deadline: &Deadline) -> Push;
}

/// The error to report when a push has failed, and a fetch shows that the remote has not moved.
pub fn push_error(push: Push, remote: &dyn Transport, operation: &str) -> Error {
    let words = match push {
        Push::Unanswered(words) => return outcome_unknown(remote, operation, &words),
        Push::Rejected(words) | Push::NotSent(words) => words,
        Push::Accepted | Push::Stale => "it shows one tip to fetch and another to push".into(),
    };
    let name = remote.name();
    let ref_name = remote.home().ref_name();
    let fix = match remote.home() {
        _ if Push::blames_lock_file(&words, ref_name) => format!(
            "run the command again; if the lock is still there, delete {ref_name}.lock in the \
             remote repository"
        ),
        Home::Ref => format!(
            "check that you may push; if the host takes only branches: forgeplan init --remote \
             {name} --branch"
        ),
        Home::Branch => {
            "check that you may push to the branch `forgeplan`, then: forgeplan doctor".into()
        }
    };
    Error::new(Code::RemoteRefused, format!("{name} refused the push to {ref_name}: {words}"), fix)
}

pub fn unreachable(remote: &str, words: &str) -> Error {
    Error::new(
        Code::RemoteUnreachable,
        format!("cannot reach {remote}: {words}"),
        "run the command again when the remote answers; reads also take --offline",
    )
}

pub fn outcome_unknown(remote: &dyn Transport, operation: &str, words: &str) -> Error {
    Error::new(
        Code::OutcomeUnknown,
        format!("the push to {} got no answer, and may still land ({words})", remote.name()),
        format!("forgeplan log --operation {operation}"),
    )
    .with("operation_id", operation)
}
