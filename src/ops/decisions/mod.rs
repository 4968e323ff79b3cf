//! An artifact's way from a draft to a decision, and the checks along it.

pub mod accepted;
pub mod activate;
pub mod blindspots;
pub mod deprecate;
pub mod dismissal;
pub mod drift;
pub mod health;
pub mod lifecycle;
pub mod renew;
pub mod reopen;
pub mod review;
pub mod score;
pub mod stale;
pub mod supersede;
pub mod template;
pub mod validate;
