//! What the write protocol needs from a remote, and the errors that its failures become.

use super::home::{Home, OFFER_REFS};
use crate::git::{Advertisement, Cause, GitFailure, ObjectId, Push, RefUpdate};
use crate::model::hint::{Hint, prose, step};
use crate::model::{Error, ErrorCode, ErrorKind, Result, Retry};
use crate::sys::Deadline;

/// A remote that keeps a ledger. The simulation has one of its own, in place of git's.
pub trait Transport {
    /// Returns the remote's name or URL for messages, without any credentials.
    fn name(&self) -> String;

    /// Returns the name under which the remote keeps the ledger.
    fn home(&self) -> Home;

    /// Fetches the remote's ledger into the object store, with the offers if they are `wanted`. It
    /// does not move the mirror.
    fn bring(&self, wanted: Wanted, deadline: &Deadline) -> Result<Fetched>;

    /// Asks the remote to make all of the updates, or none.
    fn send(&self, updates: &[RefUpdate], deadline: &Deadline) -> (Push, Advertisement);

    /// Fetches the remote's ledger into the object store, and returns its tip.
    fn fetch(&self, deadline: &Deadline) -> Result<Option<ObjectId>> {
        Ok(self.bring(Wanted::Ledger, deadline)?.tip)
    }

    /// Asks the remote to move its ref to `commit`, only if it is still at `lease`.
    fn push(&self, commit: ObjectId, lease: Option<ObjectId>, deadline: &Deadline) -> Push {
        let update = RefUpdate { name: self.home().ref_name(), commit: Some(commit), lease };
        self.send(&[update], deadline).0
    }
}

/// What a fetch asks for.
#[derive(Clone, Copy, PartialEq)]
pub enum Wanted {
    Ledger,
    LedgerAndOffers,
}

/// What a fetch brought. The remote reads its refs one by one, so the offers may be a moment newer
/// than the tip.
pub struct Fetched {
    pub tip: Option<ObjectId>,
    /// The remote's offers. None if they were not wanted, or one of them could not be fetched.
    pub offers: Option<Vec<OfferRef>>,
}

/// An offer's ref on the remote, and the commit that it points at.
#[derive(Clone, Debug, PartialEq)]
pub struct OfferRef {
    pub name: String,
    pub id: ObjectId,
}

impl OfferRef {
    pub fn new(operation: &str, id: ObjectId) -> Self {
        Self { name: format!("{OFFER_REFS}{operation}"), id }
    }

    /// Returns the ID of the operation that is offered.
    pub fn operation(&self) -> &str {
        self.name.strip_prefix(OFFER_REFS).unwrap_or(&self.name)
    }

    /// Returns the update that creates this ref, which must not exist yet.
    pub fn creation(&self) -> RefUpdate<'_> {
        RefUpdate { name: &self.name, commit: Some(self.id), lease: None }
    }

    /// Returns the update that deletes this ref, only if it still points at this commit.
    pub fn deletion(&self) -> RefUpdate<'_> {
        RefUpdate { name: &self.name, commit: None, lease: Some(self.id) }
    }
}

/// Returns the error to report when a push has failed, and a fetch shows that the remote has not
/// moved.
pub fn push_error(push: Push, remote: &dyn Transport, operation: &str) -> Error {
    let failure = match push {
        Push::Unanswered(failure) => return outcome_unknown(remote, operation, &failure.message),
        Push::Rejected(failure) | Push::NotSent(failure) => failure,
        Push::Accepted | Push::Stale => GitFailure::from_message(
            "the remote reports different tips for fetch and for push".into(),
        ),
    };
    let name = remote.name();
    let fix = match remote.home() {
        Home::Ref => prose("check that you may push; if the host takes only branches: ")
            .then(step("init").with("remote", &name).flag("branch")),
        Home::Branch => {
            prose("check that you may push to the branch `forgeplan`, then: ").step("doctor")
        }
    };
    refusal(failure, &name, remote.home().ref_name(), fix)
}

/// Returns the error for a refused push to a branch of the code.
pub fn refusal_of_branch(failure: GitFailure, remote: &str, branch: &str) -> Error {
    refusal(failure, remote, branch, prose("check that you may push to that branch"))
}

