//! Writes a folder that a command fills, and fills again later. A manifest in the folder lists the
//! files that were written, with their checksums, so that no other file is ever changed or deleted.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use serde::Serialize;

use crate::model::text::normalize;
use crate::sys::replace_file;

/// The name of the manifest of `export`. Each of its lines has a checksum and a path.
pub const EXPORT_LIST: &str = ".forgeplan-export";
/// The name of the manifest of a static site. It differs from the export's, since one folder may
/// have both.
pub const SITE_LIST: &str = ".forgeplan-site";

/// The name of the index page of an exported folder.
pub const INDEX: &str = "README.md";
/// The subfolder of an export that has the ledger's files other than artifacts. No folder of a
/// ledger can have this name.
pub const OTHER_FILES: &str = "_ledger";

/// A folder that is being filled, which protects the files that someone else has made or edited.
pub struct OutputFolder {
    root: PathBuf,
    manifest_path: PathBuf,
    /// The checksums of what earlier runs wrote to each path.
    earlier: BTreeMap<String, BTreeSet<String>>,
    /// The checksum for each path that the new manifest will list.
    current: BTreeMap<String, String>,
    /// The open manifest. A file is added to it before it is written, in case the run is killed.
    manifest: File,
    changes: FolderChanges,
}

/// What filling an output folder has changed.
#[derive(Default, Serialize)]
pub struct FolderChanges {
    pub files_written: usize,
    pub files_removed: usize,
    /// The paths that were not written, because they have someone else's file or edits.
    pub left_alone: Vec<String>,
}

impl OutputFolder {
    /// Creates the folder if need be, and reads its manifest, the file `manifest_name`.
    pub fn open(root: &Path, manifest_name: &str) -> io::Result<Self> {
        fs::create_dir_all(root)?;
        let root = root.canonicalize()?;
        let manifest_path = root.join(manifest_name);
        let listed = match fs::read_to_string(&manifest_path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => String::new(),
            listed => listed?,
        };
        let mut earlier = BTreeMap::<_, BTreeSet<_>>::new();
        for (sum, path) in listed.lines().filter_map(|line| line.split_once(' ')) {
            earlier.entry(path.to_owned()).or_default().insert(sum.to_owned());
        }
        // The manifest is replaced before anything is appended, since the old one may be a link to
        // anywhere.
        replace_file(&manifest_path, listed.as_bytes())?;
        let manifest = File::options().append(true).open(&manifest_path)?;
        Ok(Self {
            root,
            manifest_path,
            earlier,
            current: BTreeMap::new(),
            manifest,
            changes: FolderChanges::default(),
        })
    }

    /// Writes a file, unless it has these contents already. A file that an earlier run did not
    /// write, or that was edited since, is left alone and reported.
    pub fn write(&mut self, path: &str, contents: &[u8]) -> io::Result<()> {
        let file = self.root.join(path);
        let sum = checksum(contents);
        let sum_on_disk = if file.is_file() { fs::read(&file).ok() } else { None };
        let sum_on_disk = sum_on_disk.map(|bytes| checksum(&bytes));
        let earlier_sums = self.earlier.remove(path).unwrap_or_default();
        // What cannot be read may be anything, so it stays.
        let is_ours = match &sum_on_disk {
            Some(sum_on_disk) => earlier_sums.contains(sum_on_disk),
            None => !file.exists(),
        };
        match sum_on_disk {
            Some(sum_on_disk) if sum_on_disk == sum => {}
            _ if !is_ours => {
                self.changes.left_alone.push(path.to_owned());
                // If the edit is undone, the file is ours again.
                self.current.extend(earlier_sums.into_iter().map(|sum| (path.to_owned(), sum)));
                return Ok(());
            }
            _ => {
                self.manifest.write_all(format!("{sum} {path}\n").as_bytes())?;
                replace_file(&file, contents)?;
                self.changes.files_written += 1;
            }
        }
        self.current.insert(path.to_owned(), sum);
        Ok(())
    }

    /// Removes the unedited files that an earlier run wrote and this one did not, and writes the
    /// new manifest.
    pub fn finish(mut self) -> io::Result<FolderChanges> {
        for (path, sums) in &self.earlier {
            // The list may have come with a clone, so it is not trusted to stay in the folder.
            let file = self.root.join(path);
            let is_inside = file.canonicalize().is_ok_and(|real| real.starts_with(&self.root));
            if is_inside && fs::read(&file).is_ok_and(|bytes| sums.contains(&checksum(&bytes))) {
                fs::remove_file(file)?;
                self.changes.files_removed += 1;
            }
        }
        let lines = self.current.iter().map(|(path, sum)| format!("{sum} {path}\n"));
        replace_file(&self.manifest_path, lines.collect::<String>().as_bytes())?;
        Ok(self.changes)
    }
}

/// Returns the CRC-32 of the contents. Text is normalized first, since git may check a file out
/// with other line endings, which is no edit.
fn checksum(contents: &[u8]) -> String {
    let text = std::str::from_utf8(contents).map(normalize);
    format!("{:08x}", crc32fast::hash(text.as_ref().map_or(contents, |text| text.as_bytes())))
}
