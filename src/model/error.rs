//! The one error type. Text, JSON and MCP are all rendered from it.

use std::fmt;

use serde::Serialize;
use serde_json::{Map, Value, json};

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Code {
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

impl Code {
    pub fn exit_status(self) -> u8 {
        use Code::*;
        match self {
            AlreadyHeld | NotHeldByRequester | ClaimLost | NotFound | Conflict | Cycle
            | InvalidTransition | ValidationFailed | CheckFailed | NothingReady | CommandFailed
            | ImportNeeded | Cancelled | InvalidAnswer => 1,
            InvalidInput | NotARepository => 2,
            RemoteUnreachable | RemoteRefused | Busy | OutcomeUnknown | ProviderFailed => 3,
            LedgerRewound
            | LedgerDiverged
            | UnreadableClaim
            | UnreadableArtifact
            | UnsupportedRepository
            | NewerFormat
            | StorageFailed
            | Internal => 4,
        }
    }
}

#[derive(Clone, Debug)]
pub struct Error {
    pub code: Code,
    pub message: String,
    /// The way out: an exact command wherever there is one.
    pub fix: String,
    details: Vec<(&'static str, Value)>,
}

impl Error {
    pub fn new(code: Code, message: impl Into<String>, fix: impl Into<String>) -> Self {
        Self { code, message: message.into(), fix: fix.into(), details: Vec::new() }
    }

    pub fn invalid(message: impl Into<String>) -> Self {
        Self::new(Code::InvalidInput, message, "correct the input and run the command again")
    }

    pub fn internal(cause: impl fmt::Display) -> Self {
        Self::new(Code::Internal, cause.to_string(), "forgeplan doctor")
    }

    /// The disk or the repository failed us while `doing` something.
    pub fn storage(doing: impl fmt::Display, cause: impl fmt::Display) -> Self {
        Self::new(
            Code::StorageFailed,
            format!("could not {doing}: {cause}"),
            "check that the disk has space and the repository is writable, then run the command \
             again; `forgeplan doctor` looks for other causes",
        )
    }

    pub fn fix(self, fix: impl Into<String>) -> Self {
        Self { fix: fix.into(), ..self }
    }

    /// Says where the fault is, ahead of what it is.
    pub fn within(self, place: impl fmt::Display) -> Self {
        Self { message: format!("{place}: {}", self.message), ..self }
    }

    /// Adds a key to the JSON form.
    pub fn with(mut self, key: &'static str, value: impl Serialize) -> Self {
        self.details.push((key, json!(value)));
        self
    }

    pub fn detail(&self, key: &str) -> Option<&Value> {
        self.details.iter().find(|(name, _)| *name == key).map(|(_, value)| value)
    }

    pub fn to_json(&self) -> Value {
        let mut object = Map::new();
        object.insert("error".into(), json!(self.code));
        object.insert("message".into(), json!(self.message));
        object.extend(self.details.iter().map(|(key, value)| (key.to_string(), value.clone())));
        object.insert("_next_action".into(), json!(self.fix));
        Value::Object(object)
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Error {}
