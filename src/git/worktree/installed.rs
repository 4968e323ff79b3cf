//! Keeps what a set-up command has installed in a worktree from one clean checkout to the next.
//!
//! Between checks it waits in a cache folder. Cleaning spares that, and no merge can run into it.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::time::SystemTime;
use std::{fs, io};

use super::clean::{CACHE_TAG, untracked};
use super::tree::Worktree;
use crate::model::Result;
use crate::sys::files::remove_tree;

const ASIDE: &str = ".forgeplan-installed";

/// Each file's size and time of writing. A folder, or a cache folder as a whole, has None.
type Listing = HashMap<PathBuf, Option<(u64, SystemTime)>>;

/// The untracked files and folders that a worktree had just after its set-up.
pub struct Installed {
    /// Each by its path from the top, with all that is in it.
    entries: Vec<(PathBuf, Listing)>,
}

impl Installed {
    /// Lists what is untracked now, apart from cache folders, which stay anyway, and from what has
    /// any of the `copied` files, which are copied afresh each time.
    pub fn list(tree: &Worktree, copied: &[String]) -> Result<Self> {
        let mut entries = Vec::new();
        for path in untracked(tree, &tree.folder)? {
            let place = tree.folder.join(&path);
            let is_copied = copied.iter().any(|copied| Path::new(copied).starts_with(&path));
            if !is_copied && !is_cache(&place) {
                entries.extend(listing(&place).ok().map(|listing| (path, listing)));
            }
        }
        Ok(Self { entries })
    }

    /// Moves it all out of the way, without what the check has added. What the check has changed,
    /// or what cannot be moved, is left to be cleaned away, and the set-up makes it again.
    pub fn put_aside(self, tree: &Worktree, command: &str) {
        let aside = tree.folder.join(ASIDE);
        let mut moved = Vec::new();
        let _ = remove_tree(&aside).and_then(|()| fs::create_dir(&aside));
        for (path, before) in self.entries {
            let place = tree.folder.join(&path);
            if remove_additions(&place, &before).unwrap_or(false)
                && fs::rename(&place, aside.join(moved.len().to_string())).is_ok()
            {
                moved.push(path);
            }
        }
        // The tag says which command made them, and where each belongs.
        if let Ok(index) = serde_json::to_vec(&(command, moved)) {
            let _ = fs::write(aside.join(CACHE_TAG), index);
        }
    }

    /// Moves back what was put aside after the same set-up command, wherever the commit has nothing.
    pub fn bring_back(tree: &Worktree, command: Option<&str>) {
        let aside = tree.folder.join(ASIDE);
        let index = fs::read(aside.join(CACHE_TAG)).unwrap_or_default();
        let (made_by, paths): (String, Vec<PathBuf>) =
            serde_json::from_slice(&index).unwrap_or_default();
        for (number, path) in paths.iter().enumerate().filter(|_| command == Some(&made_by)) {
            let place = tree.folder.join(path);
            // The commit may have a link where the folder above was.
            let is_inside = place
                .parent()
                .and_then(|parent| parent.canonicalize().ok())
                .zip(tree.folder.canonicalize().ok())
                .is_some_and(|(parent, top)| parent.starts_with(top));
            if is_inside && place.symlink_metadata().is_err() {
                let _ = fs::rename(aside.join(number.to_string()), place);
            }
        }
        let _ = remove_tree(&aside);
    }
}

fn is_cache(folder: &Path) -> bool {
    folder.join(CACHE_TAG).is_file()
}

fn listing(top: &Path) -> io::Result<Listing> {
    let mut found = Listing::new();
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

/// Removes what is not in the earlier listing. Returns false if anything in that has changed.
fn remove_additions(top: &Path, before: &Listing) -> io::Result<bool> {
    let now = listing(top)?;
    if before.iter().any(|(path, version)| now.get(path) != Some(version)) {
        return Ok(false);
    }
    for path in now.keys().filter(|path| !before.contains_key(*path)) {
        remove_tree(path)?;
    }
    Ok(true)
}
