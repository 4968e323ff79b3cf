//! Taking, keeping and ending work.

pub mod board;
pub mod briefing;
pub mod claim;
pub mod claims;
pub mod comment;
pub mod context;
pub mod dispatch;
pub mod marks;
pub mod merged;
pub mod next;
pub mod prime;
pub mod release;
pub mod run;
