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

pub use self::after_write::{FollowUp, Rewritten};
pub use self::last_seen::Seen;
pub use self::merge::Edit;
pub use self::refresh::Copies;
pub use self::unimported::Unimported;
pub use self::view::View;
pub use self::workdir::{Copy, Workdir};
pub use self::working_file::WorkingFile;
