//! The only code that knows git2 or runs git. libgit2 does the local work. The system's git
//! fetches, pushes and signs, so that SSH settings and credential helpers apply.

pub mod checkout;
pub mod code;
mod config;
pub mod diff;
mod id;
mod libgit2;
mod objects;
pub mod program;
mod push;
mod refs;
mod remote;
mod repo;
pub mod signing;
pub mod text;
mod tree;
pub mod url;

pub use self::id::ObjectId;
pub use self::libgit2::despite_gc;
pub use self::objects::{Commit, NewCommit, Objects};
pub use self::push::Push;
pub use self::refs::Swap;
pub use self::remote::{Address, Fetch, RefUpdate, Remote};
pub use self::repo::Repo;
pub use self::tree::{Node, NodeKind, Tree};
