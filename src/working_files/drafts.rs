//! Lists, creates and replaces unnumbered drafts: the files under `.forgeplan/drafts/`, which wait
//! for `sync` to number them.

use std::io;
use std::path::Path;

use super::folder;
use super::workdir::Workdir;
use crate::model::layout::{self, DRAFTS, ROOT};
use crate::sys::files::{FileSwap, swap_file};

/// Returns the drafts' paths from the root of the worktree, in order. It first restores any that
/// `git clean` has taken.
pub fn paths(workdir: &Workdir) -> Vec<String> {
    let drafts_folder = format!("{ROOT}/{DRAFTS}");
    for path in drafts_in(&workdir.backups.path(&drafts_folder))
        .iter()
        .chain(&drafts_in(&workdir.file(&drafts_folder)))
    {
        // A draft that cannot be read is reported when it is numbered.
        let _ = workdir.back_up(path);
    }
    drafts_in(&workdir.file(&drafts_folder))
}

fn drafts_in(drafts_folder: &Path) -> Vec<String> {
    let names = folder::markdown_under(drafts_folder);
    // An editor's lock file starts with a dot.
    let visible = names.iter().filter(|name| !name.starts_with('.'));
    visible.map(|name| layout::path(DRAFTS, name)).collect()
}

/// Writes a new draft named after `stem`, and returns its path. A number is added to the name if
/// that is needed to keep an earlier draft.
pub fn create(workdir: &Workdir, stem: &str, bytes: &[u8]) -> io::Result<String> {
    for number in 1.. {
        let name = if number == 1 { format!("{stem}.md") } else { format!("{stem}-{number}.md") };
        let path = layout::path(DRAFTS, &name);
        workdir.restore_from_backup(&path)?;
        workdir.ignore(&path)?;
        if swap_file(&workdir.file(&path), None, Some(bytes))? == FileSwap::Done {
            return Ok(path);
        }
    }
    Err(io::Error::other("every name is taken"))
}

/// Replaces a draft with `new`, or removes it. Returns false, and changes nothing, if the draft no
/// longer holds the bytes that were `read`.
pub fn swap(workdir: &Workdir, path: &str, read: &[u8], new: Option<&[u8]>) -> io::Result<bool> {
    let swap = swap_file(&workdir.file(path), Some(read), new)?;
    workdir.restore_from_backup(path)?;
    Ok(swap == FileSwap::Done)
}
