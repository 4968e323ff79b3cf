//! Copies the ignored files that `.worktreeinclude` names into a worktree.

use std::path::Path;

use super::tree::Worktree;
use crate::git::program;
use crate::git::repo::Repo;
use crate::model::{Error, Result};

const LIST: &str = ".worktreeinclude";

/// Copies the files that `.worktreeinclude` names from the person's checkout into the worktree, and
/// returns their paths. A file that the worktree would not ignore is left out, since it could be
/// committed.
pub fn copy_included(repo: &Repo, tree: &Worktree) -> Result<Vec<String>> {
    const DOING: &str = "copy the files that .worktreeinclude names";
    let checkout = repo.root();
    if !checkout.join(LIST).is_file() {
        return Ok(Vec::new());
    }
    let mut list = tree.git_without_hooks(checkout);
    list.args(["ls-files", "-z", "--others", "--ignored", "--exclude-from", LIST]);
    let listed = program::stdout(&mut list, DOING)?;
    let ignored = tree.ignored_among(&listed)?;
    for path in ignored.split_terminator('\0') {
        copy(&checkout.join(path), &tree.folder.join(path))
            .map_err(|error| Error::storage(DOING, error))?;
    }
    Ok(ignored.split_terminator('\0').map(String::from).collect())
}

impl Worktree {
    /// Returns those of the paths that git ignores here. Both lists end each path with a NUL.
    fn ignored_among(&self, paths: &str) -> Result<String> {
        let file = self.git_path("forgeplan-included")?;
        let input = std::fs::write(&file, paths).and_then(|()| std::fs::File::open(&file));
        let input = input.map_err(|error| Error::storage("list the ignored files", error))?;
        let mut command = self.git_without_hooks(&self.folder);
        let output = program::output(command.args(["check-ignore", "-z", "--stdin"]).stdin(input))?;
        Ok(String::from_utf8_lossy(&output.stdout).into_owned())
    }
}

/// Copies a file or a symbolic link, unless something is at `to` already. A folder is skipped.
fn copy(from: &Path, to: &Path) -> std::io::Result<()> {
    let kind = from.symlink_metadata()?.file_type();
    if kind.is_dir() || to.symlink_metadata().is_ok() {
        return Ok(());
    }
    to.parent().map_or(Ok(()), std::fs::create_dir_all)?;
    if kind.is_symlink() {
        std::os::unix::fs::symlink(std::fs::read_link(from)?, to)
    } else {
        std::fs::copy(from, to).map(drop)
    }
}
