//! The frame that every command is built on: the `Operation` trait, the context that a command runs
//! in, its way to write to the ledger, and its reply.

pub mod context;
pub mod definition;
pub mod input;
pub mod ledger_edit;
pub mod prelude;
pub mod reply;
pub mod secret_guard;
pub mod write;
