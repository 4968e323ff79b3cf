//! The one error type. Text, JSON and MCP are all rendered from it.

use std::fmt;
use std::sync::Arc;

use serde::Serialize;
use serde_json::{Map, Value, json};

use super::hint::{Hint, prose, step};
use crate::sys::{LockError, TimedOut};

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// The parsed contents of a ledger file, or the reason why it is broken. A broken file is data to
/// report, and not an `Error`.
pub type Readable<T> = Result<T, String>;

/// The category of an error. JSON output shows it, and it determines the exit status.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, serde::Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ErrorCode {
    AlreadyHeld,
    NotHeldByRequester,
    ClaimLost,
    NotFound,
    Conflict,
    Cycle,
    InvalidTransition,
    ValidationFailed,
    /// `health`, `audit`, `verify` or `doctor` found what it was asked to look for.
    CheckFailed,
    NothingReady,
    /// The command that `run` started failed. Its exit code is passed on.
    CommandFailed,
    ImportNeeded,
    Cancelled,
    InvalidAnswer,

    InvalidInput,
    NotARepository,

    RemoteUnreachable,
    RemoteRefused,
    Busy,
    OutcomeUnknown,
    ProviderFailed,

    LedgerRewound,
    LedgerDiverged,
    UnreadableClaim,
    UnreadableArtifact,
    UnsupportedRepository,
    NewerFormat,
    StorageFailed,

    /// A bug in forgeplan.
    Internal,
}

/// A group of error codes, by whose fault the error is. The number is the exit status.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ErrorClass {
    /// The question was fine, and the answer is no.
    Refusal = 1,
    Input = 2,
    /// The remote, a provider or a competing writer prevented the command.
    Outside = 3,
    /// The ledger, the repository or forgeplan itself needs repair.
    Damage = 4,
}

impl ErrorCode {
    /// Returns the group that this code belongs to, which determines the exit status.
    pub fn class(self) -> ErrorClass {
        use ErrorCode::*;
        match self {
            AlreadyHeld | NotHeldByRequester | ClaimLost | NotFound | Conflict | Cycle
            | InvalidTransition | ValidationFailed | CheckFailed | NothingReady | CommandFailed
            | ImportNeeded | Cancelled | InvalidAnswer => ErrorClass::Refusal,
            InvalidInput | NotARepository => ErrorClass::Input,
            RemoteUnreachable | RemoteRefused | Busy | OutcomeUnknown | ProviderFailed => {
                ErrorClass::Outside
            }
            LedgerRewound
            | LedgerDiverged
            | UnreadableClaim
            | UnreadableArtifact
            | UnsupportedRepository
            | NewerFormat
            | StorageFailed
            | Internal => ErrorClass::Damage,
        }
    }

    pub fn exit_status(self) -> u8 {
        self.class() as u8
    }

    /// Returns the retry advice that an error with this code starts with.
    fn default_retry(self) -> Retry {
        match self {
            Self::AlreadyHeld | Self::NothingReady | Self::RemoteUnreachable | Self::Busy => {
                Retry::MayHelp
            }
            Self::OutcomeUnknown => Retry::MayRepeat,
            _ => Retry::Useless,
        }
    }
}

/// What would come of running the same command again, with nothing else changed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Retry {
    /// Nothing was written, and the obstacle may pass.
    MayHelp,
    /// The first try may have landed, so a second could do the same thing twice.
    MayRepeat,
    Useless,
}

/// Why the disk refused a write.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DiskFault {
    Full,
    NotWritable,
}

/// A specific cause that a caller may act on, where the error's code is too coarse.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ErrorKind {
    /// The remote has never answered this clone, which could start a local ledger instead.
    FirstContact,
    /// A write to a shared ledger was asked for with `--offline`.
    Offline,
    /// The program that `run` was given cannot be started, for any work.
    ProgramCannotStart,
    /// The commit could not be signed, which no newer tip would change.
    SignerFailed,
    /// The remote answered, but what it sent could not be stored.
    CannotStoreFetch,
    /// The remote has a ref to something that it has lost.
    RemoteLostObjects,
    /// The remote cannot move several refs as one.
    NoAtomicPush,
    /// A branch that was to move with the ledger is no longer where it was.
    BranchMoved,
    /// The write would change a text that approvals have accepted.
    Amendment,
    /// An earlier try at the same action was stored.
    StoredAlready,
}

/// A failure, with its code, its message and a suggested fix.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    pub code: ErrorCode,
    pub message: String,
    /// The suggested fix, with an exact command wherever there is one. If it is empty, a front end
    /// points to its help.
    pub fix: Hint,
    pub retry: Retry,
    pub kind: Option<ErrorKind>,
    /// The extra keys of the JSON form.
    details: Vec<(&'static str, Value)>,
    #[source]
    cause: Option<Arc<dyn std::error::Error + Send + Sync>>,
}

impl Error {
    /// Creates an error, with the retry advice that is usual for its code.
    pub fn new(code: ErrorCode, message: impl Into<String>, fix: impl Into<Hint>) -> Self {
        Self {
            code,
            message: message.into(),
            fix: fix.into(),
            retry: code.default_retry(),
            kind: None,
            details: Vec::new(),
            cause: None,
        }
    }

