//! A person, as git knows them.

use serde::{Deserialize, Serialize};

use super::Agent;

/// The address that is used when git knows none, and would itself refuse to commit.
pub const UNKNOWN_EMAIL: &str = "unknown@forgeplan.invalid";

/// A name and an email address, as a commit has them.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Person {
    pub name: Agent,
    /// The address, which is empty if it is not known.
    #[serde(default)]
    pub email: String,
}

impl Person {
    pub fn named(name: Agent) -> Self {
        Self { name, email: String::new() }
    }

    /// Whether two identities are one person, as they are if they share a name or an address.
    pub fn is(&self, other: &Self) -> bool {
        let has_address = !self.email.is_empty() && self.email != UNKNOWN_EMAIL;
        self.name.is(other.name.as_str())
            || (has_address && self.email.eq_ignore_ascii_case(&other.email))
    }
}
