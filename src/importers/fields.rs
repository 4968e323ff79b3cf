//! A record's keys. Each is taken out as it is read, so that what is left is what we do not know.

use serde_yaml::{Mapping, Value};

use super::record::SourceRecord;
use crate::model::record::{scalar, texts_of};
use crate::model::text::quoted;
use crate::model::thread::{Comment, CommentKind};
use crate::model::{Agent, Day, Time};

#[derive(Default)]
pub struct Fields(pub Mapping);

/// `Decision-makers` and `decision_makers` are one key.
pub fn plain_key(key: &str) -> String {
    key.trim().to_lowercase().replace(['-', ' '], "_")
}

impl Fields {
    /// The first of these keys that says something.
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
                .find(|key| key.as_str().is_some_and(|key| plain_key(key) == *wanted))?
                .clone();
            self.0.shift_remove(&key).filter(|value| !is_blank(value))
        })
    }

    /// A list stands for its items, with commas between.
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

    /// What is not a date is kept in the header, with a warning.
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

    /// Leaves a key where it is.
    pub fn peek(&self, key: &str) -> Option<String> {
        texts_of(self.0.get(key)?).into_iter().next()
    }
}

/// One with no date is taken to be as old as can be.
pub fn comment(author: &str, at: Option<Time>, text: String) -> Comment {
    let author = Agent::from_prose(author);
    let at = at.unwrap_or(Time::from_unix(0));
    Comment::new(author, at, CommentKind::Comment, &text)
}

/// A time or a date, which other words may follow.
pub fn time_in(text: &str) -> Option<Time> {
    let words: Vec<&str> = text.split_whitespace().take(5).collect();
    (1..=words.len()).rev().find_map(|length| {
        let start = words[..length].join(" ");
        let start = start.trim_matches(|c: char| !c.is_alphanumeric());
        start.parse().ok().or_else(|| start.parse().ok().map(Day::start))
    })
}
