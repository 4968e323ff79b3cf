//! Working files: the copies of the ledger's artifacts under `.forgeplan/`, which people edit. This
//! module refreshes them, finds the edits in them, and merges those into the ledger's version.

mod after_write;
mod backups;
mod base_version;
pub mod closest_version;
pub mod drafts;
pub mod folder;
pub mod ignore;
mod last_seen;
pub mod merge;
pub mod pictures;
mod refresh;
mod unimported;
mod view;
mod workdir;
mod working_file;

pub use self::after_write::{AfterWrite, Rewritten};
pub use self::last_seen::LastSeen;
pub use self::merge::FileEdit;
pub use self::refresh::Refresher;
pub use self::unimported::Unimported;
pub use self::view::WorktreeView;
pub use self::workdir::{RefreshOutcome, Workdir};
pub use self::working_file::WorkingFile;
