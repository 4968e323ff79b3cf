//! A wrapper for keywords that a newer forgeplan may have added to.

use std::str::FromStr;

use derive_more::with_trait::{Display, From};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::text::{deserialize_with, one_line, shorten};

/// A keyword that was read from the ledger: either a `T`, or a word that this release does not
/// know. What a user types is parsed as `T` instead, which refuses unknown words.
#[derive(Clone, Debug, PartialEq, Eq, Display, From)]
pub enum MaybeKnown<T> {
    #[from]
    Known(T),
    Unknown(Box<str>),
}

impl<T: FromStr> MaybeKnown<T> {
    /// Parses a keyword. An unknown word is kept, shortened and made safe to print.
    pub fn read(text: &str) -> Self {
        const MAX_CHARS: usize = 64;
        match text.parse() {
            Ok(known) => Self::Known(known),
            Err(_) => Self::Unknown(shorten(&one_line(text.trim()), MAX_CHARS).into()),
        }
    }
}

impl<T: Copy> MaybeKnown<T> {
    pub fn known(&self) -> Option<T> {
        match self {
            Self::Known(known) => Some(*known),
            Self::Unknown(_) => None,
        }
    }
}

impl<T: PartialEq> PartialEq<T> for MaybeKnown<T> {
    fn eq(&self, other: &T) -> bool {
        matches!(self, Self::Known(known) if known == other)
    }
}

impl<T: Display> Serialize for MaybeKnown<T> {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        to.collect_str(self)
    }
}

impl<'de, T: FromStr> Deserialize<'de> for MaybeKnown<T> {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        deserialize_with(from, |text| Ok(Self::read(text)))
    }
}
