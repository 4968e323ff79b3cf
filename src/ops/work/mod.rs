//! Taking, keeping and ending work.

pub mod claim;
pub mod claims;
pub mod dispatch;
pub mod next;
pub mod prime;
pub mod release;
pub mod run;
