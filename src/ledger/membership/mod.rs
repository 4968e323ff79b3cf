//! Decides and changes which ledger a clone follows: its own, or a remote's.

mod choice;
mod choose;
mod copy;
pub mod join;
mod moving;
mod reauthor;
pub mod recover;
mod switch;

pub use self::choice::LedgerChoice;
pub use self::choose::keep_local;
pub(super) use self::choose::{Route, route};
pub(super) use self::copy::check_at_home;
pub use self::switch::{Followed, dropped_claims};
