//! The ledger: reading it, writing it, and which one a clone follows. `docs/ledger.md` describes
//! the format and the protocol.

pub mod arrivals;
pub mod checkup;
pub mod damage;
mod deletions;
mod folders;
mod history;
pub mod home;
mod index;
mod lock;
mod lookup;
mod maintenance;
pub mod membership;
pub mod mirror;
pub mod partial_catalog;
pub mod path_claims;
pub mod publishing;
mod read;
mod remarks;
mod remote;
mod snapshot;
mod store;
mod temporary_refs;
pub mod text_writers;
pub mod transport;
mod trust_cache;
pub mod verify;
pub mod versions;
pub mod write;

pub use self::folders::StoredArtifact;
pub use self::history::RecordedEvent;
pub use self::home::{Home, REF};
pub use self::membership::LedgerChoice;
pub use self::read::{LedgerReader, SILENCE_TIMEOUT_WITH_MIRROR};
pub use self::remarks::{CollectedRemarks, LedgerScope, Remarks};
pub use self::snapshot::Snapshot;
pub use self::store::{Options, Store};
pub use self::transport::{fetch_error, refusal_of_branch};
pub use self::write::{
    Author, BatchOptions, Change, Decider, LedgerWriter, Transaction, WriteResult, may_still_land,
    read_strictly,
};
