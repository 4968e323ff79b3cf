//! The one write path: decide on a snapshot, check the rules, then compare and swap.

mod batch;
mod change;
mod commit;
mod job;
mod local;
pub(super) mod shared;
mod streak;
mod transaction;
mod writer;

pub use self::batch::may_still_land;
pub use self::change::Change;
pub(super) use self::job::Job;
pub use self::job::Written;
pub use self::transaction::{Author, Transaction};
pub use self::writer::Writer;
