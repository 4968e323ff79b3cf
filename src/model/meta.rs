//! The contents of `ledger.yaml`: the format, ID counters, settings and features. Unknown keys are
//! kept as they are.

use serde::{Deserialize, Serialize};
use serde_yaml::{Mapping, Value};

use super::hint::step;
use super::layout::META;
use super::repository_name::RepositoryName;
use super::settings::Settings;
use super::text::{decode, list, normalize, quoted};
use super::{Error, ErrorCode, Id, Kind, Result, yaml};

/// The features that this forgeplan has. Each later addition to format 2 gets a name here.
const KNOWN_FEATURES: [&str; 5] = [REVIEW, KEYS, LANDING, APPROVAL, PEOPLE];
/// The feature that covers requests for review, assignments, pictures, the gate that one approval
/// opens, and retirements that wait or are undone.
pub const REVIEW: &str = "review";
/// The feature under which approvals and changes to the gates are signed.
pub const KEYS: &str = "keys";
/// The feature under which a submission is a change for one target branch and does not lift a hold,
/// and work whose code is lost is reopened.
pub const LANDING: &str = "landing";
/// The feature under which no writer approves their own work, an objection closes the gate, and
/// evidence alone opens the gate only where no person is involved.
pub const APPROVAL: &str = "approval";
/// The feature under which a comment can be removed, a new artifact can ask for its review, and a
/// claim that was passed to a person's name is theirs in any of their clones.
pub const PEOPLE: &str = "people";

/// The version of a ledger's storage format.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(from = "u64", into = "u64")]
pub enum Format {
    /// The format of release 0.1. It is only read: the first write upgrades the ledger.
    One = 1,
    Two = 2,
}

impl From<u64> for Format {
    fn from(number: u64) -> Self {
        if number < 2 { Self::One } else { Self::Two }
    }
}

impl From<Format> for u64 {
    fn from(format: Format) -> Self {
        format as u64
    }
}

/// The parsed contents of `ledger.yaml`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Meta {
    pub format: Format,
    /// The last number handed out for each kind, by the kind's name.
    #[serde(default)]
    counters: Mapping,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    settings: Option<Settings>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    features: Option<Features>,
    /// The names of the one repository in which the ledger may be written. Empty if none was
    /// recorded.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub home: Vec<RepositoryName>,
    #[serde(flatten)]
    unknown: Mapping,
}

/// The features that a forgeplan must know in order to read the ledger, and in order to write it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
struct Features {
    #[serde(default)]
    read: Vec<Value>,
    #[serde(default)]
    write: Vec<Value>,
    #[serde(flatten)]
    unknown: Mapping,
}

/// The default is the `ledger.yaml` of a new ledger.
impl Default for Meta {
    fn default() -> Self {
        Self {
            format: Format::Two,
            counters: Mapping::new(),
            settings: Some(Settings::default()),
            features: Some(Features::default()),
            home: Vec::new(),
            unknown: Mapping::new(),
        }
    }
}

impl Meta {
    /// Parses `ledger.yaml`. Fails with `NewerFormat` if the ledger needs a format or a feature
    /// without which this release could misread it.
    pub fn parse(bytes: &[u8]) -> Result<Self> {
        let value: Value = yaml::parse(&normalize(decode(bytes)?))?;
        // The format and the features are checked first, since either may change the meaning of
        // everything else.
        if let Some(format) = value["format"].as_u64().filter(|format| *format > Format::Two.into())
        {
            return Err(newer_format_error(format!(
                "the ledger is in format {format}; this forgeplan knows up to 2"
            )));
        }
        let needed = value["features"]["read"].as_sequence().into_iter().flatten();
        check_features("read", needed)?;

        let meta: Self =
            serde_yaml::from_value(value).map_err(|error| Error::invalid(error.to_string()))?;
        for kind in Kind::ALL {
            if meta.counters.contains_key(kind.name()) && meta.counter(*kind).is_none() {
                return Err(Error::invalid(format!("the {kind} counter is not a number")));
            }
        }
        Ok(meta)
    }

    pub fn render(&self) -> String {
        yaml::render(&yaml::value(self))
    }

    /// Fails with `NewerFormat` if writing the ledger needs a feature that this release lacks.
    pub fn check_writable(&self) -> Result<()> {
        let needed = self.features.iter().flat_map(|features| &features.write);
        check_features("write", needed)
    }

