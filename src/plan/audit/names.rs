//! Finds the IDs that a commit message or a branch name mentions, however it spells them.

use std::collections::BTreeSet;

use crate::model::{Id, Kind};

/// Returns the IDs that a text mentions, and that `is_known` accepts. That test keeps out what only
/// looks like an ID, such as RFC-7231.
pub fn mentioned_ids(text: &str, is_known: impl Fn(&Id) -> bool) -> BTreeSet<Id> {
    let starts_word = |at: usize| !text[..at].ends_with(char::is_alphanumeric);
    let mut ids = BTreeSet::new();
    for (at, first) in text.char_indices().filter(|(at, _)| starts_word(*at)) {
        let rest = &text[at..];
        if first == '#' || first.is_ascii_alphanumeric() {
            ids.extend(
                leading_numbered_id(rest)
                    .into_iter()
                    .chain(leading_tickets(rest))
                    .filter(&is_known),
            );
        }
    }
    ids
}

/// Parses the numbered ID at the start of a text, in a spelling such as `RFC-001`, `RFC001`,
/// `rfc_001`, `rfc/001` or `RFC 1`.
fn leading_numbered_id(text: &str) -> Option<Id> {
    let (prefix, rest) = text.split_at(text.bytes().take_while(u8::is_ascii_alphabetic).count());
    let kind = Kind::ALL.iter().find(|kind| kind.prefix().eq_ignore_ascii_case(prefix))?;
    // "Note 2 things" is ordinary English, so a space is allowed only after a prefix that is in
    // upper case or is not a word.
    let may_be_spaced =
        prefix == kind.prefix() || matches!(kind, Kind::Rfc | Kind::Adr | Kind::Prd);
    let rest = rest
        .strip_prefix(['-', '_', '/'])
        .or(rest.strip_prefix(' ').filter(|_| may_be_spaced))
        .unwrap_or(rest);
    let number = rest.split(|c: char| !c.is_alphanumeric()).next()?;
    Some(Id::Numbered(*kind, number.parse().ok()?))
}

/// Returns each ticket ID that a text could start with. `JIRA-7-login` gives `JIRA`, `JIRA-7` and
/// `JIRA-7-LOGIN`.
fn leading_tickets(text: &str) -> impl Iterator<Item = Id> {
    let length = text
        .bytes()
        .take(64)
        .take_while(|byte| byte.is_ascii_alphanumeric() || b"#._-".contains(byte))
        .count();
    let ends = text[..length].match_indices(['.', '_', '-']).map(|(at, _)| at).chain([length]);
    ends.filter_map(|end| Id::as_spelled(&text[..end]).ok()).filter(|id| matches!(id, Id::Other(_)))
}
