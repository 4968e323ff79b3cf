//! Taking, keeping and ending work.

mod approver;
pub mod board;
pub mod branches;
pub mod briefing;
pub mod claim;
pub mod claims;
pub mod code;
pub mod comment;
pub mod context;
pub mod dispatch;
pub mod grant;
pub mod inbox;
pub mod land;
pub mod marks;
pub mod next;
mod others;
pub mod prime;
pub mod release;
pub mod run;
pub mod setback;
pub mod standing;
mod start;
pub mod stuck;
pub mod threads;
