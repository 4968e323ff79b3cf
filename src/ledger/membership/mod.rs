//! Decides and changes which ledger a clone follows: its own, or a remote's.

mod choice;
mod home_check;
pub mod join;
mod moving;
mod reauthor;
pub mod recover;
mod routing;
mod switch;

pub use self::choice::LedgerChoice;
pub(super) use self::home_check::check_at_home;
pub use self::routing::keep_local;
pub(super) use self::routing::{Route, route};
pub use self::switch::{Followed, dropped_claims};
