//! What happened, and whether the rules were kept.

pub mod audit;
pub mod log;
pub mod report;
pub mod verify;
