//! What happened, and whether the rules were kept.

pub mod audit;
mod chronicle;
pub mod log;
pub mod report;
pub mod verify;
