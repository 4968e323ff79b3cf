//! The ledger: reading it, writing it, and which one a clone follows. `docs/ledger.md` describes
//! the format and the protocol.

pub mod arrivals;
pub mod checkup;
pub mod covers;
pub mod damage;
mod deletions;
mod folders;
mod history;
pub mod home;
mod index;
mod lock;
mod lookup;
pub mod membership;
pub mod mirror;
pub mod neighbours;
mod read;
mod remarks;
mod remote;
mod snapshot;
mod store;
mod temporary;
pub mod transport;
mod trust;
mod upkeep;
pub mod verify;
pub mod versions;
pub mod write;
pub mod writers;

pub use self::folders::Stored;
pub use self::history::Recorded;
pub use self::home::{Home, REF};
pub use self::membership::Choice;
pub use self::read::{PATIENCE_WITH_A_MIRROR, Reader};
pub use self::remarks::{Remarked, Remarks, Scope};
pub use self::snapshot::Snapshot;
pub use self::store::{Options, Store};
pub use self::transport::{fetch_error, refusal_of_branch};
pub use self::write::{
    Author, Carrying, Change, Decider, Transaction, Writer, Written, may_still_land, read_strictly,
};
