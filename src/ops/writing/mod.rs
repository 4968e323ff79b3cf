//! The commands that the help lists under "Writing": they change an artifact's text, tags and
//! links.

pub mod delete;
pub mod diff;
pub mod link;
pub mod restore;
pub mod sync;
pub mod tag;
pub mod update;