/// Returns the error for a push to `ref_name` that the remote `name` refused. `otherwise` is the
/// fix for a cause that has none of its own.
fn refusal(failure: GitFailure, name: &str, ref_name: &str, otherwise: Hint) -> Error {
    let refused = format!("{name} refused the push to {ref_name}");
    let what = match failure.cause {
        Cause::LostObjects => return lost_objects(name, &failure),
        Cause::PushingIsOff => format!("pushing to {name} is turned off in this clone"),
        Cause::RateLimit => format!("{name} is limiting our pushes"),
        Cause::TooLarge => format!("{refused}, as too large"),
        Cause::Disk => format!("{name} could not store the push"),
        _ => refused,
    };
    let fix = match failure.cause {
        Cause::PushingIsOff => {
            prose(format!("write from another clone, or: git config --unset remote.{name}.pushurl"))
        }
        Cause::OldHook => {
            prose("update the forgeplan that the server's hook runs, then run the command again")
        }
        Cause::RateLimit => prose(WAIT_FOR_THE_LIMIT),
        Cause::TooLarge => prose("write less at a time, or ask the host to raise its limit"),
        Cause::Disk => prose("free some space on the remote, or make it writable"),
        Cause::LockFile => prose("run the command again; if the remote's lock file is still ")
            .prose("there, delete it, which `")
            .then(step("doctor").flag("fix"))
            .prose("` does for a remote on this disk"),
        _ => otherwise,
    };
    let retry = if failure.cause == Cause::RateLimit { Retry::MayHelp } else { Retry::Useless };
    let error =
        Error::new(ErrorCode::RemoteRefused, format!("{what}: {failure}"), fix).retry(retry);
    let error =
        if failure.cause == Cause::NotAtomic { error.kind(ErrorKind::NoAtomicPush) } else { error };
    error.caused_by(failure)
}

const WAIT_FOR_THE_LIMIT: &str = "wait a minute, and run the command again";

/// Returns the error for a fetch that failed, with a fix that suits its cause.
pub fn fetch_error(failure: &GitFailure, remote: &str) -> Error {
    match failure.cause {
        Cause::Credentials => {
            let message = format!("{remote} did not accept our credentials: {failure}");
            let fix = format!("git ls-remote {}", shell_words::quote(remote));
            Error::new(ErrorCode::RemoteUnreachable, message, fix).retry(Retry::Useless)
        }
        Cause::RateLimit => {
            let message = format!("{remote} is limiting our requests: {failure}");
            Error::new(ErrorCode::RemoteUnreachable, message, WAIT_FOR_THE_LIMIT)
        }
        Cause::Disk | Cause::LockFile => Error::storage_failed(format!(
            "this clone could not store what {remote} sent: {failure}"
        ))
        .on_disk(failure.disk_fault())
        .kind(ErrorKind::CannotStoreFetch),
        Cause::LostObjects => lost_objects(remote, failure),
        Cause::TooSlow => Error::new(
            ErrorCode::RemoteUnreachable,
            format!("{remote} was still sending the ledger when the time ran out"),
            "run the command again with more time, such as --timeout 600",
        )
        .retry(Retry::Useless),
        _ => unreachable(remote, &failure.message),
    }
}

/// Returns the error for a remote that has lost some of its objects.
fn lost_objects(remote: &str, failure: &GitFailure) -> Error {
    let message = format!("{remote} has lost some of its objects: {failure}");
    Error::new(ErrorCode::LedgerRewound, message, step("sync").flag("restore"))
        .kind(ErrorKind::RemoteLostObjects)
}

/// Returns the error for a remote that could not be reached. `words` say why.
pub fn unreachable(remote: &str, words: &str) -> Error {
    Error::new(
        ErrorCode::RemoteUnreachable,
        format!("cannot reach {remote}: {words}"),
        "run the command again when the remote answers",
    )
}

/// Returns the error for a write that may or may not land. `words` say why there was no answer.
pub fn outcome_unknown(remote: &dyn Transport, operation: &str, words: &str) -> Error {
    Error::new(
        ErrorCode::OutcomeUnknown,
        format!("the push to {} got no answer, and may still land ({words})", remote.name()),
        step("log").with("operation", operation),
    )
    .with("operation_id", operation)
}

/// Returns the error for a code branch that moved before the push that was to update it with the
/// ledger.
pub fn branch_moved() -> Error {
    Error::new(
        ErrorCode::Conflict,
        "a code branch moved on the remote before the push",
        "run the command again",
    )
    .kind(ErrorKind::BranchMoved)
}

/// Returns the error for a write that another clone decided and pushed on our behalf, if it stored
/// other changes than we would have.
pub fn decided_otherwise(operation: &str) -> Error {
    Error::new(
        ErrorCode::OutcomeUnknown,
        "another clone made this write for us, and stored something other than this forgeplan would have",
        step("log").flag("patch").with("operation", operation),
    )
    .with("operation_id", operation)
}

/// Returns the error for a clone whose config names a remote where nobody has published a ledger.
pub fn no_ledger(remote: &dyn Transport) -> Error {
    let name = remote.name();
    let fix = step("init").with("remote", &name);
    Error::new(
        ErrorCode::LedgerDiverged,
        format!("this clone is set to use {name}, which has no ledger"),
        fix,
    )
}
