//! Unnumbered drafts: files under `.forgeplan/drafts/`, which wait for `sync`.

use std::io;

use super::copies::Workdir;
use super::folder;
use crate::model::layout::{self, DRAFTS, ROOT};
use crate::sys::files::{Swap, swap_file};

/// Their paths from the top of the worktree, in order.
pub fn paths(workdir: &Workdir) -> Vec<String> {
    let names = folder::markdown_under(&workdir.file(&format!("{ROOT}/{DRAFTS}")));
    // An editor's lock file starts with a dot.
    let visible = names.iter().filter(|name| !name.starts_with('.'));
    visible.map(|name| layout::path(DRAFTS, name)).collect()
}

/// Returns the path, which is never that of an earlier draft.
pub fn create(workdir: &Workdir, stem: &str, bytes: &[u8]) -> io::Result<String> {
    for number in 1.. {
        let name = if number == 1 { format!("{stem}.md") } else { format!("{stem}-{number}.md") };
        let path = layout::path(DRAFTS, &name);
        workdir.ignore(&path)?;
        if swap_file(&workdir.file(&path), None, Some(bytes))? == Swap::Done {
            return Ok(path);
        }
    }
    Err(io::Error::other("every name is taken"))
}

/// Replaces or removes a draft. False if it has been saved since it was read, and stays as it is.
pub fn swap(workdir: &Workdir, path: &str, read: &[u8], new: Option<&[u8]>) -> io::Result<bool> {
    Ok(swap_file(&workdir.file(path), Some(read), new)? == Swap::Done)
}
