//! The worktrees that `run` and `land` make. Nothing else changes the user's branches.

mod clean;
mod include;
mod installed;
mod merge;
mod placement;
mod tree;

pub use self::clean::{
    check_out_cleanly, fetch_submodules_and_lfs, remove_untracked_except_caches,
};
pub use self::include::copy_included;
pub use self::merge::{Applied, WorktreeMerger};
pub use self::placement::{candidate_folders, is_in_worktrees_folder, is_vacant};
pub use self::tree::{Worktree, is_being_rebased, set_branch, with_branch};
pub use installed::InstalledFiles;
