//! Who acts.

use super::Result;
use super::text::{folded, one_line, single_line};

const MAX_NAME_CHARS: usize = 128;

checked_text! {
    /// The name of a person or a program.
    pub struct Agent(check_name);
}

fn check_name(text: &str) -> Result<String> {
    single_line("agent name", text, MAX_NAME_CHARS)
}

impl Agent {
    /// Whether someone who typed this name meant that one. Case is ignored. `Ben` means
    /// `Ben Okafor` too, and a fleet's name means each of its workers.
    pub fn means(&self, other: &str) -> bool {
        let typed = folded(&self.0);
        let other = folded(other);
        let Some(rest) = other.strip_prefix(&typed) else { return false };
        let is_worker = rest.strip_prefix('-').is_some_and(|number| number.parse::<u8>().is_ok());
        rest.is_empty() || rest.starts_with(' ') || is_worker
    }

    /// Whether that is the same person's name. Case is ignored.
    pub fn is(&self, other: &str) -> bool {
        folded(&self.0) == folded(other)
    }

    /// Where several names may be typed, `Ben,Cleo` is two. `Okafor, Ben` is still one.
    pub fn as_list(&self) -> Vec<Self> {
        if self.0.contains(", ") {
            return vec![self.clone()];
        }
        self.0.split(',').filter_map(|name| name.parse().ok()).collect()
    }

    /// A default name, from text that the caller did not choose as one.
    pub fn from_prose(text: &str) -> Self {
        let name: String = one_line(text).trim().chars().take(MAX_NAME_CHARS).collect();
        name.parse().unwrap_or_else(|_| Self("unknown".into()))
    }
}

/// A named agent is its name. An unnamed caller is a default name plus an instance.
#[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct Identity {
    pub name: Agent,
    pub instance: Option<String>,
}

impl Identity {
    pub fn named(name: Agent) -> Self {
        Self { name, instance: None }
    }

    /// The name that a suggested command needs in order to speak for this identity.
    pub fn given_name(&self) -> Option<&Agent> {
        self.instance.is_none().then_some(&self.name)
    }
}
