//! What a coding agent's work costs, in tokens and dollars, and the budget that limits it.

use std::fmt;
use std::ops::AddAssign;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::text::quoted;
use super::{Error, Result};

/// An amount of US dollars. It counts millionths, so that sums are exact.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(from = "f64", into = "f64")]
pub struct Dollars(u64);

impl From<f64> for Dollars {
    fn from(dollars: f64) -> Self {
        Self((dollars * 1e6).round() as u64)
    }
}

impl From<Dollars> for f64 {
    fn from(dollars: Dollars) -> Self {
        dollars.0 as f64 / 1e6
    }
}

impl fmt::Display for Dollars {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let is_under_a_cent = (1..10_000).contains(&self.0);
        write!(f, "${:.*}", if is_under_a_cent { 4 } else { 2 }, f64::from(*self))
    }
}

/// The tokens that some work used, and their price if the coding agent reports one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Usage {
    /// All input and output tokens, including cached input.
    pub tokens: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub dollars: Option<Dollars>,
}

impl Usage {
    pub fn is_nothing(self) -> bool {
        self == Self::default()
    }

    /// Returns the larger count of tokens and the larger price of the two.
    pub fn max(self, other: Self) -> Self {
        Self { tokens: self.tokens.max(other.tokens), dollars: self.dollars.max(other.dollars) }
    }

    /// Returns this usage with a price. If it has none, its tokens are priced high, at $5 a million:
    /// most tokens of a coding agent are cached, and cost a tenth of that.
    pub fn priced(self) -> Self {
        Self { dollars: self.dollars.or(Some(Dollars(self.tokens.saturating_mul(5)))), ..self }
    }

    /// Returns what was used since the total stood at `earlier`. It has no price if the total's price
    /// has not grown.
    pub fn since(self, earlier: Self) -> Self {
        let before = earlier.dollars.unwrap_or_default().0;
        Self {
            tokens: self.tokens.saturating_sub(earlier.tokens),
            dollars: self
                .dollars
                .filter(|now| now.0 > before || earlier.dollars.is_none())
                .map(|now| Dollars(now.0 - before)),
        }
    }
}

impl AddAssign for Usage {
    fn add_assign(&mut self, more: Self) {
        self.tokens = self.tokens.saturating_add(more.tokens);
        if let Some(more) = more.dollars {
            self.dollars = Some(Dollars(self.dollars.unwrap_or_default().0.saturating_add(more.0)));
        }
    }
}

impl fmt::Display for Usage {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write_tokens(f, self.tokens)?;
        self.dollars.iter().try_for_each(|dollars| write!(f, ", {dollars}"))
    }
}

fn write_tokens(f: &mut fmt::Formatter, tokens: u64) -> fmt::Result {
    match tokens {
        ..10_000 => write!(f, "{tokens} tokens"),
        10_000..1_000_000 => write!(f, "{:.1}k tokens", tokens as f64 / 1e3),
        1_000_000.. => write!(f, "{:.1}M tokens", tokens as f64 / 1e6),
    }
}

/// What one attempt at a task has cost, as its thread records it.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct AttemptCost {
    pub total: Usage,
    /// One phrase for each program that took part, such as "claude used 4200 tokens, $0.02".
    pub parts: Vec<String>,
}

impl AttemptCost {
    /// Adds what one program has used, unless that is nothing. `who` names the program.
    pub fn add(&mut self, who: impl fmt::Display, usage: Usage) {
        if !usage.is_nothing() {
            self.total += usage;
            self.parts.push(format!("{who} used {usage}"));
        }
    }
}

/// The most that a run may spend before it starts no further attempt.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Budget {
    Dollars(Dollars),
    Tokens(u64),
}

impl Budget {
    pub fn is_spent_by(self, usage: Usage) -> bool {
        match self {
            Self::Dollars(most) => usage.dollars >= Some(most),
            Self::Tokens(most) => usage.tokens >= most,
        }
    }
}

impl FromStr for Budget {
    type Err = Error;

    /// Parses dollars, such as `20` or `$0.50`, or tokens, such as `5M`, `800k` or `9000 tokens`.
    fn from_str(text: &str) -> Result<Self> {
        /// A bare number above this was more likely meant as tokens.
        const MOST_BARE_DOLLARS: f64 = 10_000.0;
        let lower = text.trim().to_lowercase();
        let amount = lower.trim_start_matches('$');
        let has_sign = amount.len() < lower.len();
        let digits = amount.find(|c: char| !c.is_ascii_digit() && c != '.').unwrap_or(amount.len());
        let number: f64 = amount[..digits].parse().unwrap_or_default();
        let tokens = |scale: f64| Self::Tokens((number * scale).round() as u64);
        let budget = match amount[digits..].replace(' ', "").as_str() {
            "" if has_sign || number <= MOST_BARE_DOLLARS => Some(Self::Dollars(number.into())),
            "$" | "usd" | "dollars" => Some(Self::Dollars(number.into())),
            _ if has_sign => None,
            "tokens" => Some(tokens(1.0)),
            "k" | "ktokens" => Some(tokens(1e3)),
            "m" | "mtokens" => Some(tokens(1e6)),
            _ => None,
        };
        let is_positive =
            |budget: &Self| ![Self::Tokens(0), Self::Dollars(Dollars(0))].contains(budget);
        budget.filter(is_positive).ok_or_else(|| {
            Error::invalid(format!(
                "{} is not a clear budget; write dollars as 20, and tokens as 5M or 800k",
                quoted(text)
            ))
        })
    }
}

impl fmt::Display for Budget {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Dollars(dollars) => dollars.fmt(f),
            Self::Tokens(tokens) => write_tokens(f, *tokens),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Budget;

    #[test]
    fn a_budget_is_dollars_or_tokens_and_never_a_guess() {
        for (text, expected) in [
            ("20", Some("$20.00")),
            ("$0.50", Some("$0.50")),
            ("0.004", Some("$0.0040")),
            ("20 USD", Some("$20.00")),
            ("5M", Some("5.0M tokens")),
            ("1.5m", Some("1.5M tokens")),
            ("800k", Some("800.0k tokens")),
            ("9000 tokens", Some("9000 tokens")),
            ("5000000", None),
            ("$5k", None),
            ("1,000", None),
            ("0", None),
            ("-3", None),
            ("", None),
            ("nan", None),
        ] {
            let parsed = text.parse::<Budget>().ok().map(|budget| budget.to_string());
            assert_eq!(parsed.as_deref(), expected, "{text}");
        }
    }
}
