//! The ledger as web pages, which `site` writes and `web` serves. Each file gathers what one
//! template shows, from the answers of the commands, so that a page cannot disagree with those.

pub mod artifact;
pub mod board;
mod diagrams;
pub mod edition;
pub mod history;
mod imports;
pub mod index;
pub mod markdown;
mod relations;
pub mod templates;
mod thread;
pub mod timeline;
