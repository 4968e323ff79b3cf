//! Keeps working files out of `git status`.

use std::fs::{self, File};
use std::io::{self, Write};

use super::Workdir;
use crate::model::layout::ROOT;
use crate::sys::replace_file;

const IGNORE_ALL: &str = "# Working copies. The ledger is refs/forgeplan/main.\n*\n";

impl Workdir<'_> {
    fn is_ours(&self) -> bool {
        fs::read(self.file(ROOT).join(".gitignore"))
            .is_ok_and(|bytes| bytes == IGNORE_ALL.as_bytes())
    }

    /// Whether `.forgeplan/` has files in it, but was not made by us.
    pub(super) fn was_there_before(&self) -> bool {
        let mut entries = fs::read_dir(self.file(ROOT)).into_iter().flatten().flatten();
        entries.any(|entry| entry.path().extension().is_none_or(|end| end != "tmp"))
            && !self.is_ours()
    }

    /// A folder of our own ignores itself. In somebody else's, only the paths that we write are
    /// ignored.
    pub fn ignore(&self, path: &str) -> io::Result<()> {
        if self.is_ours() {
            return Ok(());
        }
        if !self.is_shared_with_others() {
            return replace_file(&self.file(ROOT).join(".gitignore"), IGNORE_ALL.as_bytes());
        }
        let escaped = |c: char| "*?[] ".contains(c).then_some('\\').into_iter().chain([c]);
        let pattern = format!("/{}", path.chars().flat_map(escaped).collect::<String>());
        let exclude = self.repo.exclude_file();
        let listed = String::from_utf8_lossy(&fs::read(&exclude).unwrap_or_default()).into_owned();
        if listed.lines().any(|line| line == pattern) {
            return Ok(());
        }
        exclude.parent().map(fs::create_dir_all).transpose()?;
        let gap = if listed.is_empty() || listed.ends_with('\n') { "" } else { "\n" };
        File::options()
            .create(true)
            .append(true)
            .open(exclude)?
            .write_all(format!("{gap}{pattern}\n").as_bytes())
    }
}
