//! What commands share: the caller, a write with its working files, and replies.

pub mod consult;
mod context;
pub mod copies;
pub mod filter;
pub mod grant;
pub mod lifecycle;
pub mod location;
mod operation;
mod reply;
pub mod writing;

pub use self::context::{Caller, Context, Setup};
pub use self::operation::Operation;
pub use self::reply::{Answer, Names, Reply, Warnings, failure_json, json};
pub use self::writing::Acting;
