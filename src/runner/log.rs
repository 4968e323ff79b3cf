//! What commands print. It goes to a log on this machine, and only its masked end to the ledger.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::path::PathBuf;

use crate::git::url::redact;
use crate::model::text::{normalize, printable};
use crate::model::{Error, Result};
use crate::ops::context::Context;
use crate::sys::files::append_privately;

const MOST_SHARED: usize = 2 << 10;
/// More is read than is shared, so that the cut never falls inside a secret that is not yet masked.
const MOST_READ: u64 = 64 << 10;
const MASK: &str = "***";
const SECRET_WORDS: [&str; 9] =
    ["KEY", "TOKEN", "SECRET", "PASS", "CREDENTIAL", "AUTH", "PRIVATE", "COOKIE", "WEBHOOK"];

/// One program's part of a log.
pub struct Log {
    pub path: PathBuf,
    pub file: File,
    /// Where that part starts.
    start: u64,
}

pub fn folder(cx: &Context) -> PathBuf {
    cx.repo().shared_state().path("logs")
}

impl Log {
    pub fn open(cx: &Context, name: &str) -> Result<Self> {
        let path = folder(cx).join(format!("{name}.log"));
        let file = append_privately(&path).map_err(|error| Error::storage("open a log", error))?;
        let start = file.metadata().map_or(0, |file| file.len());
        Ok(Self { path, file, start })
    }

    /// `what` went wrong, with the last lines after it. It is fit for the ledger.
    pub fn explain(&self, what: &str) -> String {
        let end = masked(&self.end().unwrap_or_default());
        let end = end.trim();
        let mut start = end.len().saturating_sub(MOST_SHARED);
        while !end.is_char_boundary(start) {
            start += 1;
        }
        match &end[start..] {
            "" => format!("{what}, and printed nothing"),
            end => format!("{what}:\n{end}"),
        }
    }

    fn end(&self) -> std::io::Result<String> {
        let mut file = File::open(&self.path)?;
        let from = file.metadata()?.len().saturating_sub(MOST_READ).max(self.start);
        file.seek(SeekFrom::Start(from))?;
        let mut bytes = Vec::new();
        file.take(MOST_READ).read_to_end(&mut bytes)?;
        Ok(String::from_utf8_lossy(&bytes).into_owned())
    }
}

/// Without the secrets of this process's environment, and without credentials in URLs.
pub fn masked(text: &str) -> String {
    let text_of = |text: std::ffi::OsString| text.to_string_lossy().into_owned();
    mask(text, std::env::vars_os().map(|(name, value)| (text_of(name), text_of(value))))
}

fn mask(text: &str, variables: impl Iterator<Item = (String, String)>) -> String {
    // A shorter value is a switch or a count, and would mask half of the text.
    const SHORTEST: usize = 4;
    let mut text = normalize(&console::strip_ansi_codes(text));
    let values: Vec<String> =
        variables.filter(|(name, _)| looks_secret(name)).map(|(_, value)| value).collect();
    let mut secrets: Vec<&str> =
        values.iter().flat_map(|value| value.lines()).map(str::trim).collect();
    secrets.retain(|secret| secret.len() >= SHORTEST);
    secrets.sort_by_key(|secret| std::cmp::Reverse(secret.len()));
    for secret in secrets {
        text = text.replace(secret, MASK);
    }
    let words = text.split_inclusive(char::is_whitespace).map(mask_assignment);
    printable(&redact(&words.collect::<String>()))
}

/// A program may print a variable that it read from a file, and that we never had.
fn mask_assignment(word: &str) -> String {
    match word.split_once('=') {
        Some((name, value)) if looks_secret(name) && !name.contains(char::is_lowercase) => {
            format!("{name}={MASK}{}", &value[value.trim_end().len()..])
        }
        _ => word.into(),
    }
}

fn looks_secret(name: &str) -> bool {
    let name = name.to_ascii_uppercase().replace("AUTHOR_", "");
    SECRET_WORDS.iter().any(|word| name.contains(word))
        || ["_PAT", "_PWD", "_DSN"].iter().any(|end| name.ends_with(end))
}

#[cfg(test)]
mod tests {
    use super::mask;

    #[test]
    fn secrets_go_and_the_rest_stays() {
        let variables = [
            ("bank_api_key", "s3cret-1"),
            ("GH_PAT", "line-one\nline-two"),
            ("GIT_AUTHOR_NAME", "Anabel"),
            ("USE_AUTH", "1"),
        ];
        for (text, expected) in [
            ("used \u{1b}[1ms3c\u{1b}[0mret-1, 1 time", "used ***, 1 time"),
            ("line-two\r\nAnabel", "***\nAnabel"),
            ("DB_PASSWORD=from-a-file sort_key=name", "DB_PASSWORD=*** sort_key=name"),
            ("https://ana:pw@host/r.git", "https://***@host/r.git"),
        ] {
            let variables =
                variables.iter().map(|(name, value)| (name.to_string(), value.to_string()));
            assert_eq!(mask(text, variables), expected);
        }
    }
}
