//! What the index holds of each file. Each kind of value has a table of its own, so that a command
//! reads only the kinds that it needs.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::table::{Row, Table};
use crate::git::Node;
use crate::ledger::folders::Folders;
use crate::model::{Artifact, Id, Readable, Result, Slot, Time};
use crate::plan::discussion::ThreadSummary;
use crate::plan::excerpt::Excerpt;
use crate::plan::hierarchy::containers_named;
use crate::plan::paths::files_of;
use crate::plan::pattern::Pattern;
use crate::plan::similar_titles::Titled;
use crate::plan::{ArtifactSummary, search};

pub trait Derived: Serialize + DeserializeOwned {
    const TABLE: &str;
    /// The inner error says why the file is broken.
    fn derive(folders: &Folders, path: &str, node: Node) -> Result<Readable<Self>>;

    /// What its row can be looked up by.
    fn keys(&self) -> Vec<String> {
        Vec::new()
    }
}

macro_rules! from_artifacts {
    ($($table:literal: $type:ty),+) => {$(
        impl Derived for $type {
            const TABLE: &str = $table;

            fn derive(folders: &Folders, path: &str, node: Node) -> Result<Readable<Self>> {
                Ok(folders.read_artifact(path, node)?.map(|stored| Self::of(&stored.artifact)))
            }
        }
    )+};
}

from_artifacts!("summary": ArtifactSummary, "title": Titled, "text": search::Text, "opening": Excerpt);

impl Derived for search::Said {
    const TABLE: &str = "said";

    fn derive(folders: &Folders, path: &str, node: Node) -> Result<Readable<Self>> {
        Ok(folders.read_thread(path, node)?.map(|(id, thread)| Self::of(id, &thread)))
    }
}

impl Derived for ThreadSummary {
    const TABLE: &str = "talk";

    fn derive(folders: &Folders, path: &str, node: Node) -> Result<Readable<Self>> {
        Ok(folders.read_thread(path, node)?.map(|(id, thread)| Self::of(id, &thread)))
    }
}

/// What ties an artifact to files and to other artifacts. With these, a command that names one
/// artifact finds its neighbours without the catalog.
#[derive(Serialize, Deserialize)]
pub struct Ties {
    pub id: Id,
    /// The number that its file's name starts with. An odd ID such as `PRD-1-B` has another's.
    filed_as: Option<Id>,
    pub is_in_review: bool,
    /// The paths that it lists.
    pub listed: Vec<Pattern>,
    /// Those that its claim had reserved, which it keeps while it is in review.
    pub kept: Vec<Pattern>,
    /// What it links to, or is a part of.
    pub targets: Vec<Id>,
}

/// What `Ties` are looked up by.
#[derive(derive_more::Display)]
pub enum Key<'i> {
    Of(&'i Id),
    #[display("to {_0}")]
    To(&'i Id),
    #[display("in review")]
    InReview,
}

impl Key<'_> {
    pub fn ties(self, table: &Table) -> impl Iterator<Item = Ties> {
        let rows = table.keyed(&self.to_string()).filter_map(Row::sound);
        rows.filter(move |ties: &Ties| match self {
            Self::Of(id) => ties.id == *id,
            Self::To(id) => ties.targets.contains(id),
            Self::InReview => ties.is_in_review,
        })
    }
}

impl Derived for Ties {
    const TABLE: &str = "ties";

    fn derive(folders: &Folders, path: &str, node: Node) -> Result<Readable<Self>> {
        Ok(folders.read_artifact(path, node)?.map(|stored| Self::of(&stored.artifact)))
    }

    fn keys(&self) -> Vec<String> {
        let names = self.filed_as.iter().chain([&self.id]).map(Key::Of);
        let keys = names.chain(self.targets.iter().map(Key::To));
        keys.chain(self.is_in_review.then_some(Key::InReview)).map(|key| key.to_string()).collect()
    }
}

impl Ties {
    fn of(artifact: &Artifact) -> Self {
        let record = artifact.record();
        let targets = record.links.iter().map(|link| &link.target).chain(containers_named(record));
        Self {
            id: record.id.clone(),
            filed_as: artifact
                .path
                .rsplit('/')
                .next()
                .and_then(Id::leading)
                .filter(|id| *id != record.id),
            is_in_review: record.in_review().is_some(),
            listed: Pattern::readings_of_all(&files_of(artifact)),
            kept: Pattern::readings_of_all(
                record.in_review().and_then(|work| work.files.as_ref()).into_iter().flatten(),
            ),
            targets: targets.cloned().collect(),
        }
    }
}

/// As much of a claim's file as says whether it is worth reading.
#[derive(Serialize, Deserialize)]
pub struct Hold {
    pub id: Id,
    /// None if it cannot be read.
    until: Option<Time>,
    pub reserved: Vec<Pattern>,
}

impl Hold {
    pub fn has_ended(&self, now: Time) -> bool {
        self.until.is_some_and(|until| until <= now)
    }
}

impl Derived for Hold {
    const TABLE: &str = "hold";

    fn derive(folders: &Folders, path: &str, node: Node) -> Result<Readable<Self>> {
        // At the end of time, every claim that can be read has lapsed.
        let read = folders.read_claim(path, node, Time::from_unix(i64::MAX))?;
        Ok(read.map(|(id, slot)| match slot {
            Slot::Lapsed(claim) => Self {
                id,
                until: Some(claim.expires_at),
                reserved: Pattern::readings_of_all(&claim.files),
            },
            _ => Self { id, until: None, reserved: Vec::new() },
        }))
    }
}
