//! A file with a YAML header and a Markdown body. The header is kept whole, known keys or not.

use serde::Serialize;
use serde_yaml::{Mapping, Value};

use super::text::{decode, normalize};
use super::{Error, Result, yaml};

pub const MAX_BODY_BYTES: usize = 1 << 20;
/// The size of the largest file: a header and a body at their limits, saved with CRLF line endings.
pub const MAX_FILE_BYTES: usize = 2 * (yaml::MAX_BYTES + MAX_BODY_BYTES);

/// A parsed file with a YAML header and a Markdown body. Two documents are equal if their header
/// values and their bodies are.
#[derive(Clone, Debug, Default)]
pub struct Document {
    header: Mapping,
    /// The header as it was typed, so that a rewrite keeps comments and spellings.
    source: String,
    body: String,
    body_line: usize,
}

impl PartialEq for Document {
    fn eq(&self, other: &Self) -> bool {
        self.header == other.header && self.body == other.body
    }
}

impl Document {
    /// Parses a file, normalizing its line endings. Fails if it is too large, is not UTF-8, or does
    /// not start with a YAML mapping between two `---` lines.
    pub fn parse(bytes: &[u8]) -> Result<Self> {
        if bytes.len() > MAX_FILE_BYTES {
            return Err(Error::invalid("the file is too large; a body's limit is 1 MiB"));
        }
        let text = normalize(decode(bytes)?);
        let (source, body) = split_header(&text).ok_or_else(|| {
            Error::invalid("line 1: the file must start with a YAML header between two `---` lines")
        })?;
        let header = match yaml::parse(&source)? {
            Value::Mapping(header) => header,
            _ => return Err(Error::invalid("line 2: the header must be `key: value` lines")),
        };
        let body = skip_blank_lines(body);
        let body_line = 1 + text[..text.len() - body.len()].matches('\n').count();
        let mut document = Self { header, source, body: String::new(), body_line };
        document.set_body(body)?;
        Ok(document)
    }

    pub fn render(&self) -> String {
        format!("---\n{}---\n\n{}", self.render_header(), self.body)
    }

    /// Renders the header as YAML. An entry whose value did not change keeps its original text,
    /// comments included.
    pub fn render_header(&self) -> String {
        let typed: Vec<(&str, Mapping)> = (entries(self.source.trim_start_matches('\n')))
            .filter_map(|text| Some((text, yaml::parse(text).ok()?)))
            .collect();
        let preserved: String = (self.header.iter())
            .map(|(key, value)| {
                let entry = Mapping::from_iter([(key.clone(), value.clone())]);
                match typed.iter().find(|(_, parsed)| *parsed == entry) {
                    Some((text, _)) => text.to_string(),
                    None => yaml::render(&entry.into()),
                }
            })
            .collect();
        // Anchors and flow style can make one entry's text depend on another's, so the preserved
        // text is used only if it parses back to the same header.
        if typed.is_empty()
            || yaml::parse(&preserved).is_ok_and(|header: Mapping| header == self.header)
        {
            return preserved;
        }
        yaml::render(&self.header.clone().into())
    }

    pub fn body(&self) -> &str {
        &self.body
    }

    /// Returns the line of the parsed file on which the body started, counting from 1.
    pub fn body_line(&self) -> usize {
        self.body_line.max(1)
    }

    /// Replaces the body, without its leading blank lines and with a final newline. Fails if the
    /// text is over the size limit.
    pub fn set_body(&mut self, text: &str) -> Result<()> {
        let mut body = skip_blank_lines(&normalize(text)).to_owned();
        if body.strip_suffix('\n').unwrap_or(&body).len() > MAX_BODY_BYTES {
            return Err(Error::invalid("the body is over its limit of 1 MiB")
                .fix("split it into several artifacts, or link to the bulky part"));
        }
        if !body.is_empty() && !body.ends_with('\n') {
            body.push('\n');
        }
        self.body = body;
        Ok(())
    }

    pub fn keys(&self) -> impl Iterator<Item = &Value> {
        self.header.keys()
    }

    /// Returns the header's spelling of `key`, which may differ in case, or `key` itself if the
    /// header lacks it.
    fn key_as_spelled(&self, key: &Value) -> Value {
        if self.header.contains_key(key) {
            return key.clone();
        }
        let is_same_but_for_case = |other: &&Value| match (other.as_str(), key.as_str()) {
            (Some(other), Some(key)) => other.eq_ignore_ascii_case(key),
            _ => false,
        };
        self.keys().find(is_same_but_for_case).unwrap_or(key).clone()
    }

