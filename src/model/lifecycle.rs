//! The statuses of an artifact, and the legal transitions between them.

use super::hint::step;
use super::{Error, ErrorCode, Id, MaybeKnown, Result};

keywords! {
    /// Where a document stands in its lifecycle.
    pub enum Status("status") {
        Draft = "draft" | "proposed",
        Active = "active" | "accepted" | "approved",
        Stale = "stale",
        Superseded = "superseded",
        Deprecated = "deprecated" | "rejected",
    }
}

impl Status {
    /// Whether the status is superseded or deprecated, which the manual calls retired.
    pub fn is_terminal(self) -> bool {
        matches!(self, Self::Superseded | Self::Deprecated)
    }

    /// Whether the status is active or stale, so that people may be acting on the artifact.
    pub fn is_in_force(self) -> bool {
        matches!(self, Self::Active | Self::Stale)
    }

    /// Refuses a transition from this status to `to` that the lifecycle does not allow.
    pub fn check_move(self, to: Self, id: &Id) -> Result<()> {
        use Status::*;
        if matches!(
            (self, to),
            (Draft | Stale, Active | Deprecated)
                | (Active, Stale | Deprecated)
                | (Active | Stale, Superseded)
        ) {
            return Ok(());
        }
        let fix = match self {
            Draft => step("deprecate").on(id).with("reason", "<why>"),
            Deprecated => step("reopen").on(id).with("reason", "<why>"),
            Superseded => step("restore").on(id),
            _ => step("new").on("<kind>").on("<title>").with("parent", id),
        };
        let message = format!("{id} is {self} and cannot become {to}");
        Err(Error::new(ErrorCode::InvalidTransition, message, fix)
            .with("id", id)
            .with("status", self))
    }
}

/// An unknown status is neither retired nor in force, and cannot be changed.
impl MaybeKnown<Status> {
    pub fn is_terminal(&self) -> bool {
        self.known().is_some_and(Status::is_terminal)
    }

    pub fn is_in_force(&self) -> bool {
        self.known().is_some_and(Status::is_in_force)
    }

    /// Refuses a transition that the lifecycle does not allow, and any from an unknown status.
    pub fn check_move(&self, to: Status, id: &Id) -> Result<()> {
        let Some(from) = self.known() else {
            let message =
                format!("{id} is {self}, which is a status that this forgeplan does not know");
            return Err(Error::new(ErrorCode::NewerFormat, message, "install a newer forgeplan")
                .with("id", id));
        };
        from.check_move(to, id)
    }
}

/// A status as people name it, with `rejected` as a name of its own. `Status` alone does not tell a
/// rejection from any other deprecation.
#[derive(Clone, Copy, Debug, PartialEq, derive_more::Display)]
#[display("{}", if *is_rejected { "rejected" } else { status.name() })]
pub struct NamedStatus {
    pub status: Status,
    pub is_rejected: bool,
}

impl NamedStatus {
    pub const REJECTED: Self = Self { status: Status::Deprecated, is_rejected: true };
}

impl From<Status> for NamedStatus {
    fn from(status: Status) -> Self {
        Self { status, is_rejected: false }
    }
}

impl std::str::FromStr for NamedStatus {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        Ok(Self {
            status: text.parse()?,
            is_rejected: text.trim().eq_ignore_ascii_case("rejected"),
        })
    }
}

as_text!(NamedStatus, { "enum": ["draft", "active", "stale", "superseded", "deprecated", "rejected"] });
