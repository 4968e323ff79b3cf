//! What commands share: the caller, a write with its working files, and replies.

pub mod code;
pub mod consult;
mod context;
mod copies;
pub mod filter;
mod follow_up;
pub mod grant;
mod lifecycle;
pub mod location;
pub mod loose;
mod operation;
mod origin;
pub mod paths;
mod portable;
mod reply;
mod reservations;
mod seen;
pub mod standing;
pub mod threads;
mod unimported;
mod view;
mod working_file;
mod write;
mod writing;

pub use self::context::{Caller, Context, Setup};
pub use self::copies::Copies;
pub use self::lifecycle::Gate;
pub use self::operation::Operation;
pub use self::portable::Portable;
pub use self::reply::{Answer, Names, Reply, Warnings, failure_json, json};
pub use self::seen::Seen;
pub use self::unimported::Unimported;
pub use self::working_file::WorkingFile;
pub use self::write::Acting;
pub use self::writing::{Writing, titled};
