//! The only code that knows git2 or runs git. libgit2 does the local work. The system's git
//! fetches, pushes and signs, so that SSH settings and credential helpers apply.

mod address;
pub mod ancestry;
pub mod branches;
pub mod changes;
pub mod checkout;
pub mod code;
pub mod code_remote;
pub mod completeness;
mod config;
pub mod content;
pub mod delivery;
pub mod diff;
mod failure;
pub mod gc;
pub mod history;
mod id;
pub mod identity;
mod libgit2;
mod objects;
pub mod patch;
mod person;
mod plain_settings;
pub mod program;
mod push;
mod refs;
mod remote;
mod repo;
pub mod signing;
pub mod ssh;
mod staging;
pub mod text;
mod tree;
pub mod url;
pub mod worktrees;

pub use self::address::Address;
pub use self::failure::{Cause, Failure};
pub use self::id::ObjectId;
pub use self::libgit2::despite_gc;
pub use self::objects::{Commit, NewCommit, Objects};
pub use self::person::{Person, UNKNOWN_EMAIL};
pub use self::push::{Advertisement, Push};
pub use self::refs::Swap;
pub use self::remote::{Fetch, Have, RefUpdate, Remote};
pub use self::repo::Repo;
pub use self::tree::{Node, NodeKind, Tree};
