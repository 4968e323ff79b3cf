//! The ID of a commit in the code's history.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Deserializer};

use super::text::{quoted, short_hash};
use super::{Error, Result};

const SHA1_DIGITS: usize = 40;
const SHA256_DIGITS: usize = 64;

/// The full hash of a commit. It is checked when it is parsed, so it is safe to hand to git even
/// if it came from the ledger.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct CommitId {
    digits: [u8; SHA256_DIGITS],
    length: u8,
}

impl CommitId {
    /// Makes the ID from the 20 or 32 bytes of a hash.
    pub fn from_hash(hash: &[u8]) -> Self {
        const HEX: &[u8; 16] = b"0123456789abcdef";
        let mut id = Self { digits: [0; SHA256_DIGITS], length: 0 };
        for (pair, byte) in id.digits.chunks_mut(2).zip(hash) {
            pair.copy_from_slice(&[HEX[usize::from(byte >> 4)], HEX[usize::from(byte & 15)]]);
            id.length += 2;
        }
        id
    }

    pub fn as_str(&self) -> &str {
        std::str::from_utf8(&self.digits[..self.length.into()]).unwrap_or_default()
    }

    /// Returns the first few digits, for people to read.
    pub fn short(&self) -> &str {
        short_hash(self.as_str())
    }

    /// Deserializes an optional commit ID. A value that is not a full hash counts as absent, so
    /// that it does not make the rest of its record unreadable.
    pub fn lenient<'de, D: Deserializer<'de>>(from: D) -> Result<Option<Self>, D::Error> {
        Ok(Option::<String>::deserialize(from)?.and_then(|text| text.parse().ok()))
    }
}

impl FromStr for CommitId {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let is_hash = [SHA1_DIGITS, SHA256_DIGITS].contains(&text.len())
            && text.bytes().all(|byte| byte.is_ascii_hexdigit());
        if !is_hash {
            return Err(Error::invalid(format!("{} is not the hash of a commit", quoted(text))));
        }
        let mut digits = [0; SHA256_DIGITS];
        digits[..text.len()].copy_from_slice(text.as_bytes());
        digits.make_ascii_lowercase();
        Ok(Self { digits, length: text.len() as u8 })
    }
}

impl fmt::Display for CommitId {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.as_str())
    }
}

impl fmt::Debug for CommitId {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.short())
    }
}

as_text!(CommitId);

#[cfg(test)]
mod tests {
    use super::CommitId;

    #[test]
    fn only_a_full_hash_is_a_commit_id() {
        for (text, is_valid) in [
            ("a".repeat(40), true),
            ("A".repeat(64), true),
            ("a".repeat(12), false),
            (format!("--{}", "a".repeat(38)), false),
            ("é".repeat(20), false),
        ] {
            let parsed = text.parse::<CommitId>().ok().map(|id| id.to_string());
            assert_eq!(parsed, is_valid.then(|| text.to_lowercase()), "{text}");
        }
    }
}
