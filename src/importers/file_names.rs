//! Reads what the name of a record's file says: its number or date, or that it is no record.

use super::dates::{is_date, time_in};
use crate::model::Time;

/// The number or date that a record's file name starts with.
pub enum NamePrefix {
    Number(u32),
    Date(Time),
    Nothing,
}

impl NamePrefix {
    pub fn number(&self) -> Option<u32> {
        match self {
            Self::Number(number) => Some(*number),
            _ => None,
        }
    }
}

/// Splits a file's name into its leading number or date, and the rest.
pub fn split_prefix(stem: &str) -> (NamePrefix, &str) {
    // A team may put its own name first, as in ENG-ADR-0003.
    let after_team = stem.split_once(['-', '_']).filter(|(team, rest)| {
        let is_adr = rest.get(..3).is_some_and(|start| start.eq_ignore_ascii_case("adr"));
        is_adr && team.chars().all(char::is_alphabetic)
    });
    if let Some(marked @ (NamePrefix::Number(_), _)) =
        after_team.map(|(_, rest)| split_prefix(rest))
    {
        return marked;
    }
    let prefix = ["adr", "decision"]
        .iter()
        .find(|word| stem.get(..word.len()).is_some_and(|start| start.eq_ignore_ascii_case(word)));
    let name = stem[prefix.map_or(0, |word| word.len())..].trim_start_matches(['-', '_', ' ']);
    let (digits, rest) = name.split_at(name.bytes().take_while(u8::is_ascii_digit).count());
    let dashed =
        name.get(..10).filter(|start| digits.len() == 4 && is_date(start)).and_then(time_in);
    let packed = (digits.len() >= 8)
        .then(|| format!("{}-{}-{}", &digits[..4], &digits[4..6], &digits[6..8]));
    match (dashed, packed.as_deref().and_then(time_in), digits.parse()) {
        (Some(date), ..) => (NamePrefix::Date(date), &name[10..]),
        (_, Some(date), _) => (NamePrefix::Date(date), rest),
        (.., Ok(number @ ..100_000)) => (NamePrefix::Number(number), rest),
        _ => (NamePrefix::Nothing, stem),
    }
}

/// Returns a path without the ending that differs between a file and its published page, so that
/// `a/b.md`, `a/b.html` and `a/b/` are the same.
pub fn page_path(path: &str) -> &str {
    let path = path.strip_suffix("/index.html").unwrap_or(path).trim_end_matches('/');
    let is_ending = |text: &str| {
        ["md", "markdown", "html", "htm"].iter().any(|ending| ending.eq_ignore_ascii_case(text))
    };
    path.rsplit_once('.').filter(|(_, ending)| is_ending(ending)).map_or(path, |(start, _)| start)
}

/// Returns the last part of `page_path`.
pub fn page_name(path: &str) -> &str {
    page_path(path).rsplit('/').next().unwrap_or(path)
}

/// Whether a file has one of the usual names of a guide for people or agents, such as `AGENTS.md`.
pub fn is_guide(stem: &str) -> bool {
    const GUIDES: &str = "agents agent claude gemini copilot-instructions contributing changelog \
        license code_of_conduct summary _sidebar";
    let name = stem.split('.').next().unwrap_or(stem);
    GUIDES.split(' ').any(|guide| guide.eq_ignore_ascii_case(name))
}
