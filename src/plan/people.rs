//! Matches a name that someone typed with the people whom a project knows.

use crate::model::text::{folded, words};
use crate::model::{Agent, Person};

/// What a typed name refers to.
#[derive(Debug, PartialEq)]
pub enum NameMatch {
    /// It refers to one person, whose inbox gets what is addressed to this name.
    One(Agent),
    /// It refers to all of these people.
    Several(Vec<Agent>),
    /// It refers to nobody. These names are the nearest to it.
    Nobody(Vec<Agent>),
}

/// Matches `typed` with the `known` people: by the whole name or its start, and otherwise by an
/// address, the part of that before the `@`, or any one word of the name.
pub fn find(typed: &Agent, known: &[Person]) -> NameMatch {
    if known.iter().any(|person| typed.is(person.name.as_str())) {
        return NameMatch::One(typed.clone());
    }
    let mut meant = distinct(known.iter().filter(|person| typed.means(person.name.as_str())));
    // A fleet's name means all of its workers, and is meant to.
    let is_fleet = meant.iter().all(|name| !name.as_str().contains(' '));
    if !meant.is_empty() && (meant.len() == 1 || is_fleet) {
        return NameMatch::One(typed.clone());
    }
    let handle = folded(typed.as_str().trim_start_matches('@'));
    if meant.is_empty() {
        meant = distinct(known.iter().filter(|person| spellings(person).contains(&handle)));
    }
    match &meant[..] {
        [] => NameMatch::Nobody(nearest(&handle, known)),
        [only] => NameMatch::One(only.clone()),
        _ => NameMatch::Several(meant),
    }
}

/// Returns the people's names, each once, in their order.
pub fn distinct<'p>(people: impl Iterator<Item = &'p Person>) -> Vec<Agent> {
    let mut seen = std::collections::HashSet::new();
    people
        .map(|person| person.name.clone())
        .filter(|name| seen.insert(folded(name.as_str())))
        .collect()
}

/// Returns the ways in which others may write a person's name, case-folded.
fn spellings(person: &Person) -> Vec<String> {
    let name = person.name.as_str();
    // A git host's private address has the form 1234+handle@host.
    let handle = person.email.split('@').next().and_then(|local| local.rsplit('+').next());
    let all = words(name).chain([name, &person.email]).chain(handle);
    all.filter(|spelling| !spelling.is_empty()).map(folded).collect()
}

/// Returns up to three names that are spelled much like `handle`, the nearest first.
fn nearest(handle: &str, known: &[Person]) -> Vec<Agent> {
    const LEAST_SIMILARITY: f64 = 0.75;
    let similarity = |person: &Person| {
        spellings(person)
            .iter()
            .map(|spelling| match strsim::osa_distance(handle, spelling) {
                // One slip in a short name would otherwise weigh too much.
                1 if spelling.len() > 2 => 1.0,
                _ => strsim::jaro_winkler(handle, spelling),
            })
            .fold(0.0, f64::max)
    };
    let mut near = Vec::from_iter(
        known
            .iter()
            .map(|person| (similarity(person), person))
            .filter(|(score, _)| *score >= LEAST_SIMILARITY),
    );
    near.sort_by(|(one, _), (other, _)| other.total_cmp(one));
    distinct(near.into_iter().map(|(_, person)| person)).into_iter().take(3).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::text::list;

    #[test]
    fn a_name_is_matched_in_its_usual_spellings() {
        let known = [
            ("Ben Okafor", "12+bokafor@users.invalid"),
            ("Ana Ruiz", "ana@shop.invalid"),
            ("Ana Lind", "lind@shop.invalid"),
            ("night-1", ""),
            ("night-2", ""),
        ];
        let known = known
            .map(|(name, email)| Person { name: Agent::from_prose(name), email: email.into() });
        for (typed, expected) in [
            ("ben", "ben"),
            ("Okafor", "Ben Okafor"),
            ("@bokafor", "Ben Okafor"),
            ("ANA@shop.invalid", "Ana Ruiz"),
            ("night", "night"),
            ("Ana", "several: Ana Ruiz, Ana Lind"),
            ("Benn", "nobody: Ben Okafor"),
            ("bne", "nobody: Ben Okafor"),
            ("Zoe", "nobody: "),
        ] {
            let found = match find(&Agent::from_prose(typed), &known) {
                NameMatch::One(name) => name.to_string(),
                NameMatch::Several(names) => format!("several: {}", list(names)),
                NameMatch::Nobody(names) => format!("nobody: {}", list(names)),
            };
            assert_eq!(found, expected, "{typed}");
        }
    }
}
