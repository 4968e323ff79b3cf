//! Reads and changes files that other processes may be using at the same moment.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use rustix::fs::{CWD, RenameFlags};

/// Writes a file so that a reader sees the old contents or the new, never a part.
pub fn replace_file(path: &Path, contents: &[u8]) -> io::Result<()> {
    let temporary = temporary_path_beside(path)?;
    let replaced = write_with_permissions_of(path, &temporary, contents)
        .and_then(|()| fs::rename(&temporary, path));
    if replaced.is_err() {
        let _ = fs::remove_file(&temporary);
    }
    replaced
}

/// Returns an unused path for a temporary file in the same folder as `path`, and creates that
/// folder if need be.
fn temporary_path_beside(path: &Path) -> io::Result<PathBuf> {
    let folder = path.parent().unwrap_or(Path::new("."));
    fs::create_dir_all(folder)?;
    Ok(folder.join(format!(".{}.tmp", uuid::Uuid::new_v4().simple())))
}

/// Writes a new file with the permissions of `model`, if that exists.
fn write_with_permissions_of(model: &Path, path: &Path, contents: &[u8]) -> io::Result<()> {
    let mut file = File::create(path)?;
    // The permissions are set first, since the contents may be private.
    if let Ok(old) = fs::metadata(model) {
        file.set_permissions(old.permissions())?;
    }
    file.write_all(contents)
}

/// Returns the time since a file was last written.
pub fn age(path: &Path) -> Option<Duration> {
    fs::metadata(path).ok()?.modified().ok()?.elapsed().ok()
}

/// Returns a text made of a file's inode, size and modification time. It changes when the file is
/// written or replaced, and differs in a copy. Moving the file does not change it.
pub fn fingerprint(path: &Path) -> Option<String> {
    let file = fs::metadata(path).ok()?;
    Some(format!("{} {} {}.{}", file.ino(), file.len(), file.mtime(), file.mtime_nsec()))
}

/// Flushes a folder's entries to the disk. On macOS this is the full flush, which also empties the
/// drive's cache of all that was written before.
pub fn flush_folder(folder: &Path) -> io::Result<()> {
    File::open(folder)?.sync_all()
}

/// The result of `swap_file`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum FileSwap {
    Done,
    /// The file did not hold what was expected, and was left as it was.
    Refused,
}

/// Replaces, creates or removes a file, only if it holds `expected`. For both `expected` and `new`,
/// None means that there is no file.
///
/// The file is renamed away in one step and compared afterwards, so that a person's save cannot
/// slip in between the comparison and the change. If it differs, the rename is undone.
pub fn swap_file(path: &Path, expected: Option<&[u8]>, new: Option<&[u8]>) -> io::Result<FileSwap> {
    let temporary = temporary_path_beside(path)?;
    let rename = |from, to, flags| rustix::fs::renameat_with(CWD, from, CWD, to, flags);
    let holds = |file: &Path, bytes: Option<&[u8]>| fs::read(file).ok().as_deref() == bytes;
    if let Some(contents) = new {
        write_with_permissions_of(path, &temporary, contents)
            .inspect_err(|_| _ = fs::remove_file(&temporary))?;
    }
    let is_replacement = expected.is_some() && new.is_some();
    let flags = if is_replacement { RenameFlags::EXCHANGE } else { RenameFlags::NOREPLACE };
    let (from, to) =
        if new.is_some() { (temporary.as_path(), path) } else { (path, temporary.as_path()) };
    let swap = match rename(from, to, flags) {
        Ok(()) if holds(&temporary, expected) => FileSwap::Done,
        Ok(()) => {
            if rename(to, from, flags).is_err() || !holds(&temporary, new) {
                let kept = path.with_extension("saved");
                fs::rename(&temporary, &kept)?;
                return Err(io::Error::other(format!(
                    "the file was saved while it was being replaced; that version is kept as {}",
                    kept.display()
                )));
            }
            FileSwap::Refused
        }
        Err(_) if !holds(path, expected) => FileSwap::Refused,
        // Some file systems, such as NFS, have only the plain rename.
        Err(_) => fs::rename(from, to).map(|()| FileSwap::Done)?,
    };
    let _ = fs::remove_file(&temporary);
    Ok(swap)
}

/// Opens a file for appending. If it is new, it is created so that only its owner may read it.
pub fn append_privately(path: &Path) -> io::Result<std::fs::File> {
    use std::os::unix::fs::OpenOptionsExt;
    path.parent().map_or(Ok(()), std::fs::create_dir_all)?;
    std::fs::File::options().create(true).append(true).mode(0o600).open(path)
}

/// Whether this user may write in the folder, or could make it.
pub fn may_write(folder: &Path) -> bool {
    let nearest = folder.ancestors().find(|folder| folder.exists());
    nearest.is_some_and(|folder| rustix::fs::access(folder, rustix::fs::Access::WRITE_OK).is_ok())
}

/// Gives a folder's owner full permissions on it, so that its entries can be removed. Some build
/// tools make their folders read-only.
pub fn make_writable(folder: &Path) -> io::Result<()> {
    use std::os::unix::fs::PermissionsExt;
    let mode = folder.metadata()?.permissions().mode();
    if mode & 0o700 == 0o700 {
        return Ok(());
    }
    fs::set_permissions(folder, fs::Permissions::from_mode(mode | 0o700))
}

/// Removes a file or a whole folder, if there is one. It follows no symbolic link.
pub fn remove_tree(path: &Path) -> io::Result<()> {
    match path.symlink_metadata() {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        Ok(found) if found.is_dir() => {
            make_writable(path)?;
            for entry in fs::read_dir(path)? {
                remove_tree(&entry?.path())?;
            }
            fs::remove_dir(path)
        }
        _ => fs::remove_file(path),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_swap_happens_only_if_the_file_holds_what_was_expected() {
        let states: [Option<&[u8]>; 3] = [None, Some(b"copy"), Some(b"save")];
        for present in states {
            for (expected, new) in
                [(states[1], Some(&b"new"[..])), (None, Some(b"new")), (states[1], None)]
            {
                let folder = tempfile::tempdir().unwrap();
                let file = folder.path().join("a.md");
                present.inspect(|bytes| fs::write(&file, bytes).unwrap());
                let swap = swap_file(&file, expected, new).unwrap();
                assert_eq!(swap == FileSwap::Done, present == expected);
                let left = if present == expected { new } else { present };
                assert_eq!(fs::read(&file).ok().as_deref(), left);
                assert_eq!(fs::read_dir(&folder).unwrap().count(), usize::from(left.is_some()));
            }
        }
    }
}
