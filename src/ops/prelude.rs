//! What every command's file needs.

pub use clap::Args;
pub use schemars::JsonSchema;
pub use serde::{Deserialize, Serialize};

pub use crate::ledger::Change;
pub use crate::model::{Action, Code, Error, Id, Result};
pub use crate::session::{
    Acting, Answer, Context, Copies, Operation, Portable, WorkingFile, Writing,
};
