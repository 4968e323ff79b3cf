//! The worktrees that `run` and `land` make. Nothing else changes the user's branches.

mod clean;
mod include;
mod installed;
mod merge;
mod placement;
mod tree;

pub use self::clean::{check_out_cleanly, fetch_submodules_and_lfs, remove_strays};
pub use self::include::copy_included;
pub use self::merge::{Applied, Merger};
pub use self::placement::{is_in_home, is_vacant, places};
pub use self::tree::{Worktree, holding, is_being_rebased, set_branch};
pub use installed::Installed;
