//! The names and identities of the people and programs that write to a ledger.

use super::Result;
use super::text::{check_single_line, folded, one_line};

const MAX_NAME_CHARS: usize = 128;

checked_text! {
    /// The name of a person or a program.
    pub struct Agent(check_name);
}

fn check_name(text: &str) -> Result<String> {
    check_single_line("agent name", text, MAX_NAME_CHARS)
}

impl Agent {
    /// Whether this name, as someone typed it, refers to `other`. Case is ignored. `Ben` also
    /// refers to `Ben Okafor`, and a fleet's name refers to each of its workers, such as `fleet-2`.
    pub fn means(&self, other: &str) -> bool {
        let typed = folded(&self.0);
        let other = folded(other);
        let Some(rest) = other.strip_prefix(&typed) else { return false };
        let is_worker = rest.strip_prefix('-').is_some_and(|number| number.parse::<u8>().is_ok());
        rest.is_empty() || rest.starts_with(' ') || is_worker
    }

    /// Whether `other` is the same name, ignoring case.
    pub fn is(&self, other: &str) -> bool {
        folded(&self.0) == folded(other)
    }

    /// Splits this value into the names that it lists, for a flag that takes several. `Ben,Cleo` is
    /// two names, but `Okafor, Ben`, with a space after the comma, is one.
    pub fn as_list(&self) -> Vec<Self> {
        if self.0.contains(", ") {
            return vec![self.clone()];
        }
        self.0.split(',').filter_map(|name| name.parse().ok()).collect()
    }

    /// Makes a valid name out of arbitrary text, by putting it on one line and truncating it.
    /// Returns `unknown` for blank text.
    pub fn from_prose(text: &str) -> Self {
        let name: String = one_line(text).trim().chars().take(MAX_NAME_CHARS).collect();
        name.parse().unwrap_or_else(|_| Self("unknown".into()))
    }
}

/// The agent that a command acts for. An agent that gave its name is identified by that name alone.
/// A caller that gave none gets a default name, plus an instance.
#[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct Identity {
    pub name: Agent,
    /// Distinguishes sessions that share a default name. None if the name was given explicitly.
    pub instance: Option<String>,
}

impl Identity {
    pub fn named(name: Agent) -> Self {
        Self { name, instance: None }
    }

    /// Returns the name if it was given explicitly. A suggested command must then pass it as
    /// `--agent` in order to act for this identity.
    pub fn explicit_name(&self) -> Option<&Agent> {
        self.instance.is_none().then_some(&self.name)
    }
}
