//! The HTML pages, which `site` writes and `web` serves. Each file gathers the data for one
//! template from the outcomes of the commands, so that a page cannot disagree with a command.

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
