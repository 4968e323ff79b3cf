//! Unnumbered drafts, which `new --offline` or a person writes into the drafts folder.

use serde_yaml::Value;

use super::document::{Document, split_header};
use super::error::{Error, Result};
use super::kind::Kind;
use super::record::scalar;
use super::text::{Title, decode, normalize};

/// The header key of a draft's random ID, which the numbered artifact remembers.
pub const DRAFT_ID: &str = "draft_id";
/// The placeholder for the artifact's future ID, in the body and in the header.
pub const NO_NUMBER: &str = "{{id}}";

/// An artifact that has no number yet.
pub struct Draft {
    pub kind: Kind,
    pub title: Title,
    pub document: Document,
}

impl Draft {
    /// Parses a draft, whose header is optional. `name` is its path inside the drafts folder. The
    /// kind comes from the header or else from the name. The title comes from the header, the first
    /// heading or the name, in that order.
    pub fn parse(name: &str, bytes: &[u8]) -> Result<Self> {
        let text = normalize(decode(bytes)?);
        let mut document = Document::default();
        match split_header(&text) {
            Some((header, body)) if header.trim().is_empty() => document.set_body(body)?,
            Some(_) => document = Document::parse(bytes)?,
            None => document.set_body(&text)?,
        }
        let header_text =
            |key| document.get(key).filter(|value| **value != Value::Null).map(scalar).transpose();

        let first_word = name.split(|c: char| !c.is_alphabetic()).next().unwrap_or_default();
        let kind_in_name = Kind::ALL.iter().find(|kind| {
            [kind.name(), kind.prefix(), kind.folder()]
                .iter()
                .any(|word| word.eq_ignore_ascii_case(first_word))
        });
        let kind = match header_text("kind")? {
            Some(kind) => kind.parse()?,
            None => *kind_in_name.ok_or_else(|| {
                Error::invalid(
                    "it does not say its kind; start its name with one, as in adr-queues.md",
                )
            })?,
        };

        let heading = document
            .body()
            .lines()
            .find(|line| !line.trim().is_empty())
            .and_then(|line| line.strip_prefix("# "));
        let heading = heading.map(|heading| {
            heading.trim_start_matches(NO_NUMBER).trim_start_matches(':').to_owned()
        });
        let stem = name.rsplit_once('.').map_or(name, |(stem, _)| stem);
        let stem = if kind_in_name.is_some() { &stem[first_word.len()..] } else { stem };
        let title = header_text("title")?
            .or(heading)
            .unwrap_or_else(|| stem.replace(['-', '_', '/'], " "))
            .parse()?;
        Ok(Self { kind, title, document })
    }

    /// Returns the draft's random ID, if its header has one.
    pub fn id(&self) -> Option<String> {
        scalar(self.document.get(DRAFT_ID)?).ok()
    }
}
