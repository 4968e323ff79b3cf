//! The values that the index derives from each file. Each kind of value has a table of its own, so
//! that a command reads only the kinds that it needs.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::table::{Table, TableRow};
use crate::git::Node;
use crate::ledger::folders::Folders;
use crate::model::{Artifact, Id, Readable, Result, Slot, Time};
use crate::plan::discussion::ThreadSummary;
use crate::plan::excerpt::Excerpt;
use crate::plan::hierarchy::declared_containers;
use crate::plan::paths::affected_files;
use crate::plan::pattern::Pattern;
use crate::plan::similar_titles::TitleEntry;
use crate::plan::{ArtifactSummary, search};

/// A value that is computed from one file of the ledger, and cached in the index.
pub trait Derived: Serialize + DeserializeOwned {
    /// The name of the index's folder for this kind of value.
    const TABLE: &str;
    /// Reads the file and computes the value. The inner error says why the file is broken.
    fn derive(folders: &Folders, path: &str, node: Node) -> Result<Readable<Self>>;

    /// Returns the keys by which the value's row can be looked up.
    fn keys(&self) -> Vec<String> {
        Vec::new()
    }
}

/// Implements `Derived` for types that are computed from a parsed artifact.
macro_rules! from_artifacts {
    ($($table:literal: $type:ty),+) => {$(
        impl Derived for $type {
            const TABLE: &str = $table;

            fn derive(folders: &Folders, path: &str, node: Node) -> Result<Readable<Self>> {
                Ok(folders.read_artifact(path, node)?.map(|stored| Self::new(&stored.artifact)))
            }
        }
    )+};
}

from_artifacts!("summary": ArtifactSummary, "title": TitleEntry, "text": search::SearchDocument, "opening": Excerpt);

impl Derived for search::ThreadText {
    const TABLE: &str = "said";

    fn derive(folders: &Folders, path: &str, node: Node) -> Result<Readable<Self>> {
        Ok(folders.read_thread(path, node)?.map(|(id, thread)| Self::new(id, &thread)))
    }
}

impl Derived for ThreadSummary {
    const TABLE: &str = "talk";

    fn derive(folders: &Folders, path: &str, node: Node) -> Result<Readable<Self>> {
        Ok(folders.read_thread(path, node)?.map(|(id, thread)| Self::new(id, &thread)))
    }
}

/// An artifact's links to other artifacts, and the paths that it covers. With these, a command that
/// names one artifact finds its neighbours without the catalog.
#[derive(Serialize, Deserialize)]
pub struct Relations {
    pub id: Id,
    /// The ID that its file's name starts with, if that is not its own. An odd ID such as `PRD-1-B`
    /// is filed as `PRD-001`.
    filed_as: Option<Id>,
    pub is_in_review: bool,
    /// The paths that the artifact lists.
    pub listed: Vec<Pattern>,
    /// The paths that its claim had reserved, which it keeps while it is in review.
    pub kept: Vec<Pattern>,
    /// The artifacts that it links to, or is a part of.
    pub targets: Vec<Id>,
}

/// A key by which `Relations` are looked up.
#[derive(derive_more::Display)]
pub enum RelationKey<'i> {
    /// The artifact with this ID.
    Of(&'i Id),
    /// The artifacts that link to this ID, or are parts of it.
    #[display("to {_0}")]
    To(&'i Id),
    /// The artifacts whose work is in review.
    #[display("in review")]
    InReview,
}

impl RelationKey<'_> {
    /// Returns the relations in a table that match this key. Rows that only share its hash are
    /// filtered out.
    pub fn find_in(self, table: &Table) -> impl Iterator<Item = Relations> {
        let rows = table.rows_with_key(&self.to_string()).filter_map(TableRow::readable_value);
        rows.filter(move |relations: &Relations| match self {
            Self::Of(id) => relations.id == *id,
            Self::To(id) => relations.targets.contains(id),
            Self::InReview => relations.is_in_review,
        })
    }
}

impl Derived for Relations {
    const TABLE: &str = "ties";

    fn derive(folders: &Folders, path: &str, node: Node) -> Result<Readable<Self>> {
        Ok(folders.read_artifact(path, node)?.map(|stored| Self::from_artifact(&stored.artifact)))
    }

    fn keys(&self) -> Vec<String> {
        let names = self.filed_as.iter().chain([&self.id]).map(RelationKey::Of);
        let keys = names.chain(self.targets.iter().map(RelationKey::To));
        keys.chain(self.is_in_review.then_some(RelationKey::InReview))
            .map(|key| key.to_string())
            .collect()
    }
}

impl Relations {
    /// Collects an artifact's links, its containers and its paths.
    fn from_artifact(artifact: &Artifact) -> Self {
        let record = artifact.record();
        let targets =
            record.links.iter().map(|link| &link.target).chain(declared_containers(record));
        Self {
            id: record.id.clone(),
            filed_as: artifact
                .path
                .rsplit('/')
                .next()
                .and_then(Id::leading)
                .filter(|id| *id != record.id),
            is_in_review: record.in_review().is_some(),
            listed: Pattern::from_list(&affected_files(artifact)),
            kept: Pattern::from_list(
                record.in_review().and_then(|work| work.files.as_ref()).into_iter().flatten(),
            ),
            targets: targets.cloned().collect(),
        }
    }
}

/// A summary of a claim's file, with its expiry and its paths, which says whether the file is worth
/// reading.
#[derive(Serialize, Deserialize)]
pub struct ClaimSummary {
    pub id: Id,
    /// When the claim expires. None if its file cannot be read.
    until: Option<Time>,
    /// The paths that the claim reserves.
    pub reserved: Vec<Pattern>,
}

impl ClaimSummary {
    /// Whether the claim has expired. One that cannot be read has not.
    pub fn has_expired(&self, now: Time) -> bool {
        self.until.is_some_and(|until| until <= now)
    }
}

impl Derived for ClaimSummary {
    const TABLE: &str = "hold";

    fn derive(folders: &Folders, path: &str, node: Node) -> Result<Readable<Self>> {
        // At the end of time, every claim that can be read has lapsed.
        let read = folders.read_claim(path, node, Time::from_unix(i64::MAX))?;
        Ok(read.map(|(id, slot)| match slot {
            Slot::Lapsed(claim) => Self {
                id,
                until: Some(claim.expires_at),
                reserved: Pattern::from_list(&claim.files),
            },
            _ => Self { id, until: None, reserved: Vec::new() },
        }))
    }
}
