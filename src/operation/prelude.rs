//! Re-exports the types and macros that nearly every command uses.

pub use clap::Args;
pub use schemars::JsonSchema;
pub use serde::{Deserialize, Serialize};

pub use super::context::{Context, Invocation};
pub use super::definition::{About, Effect, IdCandidates, Operation, Toolset};
pub use super::ledger_edit::LedgerEdit;
pub use super::reply::Answer;
pub use super::write::{ActorArgs, PortableWrite};
pub use crate::ledger::Change;
pub use crate::model::hint::{prose, step};
pub use crate::model::text::count;
pub use crate::model::{Action, CommitId, Error, ErrorCode, Hint, Id, Result};
pub use crate::plan::rules::LedgerView;
pub(crate) use crate::terminal::{Render, Styled, TextOutput, Tone, cell, renders, say};
pub use crate::working_files::{Refresher, WorkingFile};
