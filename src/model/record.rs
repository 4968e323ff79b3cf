//! The parsed form of an artifact's header.

use std::str::FromStr;
use std::sync::LazyLock;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_yaml::Value;

use super::lifecycle::NamedStatus;
use super::text::{normalize_label, one_line};
use super::work::{Delivery, Priority, WorkHeader};
use super::{
    Agent, Day, Depth, Document, Error, Id, Kind, Link, MaybeKnown, Relation, Result, Status, Tag,
    Time,
};

/// The keys of an artifact's header that forgeplan understands, in parsed form.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Record {
    pub id: Id,
    /// The kind, or None for an imported kind that forgeplan does not have.
    pub kind: Option<Kind>,
    /// The name of the kind, if `kind` is None.
    other_kind: Option<String>,
    pub title: String,
    pub status: MaybeKnown<Status>,
    pub depth: MaybeKnown<Depth>,
    pub tags: Vec<Tag>,
    pub links: Vec<Link>,
    pub parent_epic: Option<Id>,
    pub valid_until: Option<Day>,
    pub affected_files: Vec<String>,
    /// The affected files that an agent added under `run`.
    pub agent_files: Vec<String>,
    pub domain: Option<String>,
    /// The finished work, if someone has finished it.
    pub done: Option<Box<Delivery>>,
    /// The artifact's container. This key, `priority` and `work` came with format 2. An older
    /// header may use them for something else, so an unreadable value counts as absent.
    pub part_of: Option<Id>,
    pub priority: Option<Priority>,
    work: Option<Box<WorkHeader>>,
    /// The path that the artifact had before an import or a join gave it a new number.
    pub renumbered_from: Option<String>,
    pub author: Option<String>,
    /// Who created it, by git identity, if `author` is another name.
    pub written_by: Option<String>,
    pub created_at: Option<Time>,
    pub updated_at: Option<Time>,
    /// When it was accepted or rejected, if the header says.
    pub decided_at: Option<Time>,
    pub deciders: Vec<String>,
    /// Whether it was deprecated without ever having been in force.
    pub is_rejected: bool,
    /// The ID that another tool gave it.
    pub imported_id: Option<String>,
    pub is_imported: bool,
    /// The digest of the text that was accepted.
    pub accepted_as: Option<String>,
    /// Identifies the unnumbered draft that the artifact was made from.
    pub drafted_as: Option<String>,
    /// The header values that cannot be read. A newer forgeplan may have written them, so they do
    /// not make the rest of the header unreadable.
    pub unknown: Vec<UnknownValue>,
}

/// A header value that cannot be read, with the reason.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct UnknownValue {
    pub key: String,
    pub reason: String,
    /// Whether the value might say that the work is not free to take, in a way that nothing else in
    /// the record shows.
    pub may_hold_work: bool,
}

impl Record {
    /// The keys of a header that forgeplan gives a meaning to.
    pub const KEYS: &[&str] = &[
        "id",
        "kind",
        "title",
        "status",
        "depth",
        "author",
        "created_at",
        "updated_at",
        "tags",
        "links",
        "parent_epic",
        "valid_until",
        "superseded_by",
        "affected_files",
        "agent_files",
        "domain",
        "done",
        "renumbered_from",
        "part_of",
        "priority",
        "work",
        "decided_at",
        "rejected",
        "drafted_as",
        "accepted_as",
        "written_by",
    ];

    /// The keys that say who wrote an artifact, who decided it, when, and what became of the
    /// decision. Once it is no longer a draft, only commands change them.
    pub const DECISION_KEYS: [&str; 6] =
        ["author", "decided_at", "deciders", "rejected", "renewed_at", "superseded_by"];

