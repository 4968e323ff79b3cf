//! The working files: this worktree's copies of the ledger's, with the edits that they hold.

mod copies;
mod follow_up;
mod origin;
pub mod pictures;
mod seen;
mod unimported;
mod view;
mod working_file;

pub use self::copies::Copies;
pub use self::follow_up::{FollowUp, Rewritten};
pub use self::seen::Seen;
pub use self::unimported::Unimported;
pub use self::view::View;
pub use self::working_file::WorkingFile;
