//! Keeps a backup, in the git directory, of each draft and each unrecorded edit, since `git clean`
//! deletes the files themselves. An empty hidden marker file lies beside each file that has a
//! backup. Someone who deletes the file on purpose leaves the marker behind, and `git clean` does
//! not, so we can tell when to restore the file.

use std::fs::{self, File};
use std::io;

use super::closest_version::same_text;
use super::workdir::Workdir;
use crate::git::text::digest;
use crate::sys::files::swap_file;

impl Workdir<'_> {
    /// Brings a file and its backup into step. A file with edits is backed up. A file that `git
    /// clean` took is restored from its backup. The backup of a file that was deleted or reverted
    /// on purpose is dropped.
    pub fn back_up(&self, path: &str) -> io::Result<()> {
        if self.tracked().contains(path) {
            return Ok(());
        }
        let _lock = self.lock().ok();
        let file = self.file(path);
        let present = file.is_file().then(|| fs::read(&file)).transpose()?;
        let has_edits =
            |text: &&Vec<u8>| !self.base(path).is_some_and(|base| same_text(&base, text));
        let marker = marker_path(path);
        let has_marker = self.file(&marker).exists();
        match (present.as_ref().filter(has_edits), self.backups.read(path)) {
            (Some(text), Some(backup)) if *text == backup => {}
            (Some(text), _) => self.backups.write(path, text)?,
            (None, Some(backup)) if !has_marker => {
                self.ignore(path)?;
                swap_file(&file, present.as_deref(), Some(&backup))?;
                // Drafts are numbered oldest first.
                let written_at = self.backups.path(path).metadata()?.modified()?;
                File::open(&file)?.set_modified(written_at)?;
            }
            (None, Some(_)) => return self.drop_backup(path),
            (None, None) => return Ok(()),
        }
        if !has_marker {
            self.ignore(&marker)?;
            File::create_new(self.file(&marker))?;
        }
        Ok(())
    }

    /// Restores a file from its backup, if `git clean` has taken it. Call this before reading or
    /// replacing a file. It is quick for a file that has no backup.
    pub(super) fn restore_from_backup(&self, path: &str) -> io::Result<()> {
        if self.backups.path(path).exists() { self.back_up(path) } else { Ok(()) }
    }

    /// Deletes a file's backup and its marker.
    pub(super) fn drop_backup(&self, path: &str) -> io::Result<()> {
        fs::remove_file(self.backups.path(path))?;
        // The marker is gone already if the folder was cleaned.
        let _ = fs::remove_file(self.file(&marker_path(path)));
        Ok(())
    }
}

/// Returns the path of the hidden marker that says that a file has a backup.
fn marker_path(path: &str) -> String {
    let folder = path.rsplit_once('/').map_or("", |(folder, _)| folder);
    format!("{folder}/.{}.kept", digest(path))
}
