//! Measures how far the affected files of artifacts overlap. Globs and folders overlap what they
//! match.

use std::cell::OnceCell;
use std::collections::{HashMap, HashSet};
use std::fmt;
use std::str::FromStr;

use serde::Deserialize;

use super::path_set::PathSet;
use super::pattern::Pattern;
use crate::model::text::quoted;
use crate::model::{Error, Result};

/// The share of files in common, from 0 to 1, at which two artifacts conflict. At 0, any does.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize, serde::Serialize, schemars::JsonSchema)]
#[serde(try_from = "f64")]
pub struct Threshold(f64);

impl Threshold {
    /// The threshold at which any shared file is a conflict.
    pub const ANY: Self = Self(0.0);
    /// The default threshold of `dispatch`.
    pub const DISPATCH: Self = Self(0.3);

    fn refuse(value: impl fmt::Display) -> Error {
        Error::invalid(format!("an overlap threshold is from 0 to 1, not {value}"))
    }
}

impl TryFrom<f64> for Threshold {
    type Error = Error;

    fn try_from(share: f64) -> Result<Self> {
        if (0.0..=1.0).contains(&share) { Ok(Self(share)) } else { Err(Self::refuse(share)) }
    }
}

impl FromStr for Threshold {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        text.trim().parse::<f64>().map_err(|_| Self::refuse(quoted(text)))?.try_into()
    }
}

/// An index of many lists of files, which finds their overlaps without comparing every pair. A list
/// is identified by its position.
pub struct Overlaps {
    /// For each list, the numbers of its distinct patterns.
    lists: Vec<Vec<usize>>,
    patterns: Vec<Pattern>,
}

impl Overlaps {
    /// Indexes these lists of paths and globs.
    pub fn new<'a>(lists: impl Iterator<Item = &'a [String]>) -> Self {
        let lists: Vec<&[String]> = lists.collect();
        let first_segment = |path: &str| path.split('/').next().unwrap_or_default().to_lowercase();
        let first_segments: OnceCell<HashSet<String>> = OnceCell::new();
        // An absolute path is taken to enter the repository at its first folder with which some
        // other path starts.
        let read = |text: &String| {
            let mut candidates = Pattern::interpretations(text);
            if candidates.len() > 1 {
                let first_segments = first_segments.get_or_init(|| {
                    lists.iter().copied().flatten().map(|path| first_segment(path)).collect()
                });
                if let Some(at) = (1..candidates.len())
                    .find(|at| first_segments.contains(&first_segment(candidates[*at].text())))
                {
                    return vec![candidates.swap_remove(at)];
                }
            }
            candidates
        };
        let mut patterns: Vec<Pattern> = Vec::new();
        let mut numbers: HashMap<String, usize> = HashMap::new();
        let mut number = |pattern: Pattern| {
            *numbers.entry(pattern.text().to_owned()).or_insert_with(|| {
                patterns.push(pattern);
                patterns.len() - 1
            })
        };
        let lists: Vec<Vec<usize>> = lists
            .iter()
            .map(|list| sorted_distinct(list.iter().flat_map(read).map(&mut number).collect()))
            .collect();
        Self { lists, patterns }
    }

    /// Returns the Jaccard index of two lists, where a pattern counts as shared if it touches any
    /// pattern of the other list.
    fn share(&self, a: usize, b: usize) -> f64 {
        let a = &self.lists[a];
        let b = &self.lists[b];
        let touched = |these: &[usize], those: &[usize]| {
            let those = PathSet::new(those.iter().map(|number| (*number, &self.patterns[*number])));
            these.iter().filter(|number| those.touches(&self.patterns[**number])).count()
        };
        let shared = (touched(a, b) + touched(b, a)) as f64 / 2.0;
        shared / ((a.len() + b.len()) as f64 - shared)
    }

    /// Returns an empty group of these lists.
    pub fn group(&self) -> ListGroup<'_> {
        ListGroup { overlaps: self, owners: HashMap::new(), patterns: PathSet::default() }
    }
}

fn sorted_distinct(mut numbers: Vec<usize>) -> Vec<usize> {
    numbers.sort_unstable();
    numbers.dedup();
    numbers
}

/// A subset of the lists in `Overlaps`, such as those under claims or those given to one agent.
pub struct ListGroup<'a> {
    overlaps: &'a Overlaps,
    /// For each pattern, the members that have it.
    owners: HashMap<usize, Vec<usize>>,
    patterns: PathSet<'a>,
}

impl ListGroup<'_> {
    /// Makes the list at this position a member of the group.
    pub fn add(&mut self, list: usize) {
        for &pattern in &self.overlaps.lists[list] {
            let owners = self.owners.entry(pattern).or_default();
            owners.push(list);
            if owners.len() == 1 {
                self.patterns.add(pattern, &self.overlaps.patterns[pattern]);
            }
        }
    }

    /// Returns a member that overlaps `list` by the threshold or more, if there is one.
    pub fn conflict(&self, list: usize, threshold: Threshold) -> Option<usize> {
        self.conflict_among(list, threshold, |_| true)
    }

    /// Returns a member that overlaps `list` by the threshold or more, considering only those for
    /// which `is_candidate` is true.
    pub fn conflict_among(
        &self,
        list: usize,
        threshold: Threshold,
        is_candidate: impl Fn(usize) -> bool,
    ) -> Option<usize> {
        // Patterns are compared only as they come up, since the first conflict is enough.
        let overlaps = self.overlaps;
        let touching = |pattern: &usize| self.patterns.touching(&overlaps.patterns[*pattern]);
        let touched = overlaps.lists[list].iter().flat_map(touching);
        let mut members =
            touched.filter_map(|pattern| self.owners.get(&pattern)).flatten().copied();
        let is_enough = |member: usize| {
            threshold == Threshold::ANY || overlaps.share(list, member) >= threshold.0
        };
        members.find(|member| *member != list && is_candidate(*member) && is_enough(*member))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn two_lists_conflict_from_the_threshold_up() {
        let cases = [
            ("a b", "a b", 1.0, true),
            ("a b", "a c", 0.3, true),
            ("a b", "a c", 0.4, false),
            ("a b c d", "a e f g", 0.0, true),
            ("/home/ana/shop/src/a.rs", "src/a.rs", 1.0, true),
            ("a", "b", 0.0, false),
            ("", "a", 0.0, false),
        ];
        for (a, b, threshold, expected) in cases {
            let lists: [Vec<String>; 2] =
                [a, b].map(|list| list.split_whitespace().map(String::from).collect());
            let overlaps = Overlaps::new(lists.iter().map(Vec::as_slice));
            let mut group = overlaps.group();
            group.add(0);
            let conflict = group.conflict(1, Threshold(threshold));
            assert_eq!(conflict.is_some(), expected, "{a} and {b} at {threshold}");
        }
    }
}
