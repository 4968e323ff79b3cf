//! What a coding agent's output says about one turn: how it ended, and what it cost.

use serde_json::Value;

use crate::model::Time;
use crate::model::usage::Usage;

/// How one turn of a coding agent ended.
#[derive(Clone, Debug, PartialEq)]
pub enum TurnEnd {
    /// The model ended its turn. That does not mean that the work is finished.
    Answered,
    /// The provider cannot serve now, as at a usage limit, under overload or without a network.
    Unavailable(String),
    /// The program cannot work until a person acts, as with a bad key or no credit.
    Unusable(String),
    /// The turn failed in another way, such as a refusal by the model.
    Failed(String),
}

/// The facts that have been read from a coding agent's output so far.
#[derive(Default)]
pub struct Transcript {
    /// How the turn ended. None means that the output has not said, or was not understood.
    pub end: Option<TurnEnd>,
    /// Whether to stop the program now, since it would go on waiting or retrying for long.
    pub should_stop: bool,
    pub session: Option<String>,
    /// Whether the model has answered at least once, so that the session is worth continuing.
    pub has_progress: bool,
    /// The last text that the model wrote.
    pub last_message: String,
    /// When a usage limit lifts, if the program has said so.
    pub resets_at: Option<Time>,
    /// What this turn has used.
    pub usage: Usage,
    /// What the whole session has used, if the program reports that instead.
    pub session_total: Option<Usage>,
    /// The ID of the last message that `usage` includes, for a program that repeats it.
    pub(super) counted_message: String,
}

impl Transcript {
    /// Ends the turn at once, without waiting for the program to give up.
    pub(super) fn stop_with(&mut self, end: TurnEnd) {
        self.end = Some(end);
        self.should_stop = true;
    }
}

impl TurnEnd {
    /// Classifies a provider's error by its HTTP status or, if that does not tell, by its words.
    pub(super) fn for_provider_error(status: Option<u64>, message: &str) -> Self {
        const NEEDS_A_PERSON: [&str; 7] = [
            "api key",
            "api-key",
            "credit balance",
            "billing",
            "unauthorized",
            "log in",
            "logged in",
        ];
        const PASSES: [&str; 14] = [
            "usage limit",
            "rate limit",
            "too many requests",
            "quota",
            "overloaded",
            "at capacity",
            "high demand",
            "unavailable",
            "internal server error",
            "fetch failed",
            "network",
            "connect",
            "timed out",
            "socket",
        ];
        let lower = message.to_lowercase();
        let says = |phrases: &[&str]| phrases.iter().any(|phrase| lower.contains(phrase));
        let message = message.to_owned();
        match status {
            Some(408 | 429 | 500..) => Self::Unavailable(message),
            Some(401..=403) => Self::Unusable(message),
            _ if says(&NEEDS_A_PERSON) => Self::Unusable(message),
            None if says(&PASSES) => Self::Unavailable(message),
            _ => Self::Failed(message),
        }
    }
}

/// Returns a JSON string's text, and nothing for any other value.
pub(super) fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// Adds up the numbers under these keys of a JSON object.
pub(super) fn sum(object: &Value, keys: &[&str]) -> u64 {
    keys.iter().filter_map(|key| object[key].as_u64()).fold(0, u64::saturating_add)
}
