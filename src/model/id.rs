//! Artifact and claim IDs.

use std::str::FromStr;

use super::hint::step;
use super::text::quoted;
use super::{Error, ErrorCode, Kind, Result};

/// The longest ID that can be claimed with no artifact behind it.
pub const MAX_TICKET_LENGTH: usize = 64;
/// The length of the longest ID. It exceeds a ticket's, since an imported ID may be made from a
/// title.
const MAX_LENGTH: usize = 160;

/// The ID of an artifact or of an outside ticket. Parsing ignores case and the padding of a number,
/// so `prd-57` is `PRD-057`. A git host's issue `#12` is `ISSUE-12`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, derive_more::Display)]
pub enum Id {
    #[display("{}-{_1:03}", _0.prefix())]
    Numbered(Kind, u32),
    /// An outside ticket or an odd imported ID, in upper case.
    Other(Box<str>),
}

impl Id {
    /// Returns the numbered ID at the start of a file or branch name, as in `prd-042-login.md`.
    pub fn leading(name: &str) -> Option<Self> {
        let (id, rest) = Self::split_numbered(name)?;
        (rest.is_empty() || rest.starts_with(['-', '.', '_'])).then_some(id)
    }

    /// Parses an ID from a claim file or a trailer, keeping a task ID that is not in standard form
    /// as an outside ticket. Before there were tasks, `TASK-7` was a ticket, and its claim is still
    /// filed under that spelling.
    pub fn as_spelled(text: &str) -> Result<Self> {
        let id: Self = text.parse()?;
        let spelled = text.trim().to_ascii_uppercase();
        let is_ticket = id.is_task() && id.to_string() != spelled;
        Ok(if is_ticket { Self::Other(spelled.into()) } else { id })
    }

    /// Whether two IDs name the same thing. Unlike `==`, this matches the ticket `TASK-7` with the
    /// task `TASK-007`.
    pub fn means(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Other(text), task) | (task, Self::Other(text)) if task.is_task() => {
                text.parse().is_ok_and(|id: Self| id == *task)
            }
            _ => self == other,
        }
    }

    /// Returns the ticket that a lander claims while it tests.
    pub fn land_queue() -> Self {
        Self::Other("LAND-QUEUE".into())
    }

    pub fn is_task(&self) -> bool {
        matches!(self, Self::Numbered(Kind::Task, _))
    }

    /// Splits a text into the numbered ID that it starts with, and the rest.
    fn split_numbered(text: &str) -> Option<(Self, &str)> {
        let (prefix, rest) = text.split_once('-')?;
        let kind = Kind::ALL.iter().find(|kind| kind.prefix().eq_ignore_ascii_case(prefix))?;
        let (digits, rest) = rest.split_at(rest.bytes().take_while(u8::is_ascii_digit).count());
        Some((Self::Numbered(*kind, digits.parse().ok()?), rest))
    }

    /// Builds the error that says that there is no artifact with this ID.
    pub fn not_found(&self) -> Error {
        Error::new(ErrorCode::NotFound, format!("there is no artifact {self}"), step("list"))
            .with("id", self)
    }

    /// Whether a file name starts with this ID, as the name of this artifact's file does.
    pub fn names_file(&self, name: &str) -> bool {
        match self {
            Self::Numbered(..) => Self::leading(name).as_ref() == Some(self),
            Self::Other(id) => name.split_at_checked(id.len()).is_some_and(|(start, rest)| {
                start.eq_ignore_ascii_case(id) && rest.starts_with(['-', '.', '_'])
            }),
        }
    }
}

impl FromStr for Id {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let text = text.trim();
        if let Some((id, "")) = Self::split_numbered(text) {
            return Ok(id);
        }
        if let Some(Ok(number)) = text.strip_prefix('#').map(str::parse::<u64>) {
            return Ok(Self::Other(format!("ISSUE-{number}").into()));
        }
        let well_formed = text.len() <= MAX_LENGTH
            && text.starts_with(|c: char| c.is_ascii_alphanumeric())
            && text.chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c));
        if !well_formed {
            return Err(Error::invalid(format!(
                "{} is not an ID; an ID looks like PRD-057: up to {MAX_TICKET_LENGTH} letters, \
                 digits, '.', '_' and '-', starting with a letter or digit",
                quoted(text)
            )));
        }
        Ok(Self::Other(text.to_ascii_uppercase().into()))
    }
}

as_text!(Id);
