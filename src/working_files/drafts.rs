//! Unnumbered drafts: files under `.forgeplan/drafts/`, which wait for `sync`.

use std::io;
use std::path::Path;

use super::folder;
use super::workdir::Workdir;
use crate::model::layout::{self, DRAFTS, ROOT};
use crate::sys::files::{Swap, swap_file};

/// Their paths from the top of the worktree, in order. Those that were cleaned away are put back.
pub fn paths(workdir: &Workdir) -> Vec<String> {
    let home = format!("{ROOT}/{DRAFTS}");
    for path in listed(&workdir.spares.path(&home)).iter().chain(&listed(&workdir.file(&home))) {
        // One that cannot be read is reported when it is numbered.
        let _ = workdir.safeguard(path);
    }
    listed(&workdir.file(&home))
}

fn listed(home: &Path) -> Vec<String> {
    let names = folder::markdown_under(home);
    // An editor's lock file starts with a dot.
    let visible = names.iter().filter(|name| !name.starts_with('.'));
    visible.map(|name| layout::path(DRAFTS, name)).collect()
}

/// Returns the path, which is never that of an earlier draft.
pub fn create(workdir: &Workdir, stem: &str, bytes: &[u8]) -> io::Result<String> {
    for number in 1.. {
        let name = if number == 1 { format!("{stem}.md") } else { format!("{stem}-{number}.md") };
        let path = layout::path(DRAFTS, &name);
        workdir.recover(&path)?;
        workdir.ignore(&path)?;
        if swap_file(&workdir.file(&path), None, Some(bytes))? == Swap::Done {
            return Ok(path);
        }
    }
    Err(io::Error::other("every name is taken"))
}

/// Replaces or removes a draft. False if it has been saved since it was read, and stays as it is.
pub fn swap(workdir: &Workdir, path: &str, read: &[u8], new: Option<&[u8]>) -> io::Result<bool> {
    let swap = swap_file(&workdir.file(path), Some(read), new)?;
    workdir.recover(path)?;
    Ok(swap == Swap::Done)
}
