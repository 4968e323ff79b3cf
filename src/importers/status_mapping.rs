//! Status words that we do not know, and what the user says that they mean.

use std::collections::BTreeMap;
use std::str::FromStr;

use serde::Serialize;

use super::record::{ParsedSource, SourceRecord, Work};
use crate::model::text::{folded, one_line, quoted, shorten};
use crate::model::{Error, NamedStatus, Status};

/// Such as `Released=done`.
#[derive(Clone)]
pub struct Meaning {
    word: String,
    status: NamedStatus,
    is_done: bool,
    is_held: bool,
}

#[derive(Serialize)]
pub struct Unknown {
    pub word: String,
    pub count: usize,
}

impl FromStr for Meaning {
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

/// What stands for a status, which may be a whole paragraph: its first line up to any remark.
fn word_of(said: &str) -> String {
    let line = said.trim().lines().next().unwrap_or_default();
    let start = line.split(['(', '（', '[', ',', ';']).next().unwrap_or(line);
    let start = start.trim_matches(|c: char| !c.is_alphanumeric());
    let is_short = start.chars().count() <= 40;
    let word = if is_short { start } else { start.split_whitespace().next().unwrap_or(start) };
    shorten(&one_line(if word.is_empty() { line } else { word }), 40)
}

impl SourceRecord {
    /// What is not understood is neither in force nor work.
    pub(super) fn hold_as_unknown(&mut self, what: &str, said: &str) {
        let word = word_of(said);
        self.status = Status::Draft.into();
        self.work = Work::Held(format!("its {what} was {}", quoted(&word)));
        self.unknown = Some(word);
    }
}

impl ParsedSource {
    /// Also corrects a word that we had guessed at.
    pub fn apply(&mut self, meanings: &[Meaning]) {
        for record in self.records.iter_mut().filter(|_| !meanings.is_empty()) {
            let said = record.extras.get("imported_status").and_then(|said| said.as_str());
            let word = record.unknown.clone().or(said.map(word_of)).unwrap_or_default();
            let Some(meaning) = meanings.iter().rfind(|meaning| meaning.word == folded(&word))
            else {
                continue;
            };
            record.status = meaning.status;
            record.work = if meaning.is_done {
                Work::Done { by: None, at: None, note: None }
            } else if meaning.is_held {
                Work::Held(format!("it was {word}"))
            } else {
                Work::Open
            };
            record.unknown = None;
            record.is_explained = true;
            self.guessed.retain(|guess| guess.file != record.place);
        }
    }

    /// The most frequent first.
    pub fn unknown(&self) -> Vec<Unknown> {
        let mut words: BTreeMap<String, Unknown> = BTreeMap::new();
        for word in self.records.iter().filter_map(|record| record.unknown.as_ref()) {
            words.entry(folded(word)).or_insert(Unknown { word: word.clone(), count: 0 }).count +=
                1;
        }
        let mut unknown: Vec<Unknown> = words.into_values().collect();
        unknown.sort_by_key(|unknown| std::cmp::Reverse(unknown.count));
        unknown
    }
}
