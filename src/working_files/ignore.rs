//! Keeps working files out of `git status`.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;

use crate::git::Repo;
use crate::sys::replace_file;

const IGNORE_ALL: &str = "# Working copies. The ledger is refs/forgeplan/main.\n*\n";

/// Whether forgeplan made this `.forgeplan/` folder, as its `.gitignore` shows.
pub fn is_ours(root: &Path) -> bool {
    fs::read(root.join(".gitignore")).is_ok_and(|bytes| bytes == IGNORE_ALL.as_bytes())
}

/// Gives the folder a `.gitignore` that ignores all of it.
pub fn make_ours(root: &Path) -> io::Result<()> {
    replace_file(&root.join(".gitignore"), IGNORE_ALL.as_bytes())
}

/// Whether the folder has files in it, but was not made by forgeplan.
pub fn was_there_before(root: &Path) -> bool {
    let mut entries = fs::read_dir(root).into_iter().flatten().flatten();
    let has_files = entries.any(|entry| entry.path().extension().is_none_or(|end| end != "tmp"));
    has_files && !is_ours(root)
}

/// Adds one path to `.git/info/exclude`, unless it is listed there already.
pub fn exclude(repo: &Repo, path: &str) -> io::Result<()> {
    let mut pattern = String::from("/");
    for c in path.chars() {
        if "*?[] ".contains(c) {
            pattern.push('\\');
        }
        pattern.push(c);
    }
    let folder = repo.common_dir().join("info");
    let list = folder.join("exclude");
    let listed = String::from_utf8_lossy(&fs::read(&list).unwrap_or_default()).into_owned();
    if listed.lines().any(|line| line == pattern) {
        return Ok(());
    }
    fs::create_dir_all(folder)?;
    let gap = if listed.is_empty() || listed.ends_with('\n') { "" } else { "\n" };
    let mut file = File::options().create(true).append(true).open(list)?;
    file.write_all(format!("{gap}{pattern}\n").as_bytes())
}
