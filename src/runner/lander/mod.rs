//! The lander: a merge queue with no server. It tests submissions in batches, and moves the target
//! branch and the ledger in one push.

mod apply;
mod batch;
mod bisect;
mod config;
mod failure;
mod journal;
mod lock;
mod publish;
mod recorder;
mod rounds;
mod worktree;

pub use self::config::{LanderConfig, Method};
pub use self::publish::check_possible;
pub use self::recorder::LandReport;
pub use self::rounds::run;
