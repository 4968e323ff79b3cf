//! Pure types and rules. Nothing here touches git, the disk or the clock.

#[macro_use]
mod macros;

pub mod artifact;
pub mod bundle;
pub mod claim;
pub mod document;
pub mod error;
pub mod event;
pub mod id;
pub mod kind;
pub mod layout;
pub mod lifecycle;
pub mod link;
pub mod record;
pub mod text;
pub mod time;
pub mod yaml;

pub use artifact::Artifact;
pub use claim::{Agent, Claim, Identity, Slot, Ttl};
pub use document::Document;
pub use error::{Class, Code, Error, Result, Retry, Situation};
pub use event::{Action, Event};
pub use id::Id;
pub use kind::{Depth, Kind};
pub use lifecycle::Status;
pub use link::{Link, Relation};
pub use record::Record;
pub use text::{Note, Tag, Title};
pub use time::{Day, Time};
