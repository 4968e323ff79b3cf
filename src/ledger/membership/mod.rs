//! Which ledger a clone follows: its own, or a remote's.

mod choice;
mod choose;
pub mod join;
pub mod recover;
mod switch;

pub use self::choice::Choice;
pub use self::choose::keep_local;
pub(super) use self::choose::{Route, route};
pub use self::switch::dropped_claims;
