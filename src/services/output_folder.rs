//! A folder that a command fills, and fills again later. A list in the folder says which files we
//! wrote and what they held, so that no other file is ever changed or deleted.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use serde::Serialize;

use crate::model::text::normalize;
use crate::sys::replace_file;

/// Each line of a list has a checksum and a path. There are two, since one folder may hold both.
pub const EXPORT_LIST: &str = ".forgeplan-export";
pub const SITE_LIST: &str = ".forgeplan-site";

/// What an exported folder has besides its artifacts.
pub const INDEX: &str = "README.md";
/// The folder in it that has the ledger's other files. No folder of a ledger can have this name.
pub const OTHER_FILES: &str = "_ledger";

pub struct OutputFolder {
    root: PathBuf,
    list_path: PathBuf,
    /// The checksums of what earlier runs wrote to each path.
    earlier: BTreeMap<String, BTreeSet<String>>,
    current: BTreeMap<String, String>,
    /// The list, to which a file is added before it is written, in case the run is killed.
    list: File,
    changes: Changes,
}

#[derive(Default, Serialize)]
pub struct Changes {
    pub files_written: usize,
    pub files_removed: usize,
    /// Where we would have written, but found someone else's file or edits.
    pub left_alone: Vec<String>,
}

impl OutputFolder {
    pub fn open(root: &Path, list_name: &str) -> io::Result<Self> {
        fs::create_dir_all(root)?;
        let root = root.canonicalize()?;
        let list_path = root.join(list_name);
        let listed = match fs::read_to_string(&list_path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => String::new(),
            listed => listed?,
        };
        let mut earlier = BTreeMap::<_, BTreeSet<_>>::new();
        for (sum, path) in listed.lines().filter_map(|line| line.split_once(' ')) {
            earlier.entry(path.to_owned()).or_default().insert(sum.to_owned());
        }
        // A new file, since the old one may be a link to anywhere.
        replace_file(&list_path, listed.as_bytes())?;
        let list = File::options().append(true).open(&list_path)?;
        Ok(Self {
            root,
            list_path,
            earlier,
            current: BTreeMap::new(),
            list,
            changes: Changes::default(),
        })
    }

    pub fn write(&mut self, path: &str, contents: &[u8]) -> io::Result<()> {
        let file = self.root.join(path);
        let sum = checksum(contents);
        let found = file.is_file().then(|| fs::read(&file).ok()).flatten();
        let found = found.map(|bytes| checksum(&bytes));
        let ours = self.earlier.remove(path).unwrap_or_default();
        // What cannot be read may be anything, so it stays.
        let is_ours = found.as_ref().map_or_else(|| !file.exists(), |found| ours.contains(found));
        match found {
            Some(found) if found == sum => {}
            _ if !is_ours => {
                self.changes.left_alone.push(path.to_owned());
                // If the edit is undone, the file is ours again.
                self.current.extend(ours.into_iter().map(|sum| (path.to_owned(), sum)));
                return Ok(());
            }
            _ => {
                self.list.write_all(format!("{sum} {path}\n").as_bytes())?;
                replace_file(&file, contents)?;
                self.changes.files_written += 1;
            }
        }
        self.current.insert(path.to_owned(), sum);
        Ok(())
    }

    /// Removes the files that an earlier run wrote and this one did not.
    pub fn finish(mut self) -> io::Result<Changes> {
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
        replace_file(&self.list_path, lines.collect::<String>().as_bytes())?;
        Ok(self.changes)
    }
}

/// git may check a file out with other line endings, which is no edit.
fn checksum(contents: &[u8]) -> String {
    let text = std::str::from_utf8(contents).map(normalize);
    format!("{:08x}", crc32fast::hash(text.as_ref().map_or(contents, |text| text.as_bytes())))
}
