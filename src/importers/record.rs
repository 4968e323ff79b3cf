//! The common form into which every importer reads another tool's records.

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
pub const CHECKLIST: &str = "checklist";

/// A file that may be a record, with its path from the folder that is imported.
pub struct SourceFile {
    pub path: String,
    /// The error says why it cannot be read.
    pub bytes: Result<Vec<u8>, String>,
}

/// One record of another tool, in our terms but still without an ID.
pub struct SourceRecord {
    /// The record's file or line, as the report names it.
    pub place: String,
    /// The record's file, or else the name of its tool. Together with `old_id`, it lets a second
    /// import recognise the record.
    pub origin: String,
    pub old_id: String,
    /// The names by which other records may refer to this one, in lower case.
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
    pub work: SourceWork,
    /// The person who is to do the work. Of several, it is the first.
    pub assignee: Option<String>,
    pub references: Vec<Reference>,
    pub comments: Vec<Comment>,
    /// The keys that we do not know. The artifact's header keeps them.
    pub extras: Mapping,
    pub body: String,
    /// A status or type that we do not understand. The record comes in on hold because of it.
    pub unknown: Option<String>,
    /// Whether the user has said what its status means.
    pub is_explained: bool,
}

/// The state of the work on a record.
#[derive(Clone, PartialEq)]
pub enum SourceWork {
    Open,
    /// On hold, for the given reason.
    Held(String),
    /// On hold, unless the given time has passed.
    Deferred(Time),
    Done {
        by: Option<String>,
        at: Option<Time>,
        note: Option<String>,
    },
}

/// A reference from one record to another. The first of `names` that some record has decides the
/// target.
pub struct Reference {
    pub kind: ReferenceKind,
    pub names: Vec<String>,
}

/// What a reference says about the record that it leads to.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum ReferenceKind {
    Link(Relation),
    PartOf,
    /// The target is this record's container, if it is among the records and this record has no
    /// parent.
    Milestone,
    SupersededBy,
    /// This record waits for the target's unfinished parts.
    AfterParts,
}

/// A status that we had to guess, because the record gave none or gave it in an unusual word.
#[derive(Clone, Serialize)]
pub struct GuessedStatus {
    pub file: String,
    pub said: Option<String>,
    pub taken_as: String,
}

/// A file or a line that is not imported, with the reason.
#[derive(Clone, Serialize)]
pub struct LeftOut {
    pub file: String,
    pub reason: String,
}

/// The records of one source, and everything that the report should say about reading them.
#[derive(Default)]
pub struct ParsedSource {
    pub(super) records: Vec<SourceRecord>,
    pub guessed: Vec<GuessedStatus>,
    pub left_out: Vec<LeftOut>,
    pub warnings: Vec<String>,
    /// An error message for each file that cannot be read.
    pub broken: Vec<String>,
    pub pictures: Vec<Picture>,
    /// Where the records were read from. It tells this project from another that uses the same
    /// tool.
    pub source: Option<String>,
    /// The source's folder, as a path from the top of its repository. It is empty if there is none.
    pub folder: String,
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
            work: SourceWork::Open,
            assignee: None,
            references: Vec::new(),
            comments: Vec::new(),
            extras: Mapping::new(),
            body: String::new(),
            unknown: None,
            is_explained: false,
        }
    }

    /// Adds a reference to the record that has one of `names`.
    pub fn refer(&mut self, tie: ReferenceKind, names: impl IntoIterator<Item = String>) {
        let names = names.into_iter().map(|name| name.trim().to_lowercase()).collect();
        self.references.push(Reference { kind: tie, names });
    }

    /// Whether this record is identified by its source file, and not by an ID within its tool.
    pub fn is_identified_by_file(&self) -> bool {
        self.kind == Kind::Adr && self.origin != BEADS
    }

    /// Keeps a value that we could not use as it was given, under the header key `imported_KEY`.
    pub fn keep(&mut self, key: &str, value: impl Into<Value>) {
        self.extras.insert(format!("imported_{key}").into(), value.into());
    }

    /// Returns the one word by which the report describes the record: "done", "held" or its status.
    pub fn state_word(&self) -> String {
        match self.work {
            SourceWork::Done { .. } => "done".into(),
            SourceWork::Held(_) => "held".into(),
            SourceWork::Open | SourceWork::Deferred(_) => self.status.to_string(),
        }
    }
}

impl ParsedSource {
    /// Collects the pictures that the records show, and points the records' links at the stored
    /// copies. For a picture that is not embedded, `read` is given a record's file and the address
    /// in it. If that fails, the link stays and the error becomes a warning.
    pub fn take_pictures(&mut self, read: impl Fn(&str, &str) -> Result<Picture, Error>) {
        for record in self.records.iter_mut().filter(|record| record.body.contains("![")) {
            record.body = markdown_links::redirect(&record.body, |target| {
                let address = target.is_picture.then_some(&target.address)?;
                let embedded = Picture::from_data_url(address);
                let picture = embedded
                    .or_else(|| Some(read(&record.place, &target.file()?)))?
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

    /// Adds what was read from one of several folders, with `folder` put before each path.
    pub fn add_folder(&mut self, folder: &str, other: Self) {
        let within = |text: &str| format!("{folder}/{text}");
        self.records.extend(
            other
                .records
                .into_iter()
                .map(|record| SourceRecord { place: within(&record.place), ..record }),
        );
        self.guessed.extend(
            other
                .guessed
                .into_iter()
                .map(|guess| GuessedStatus { file: within(&guess.file), ..guess }),
        );
        self.left_out.extend(
            other.left_out.into_iter().map(|left| LeftOut { file: within(&left.file), ..left }),
        );
        self.warnings.extend(other.warnings.iter().map(|warning| within(warning)));
        self.broken.extend(other.broken.iter().map(|fault| within(fault)));
    }

    /// Gives each undated decision the date that `dates` has for its file. `dates` is slow, so it
    /// is called only if some decision is undated.
    pub fn fill_missing_dates(&mut self, dates: impl FnOnce() -> HashMap<String, Time>) {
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

    /// Notes for the report that a record's status is a guess from the text `said`.
    pub(super) fn guess(&mut self, record: &SourceRecord, said: Option<&str>) {
        let said = said.map(|said| crate::model::text::shorten(&one_line(said), 80));
        self.guessed.push(GuessedStatus {
            file: record.place.clone(),
            said,
            taken_as: record.state_word(),
        });
    }

    /// Adds the result of reading one file or line: a record, nothing, or an error.
    pub(super) fn add(&mut self, place: &str, read: Result<Option<SourceRecord>, Error>) {
        match read {
            Ok(record) => self.records.extend(record),
            Err(error) => self.broken.push(one_line(&error.within(place).message)),
        }
    }
}
