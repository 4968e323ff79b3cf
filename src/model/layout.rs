//! Where things are in a ledger's tree, and what `ledger.yaml` holds.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::text::{decode, is_control, normalize};
use super::{Code, Error, Id, Kind, Record, Result, Title, yaml};

pub const ROOT: &str = ".forgeplan";
pub const META: &str = ".forgeplan/ledger.yaml";
pub const CLAIMS: &str = "claims";
pub const FORMAT: u64 = 1;

pub fn path(folder: &str, name: &str) -> String {
    format!("{ROOT}/{folder}/{name}")
}

pub fn claim_path(id: &Id) -> String {
    path(CLAIMS, &format!("{id}.yaml"))
}

/// The path that an artifact gets when it is created, and keeps.
pub fn artifact_path(record: &Record) -> String {
    let folder = match (&record.id, record.kind) {
        (Id::Numbered(kind, _), _) => kind.folder(),
        (_, Some(kind)) => kind.folder(),
        _ if record.kind_name() == "memory" => "memory",
        _ => "other",
    };
    let slug = Title::from_prose(&record.title).map_or("untitled".into(), |title| title.slug());
    path(folder, &format!("{}-{slug}.md", record.id.to_string().to_lowercase()))
}

/// What a path in the ledger may hold.
#[derive(Debug, PartialEq)]
pub enum Place<'a> {
    Meta,
    Claim(Id),
    Artifact { folder: &'a str, name: &'a str },
}

impl<'a> Place<'a> {
    /// None for every path that forgeplan would not write. Such a path is never copied out.
    pub fn of(path: &'a str) -> Option<Self> {
        if path == META {
            return Some(Self::Meta);
        }
        let (folder, name) = path.strip_prefix(ROOT)?.strip_prefix('/')?.split_once('/')?;
        if folder == CLAIMS {
            let id: Id = name.strip_suffix(".yaml")?.parse().ok()?;
            return (claim_path(&id) == path).then_some(Self::Claim(id));
        }
        (is_safe_name(folder) && is_safe_name(name) && name.ends_with(".md"))
            .then_some(Self::Artifact { folder, name })
    }

    /// Whether the artifact can be found here by its ID alone.
    pub fn suits(&self, id: &Id) -> bool {
        match (self, id) {
            (Self::Artifact { folder, .. }, Id::Numbered(kind, _)) if *folder != kind.folder() => {
                false
            }
            (Self::Artifact { name, .. }, _) => id.names_file(name),
            _ => false,
        }
    }
}

fn is_safe_name(name: &str) -> bool {
    (1..=255).contains(&name.len())
        && name.starts_with(char::is_alphanumeric)
        && !name.contains(|c| is_control(c) || "/\\:~\u{fffd}".contains(c))
}

/// The contents of `ledger.yaml`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Meta {
    format: u64,
    /// The last number handed out for each kind.
    #[serde(default)]
    counters: BTreeMap<Kind, u32>,
    #[serde(flatten)]
    unknown: serde_yaml::Mapping,
}

impl Default for Meta {
    fn default() -> Self {
        Self { format: FORMAT, counters: BTreeMap::new(), unknown: Default::default() }
    }
}

impl Meta {
    pub fn parse(bytes: &[u8]) -> Result<Self> {
        // The format is read alone first, since a newer one may change everything else.
        let value: serde_yaml::Value = yaml::parse(&normalize(decode(bytes)?))?;
        if let Some(format) = value["format"].as_u64().filter(|format| *format > FORMAT) {
            return Err(Error::new(
                Code::NewerFormat,
                format!("the ledger is in format {format}; this forgeplan knows up to {FORMAT}"),
                "install a newer forgeplan",
            ));
        }
        serde_yaml::from_value(value).map_err(|error| Error::invalid(error.to_string()))
    }

    pub fn render(&self) -> String {
        yaml::render(&yaml::value(self))
    }

    pub fn last(&self, kind: Kind) -> u32 {
        self.counters.get(&kind).copied().unwrap_or(0)
    }

    /// Whether the counters have reached this ID.
    pub fn covers(&self, id: &Id) -> bool {
        matches!(id, Id::Numbered(kind, number) if *number <= self.last(*kind))
    }

    /// Makes sure that the ID is never handed out.
    pub fn reserve(&mut self, id: &Id) {
        if let Id::Numbered(kind, number) = id
            && !self.covers(id)
        {
            self.counters.insert(*kind, *number);
        }
    }

    pub fn reserve_all(&mut self, other: &Self) {
        for (kind, last) in &other.counters {
            self.reserve(&Id::Numbered(*kind, *last));
        }
    }

    pub fn take(&mut self, kind: Kind) -> Result<Id> {
        let number = self.last(kind).checked_add(1);
        let id = number.map(|number| Id::Numbered(kind, number)).ok_or_else(|| {
            let message = format!("the {kind} counter in {META} is at its maximum");
            Error::new(Code::LedgerDiverged, message, "forgeplan verify")
        })?;
        self.reserve(&id);
        Ok(id)
    }
}