    /// Parses a document's header. Only a missing or invalid `id` is an error: other unreadable
    /// values are listed in `unknown`, or count as absent.
    pub fn read(document: &Document) -> Result<Self> {
        let mut reader = HeaderReader { document, unknown: Vec::new() };
        let Some(id) = reader.parsed::<Id>("id") else {
            let no_id = || Error::invalid("line 1: no `id` in the header");
            return Err(reader.unknown.first().map_or_else(no_id, |id| id.refusal(document)));
        };
        let named_kind = reader.text("kind").map(|kind| one_line(&kind).to_lowercase());
        let kind = match (&named_kind, &id) {
            // A misspelt kind must not take a decision out of reach of the gate.
            (Some(name), Id::Numbered(kind, _)) if kind.is_gated() => {
                name.parse().ok().or(Some(*kind))
            }
            (Some(name), _) => name.parse().ok(),
            (None, Id::Numbered(kind, _)) => Some(*kind),
            (None, Id::Other(_)) => Some(Kind::Note),
        };
        let status = reader.keyword("status").unwrap_or(Status::Draft.into());
        let is_rejected = reader.if_readable("rejected") == Some(true)
            || reader.if_readable("status") == Some(NamedStatus::REJECTED);
        Ok(Self {
            kind,
            other_kind: named_kind.filter(|_| kind.is_none()),
            title: reader.text("title").unwrap_or_else(|| id.to_string()),
            is_rejected: is_rejected && status == Status::Deprecated,
            status,
            depth: reader.keyword("depth").unwrap_or(Depth::Standard.into()),
            tags: distinct(reader.texts("tags").iter().filter_map(|tag| tag.parse().ok())),
            links: reader.links(),
            parent_epic: reader.parsed("parent_epic"),
            valid_until: reader.parsed("valid_until"),
            affected_files: reader.texts("affected_files"),
            agent_files: reader.value("agent_files").map(texts_of).unwrap_or_default(),
            domain: reader.text("domain").map(|domain| normalize_label(&domain)),
            done: reader.structure("done"),
            part_of: reader.if_readable("part_of"),
            priority: reader.if_readable("priority"),
            work: reader.value("work").and_then(|work| serde_yaml::from_value(work.clone()).ok()),
            renumbered_from: reader.text("renumbered_from"),
            author: reader.if_readable("author"),
            created_at: reader.time(&["created_at", "created", "date"]),
            updated_at: reader.time(&["updated_at"]),
            decided_at: reader.time(&["decided_at"]),
            deciders: reader.value("deciders").map(texts_of).unwrap_or_default(),
            imported_id: reader.if_readable("imported_id"),
            is_imported: reader.value("imported_from").is_some(),
            accepted_as: reader.if_readable("accepted_as"),
            written_by: reader.if_readable("written_by"),
            drafted_as: reader.if_readable("drafted_as"),
            unknown: reader.unknown,
            id,
        })
    }

    /// Returns the header's `work` key, or an empty one if there is none.
    pub fn work(&self) -> &WorkHeader {
        static NONE: LazyLock<WorkHeader> = LazyLock::new(WorkHeader::default);
        self.work.as_deref().unwrap_or(&NONE)
    }

    /// Returns the submission that is in review, unless the work has been finished or retired
    /// since.
    pub fn in_review(&self) -> Option<&Delivery> {
        self.work().review.as_ref().filter(|_| self.is_current())
    }

    /// Returns the code that was last submitted or finished with, whatever has become of it since.
    pub fn latest_code(&self) -> Option<&Delivery> {
        let work = self.work();
        let reopened = work.reopened.as_ref().and_then(|reopened| reopened.work.as_deref());
        let latest = self.done.as_deref().or(work.review.as_ref()).or(work.sent_back.as_ref());
        latest.or(reopened).filter(|code| code.commit.is_some())
    }

    /// Whether `person` created the artifact, under their own name or under an agent's.
    pub fn is_written_by(&self, person: &Agent) -> bool {
        self.author.iter().chain(&self.written_by).any(|name| person.is(name))
    }

    /// Whether the artifact is neither finished nor retired.
    pub fn is_current(&self) -> bool {
        self.done.is_none() && !self.status.is_terminal()
    }

    /// Drops the patch IDs and line digests of finished work, which the catalog does not need.
    pub fn abridged(mut self) -> Self {
        self.done = self.done.map(|done| Box::new(done.without_patch_ids()));
        self
    }

