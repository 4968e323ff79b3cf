//! A person, as git knows them.

use serde::{Deserialize, Serialize};

use super::Agent;

/// For where git knows no address, and would itself refuse to commit.
pub const UNKNOWN_EMAIL: &str = "unknown@forgeplan.invalid";

/// A name and an address, as a commit has them.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Person {
    pub name: Agent,
    /// Empty if it is not known.
    #[serde(default)]
    pub email: String,
}
