//! The commands that the help lists under "Upkeep": they search the plan, and show what needs
//! attention.

pub mod blindspots;
pub mod blocked;
pub mod graph;
pub mod health;
pub mod order;
pub mod stale;
pub mod tree;
