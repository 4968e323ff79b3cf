//! Sets the commits of a code branch beside the claims under which they were written.

mod attribute;
mod code;
mod judge;
mod listings;
mod names;

pub use self::code::{Branch, CodeCommit, Repository};
pub use self::judge::{Audit, Breach, Finding, Forced, Judged, Records, Subject};
pub use self::listings::Listings;
