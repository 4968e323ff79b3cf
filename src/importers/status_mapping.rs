//! Handles status words that we do not know, and applies what the user says that they mean.

use std::collections::BTreeMap;
use std::str::FromStr;

use serde::Serialize;

use super::record::{ParsedSource, SourceRecord, SourceWork};
use crate::model::text::{folded, one_line, quoted, shorten};
use crate::model::{Error, NamedStatus, Status};

/// The user's explanation of a status word, such as `Released=done`.
#[derive(Clone)]
pub struct StatusMapping {
    word: String,
    status: NamedStatus,
    is_done: bool,
    is_held: bool,
}

/// A status word that we do not know, and the number of records that use it.
#[derive(Serialize)]
pub struct UnknownStatus {
    pub word: String,
    pub count: usize,
}

impl FromStr for StatusMapping {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let refuse = || {
            let valid = "ready, held, done, draft, active, rejected, deprecated or superseded";
            Error::invalid(format!(
                "{} is not WORD=STATUS, where the status is {valid}",
                quoted(text)
            ))
        };
        let (word, name) = text.rsplit_once('=').ok_or_else(refuse)?;
        let name = name.trim().to_lowercase();
        let status = match name.as_str() {
            "ready" | "open" | "held" | "done" => Status::Draft.into(),
            name => name.parse().map_err(|_| refuse())?,
        };
        Ok(Self {
            word: folded(&word_of(word)),
            status,
            is_done: name == "done",
            is_held: name == "held",
        })
    }
}

/// Returns the word that stands for a status text, which may be a whole paragraph. That is its
/// first line, up to any bracket or comma.
fn word_of(status_text: &str) -> String {
    let line = status_text.trim().lines().next().unwrap_or_default();
    let start = line.split(['(', '（', '[', ',', ';']).next().unwrap_or(line);
    let start = start.trim_matches(|c: char| !c.is_alphanumeric());
    let is_short = start.chars().count() <= 40;
    let word = if is_short { start } else { start.split_whitespace().next().unwrap_or(start) };
    shorten(&one_line(if word.is_empty() { line } else { word }), 40)
}

impl SourceRecord {
    /// Makes a record a draft on hold, because we do not understand its status or its type
    /// (`what`). So it neither counts as a decision in force nor is handed out as work.
    pub(super) fn hold_as_unknown(&mut self, what: &str, status_text: &str) {
        let word = word_of(status_text);
        self.status = Status::Draft.into();
        self.work = SourceWork::Held(format!("its {what} was {}", quoted(&word)));
        self.unknown = Some(word);
    }
}

impl ParsedSource {
    /// Gives each record the status that the user has mapped its status word to. This also
    /// overrides our guesses.
    pub fn apply(&mut self, meanings: &[StatusMapping]) {
        for record in self.records.iter_mut().filter(|_| !meanings.is_empty()) {
            let status_text =
                record.extras.get("imported_status").and_then(|status_text| status_text.as_str());
            let word = record.unknown.clone().or(status_text.map(word_of)).unwrap_or_default();
            let Some(meaning) = meanings.iter().rfind(|meaning| meaning.word == folded(&word))
            else {
                continue;
            };
            record.status = meaning.status;
            record.work = if meaning.is_done {
                SourceWork::Done { by: None, at: None, note: None }
            } else if meaning.is_held {
                SourceWork::Held(format!("it was {word}"))
            } else {
                SourceWork::Open
            };
            record.unknown = None;
            record.is_explained = true;
            self.guessed.retain(|guess| guess.file != record.place);
        }
    }

    /// Returns the status words that we do not know, the most frequent first.
    pub fn unknown(&self) -> Vec<UnknownStatus> {
        let mut words: BTreeMap<String, UnknownStatus> = BTreeMap::new();
        for word in self.records.iter().filter_map(|record| record.unknown.as_ref()) {
            words
                .entry(folded(word))
                .or_insert(UnknownStatus { word: word.clone(), count: 0 })
                .count += 1;
        }
        let mut unknown: Vec<UnknownStatus> = words.into_values().collect();
        unknown.sort_by_key(|unknown| std::cmp::Reverse(unknown.count));
        unknown
    }
}
