//! What every command's file needs.

pub use clap::Args;
pub use schemars::JsonSchema;
pub use serde::{Deserialize, Serialize};

pub use super::context::{Context, Setup};
pub use super::definition::{About, Among, Effect, Operation, Toolset};
pub use super::ledger_edit::Writing;
pub use super::reply::Answer;
pub use super::write::{Acting, Portable};
pub use crate::ledger::Change;
pub use crate::model::hint::{prose, step};
pub use crate::model::text::count;
pub use crate::model::{Action, Code, CommitId, Error, Hint, Id, Result};
pub use crate::plan::rules::LedgerView;
pub(crate) use crate::terminal::{Page, Render, Styled, Tone, cell, renders, say};
pub use crate::working_files::{Copies, WorkingFile};
