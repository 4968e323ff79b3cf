//! The commands that the help lists under "History": they show what happened, and whether the rules
//! were kept.

pub mod audit;
pub mod drift;
pub mod key;
pub mod log;
pub mod report;
pub mod site;
pub mod verify;