    /// Adds a feature to those that a writer needs, so that a forgeplan without it may only read.
    pub fn require(&mut self, feature: &str) {
        if !self.has_feature(feature) {
            self.features.get_or_insert_default().write.push(feature.into());
        }
    }

    pub fn has_feature(&self, feature: &str) -> bool {
        self.feature_names().any(|name| name == feature)
    }

    /// Requires each feature of `other`, except `keys`, which stay with their ledger. A ledger
    /// needs them when it takes in the other ledger's contents.
    pub fn require_features_of(&mut self, other: &Self) {
        for feature in [REVIEW, LANDING, APPROVAL, PEOPLE] {
            if other.has_feature(feature) {
                self.require(feature);
            }
        }
    }

    /// Whether this ledger requires every feature that `other` does.
    pub fn has_features_of(&self, other: &Self) -> bool {
        other.feature_names().all(|name| self.feature_names().any(|ours| ours == name))
    }

    fn feature_names(&self) -> impl Iterator<Item = &Value> {
        self.features.iter().flat_map(|features| features.read.iter().chain(&features.write))
    }

    /// Whether the ledger may be written in this repository: it is the ledger's home, or no home is
    /// recorded. This is false for a copy of the ledger, such as a fork makes.
    pub fn is_at_home(&self, repository: &RepositoryName) -> bool {
        self.home.is_empty() || self.home.iter().any(|home| home.is_same(repository))
    }

    /// Raises the format to 2.
    pub fn upgrade(&mut self) {
        self.format = Format::Two;
        self.settings.get_or_insert_default();
        self.features.get_or_insert_default();
    }

    /// Returns the team's settings. A format-1 ledger has only the defaults.
    pub fn settings(&self) -> Settings {
        match self.format {
            Format::One => Settings::default(),
            Format::Two => self.settings.clone().unwrap_or_default(),
        }
    }

    pub fn set_settings(&mut self, settings: Settings) {
        self.settings = Some(settings);
    }

    fn counter(&self, kind: Kind) -> Option<u32> {
        self.counters.get(kind.name())?.as_u64()?.try_into().ok()
    }

    /// Returns the last number that was handed out for a kind, or 0.
    fn last_number(&self, kind: Kind) -> u32 {
        self.counter(kind).unwrap_or(0)
    }

    pub fn has_handed_out_ids(&self) -> bool {
        !self.counters.is_empty()
    }

    /// Whether the counters have reached this ID.
    pub fn covers(&self, id: &Id) -> bool {
        matches!(id, Id::Numbered(kind, number) if *number <= self.last_number(*kind))
    }

    /// Raises the counter of the ID's kind so that the ID is never handed out.
    pub fn reserve(&mut self, id: &Id) {
        if let Id::Numbered(kind, number) = id
            && !self.covers(id)
        {
            self.counters.insert(kind.name().into(), (*number).into());
        }
    }

    /// Raises each counter that is behind the same counter in `other`, including those of unknown
    /// kinds.
    pub fn reserve_all(&mut self, other: &Self) {
        for (name, theirs) in &other.counters {
            let is_behind = match self.counters.get(name) {
                Some(ours) => ours.as_u64() < theirs.as_u64(),
                None => theirs.as_u64() != Some(0),
            };
            if is_behind {
                self.counters.insert(name.clone(), theirs.clone());
            }
        }
    }

    /// Hands out the next ID of a kind, and raises that kind's counter.
    pub fn allocate_id(&mut self, kind: Kind) -> Result<Id> {
        let Some(number) = self.last_number(kind).checked_add(1) else {
            let message = format!("the {kind} counter in {META} is at its maximum");
            return Err(Error::new(ErrorCode::LedgerDiverged, message, step("verify")));
        };
        let id = Id::Numbered(kind, number);
        self.reserve(&id);
        Ok(id)
    }
}

/// Fails if this release lacks any of the `needed` features. `verb` is "read" or "write", for the
/// message.
fn check_features<'a>(verb: &str, needed: impl Iterator<Item = &'a Value>) -> Result<()> {
    let names = needed.map(|feature| feature.as_str().unwrap_or("a feature with no plain name"));
    let lacking: Vec<String> =
        names.filter(|name| !KNOWN_FEATURES.contains(name)).map(quoted).collect();
    if lacking.is_empty() {
        return Ok(());
    }
    Err(newer_format_error(format!(
        "to {verb} the ledger, forgeplan needs features that this release lacks: {}",
        list(lacking)
    )))
}

fn newer_format_error(message: String) -> Error {
    Error::new(ErrorCode::NewerFormat, message, "install a newer forgeplan")
}
