//! The HTML pages, which `site` writes and `web` serves. Each file gathers the data for one
//! template from the outcomes of the commands, so that a page cannot disagree with a command.

pub mod artifact;
pub mod board;
mod diagrams;
pub mod history;
mod imported_ids;
pub mod index;
pub mod markdown;
pub mod page_data;
mod relations;
pub mod templates;
mod thread;
pub mod timeline;
