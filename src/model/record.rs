//! The keys of a header that forgeplan understands.

use std::str::FromStr;
use std::sync::LazyLock;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_yaml::Value;

use super::lifecycle::NamedStatus;
use super::text::{label, one_line};
use super::work::{Delivery, Priority, WorkHeader};
use super::{
    Agent, Day, Depth, Document, Error, Id, Kind, Link, MaybeKnown, Relation, Result, Status, Tag,
    Time,
};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Record {
    pub id: Id,
    /// None for an imported kind that is not one of ours.
    pub kind: Option<Kind>,
    other_kind: Option<String>,
    pub title: String,
    pub status: MaybeKnown<Status>,
    pub depth: MaybeKnown<Depth>,
    pub tags: Vec<Tag>,
    pub links: Vec<Link>,
    pub parent_epic: Option<Id>,
    pub valid_until: Option<Day>,
    pub affected_files: Vec<String>,
    /// The files in its list that an agent added under `run`.
    pub agent_files: Vec<String>,
    pub domain: Option<String>,
    pub done: Option<Box<Delivery>>,
    /// These three came with format 2. An older header may use their keys for something else, so
    /// what we cannot read there counts as absent.
    pub part_of: Option<Id>,
    pub priority: Option<Priority>,
    work: Option<Box<WorkHeader>>,
    /// The file that this was before an import or a join gave it a new number.
    pub renumbered_from: Option<String>,
    pub author: Option<String>,
    /// Who created it, by git identity, if `author` is another name.
    pub written_by: Option<String>,
    pub created_at: Option<Time>,
    pub updated_at: Option<Time>,
    /// None unless it was accepted or rejected, and says when.
    pub decided_at: Option<Time>,
    pub deciders: Vec<String>,
    /// Deprecated without ever having been in force.
    pub is_rejected: bool,
    /// The ID that another tool gave it.
    pub imported_id: Option<String>,
    pub is_imported: bool,
    /// The digest of the text that was accepted.
    pub accepted_as: Option<String>,
    /// Stands for the unnumbered draft that it was made from.
    pub drafted_as: Option<String>,
    /// The values that we cannot read. A newer forgeplan may have written them, so they hide
    /// nothing else.
    pub unknown: Vec<UnknownValue>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct UnknownValue {
    pub key: String,
    pub reason: String,
    /// It could say that the work is not free, in a way that nothing else in the record shows.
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

    /// The keys that say who wrote it, who decided, when, and what became of that. Once it is no draft, only
    /// commands change them.
    pub const DECISION_KEYS: [&str; 6] =
        ["author", "decided_at", "deciders", "rejected", "renewed_at", "superseded_by"];

    pub fn read(document: &Document) -> Result<Self> {
        let mut fields = Fields { document, unknown: Vec::new() };
        let Some(id) = fields.one::<Id>("id") else {
            let no_id = || Error::invalid("line 1: no `id` in the header");
            return Err(fields.unknown.first().map_or_else(no_id, |id| id.refusal(document)));
        };
        let named_kind = fields.text("kind").map(|kind| one_line(&kind).to_lowercase());
        let kind = match (&named_kind, &id) {
            // A misspelt kind must not take a decision out of reach of the gate.
            (Some(name), Id::Numbered(kind, _)) if kind.is_gated() => {
                name.parse().ok().or(Some(*kind))
            }
            (Some(name), _) => name.parse().ok(),
            (None, Id::Numbered(kind, _)) => Some(*kind),
            (None, Id::Other(_)) => Some(Kind::Note),
        };
        let status = fields.word("status").unwrap_or(Status::Draft.into());
        let is_rejected = fields.if_readable("rejected") == Some(true)
            || fields.if_readable("status") == Some(NamedStatus::REJECTED);
        Ok(Self {
            kind,
            other_kind: named_kind.filter(|_| kind.is_none()),
            title: fields.text("title").unwrap_or_else(|| id.to_string()),
            is_rejected: is_rejected && status == Status::Deprecated,
            status,
            depth: fields.word("depth").unwrap_or(Depth::Standard.into()),
            tags: distinct(fields.texts("tags").iter().filter_map(|tag| tag.parse().ok())),
            links: fields.links(),
            parent_epic: fields.one("parent_epic"),
            valid_until: fields.one("valid_until"),
            affected_files: fields.texts("affected_files"),
            agent_files: fields.value("agent_files").map(texts_of).unwrap_or_default(),
            domain: fields.text("domain").map(|domain| label(&domain)),
            done: fields.structure("done"),
            part_of: fields.if_readable("part_of"),
            priority: fields.if_readable("priority"),
            work: fields.value("work").and_then(|marks| serde_yaml::from_value(marks.clone()).ok()),
            renumbered_from: fields.text("renumbered_from"),
            author: fields.if_readable("author"),
            created_at: fields.time(&["created_at", "created", "date"]),
            updated_at: fields.time(&["updated_at"]),
            decided_at: fields.time(&["decided_at"]),
            deciders: fields.value("deciders").map(texts_of).unwrap_or_default(),
            imported_id: fields.if_readable("imported_id"),
            is_imported: fields.value("imported_from").is_some(),
            accepted_as: fields.if_readable("accepted_as"),
            written_by: fields.if_readable("written_by"),
            drafted_as: fields.if_readable("drafted_as"),
            unknown: fields.unknown,
            id,
        })
    }

    pub fn work(&self) -> &WorkHeader {
        static NONE: LazyLock<WorkHeader> = LazyLock::new(WorkHeader::default);
        self.work.as_deref().unwrap_or(&NONE)
    }

    /// What was submitted, unless the work has been finished or retired since.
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

    /// Under whatever name.
    pub fn is_written_by(&self, person: &Agent) -> bool {
        self.author.iter().chain(&self.written_by).any(|name| person.is(name))
    }

    /// Neither finished nor retired.
    pub fn is_current(&self) -> bool {
        self.done.is_none() && !self.status.is_terminal()
    }

    /// Without what only a look at one artifact needs.
    pub fn abridged(mut self) -> Self {
        self.done = self.done.map(|done| Box::new(done.without_patch_ids()));
        self
    }

    /// How much validation asks for.
    pub fn rigour(&self) -> Depth {
        self.depth.known().unwrap_or(Depth::Standard)
    }

    /// The status as a person would say it.
    pub fn status_name(&self) -> String {
        if self.is_rejected { NamedStatus::REJECTED.to_string() } else { self.status.to_string() }
    }

    pub fn kind_name(&self) -> &str {
        self.kind.map(Kind::name).or(self.other_kind.as_deref()).unwrap_or_default()
    }

    pub fn is(&self, kind: Kind) -> bool {
        self.kind == Some(kind)
    }

    /// `valid_until` includes its day.
    pub fn is_expired(&self, now: Time) -> bool {
        self.valid_until.is_some_and(|last_day| last_day < now.day())
    }

    /// Whether artifacts that depend on this one have to wait for it.
    pub fn blocks(&self) -> bool {
        let is_settled = self.status == Status::Active || self.status.is_terminal();
        !is_settled && self.done.is_none()
    }

    pub fn has_tag(&self, filter: &Tag) -> bool {
        self.tags.iter().any(|tag| filter.matches(tag))
    }

    pub fn links_to(&self, id: &Id) -> bool {
        self.links.iter().any(|link| link.target == *id)
    }
}

pub(super) fn read_link(value: &Value) -> Result<Link> {
    let field = |name: &str| {
        let mut entries = value.as_mapping().into_iter().flatten();
        let found = entries.find(|(k, _)| k.as_str().is_some_and(|k| k.eq_ignore_ascii_case(name)));
        found.map(|(_, value)| scalar(value)).transpose()
    };
    let target = field("target")?.ok_or_else(|| Error::invalid("a link needs a `target`"))?;
    let relation =
        field("relation")?.map_or(Relation::Informs.into(), |name| MaybeKnown::read(&name));
    Ok(Link { target: target.parse()?, relation })
}

/// A title such as `2048` or `true` that was typed without quotes is still a title.
pub fn scalar(value: &Value) -> Result<String> {
    match value {
        Value::String(text) => Ok(text.trim().to_owned()),
        Value::Number(number) => Ok(number.to_string()),
        Value::Bool(flag) => Ok(flag.to_string()),
        _ => Err(Error::invalid("expected text; put it in double quotes")),
    }
}

/// The items of a list. Any other value stands for a list of one.
pub fn items_of(value: &Value) -> &[Value] {
    value.as_sequence().map_or(std::slice::from_ref(value), Vec::as_slice)
}

/// A list of texts, or one text with commas. What is neither is left out.
pub fn texts_of(value: &Value) -> Vec<String> {
    match value {
        Value::Sequence(items) => items.iter().filter_map(|item| scalar(item).ok()).collect(),
        single => scalar(single).map(|text| split_commas(&text)).unwrap_or_default(),
    }
}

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
    /// For where a person typed it, and it is more likely a slip than something new.
    pub fn refusal(&self, document: &Document) -> Error {
        let Self { key, reason, .. } = self;
        Error::invalid(format!("line {}: {key}: {reason}", document.line_of(key)))
    }
}

