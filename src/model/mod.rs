//! Pure types and rules. Nothing here touches git, the disk or the clock.

#[macro_use]
mod macros;

mod agent;
pub mod artifact;
pub mod bundle;
pub mod claim;
mod commit;
pub mod document;
pub mod draft;
pub mod error;
pub mod event;
pub mod header_warnings;
pub mod hint;
pub mod id;
pub mod kind;
pub mod layout;
pub mod lifecycle;
pub mod link;
mod maybe_known;
pub mod meta;
pub mod person;
pub mod picture;
pub mod record;
pub mod removed_words;
pub mod repository_name;
pub mod settings;
pub mod ssh_key;
pub mod statement;
pub mod text;
pub mod thread;
pub mod time;
pub mod usage;
pub mod web_address;
pub mod work;
pub mod yaml;

pub use self::agent::{Agent, Identity};
pub use self::artifact::Artifact;
pub use self::claim::{Claim, Slot, Ttl};
pub use self::commit::CommitId;
pub use self::document::Document;
pub use self::error::{
    DiskFault, Error, ErrorClass, ErrorCode, ErrorKind, Readable, Result, Retry,
};
pub use self::event::{Action, Event};
pub use self::hint::Hint;
pub use self::id::Id;
pub use self::kind::{Depth, Kind};
pub use self::lifecycle::{NamedStatus, Status};
pub use self::link::{Link, Relation};
pub use self::maybe_known::MaybeKnown;
pub use self::meta::{Format, Meta};
pub use self::person::Person;
pub use self::record::Record;
pub use self::settings::Settings;
pub use self::text::{Note, Tag, Title};
pub use self::time::{Day, Time};