    /// Returns the value of a header key, ignoring the key's case.
    pub fn get(&self, key: impl Into<Value>) -> Option<&Value> {
        self.header.get(self.key_as_spelled(&key.into()))
    }

    /// Sets a key, or removes it if there is no value.
    pub fn put(&mut self, key: impl Into<Value>, value: Option<Value>) {
        let key = key.into();
        match value {
            Some(value) => _ = self.header.insert(self.key_as_spelled(&key), value),
            // Remove every spelling of the key, or else another one would take its place.
            None => while self.header.shift_remove(self.key_as_spelled(&key)).is_some() {},
        }
    }

    /// Sets a key; null and an empty list remove it.
    pub fn set(&mut self, key: &str, value: impl Serialize) {
        let value = yaml::value(value);
        let empty = value.is_null() || value.as_sequence().is_some_and(Vec::is_empty);
        self.put(key, (!empty).then_some(value));
    }

    /// Returns the source text of a key's value: everything after the colon, down to the next key.
    pub fn raw_value(&self, key: &str) -> Option<&str> {
        let mut entries = entries(self.source.trim_start_matches('\n'));
        entries.find_map(|entry| {
            let (name, value) = entry.split_once(':')?;
            name.rsplit('\n').next()?.trim().eq_ignore_ascii_case(key).then_some(value)
        })
    }

    /// Returns the line of the parsed file that has this key, or 1 if there is none.
    pub fn line_of(&self, key: &str) -> usize {
        let has_key = |line: &str| {
            line.split_once(':').is_some_and(|(name, _)| name.trim_end().eq_ignore_ascii_case(key))
        };
        self.source.lines().position(has_key).map_or(1, |index| index + 1)
    }
}

/// Splits a file into its YAML header and the text after that, or returns None if it has no header.
/// The header is padded with leading newlines, so that its line numbers are the file's.
pub fn split_header(text: &str) -> Option<(String, &str)> {
    let start = skip_blank_lines(text);
    let mut lines = start.split_inclusive('\n');
    let opening = lines.next().filter(|line| line.trim_end() == "---")?;
    let mut header = "\n".repeat(1 + text[..text.len() - start.len()].matches('\n').count());
    let mut offset = opening.len();
    for line in lines {
        offset += line.len();
        if line.trim_end() == "---" {
            return Some((header, &start[offset..]));
        }
        header.push_str(line);
    }
    None
}

fn skip_blank_lines(text: &str) -> &str {
    let blank = text.split_inclusive('\n').take_while(|line| line.trim().is_empty());
    &text[blank.map(str::len).sum()..]
}

/// Splits a YAML header into the text of each top-level entry, with the comments that follow it.
pub fn entries(header: &str) -> impl Iterator<Item = &str> {
    let starts_entry = |line: &str| !line.starts_with([' ', '\t', '\n', '#', '-']);
    let mut rest = header;
    std::iter::from_fn(move || {
        let mut keys = 0;
        let lines = rest.split_inclusive('\n').take_while(|line| {
            keys += usize::from(starts_entry(line));
            keys < 2
        });
        let (entry, after) = rest.split_at(lines.map(str::len).sum());
        rest = after;
        (!entry.is_empty()).then_some(entry)
    })
}

/// Returns the artifact header that a body starts with, and the text after it. A header counts only
/// if it has an `id`, `kind` or `status`; any other `---` is just Markdown.
pub fn front_matter(body: &str) -> Option<(Mapping, &str)> {
    let (header, rest) = split_header(body.trim_start_matches('\u{feff}'))?;
    let is_record = header.lines().filter_map(|line| line.split_once(':')).any(|(key, _)| {
        ["id", "kind", "status"].iter().any(|known| key.eq_ignore_ascii_case(known))
    });
    if !is_record {
        return None;
    }
    let header = yaml::parse(&header).ok()?;
    Some((header, skip_blank_lines(rest)))
}

/// Returns a body without the artifact header that it may start with.
pub fn without_header(body: &str) -> &str {
    front_matter(body).map_or(body.trim_start_matches('\u{feff}'), |(_, rest)| rest)
}
