//! The commands that the help lists under "Deciding": they check a decision, and change its status.

pub mod deprecate;
pub mod renew;
pub mod reopen;
pub mod score;
pub mod supersede;
pub mod validate;
