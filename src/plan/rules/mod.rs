//! What makes a ledger commit legal. Every commit is checked here before it is published, and
//! again by `verify`.
//!
//! A commit is judged by the format, features and settings of its parent. So a rule never becomes
//! stricter unless a new format or feature says so, and old history stays legal.

#[macro_use]
mod proposed_commit;

mod artifacts;
mod claims;
mod decisions;
mod judge;
mod meta;
mod powers;
mod threads;
mod work;

#[cfg(test)]
mod tests;

pub use self::judge::faults;
pub use self::proposed_commit::{FileChange, ProposedCommit};
pub use super::ledger_view::LedgerView;
