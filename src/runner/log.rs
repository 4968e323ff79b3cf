//! Keeps the output of commands in log files on this machine. Only the end of a log goes to the
//! ledger, with its secrets masked.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{Read, Seek, SeekFrom, Write};
use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use crate::git::url::redact;
use crate::model::text::{normalize, printable};
use crate::model::{Error, Result};
use crate::operation::context::Context;
use crate::plan::secrets::Secrets;
use crate::sys::files::{age, append_privately};

/// The most bytes of output that go to the ledger.
const MOST_SHARED: usize = 2 << 10;
/// How many bytes are read from the end of a log. It is more than is shared, so that the cut never
/// falls inside a secret that is not yet masked.
const MOST_READ: u64 = 64 << 10;

/// The most bytes that one program adds to a log. Of longer output, the start and the end are kept.
const MOST_BYTES: u64 = 16 << 20;
const KEPT_OF_EACH_END: u64 = 1 << 20;
const KEPT_FOR: Duration = Duration::from_secs(14 * 24 * 60 * 60);

/// The part of a log file that one program writes. Earlier programs may have written to the same
/// file.
#[derive(Clone)]
pub struct ProgramLog {
    pub path: PathBuf,
    file: Arc<Mutex<File>>,
    /// The offset in the file at which this program's output starts.
    start: u64,
}

fn folder(cx: &Context) -> PathBuf {
    cx.repo().shared_state().path("logs")
}

/// Removes the logs to which nothing has been written for a fortnight.
pub fn remove_old(cx: &Context) {
    for file in std::fs::read_dir(folder(cx)).into_iter().flatten().flatten() {
        if age(&file.path()).is_some_and(|age| age > KEPT_FOR) {
            let _ = std::fs::remove_file(file.path());
        }
    }
}

impl ProgramLog {
    /// Opens the log file of this name for appending, and creates it if need be.
    pub fn open(cx: &Context, name: &str) -> Result<Self> {
        let path = folder(cx).join(format!("{name}.log"));
        let file = append_privately(&path).map_err(|error| Error::storage("open a log", error))?;
        let start = file.metadata().map_or(0, |file| file.len());
        Ok(Self { path, file: Arc::new(Mutex::new(file)), start })
    }

    /// Adds output, and drops the middle of it whenever it has grown past the limit.
    pub fn append(&self, output: &[u8]) -> std::io::Result<()> {
        let mut file = self.file.lock().unwrap_or_else(PoisonError::into_inner);
        file.write_all(output)?;
        if file.metadata()?.len() > self.start + MOST_BYTES {
            let end = self.read_last(KEPT_OF_EACH_END)?;
            file.set_len(self.start + KEPT_OF_EACH_END)?;
            file.write_all(b"\n[forgeplan has left out some of the output here]\n")?;
            file.write_all(&end)?;
        }
        Ok(())
    }

    /// Returns `summary`, which says what went wrong, followed by the last of the output. Secrets
    /// in the output are masked, so the result may go to the ledger.
    pub fn explain(&self, summary: &str) -> String {
        let end = masked(&self.tail());
        let end = end.trim();
        let mut start = end.len().saturating_sub(MOST_SHARED);
        while !end.is_char_boundary(start) {
            start += 1;
        }
        match &end[start..] {
            "" => format!("{summary}, and printed nothing"),
            end => format!("{summary}:\n{end}"),
        }
    }

    /// Returns the last of what the program has printed, without masking secrets.
    pub fn tail(&self) -> String {
        String::from_utf8_lossy(&self.read_last(MOST_READ).unwrap_or_default()).into_owned()
    }

    /// Reads up to `length` bytes from the end of this program's output.
    fn read_last(&self, length: u64) -> std::io::Result<Vec<u8>> {
        let mut file = File::open(&self.path)?;
        let from = file.metadata()?.len().saturating_sub(length).max(self.start);
        file.seek(SeekFrom::Start(from))?;
        let mut bytes = Vec::new();
        file.take(length).read_to_end(&mut bytes)?;
        Ok(bytes)
    }
}

/// The variables of the `.env` files that have been copied for commands. Like the environment, they
/// belong to the whole process.
static FILE_VARIABLES: Mutex<BTreeSet<(String, String)>> = Mutex::new(BTreeSet::new());

/// Registers variables from a `.env` file, so that their secret values are masked like those of
/// this process's environment.
pub fn register_env_variables(variables: impl Iterator<Item = (String, String)>) {
    FILE_VARIABLES.lock().unwrap_or_else(PoisonError::into_inner).extend(variables);
}

/// Returns a detector for secrets: those in this process's environment and the registered `.env`
/// files, and those that have a well-known form.
pub fn secrets() -> Secrets {
    let text_of = |text: std::ffi::OsString| text.to_string_lossy().into_owned();
    let environment = std::env::vars_os().map(|(name, value)| (text_of(name), text_of(value)));
    let from_files = FILE_VARIABLES.lock().unwrap_or_else(PoisonError::into_inner).clone();
    Secrets::new(environment.chain(from_files))
}

/// Returns the text fit to publish: without secrets, credentials in URLs, or terminal escapes.
pub fn masked(text: &str) -> String {
    printable(&redact(&secrets().mask(&normalize(&console::strip_ansi_codes(text)))))
}

#[cfg(test)]
mod tests {
    use super::masked;

    #[test]
    fn colours_and_line_ends_hide_no_secret() {
        for (text, expected) in [
            ("DB_PASS\u{1b}[1mWORD=hunter2\r\nnext", "DB_PASSWORD=***\nnext"),
            ("https://ana:pw@host/r.git", "https://***@host/r.git"),
        ] {
            assert_eq!(masked(text), expected);
        }
    }
}