    /// Returns the depth at which the artifact is validated. An unknown depth counts as standard.
    pub fn validation_depth(&self) -> Depth {
        self.depth.known().unwrap_or(Depth::Standard)
    }

    /// Returns the status as people name it, which is `rejected` for a rejected artifact.
    pub fn status_name(&self) -> String {
        if self.is_rejected { NamedStatus::REJECTED.to_string() } else { self.status.to_string() }
    }

    pub fn kind_name(&self) -> &str {
        self.kind.map(Kind::name).or(self.other_kind.as_deref()).unwrap_or_default()
    }

    pub fn is(&self, kind: Kind) -> bool {
        self.kind == Some(kind)
    }

    /// Whether the day in `valid_until` has passed. The artifact is still valid on that day.
    pub fn is_expired(&self, now: Time) -> bool {
        self.valid_until.is_some_and(|last_day| last_day < now.day())
    }

    /// Whether artifacts that depend on this one have to wait for it.
    pub fn blocks(&self) -> bool {
        let is_settled = self.status == Status::Active || self.status.is_terminal();
        !is_settled && self.done.is_none()
    }

    /// Whether any tag matches `filter`, as `Tag::matches` defines it.
    pub fn has_tag(&self, filter: &Tag) -> bool {
        self.tags.iter().any(|tag| filter.matches(tag))
    }

    pub fn links_to(&self, id: &Id) -> bool {
        self.links.iter().any(|link| link.target == *id)
    }
}

/// Parses one item of a header's `links`. The relation defaults to `informs`.
pub(super) fn read_link(value: &Value) -> Result<Link> {
    let field = |name: &str| {
        let mut entries = value.as_mapping().into_iter().flatten();
        let found =
            entries.find(|(key, _)| key.as_str().is_some_and(|key| key.eq_ignore_ascii_case(name)));
        found.map(|(_, value)| scalar(value)).transpose()
    };
    let target = field("target")?.ok_or_else(|| Error::invalid("a link needs a `target`"))?;
    let relation =
        field("relation")?.map_or(Relation::Informs.into(), |name| MaybeKnown::read(&name));
    Ok(Link { target: target.parse()?, relation })
}

/// Returns a YAML string, number or boolean as text, so that an unquoted title such as `2048` or
/// `true` is still a title. Fails for any other value.
pub fn scalar(value: &Value) -> Result<String> {
    match value {
        Value::String(text) => Ok(text.trim().to_owned()),
        Value::Number(number) => Ok(number.to_string()),
        Value::Bool(flag) => Ok(flag.to_string()),
        _ => Err(Error::invalid("expected text; put it in double quotes")),
    }
}

/// Returns the items of a YAML list. Any other value counts as a list of one.
pub fn items_of(value: &Value) -> &[Value] {
    value.as_sequence().map_or(std::slice::from_ref(value), Vec::as_slice)
}

/// Reads a YAML list of scalars, or one comma-separated scalar, as texts. Other values are left
/// out.
pub fn texts_of(value: &Value) -> Vec<String> {
    match value {
        Value::Sequence(items) => items.iter().filter_map(|item| scalar(item).ok()).collect(),
        single => scalar(single).map(|text| split_commas(&text)).unwrap_or_default(),
    }
}

/// Returns the items in order, without repeats.
fn distinct<T: PartialEq>(items: impl IntoIterator<Item = T>) -> Vec<T> {
    let mut kept = Vec::new();
    for item in items {
        if !kept.contains(&item) {
            kept.push(item);
        }
    }
    kept
}

impl UnknownValue {
    /// Builds the error that refuses this value, with its line in `document`. It is for a value
    /// that a person typed, which is more likely a mistake than something new.
    pub fn refusal(&self, document: &Document) -> Error {
        let Self { key, reason, .. } = self;
        Error::invalid(format!("line {}: {key}: {reason}", document.line_of(key)))
    }
}

/// A reader of header values, which collects the values that it cannot read.
struct HeaderReader<'a> {
    document: &'a Document,
    unknown: Vec<UnknownValue>,
}

