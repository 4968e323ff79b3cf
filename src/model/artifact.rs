//! An artifact: a document whose header is a valid record, at its path in the ledger.

use serde::Serialize;
use serde_yaml::Value;

use super::hint::prose;
use super::lifecycle::Status;
use super::record::{read_link, scalar, split_commas};
use super::work::WorkHeader;
use super::{Document, Error, Id, Link, Record, Result, Title, layout, yaml};

/// A numbered document at its path in the ledger, together with the parsed form of its header.
#[derive(Clone, Debug, PartialEq)]
pub struct Artifact {
    pub path: String,
    document: Document,
    record: Record,
}

impl Artifact {
    pub fn new(path: String, document: Document) -> Result<Self> {
        let record = Record::read(&document)?;
        Ok(Self { path, document, record })
    }

    pub fn parse(path: &str, bytes: &[u8]) -> Result<Self> {
        Self::new(path.to_owned(), Document::parse(bytes)?)
    }

    /// Parses an artifact, and refuses any header value that cannot be read. Use it for a file from
    /// outside the ledger.
    pub fn parse_strictly(path: &str, bytes: &[u8]) -> Result<Self> {
        let artifact = Self::parse(path, bytes)?;
        artifact.check_values(None)?;
        Ok(artifact)
    }

    pub fn id(&self) -> &Id {
        &self.record.id
    }

    pub fn record(&self) -> &Record {
        &self.record
    }

    pub fn document(&self) -> &Document {
        &self.document
    }

    /// Returns the ID of the decision that this draft reopens, and whose text it started from.
    pub fn reopens(&self) -> Option<Id> {
        self.header_text("reopens")?.parse().ok()
    }

    pub fn body(&self) -> &str {
        self.document.body()
    }

    /// Returns the value of a header key as text, or None if it is missing or is not a scalar.
    pub fn header_text(&self, key: &str) -> Option<String> {
        scalar(self.document.get(key)?).ok()
    }

    /// Refuses a header value that cannot be read, unless the `earlier` version had it too. This
    /// applies to what a person types, and not to what the ledger already has.
    pub fn check_values(&self, earlier: Option<&Self>) -> Result<()> {
        let inherited = earlier.map_or(&[][..], |earlier| &earlier.record.unknown);
        match self.record.unknown.iter().find(|value| !inherited.contains(value)) {
            Some(value) => Err(value.refusal(&self.document)),
            None => Ok(()),
        }
    }

    /// Whether the rendered artifact is within the size limits of a file in the ledger.
    pub fn is_within_limits(&self) -> bool {
        Document::parse(self.document.render().as_bytes()).is_ok()
    }

    /// Sets a header key, and parses the record again. Null or an empty list removes the key.
    pub fn set(&mut self, key: &str, value: impl Serialize) -> Result<()> {
        self.document.set(key, value);
        self.record = Record::read(&self.document)?;
        Ok(())
    }

    /// Replaces an alias in the header's status, such as `accepted`, with the standard name.
    /// Returns whether the header changed. The status of a draft is left as it is.
    pub fn respell_status(&mut self) -> Result<bool> {
        let (Some(status), Some(spelling)) =
            (self.record.status.known(), self.header_text("status"))
        else {
            return Ok(false);
        };
        if spelling.eq_ignore_ascii_case(status.name()) || status == Status::Draft {
            return Ok(false);
        }
        self.set("rejected", self.record.is_rejected.then_some(true))?;
        self.set("status", status).map(|()| true)
    }

    /// Sets a header key to a structure, leaving out its null, zero and empty fields.
    pub fn set_tidy(&mut self, key: &str, structure: impl Serialize) -> Result<()> {
        self.set(key, tidy(yaml::value(structure)))
    }

    /// Applies `change` to the header's `work` key. Fields that only a newer forgeplan knows are
    /// kept.
    pub fn update_work(&mut self, change: impl FnOnce(&mut WorkHeader)) -> Result<()> {
        let mut work = self.record.work().clone();
        change(&mut work);
        if work == *self.record.work() {
            return Ok(());
        }
        let mut keys = match self.document.get("work") {
            Some(Value::Mapping(keys)) => keys.clone(),
            None | Some(Value::Null) => Default::default(),
            Some(_) => {
                let id = self.id();
                return Err(Error::invalid(format!(
                    "the header of {id} uses the key `work` for something else"
                ))
                .fix(prose("rename that key with `").step("edit").on(id).prose("`")));
            }
        };
        keys.extend(yaml::value(work).as_mapping().cloned().unwrap_or_default());
        self.set_tidy("work", keys)
    }

