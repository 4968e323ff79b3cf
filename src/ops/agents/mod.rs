//! The commands that the help lists under "Agents": they hand out work, run it and land it.

pub mod claims;
pub mod context;
pub mod dispatch;
pub mod land;
pub mod next;
pub mod prime;
pub mod run;
