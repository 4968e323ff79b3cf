//! The importers behind `import`. Each reads another tool's records into one common form, which
//! `convert` then turns into artifacts.

pub mod adr;
mod adr_facts;
mod adr_references;
pub mod backlog;
pub mod backup;
pub mod beads;
mod checklist;
mod convert;
mod dates;
pub mod detect;
mod earlier_imports;
pub mod existing_adrs;
mod fields;
mod file_names;
pub mod forgeplan;
pub mod input;
mod markdown;
mod record;
mod record_links;
mod statement;
mod status_mapping;
mod status_words;

pub use self::convert::{AlreadyImported, Converted, convert};
pub use self::record::{GuessedStatus, LeftOut, ParsedSource, SourceFile};
pub use self::status_mapping::{StatusMapping, UnknownStatus};

#[cfg(test)]
mod tests;