    pub fn set_body(&mut self, body: &str) -> Result<()> {
        self.document.set_body(body)
    }

    pub fn append_section(&mut self, heading: &str, text: &str) -> Result<()> {
        self.set_body(&format!("{}\n\n## {heading}\n\n{text}", self.body().trim_end()))
    }

    /// Removes the body's last section if it has this heading, which undoes `append_section`.
    pub fn drop_last_section(&mut self, heading: &str) -> Result<()> {
        let last = self.body().rsplit_once("\n## ");
        let Some((rest, _)) = last.filter(|(_, section)| section.lines().next() == Some(heading))
        else {
            return Ok(());
        };
        self.set_body(&String::from(rest))
    }

    /// Changes the title, and the body's heading if that repeats it.
    pub fn retitle(&mut self, title: &Title) -> Result<()> {
        let old = format!("# {}: {}\n", self.id(), self.record.title);
        if let Some(rest) = self.body().strip_prefix(&old) {
            self.set_body(&format!("{}\n{rest}", heading(self.id(), title)))?;
        }
        self.set("title", title)
    }

    /// Returns this artifact with another ID, and with the heading and path that go with that ID.
    /// The old path is recorded under `renumbered_from`.
    pub fn renumbered(mut self, id: &Id) -> Result<Self> {
        let old_heading = format!("# {}", self.header_text("id").unwrap_or_default());
        if let Some(rest) = self.body().strip_prefix(&old_heading) {
            self.set_body(&format!("# {id}{rest}"))?;
        }
        self.set("id", id)?;
        let old_path = self.path.clone();
        self.set("renumbered_from", old_path)?;
        self.path = layout::artifact_path(&self.record);
        Ok(self)
    }

    /// Returns the tags as the header spells them, without normalizing them.
    pub fn raw_tags(&self) -> Vec<Value> {
        match self.document.get("tags") {
            Some(Value::Sequence(tags)) => tags.clone(),
            Some(Value::String(text)) => split_commas(text).into_iter().map(Value::from).collect(),
            None | Some(Value::Null) => Vec::new(),
            Some(single) => vec![single.clone()],
        }
    }

    /// Adds a link to the header. Returns false if the link was there already.
    pub fn add_link(&mut self, link: &Link) -> Result<bool> {
        if self.record.links.contains(link) {
            return Ok(false);
        }
        let mut links = self.raw_links();
        links.push(yaml::value(link));
        self.set("links", links).map(|()| true)
    }

    /// Replaces each link with what `change` returns for it, or drops it on None. A link that is
    /// unchanged or unreadable keeps its YAML, including any extra keys.
    pub fn map_links(&mut self, change: impl Fn(&Link) -> Option<Link>) -> Result<()> {
        let before = self.raw_links();
        let mut after = Vec::new();
        for raw in &before {
            let Ok(link) = read_link(raw) else {
                after.push(raw.clone());
                continue;
            };
            if let Some(new) = change(&link) {
                after.push(if new == link { raw.clone() } else { yaml::value(new) });
            }
        }
        if after == before { Ok(()) } else { self.set("links", after) }
    }

    /// Returns the header's links as YAML, readable or not.
    fn raw_links(&self) -> Vec<Value> {
        match self.document.get("links") {
            Some(Value::Sequence(links)) => links.clone(),
            Some(single @ Value::Mapping(_)) => vec![single.clone()],
            _ => Vec::new(),
        }
    }
}

/// Returns the heading with which an artifact's body starts.
pub fn heading(id: &Id, title: &Title) -> String {
    format!("# {id}: {title}")
}

/// Removes the null and zero values from every mapping in `value`. A mapping that is left empty
/// becomes null.
fn tidy(value: Value) -> Value {
    let keys = match value {
        Value::Mapping(keys) => keys,
        Value::Sequence(items) => return items.into_iter().map(tidy).collect(),
        other => return other,
    };
    let tidied = keys.into_iter().map(|(key, value)| (key, tidy(value)));
    let kept: serde_yaml::Mapping =
        tidied.filter(|(_, value)| !value.is_null() && *value != 0).collect();
    if kept.is_empty() { Value::Null } else { kept.into() }
}