impl<'a> HeaderReader<'a> {
    /// Returns the value of a key, unless it is null or blank.
    fn value(&self, key: &str) -> Option<&'a Value> {
        let is_blank = |value: &Value| {
            value.is_null() || value.as_str().is_some_and(|text| text.trim().is_empty())
        };
        self.document.get(key).filter(|value| !is_blank(value))
    }

    fn add_unknown(&mut self, key: &str, error: Error, may_hold_work: bool) {
        self.unknown.push(UnknownValue { key: key.into(), reason: error.message, may_hold_work });
    }

    /// Returns the value in `read`, or records its error as an unknown value of `key`.
    fn ok_or_unknown<T>(&mut self, key: &str, read: Result<T>) -> Option<T> {
        const ABOUT_WORK: [&str; 5] = ["status", "links", "done", "parent_epic", "affected_files"];
        read.map_err(|error| self.add_unknown(key, error, ABOUT_WORK.contains(&key))).ok()
    }

    fn text(&mut self, key: &str) -> Option<String> {
        self.ok_or_unknown(key, scalar(self.value(key)?))
    }

    /// Parses the value of a key, and records it as unknown if that fails.
    fn parsed<T: FromStr<Err = Error>>(&mut self, key: &str) -> Option<T> {
        let text = self.text(key)?;
        self.ok_or_unknown(key, text.parse())
    }

    /// Parses the value of a key, and treats it as absent if that fails.
    fn if_readable<T: FromStr>(&self, key: &str) -> Option<T> {
        scalar(self.value(key)?).ok()?.parse().ok()
    }

    /// Returns the value of the first of these keys that has a time or a date.
    fn time(&self, keys: &[&str]) -> Option<Time> {
        keys.iter()
            .find_map(|key| self.if_readable(key).or_else(|| self.if_readable(key).map(Day::start)))
    }

    /// Reads a keyword. An unknown word is returned too, and is also recorded as unknown.
    fn keyword<T: FromStr<Err = Error>>(&mut self, key: &str) -> Option<MaybeKnown<T>> {
        let text = self.text(key)?;
        self.ok_or_unknown(key, text.parse::<T>());
        Some(MaybeKnown::read(&text))
    }

    /// Deserializes the value of a key, and records it as unknown if that fails.
    fn structure<T: DeserializeOwned>(&mut self, key: &str) -> Option<T> {
        let read = serde_yaml::from_value(self.value(key)?.clone());
        self.ok_or_unknown(key, read.map_err(|error| Error::invalid(error.to_string())))
    }

    /// Parses each item of a list with `read`, and records those that fail as unknown.
    fn each<T>(&mut self, key: &str, read: impl Fn(&Value) -> Result<T>) -> Vec<T> {
        let items = self.value(key).into_iter().flat_map(items_of);
        items.filter_map(|item| self.ok_or_unknown(key, read(item))).collect()
    }

    /// Reads a list of strings, or one comma-separated string.
    fn texts(&mut self, key: &str) -> Vec<String> {
        match self.value(key) {
            Some(Value::String(text)) => split_commas(text),
            _ => self.each(key, scalar),
        }
    }

    /// Reads the distinct links. A link with an unknown relation is kept, and also recorded as
    /// unknown.
    fn links(&mut self) -> Vec<Link> {
        let links = distinct(self.each("links", read_link));
        for link in &links {
            if let MaybeKnown::Unknown(name) = &link.relation
                && let Err(error) = name.parse::<Relation>()
            {
                self.add_unknown("links", error, false);
            }
        }
        links
    }
}

/// Splits at commas, other than those of a glob such as `*.{rs,md}`.
pub fn split_commas(text: &str) -> Vec<String> {
    let mut depth = 0_i32;
    let parts = text.split(|c| {
        depth += i32::from(c == '{') - i32::from(c == '}');
        c == ',' && depth <= 0
    });
    parts.map(str::trim).filter(|part| !part.is_empty()).map(String::from).collect()
}
