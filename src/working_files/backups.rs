//! A spare, in the git directory, of each draft and each unrecorded edit, since `git clean` takes
//! the files themselves.
//!
//! An empty hidden file, the witness, lies beside each file that has a spare. Whoever deletes the
//! file on purpose leaves the witness, and `git clean` does not.

use std::fs::{self, File};
use std::io;

use super::closest_version::same_text;
use super::workdir::Workdir;
use crate::git::text::digest;
use crate::sys::files::swap_file;

impl Workdir<'_> {
    /// Brings a file and its spare into step. Either may have to be written, and the spare to go.
    pub fn safeguard(&self, path: &str) -> io::Result<()> {
        if self.tracked().contains(path) {
            return Ok(());
        }
        let _lock = self.lock().ok();
        let file = self.file(path);
        let present = file.is_file().then(|| fs::read(&file)).transpose()?;
        let is_new = |text: &&Vec<u8>| !self.base(path).is_some_and(|base| same_text(&base, text));
        let witness = witness_of(path);
        let has_witness = self.file(&witness).exists();
        match (present.as_ref().filter(is_new), self.spares.read(path)) {
            (Some(text), Some(spare)) if *text == spare => {}
            (Some(text), _) => self.spares.write(path, text)?,
            (None, Some(spare)) if !has_witness => {
                self.ignore(path)?;
                swap_file(&file, present.as_deref(), Some(&spare))?;
                // Drafts are numbered oldest first.
                let written_at = self.spares.path(path).metadata()?.modified()?;
                File::open(&file)?.set_modified(written_at)?;
            }
            (None, Some(_)) => return self.drop_spare(path),
            (None, None) => return Ok(()),
        }
        if !has_witness {
            self.ignore(&witness)?;
            File::create_new(self.file(&witness))?;
        }
        Ok(())
    }

    /// Comes before a file is read or replaced. It is quick for one that has no spare.
    pub(super) fn recover(&self, path: &str) -> io::Result<()> {
        if self.spares.path(path).exists() { self.safeguard(path) } else { Ok(()) }
    }

    pub(super) fn drop_spare(&self, path: &str) -> io::Result<()> {
        fs::remove_file(self.spares.path(path))?;
        // It is gone already if the folder was cleaned.
        let _ = fs::remove_file(self.file(&witness_of(path)));
        Ok(())
    }
}

fn witness_of(path: &str) -> String {
    let folder = path.rsplit_once('/').map_or("", |(folder, _)| folder);
    format!("{folder}/.{}.kept", digest(path))
}
