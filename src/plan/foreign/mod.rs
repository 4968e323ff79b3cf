//! Records that other tools keep, read into one shape and then fitted into a ledger.

pub mod adr;
pub mod backlog;
pub mod beads;
mod facts;
mod fields;
mod fit;
mod markdown;
mod record;
mod status;

pub use self::fit::{Fitted, fit};
pub use self::markdown::is_markdown;
pub use self::record::{Guess, LeftOut, Reading, SourceFile};
