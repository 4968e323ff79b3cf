//! Keeps what a set-up command has installed in a worktree from one clean checkout to the next.
//!
//! Between checks the files are stashed in a cache folder. Cleaning spares that, and no merge can
//! run into it.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::time::SystemTime;
use std::{fs, io};

use super::clean::{CACHE_TAG, untracked};
use super::tree::Worktree;
use crate::model::Result;
use crate::sys::files::remove_tree;

/// The cache folder in which the installed files are stashed.
const STASH: &str = ".forgeplan-installed";

/// The size and modification time of each file under a path. A folder, or a cache folder as a
/// whole, has None.
type FileListing = HashMap<PathBuf, Option<(u64, SystemTime)>>;

/// The untracked files and folders that a worktree had just after its set-up.
pub struct InstalledFiles {
    /// Each untracked path from the worktree's root, with a listing of all that is in it.
    entries: Vec<(PathBuf, FileListing)>,
}

impl InstalledFiles {
    /// Lists what is untracked in the worktree. It leaves out cache folders, which stay anyway, and
    /// any path that has one of the `copied` files, which are copied afresh each time.
    pub fn list(tree: &Worktree, copied: &[String]) -> Result<Self> {
        let mut entries = Vec::new();
        for path in untracked(tree, &tree.folder)? {
            let full_path = tree.folder.join(&path);
            let is_copied = copied.iter().any(|copied| Path::new(copied).starts_with(&path));
            if !is_copied && !is_cache(&full_path) {
                entries.extend(listing(&full_path).ok().map(|listing| (path, listing)));
            }
        }
        Ok(Self { entries })
    }

    /// Moves the installed files into the stash, without what the check has added to them. What the
    /// check has changed, or what cannot be moved, is left to be cleaned away, and the set-up makes
    /// it again. `command` is the set-up command that installed them.
    pub fn stash(self, tree: &Worktree, command: &str) {
        let stash = tree.folder.join(STASH);
        let mut moved = Vec::new();
        let _ = remove_tree(&stash).and_then(|()| fs::create_dir(&stash));
        for (path, before) in self.entries {
            let full_path = tree.folder.join(&path);
            if remove_additions(&full_path, &before).unwrap_or(false)
                && fs::rename(&full_path, stash.join(moved.len().to_string())).is_ok()
            {
                moved.push(path);
            }
        }
        // The tag says which command made them, and where each belongs.
        if let Ok(index) = serde_json::to_vec(&(command, moved)) {
            let _ = fs::write(stash.join(CACHE_TAG), index);
        }
    }

    /// Moves the stashed files back, if the same set-up `command` installed them, wherever the
    /// commit has nothing. The stash is then removed.
    pub fn unstash(tree: &Worktree, command: Option<&str>) {
        let stash = tree.folder.join(STASH);
        let index = fs::read(stash.join(CACHE_TAG)).unwrap_or_default();
        let (made_by, paths): (String, Vec<PathBuf>) =
            serde_json::from_slice(&index).unwrap_or_default();
        for (number, path) in paths.iter().enumerate().filter(|_| command == Some(&made_by)) {
            let full_path = tree.folder.join(path);
            // The commit may have a link where the folder above was.
            let is_inside = full_path
                .parent()
                .and_then(|parent| parent.canonicalize().ok())
                .zip(tree.folder.canonicalize().ok())
                .is_some_and(|(parent, top)| parent.starts_with(top));
            if is_inside && full_path.symlink_metadata().is_err() {
                let _ = fs::rename(stash.join(number.to_string()), full_path);
            }
        }
        let _ = remove_tree(&stash);
    }
}

/// Whether a folder is tagged as a cache, whose contents can be made again.
fn is_cache(folder: &Path) -> bool {
    folder.join(CACHE_TAG).is_file()
}

/// Lists a file, or a folder with all that is in it. It does not look inside cache folders.
fn listing(top: &Path) -> io::Result<FileListing> {
    let mut found = FileListing::new();
    let mut unvisited = vec![top.to_owned()];
    while let Some(path) = unvisited.pop() {
        let metadata = path.symlink_metadata()?;
        if metadata.is_dir() && !is_cache(&path) {
            for entry in fs::read_dir(&path)? {
                unvisited.push(entry?.path());
            }
        }
        let version = (metadata.len(), metadata.modified()?);
        found.insert(path, (!metadata.is_dir()).then_some(version));
    }
    Ok(found)
}

/// Removes the files under `top` that are not in the listing `before`. Returns false, and removes
/// nothing, if a listed file has changed or is gone.
fn remove_additions(top: &Path, before: &FileListing) -> io::Result<bool> {
    let now = listing(top)?;
    if before.iter().any(|(path, version)| now.get(path) != Some(version)) {
        return Ok(false);
    }
    for path in now.keys().filter(|path| !before.contains_key(*path)) {
        remove_tree(path)?;
    }
    Ok(true)
}
