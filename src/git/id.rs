//! The name of a git object.

use std::fmt;

use git2::{ObjectFormat, Oid};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use crate::model::CommitId;

/// The SHA-1 or SHA-256 hash of a git object.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ObjectId(pub(super) Oid);

impl ObjectId {
    /// Parses a full hash. Returns None for anything else, an abbreviated hash included.
    pub fn from_hex(text: &str) -> Option<Self> {
        let format = match text.len() {
            40 => ObjectFormat::Sha1,
            64 => ObjectFormat::Sha256,
            _ => return None,
        };
        Oid::from_str_ext(text, format).ok().map(Self)
    }

    pub fn as_bytes(&self) -> &[u8] {
        self.0.as_bytes()
    }

    /// Whether this is the all-zero ID, which git writes for a ref that does not exist.
    pub fn is_zero(self) -> bool {
        self.0.is_zero()
    }

    /// Returns the first twelve hex digits.
    pub fn short(self) -> String {
        self.to_string()[..12].to_owned()
    }
}

impl From<ObjectId> for CommitId {
    fn from(id: ObjectId) -> Self {
        Self::from_hash(id.as_bytes())
    }
}

impl From<CommitId> for ObjectId {
    fn from(commit: CommitId) -> Self {
        // A `CommitId` always holds a hash of one of git's two lengths.
        Self::from_hex(commit.as_str()).unwrap_or(Self(Oid::ZERO_SHA1))
    }
}

impl fmt::Display for ObjectId {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// An ID is written as hex in JSON, and as bytes in the index.
impl Serialize for ObjectId {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if serializer.is_human_readable() {
            serializer.collect_str(self)
        } else {
            serializer.serialize_bytes(self.as_bytes())
        }
    }
}

impl<'de> Deserialize<'de> for ObjectId {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let id = if deserializer.is_human_readable() {
            Self::from_hex(&String::deserialize(deserializer)?)
        } else {
            Oid::from_bytes(<&[u8]>::deserialize(deserializer)?).ok().map(Self)
        };
        id.ok_or_else(|| de::Error::custom("not an object ID"))
    }
}