    /// Builds the refusal of an `action` that a command under `run` may not take.
    pub fn only_for_a_person(action: &str) -> Self {
        let message = format!("a command under `run` cannot {action}; only a person can");
        let fix = prose("go on without that, or ask a person: ")
            .step("release")
            .on("<id>")
            .with("hold", "<question>");
        Self::new(ErrorCode::ValidationFailed, message, fix)
    }

    /// Builds an error about invalid input, with no suggested fix.
    pub fn invalid(message: impl Into<String>) -> Self {
        Self::new(ErrorCode::InvalidInput, message, Hint::default())
    }

    /// Builds the error for a file that the user named, and that could not be read or written.
    pub fn unusable_file(doing: impl fmt::Display, cause: std::io::Error) -> Self {
        let error = Self::invalid(format!("cannot {doing}: {cause}"));
        error.fix("check the path and its permissions").caused_by(cause)
    }

    /// Builds an error that reports a bug in forgeplan.
    pub fn bug(message: impl Into<String>) -> Self {
        Self::new(ErrorCode::Internal, message, step("doctor"))
    }

    /// Wraps an unexpected error from a library as a bug in forgeplan.
    pub fn internal(cause: impl std::error::Error + Send + Sync + 'static) -> Self {
        Self::bug(format!("an unexpected failure: {cause}")).caused_by(cause)
    }

    /// Builds the error for an I/O failure on one of the repository's files. `doing` completes the
    /// words "could not".
    pub fn storage(doing: impl fmt::Display, cause: std::io::Error) -> Self {
        use std::io::ErrorKind::*;
        let fault = match cause.kind() {
            StorageFull | QuotaExceeded => Some(DiskFault::Full),
            PermissionDenied | ReadOnlyFilesystem => Some(DiskFault::NotWritable),
            _ => None,
        };
        Self::storage_failed(format!("could not {doing}: {cause}")).on_disk(fault).caused_by(cause)
    }

    pub fn storage_failed(message: String) -> Self {
        let fix = prose("fix that and run the command again; `").step("doctor");
        Self::new(ErrorCode::StorageFailed, message, fix.prose("` looks for causes"))
    }

    /// Replaces the fix with advice about the disk, if there was a disk fault.
    pub fn on_disk(self, fault: Option<DiskFault>) -> Self {
        match fault {
            Some(DiskFault::Full) => {
                self.fix("check that the disk has space, then run the command again")
            }
            Some(DiskFault::NotWritable) => {
                self.fix("check that you may write to the repository, then run the command again; in an agent's sandbox, use forgeplan's MCP tools instead")
            }
            None => self,
        }
    }

    /// Whether nothing was written only because the remote was unreachable, or `--offline` was
    /// given.
    pub fn needs_remote(&self) -> bool {
        self.code == ErrorCode::RemoteUnreachable || self.kind == Some(ErrorKind::Offline)
    }

    pub fn caused_by(self, cause: impl std::error::Error + Send + Sync + 'static) -> Self {
        Self { cause: Some(Arc::new(cause)), ..self }
    }

    /// Returns the cause, if it has this type.
    pub fn cause<T: std::error::Error + 'static>(&self) -> Option<&T> {
        self.cause.as_deref()?.downcast_ref()
    }

    pub fn retry(self, retry: Retry) -> Self {
        Self { retry, ..self }
    }

    pub fn kind(self, kind: ErrorKind) -> Self {
        Self { kind: Some(kind), ..self }
    }

    pub fn fix(self, fix: impl Into<Hint>) -> Self {
        Self { fix: fix.into(), ..self }
    }

    /// Sets the fix, unless the error already has one.
    pub fn or_fix(self, fix: impl FnOnce() -> Hint) -> Self {
        if self.fix.is_empty() { self.fix(fix()) } else { self }
    }

    /// Prefixes the message with the place of the fault, such as a path or a line.
    pub fn within(self, place: impl fmt::Display) -> Self {
        Self { message: format!("{place}: {}", self.message), ..self }
    }

    /// Adds a key to the JSON form.
    pub fn with(mut self, key: &'static str, value: impl Serialize) -> Self {
        self.details.push((key, json!(value)));
        self
    }

    /// Returns a value that `with` added. It is for display only: to act on an error, use its
    /// `code`, `retry` and `kind`.
    pub fn detail(&self, key: &str) -> Option<&Value> {
        self.details.iter().find(|(name, _)| *name == key).map(|(_, value)| value)
    }

    /// Returns the error as `--json` and MCP show it.
    pub fn to_json(&self) -> Value {
        let mut object = Map::new();
        object.insert("error".into(), json!(self.code));
        object.insert("message".into(), json!(self.message));
        object.extend(self.details.iter().map(|(key, value)| (key.to_string(), value.clone())));
        object.insert("retry".into(), json!(self.retry));
        object.insert("_next_action".into(), json!(self.fix));
        Value::Object(object)
    }
}

impl From<TimedOut> for Error {
    fn from(timed_out: TimedOut) -> Self {
        let fix = match timed_out.stopped_process {
            Some(process) => format!("kill -CONT {process}"),
            None => "run the command again, if need be with a longer --timeout".into(),
        };
        Self::new(ErrorCode::Busy, format!("{timed_out}; nothing was written"), fix)
    }
}

impl From<LockError> for Error {
    fn from(error: LockError) -> Self {
        match error {
            LockError::TimedOut(timed_out) => timed_out.into(),
            LockError::Failed { path, source } => {
                Self::storage(format_args!("lock {}", path.display()), source)
            }
        }
    }
}