/// Reads header values, and notes those that it cannot.
struct Fields<'a> {
    document: &'a Document,
    unknown: Vec<UnknownValue>,
}

impl<'a> Fields<'a> {
    fn value(&self, key: &str) -> Option<&'a Value> {
        let is_blank = |value: &Value| {
            value.is_null() || value.as_str().is_some_and(|text| text.trim().is_empty())
        };
        self.document.get(key).filter(|value| !is_blank(value))
    }

    fn note(&mut self, key: &str, error: Error, may_hold_work: bool) {
        self.unknown.push(UnknownValue { key: key.into(), reason: error.message, may_hold_work });
    }

    fn readable<T>(&mut self, key: &str, read: Result<T>) -> Option<T> {
        const ABOUT_WORK: [&str; 5] = ["status", "links", "done", "parent_epic", "affected_files"];
        read.map_err(|error| self.note(key, error, ABOUT_WORK.contains(&key))).ok()
    }

    fn text(&mut self, key: &str) -> Option<String> {
        self.readable(key, scalar(self.value(key)?))
    }

    fn one<T: FromStr<Err = Error>>(&mut self, key: &str) -> Option<T> {
        let text = self.text(key)?;
        self.readable(key, text.parse())
    }

    fn if_readable<T: FromStr>(&self, key: &str) -> Option<T> {
        scalar(self.value(key)?).ok()?.parse().ok()
    }

    /// The first of these keys that holds a time or a date.
    fn time(&self, keys: &[&str]) -> Option<Time> {
        keys.iter()
            .find_map(|key| self.if_readable(key).or_else(|| self.if_readable(key).map(Day::start)))
    }

    fn word<T: FromStr<Err = Error>>(&mut self, key: &str) -> Option<MaybeKnown<T>> {
        let text = self.text(key)?;
        self.readable(key, text.parse::<T>());
        Some(MaybeKnown::read(&text))
    }

    fn structure<T: DeserializeOwned>(&mut self, key: &str) -> Option<T> {
        let read = serde_yaml::from_value(self.value(key)?.clone());
        self.readable(key, read.map_err(|error| Error::invalid(error.to_string())))
    }

    fn each<T>(&mut self, key: &str, read: impl Fn(&Value) -> Result<T>) -> Vec<T> {
        let items = self.value(key).into_iter().flat_map(items_of);
        items.filter_map(|item| self.readable(key, read(item))).collect()
    }

    /// A list of strings, or one string with commas.
    fn texts(&mut self, key: &str) -> Vec<String> {
        match self.value(key) {
            Some(Value::String(text)) => split_commas(text),
            _ => self.each(key, scalar),
        }
    }

    fn links(&mut self) -> Vec<Link> {
        let links = distinct(self.each("links", read_link));
        for link in &links {
            if let MaybeKnown::Unknown(name) = &link.relation
                && let Err(error) = name.parse::<Relation>()
            {
                self.note("links", error, false);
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
