//! Git LFS, which keeps a pointer in each commit and the file's content beside the repository.

use super::config::Config;
use super::program;
use super::repo::Repo;
use crate::model::{CommitId, Error, ErrorCode, Result};
use crate::sys::host;

/// With this variable set, a checkout writes pointers and downloads nothing.
pub(super) const SKIP_DOWNLOAD: &str = "GIT_LFS_SKIP_SMUDGE";

fn is_installed() -> bool {
    host::may_start("git-lfs".as_ref())
}

/// Whether the commit's attributes put any file in LFS. Fails if they do and git-lfs is missing,
/// since a pointer would then be tested or pushed in place of the file.
pub(super) fn is_used(repo: &Repo, commit: CommitId) -> Result<bool> {
    let mut command = repo.command();
    command.args(["grep", "--quiet", "--no-recurse-submodules", "--basic-regexp"]);
    command.args(["^[^#]*filter=lfs", commit.as_str(), "--", ":(top,glob)**/.gitattributes"]);
    let is_used = program::output(&mut command)?.status.success();
    if is_used && !is_installed() {
        let message = "the code keeps files in Git LFS, which is not installed on this machine";
        return Err(Error::new(ErrorCode::UnsupportedRepository, message, "install git-lfs"));
    }
    Ok(is_used)
}

/// Returns the `-c` settings that `git lfs install` would have written, if nobody ran that.
pub(super) fn filter_settings(config: &Config) -> Vec<String> {
    if config.get("filter.lfs.clean").is_some() || !is_installed() {
        return Vec::new();
    }
    let settings = ["process=git-lfs filter-process", "clean=git-lfs clean -- %f", "required=true"];
    settings.iter().map(|setting| format!("filter.lfs.{setting}")).collect()
}
