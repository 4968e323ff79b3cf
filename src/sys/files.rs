//! Files that others may be reading or writing at the same moment.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::Duration;

/// Writes a file so that a reader sees the old contents or the new, never a part.
pub fn replace_file(path: &Path, contents: &[u8]) -> io::Result<()> {
    let folder = path.parent().unwrap_or(Path::new("."));
    fs::create_dir_all(folder)?;
    let draft = folder.join(format!(".{}.tmp", uuid::Uuid::new_v4().simple()));
    let replaced = write_like(path, &draft, contents).and_then(|()| fs::rename(&draft, path));
    if replaced.is_err() {
        let _ = fs::remove_file(&draft);
    }
    replaced
}

/// Writes a new file with the permissions of `model`, if that exists.
fn write_like(model: &Path, path: &Path, contents: &[u8]) -> io::Result<()> {
    let mut file = File::create(path)?;
    // Before the contents, which may be private.
    if let Ok(old) = fs::metadata(model) {
        file.set_permissions(old.permissions())?;
    }
    file.write_all(contents)
}

/// The time since a file was last written.
pub fn age(path: &Path) -> Option<Duration> {
    fs::metadata(path).ok()?.modified().ok()?.elapsed().ok()
}

/// Changes when the file is written or replaced, and in a copy of it. Moving it changes nothing.
pub fn fingerprint(path: &Path) -> Option<String> {
    let file = fs::metadata(path).ok()?;
    Some(format!("{} {} {}.{}", file.ino(), file.len(), file.mtime(), file.mtime_nsec()))
}

/// Has a folder's entries written to the disk. On macOS this is the full flush, which also empties
/// the drive's cache of all that was written before.
pub fn flush_folder(folder: &Path) -> io::Result<()> {
    File::open(folder)?.sync_all()
}
