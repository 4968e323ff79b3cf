//! Another tool's record, in our terms but still without an ID.

use std::collections::HashMap;

use serde::Serialize;
use serde_yaml::{Mapping, Value};

use crate::model::picture::Picture;
use crate::model::text::one_line;
use crate::model::thread::Comment;
use crate::model::work::Priority;
use crate::model::{Error, Kind, NamedStatus, Relation, Status, Time};
use crate::plan::markdown_links;

pub const BEADS: &str = "beads";

/// A file that may be a record, with its path from the folder that is imported.
pub struct SourceFile {
    pub path: String,
    /// The error says why it cannot be read.
    pub bytes: Result<Vec<u8>, String>,
}

pub struct SourceRecord {
    /// Its file, or its line, for the report.
    pub place: String,
    /// With `old_id`, it tells a second import that the record is here already.
    pub origin: String,
    pub old_id: String,
    /// What other records may call it, in lower case.
    pub names: Vec<String>,
    /// The number to keep, if it is free.
    pub number: Option<u32>,
    pub kind: Kind,
    pub title: String,
    pub status: NamedStatus,
    pub author: Option<String>,
    pub created_at: Option<Time>,
    pub decided_at: Option<Time>,
    pub deciders: Vec<String>,
    pub tags: Vec<String>,
    pub priority: Option<Priority>,
    pub work: Work,
    pub references: Vec<Reference>,
    pub comments: Vec<Comment>,
    /// The keys that mean nothing to us.
    pub extras: Mapping,
    pub body: String,
    /// The status or type that we do not understand, and for which it is held.
    pub unknown: Option<String>,
    /// Whether the user has said what its status means.
    pub is_explained: bool,
}

#[derive(Clone, PartialEq)]
pub enum Work {
    Open,
    Held(String),
    /// Held, unless that time has passed.
    Deferred(Time),
    Done {
        by: Option<String>,
        at: Option<Time>,
        note: Option<String>,
    },
}

/// Another record, by any of its names. The first that is known counts.
pub struct Reference {
    pub tie: Tie,
    pub names: Vec<String>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Tie {
    Link(Relation),
    PartOf,
    /// A container, if it is among the records and there is no other.
    Milestone,
    SupersededBy,
    /// Waits for the other's unfinished parts.
    AfterParts,
}

/// A status that the record did not give, or gave in a word that is not one of ours.
#[derive(Clone, Serialize)]
pub struct Guess {
    pub file: String,
    pub said: Option<String>,
    pub taken_as: String,
}

#[derive(Clone, Serialize)]
pub struct LeftOut {
    pub file: String,
    pub reason: String,
}

/// All that came of reading one source.
#[derive(Default)]
pub struct ParsedSource {
    pub(super) records: Vec<SourceRecord>,
    pub guessed: Vec<Guess>,
    pub left_out: Vec<LeftOut>,
    pub warnings: Vec<String>,
    /// Each names its file.
    pub broken: Vec<String>,
    pub pictures: Vec<Picture>,
    /// Where it was read from, which tells it from another project of the same tool.
    pub source: Option<String>,
}

impl SourceRecord {
    pub fn new(place: &str, origin: &str, old_id: &str, kind: Kind) -> Self {
        Self {
            place: one_line(place),
            origin: origin.into(),
            old_id: one_line(old_id),
            names: vec![old_id.to_lowercase()],
            number: None,
            kind,
            title: String::new(),
            status: Status::Draft.into(),
            author: None,
            created_at: None,
            decided_at: None,
            deciders: Vec::new(),
            tags: Vec::new(),
            priority: None,
            work: Work::Open,
            references: Vec::new(),
            comments: Vec::new(),
            extras: Mapping::new(),
            body: String::new(),
            unknown: None,
            is_explained: false,
        }
    }

    pub fn refer(&mut self, tie: Tie, names: impl IntoIterator<Item = String>) {
        let names = names.into_iter().map(|name| name.trim().to_lowercase()).collect();
        self.references.push(Reference { tie, names });
    }

    /// Otherwise its origin is only the name of a tool.
    pub fn is_known_by_file(&self) -> bool {
        self.kind == Kind::Adr && self.origin != BEADS
    }

    /// Keeps what we could not take as it was given.
    pub fn keep(&mut self, key: &str, value: impl Into<Value>) {
        self.extras.insert(format!("imported_{key}").into(), value.into());
    }

    /// The status and the state of its work, in a word.
    pub fn standing(&self) -> String {
        match self.work {
            Work::Done { .. } => "done".into(),
            Work::Held(_) => "held".into(),
            Work::Open | Work::Deferred(_) => self.status.to_string(),
        }
    }
}

impl ParsedSource {
    /// Takes in the pictures that the records show. `read` is given a record's file and the
    /// address in it, and its error says why that picture stays out.
    pub fn take_pictures(&mut self, read: impl Fn(&str, &str) -> Result<Picture, Error>) {
        for record in self.records.iter_mut().filter(|record| record.body.contains("![")) {
            record.body = markdown_links::redirect(&record.body, |target| {
                let file = target.file().filter(|_| target.is_picture)?;
                let picture = read(&record.place, &file)
                    .inspect_err(|error| {
                        self.warnings.push(format!("{}: {}", record.place, error.message))
                    })
                    .ok()?;
                let link = picture.link();
                if !self.pictures.contains(&picture) {
                    self.pictures.push(picture);
                }
                Some(link)
            });
        }
    }

    /// Adds what was read in one of several folders.
    pub fn add_folder(&mut self, folder: &str, other: Self) {
        let within = |text: &str| format!("{folder}/{text}");
        self.records.extend(
            other
                .records
                .into_iter()
                .map(|record| SourceRecord { place: within(&record.place), ..record }),
        );
        self.guessed.extend(
            other.guessed.into_iter().map(|guess| Guess { file: within(&guess.file), ..guess }),
        );
        self.left_out.extend(
            other.left_out.into_iter().map(|left| LeftOut { file: within(&left.file), ..left }),
        );
        self.warnings.extend(other.warnings.iter().map(|warning| within(warning)));
        self.broken.extend(other.broken.iter().map(|fault| within(fault)));
    }

    /// Dates the decisions that give no date. `dates` is asked only if there are any.
    pub fn date_by(&mut self, dates: impl FnOnce() -> HashMap<String, Time>) {
        let is_undated =
            |record: &&mut SourceRecord| record.kind == Kind::Adr && record.created_at.is_none();
        let undated: Vec<&mut SourceRecord> = self.records.iter_mut().filter(is_undated).collect();
        let dates = if undated.is_empty() { HashMap::new() } else { dates() };
        for record in undated {
            record.created_at = dates.get(&record.place).copied();
        }
    }

    pub fn is_empty(&self) -> bool {
        self.records.is_empty() && self.broken.is_empty()
    }

    pub fn leave_out(&mut self, file: &str, reason: &str) {
        self.left_out.push(LeftOut { file: one_line(file), reason: reason.into() });
    }

    pub(super) fn guess(&mut self, record: &SourceRecord, said: Option<&str>) {
        let said = said.map(|said| crate::model::text::shorten(&one_line(said), 80));
        self.guessed.push(Guess { file: record.place.clone(), said, taken_as: record.standing() });
    }

    pub(super) fn add(&mut self, place: &str, read: Result<Option<SourceRecord>, Error>) {
        match read {
            Ok(record) => self.records.extend(record),
            Err(error) => self.broken.push(one_line(&error.within(place).message)),
        }
    }
}
