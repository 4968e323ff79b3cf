//! The keys of another tool's record, and how their values are read.

use serde_yaml::{Mapping, Value};

use super::dates::time_in;
use super::record::SourceRecord;
use crate::model::record::{scalar, texts_of};
use crate::model::text::quoted;
use crate::model::thread::{Comment, CommentKind};
use crate::model::{Agent, Time};

/// A record's keys and values. Reading a key removes it, so the keys that remain at the end are the
/// ones that we do not know.
#[derive(Default)]
pub struct SourceFields(pub Mapping);

/// Returns a key in a standard spelling, so that `Decision-makers` equals `decision_makers`.
pub fn normalized_key(key: &str) -> String {
    key.trim().to_lowercase().replace(['-', ' '], "_")
}

impl SourceFields {
    /// Removes and returns the value of the first of `keys` that is present and not blank.
    pub fn take(&mut self, keys: &[&str]) -> Option<Value> {
        let is_blank = |value: &Value| match value {
            Value::String(text) => text.trim().is_empty(),
            Value::Sequence(items) => items.is_empty(),
            other => other.is_null(),
        };
        keys.iter().find_map(|wanted| {
            let key = self
                .0
                .keys()
                .find(|key| key.as_str().is_some_and(|key| normalized_key(key) == *wanted))?
                .clone();
            self.0.shift_remove(&key).filter(|value| !is_blank(value))
        })
    }

    /// Removes the first of `keys` that has a value, and returns the value as text. A list gives
    /// its items with commas between. A value that has no text form is left in place.
    pub fn text(&mut self, keys: &[&str]) -> Option<String> {
        let value = self.take(keys)?;
        let text = scalar(&value).unwrap_or_else(|_| texts_of(&value).join(", "));
        if text.is_empty() {
            self.0.insert(keys[0].into(), value);
            return None;
        }
        Some(text)
    }

    pub fn texts(&mut self, keys: &[&str]) -> Vec<String> {
        self.take(keys).as_ref().map(texts_of).unwrap_or_default()
    }

    /// Removes the first of `keys` that has a value, and reads the value as a time. If it is not
    /// one, this adds a warning and keeps the text in the record's header.
    pub fn time(
        &mut self,
        keys: &[&str],
        record: &mut SourceRecord,
        warnings: &mut Vec<String>,
    ) -> Option<Time> {
        let text = self.text(keys)?;
        let time = time_in(&text);
        if time.is_none() {
            warnings.push(format!(
                "{}: {} is not a date, or could mean two",
                record.place,
                quoted(&text)
            ));
            record.keep(keys[0], text);
        }
        time
    }

    /// Returns a key's value, or the first item of a list, without removing the key.
    pub fn peek(&self, key: &str) -> Option<String> {
        texts_of(self.0.get(key)?).into_iter().next()
    }
}

/// Makes an imported comment. One without a date is dated 1970, so that it sorts first.
pub fn comment(author: &str, at: Option<Time>, text: String) -> Comment {
    let author = Agent::from_prose(author);
    let at = at.unwrap_or(Time::from_unix(0));
    Comment::new(author, at, CommentKind::Comment, &text)
}
