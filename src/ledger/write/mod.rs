//! The one write path: it decides on a snapshot, checks the rules, and then moves the ref by
//! compare-and-swap.

mod batch;
mod change;
mod commit;
mod contention;
mod fairness;
mod in_doubt;
mod job;
mod local;
mod local_queue;
pub(super) mod offers;
mod push_turn;
mod request;
mod retry;
mod settle;
pub mod shared;
mod statement;
mod transaction;
mod writer;

pub use self::change::Change;
pub(super) use self::contention::forget_last_seen_offers;
pub use self::in_doubt::may_still_land;
pub use self::job::{BatchOptions, Job, WriteResult};
pub use self::request::{Decider, read_strictly};
pub use self::transaction::{Author, Transaction};
pub use self::writer::LedgerWriter;
