//! What happened, and whether the rules were kept.

pub mod audit;
pub mod audit_report;
mod audit_trail;
pub mod chronicle;
pub mod key;
pub mod log;
pub mod report;
pub mod site;
pub mod summary;
pub mod verify;
