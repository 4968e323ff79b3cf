//! How far the affected files of two artifacts overlap. Globs and folders overlap what they match.

use std::cell::OnceCell;
use std::collections::HashMap;
use std::fmt;
use std::str::FromStr;

use globset::{Glob, GlobBuilder, GlobMatcher};
use serde::Deserialize;

use crate::model::text::quoted;
use crate::model::{Error, Result};

const MAX_PATHS: usize = 512;
const MAX_PATH_BYTES: usize = 512;
const WILDCARDS: [char; 4] = ['*', '?', '[', '{'];

/// The share of files in common, from 0 to 1, at which two artifacts conflict. At 0, any does.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize, serde::Serialize, schemars::JsonSchema)]
#[serde(try_from = "f64")]
pub struct Threshold(f64);

impl Threshold {
    pub const ANY: Self = Self(0.0);
    pub const DISPATCH: Self = Self(0.3);

    fn refuse(given: impl fmt::Display) -> Error {
        Error::invalid(format!("an overlap threshold is from 0 to 1, not {given}"))
    }
}

impl TryFrom<f64> for Threshold {
    type Error = Error;

    fn try_from(share: f64) -> Result<Self> {
        (0.0..=1.0).contains(&share).then_some(Self(share)).ok_or_else(|| Self::refuse(share))
    }
}

impl FromStr for Threshold {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        text.trim().parse::<f64>().map_err(|_| Self::refuse(quoted(text)))?.try_into()
    }
}

/// For input. A bad glob that is already in the ledger is taken to cover its whole base.
pub fn check(files: &[String]) -> Result<()> {
    if files.len() > MAX_PATHS {
        return Err(Error::invalid(format!(
            "the limit is {MAX_PATHS} affected files; use folders or globs"
        )));
    }
    files.iter().try_for_each(|file| Pattern::check(file))
}

/// A file, a folder or a glob, relative to the top of the repository.
pub struct Pattern {
    text: String,
    /// How much of the text is whole folders without a wildcard; all of it, if it has none.
    base: usize,
    is_folder: bool,
    matcher: OnceCell<Option<GlobMatcher>>,
}

impl Pattern {
    pub fn new(text: &str) -> Self {
        let slashed = text.trim().replace('\\', "/");
        let parts: Vec<&str> =
            slashed.split('/').filter(|part| !["", "."].contains(part)).collect();
        let text = parts.join("/");
        let base = match text.find(WILDCARDS) {
            Some(wildcard) => text[..wildcard].rfind('/').unwrap_or(0),
            None => text.len(),
        };
        let is_folder =
            slashed.ends_with('/') || parts.last().is_none_or(|last| !last.contains('.'));
        Self { text, base, is_folder, matcher: OnceCell::new() }
    }

    /// A real file's path, in which nothing is a wildcard.
    pub fn file(path: &str) -> Self {
        Self { text: path.to_owned(), base: path.len(), is_folder: false, matcher: OnceCell::new() }
    }

    fn check(text: &str) -> Result<()> {
        let pattern = Self::new(text);
        let fault = match pattern.glob() {
            _ if text.len() > MAX_PATH_BYTES => format!("it is over {MAX_PATH_BYTES} bytes"),
            Err(error) => error.kind().to_string(),
            Ok(_) => return Ok(()),
        };
        Err(Error::invalid(format!("{} is not a path or a glob: {fault}", quoted(text))))
    }

    fn glob(&self) -> Result<Glob, globset::Error> {
        GlobBuilder::new(&self.text).literal_separator(true).build()
    }

    fn base(&self) -> &str {
        &self.text[..self.base]
    }

    fn is_glob(&self) -> bool {
        self.base < self.text.len()
    }

    /// The fixed text before the first wildcard and after the last.
    fn ends(&self) -> (&str, &str) {
        let start = self.text.find(WILDCARDS).unwrap_or(0);
        let end = self.text.rfind(['*', '?', ']', '}']).map_or(self.text.len(), |at| at + 1);
        (&self.text[..start], &self.text[end..])
    }

    /// Whether some file could be under both. Where that is hard to tell, the answer is yes.
    pub fn touches(&self, other: &Self) -> bool {
        let (outer, inner) = if self.base <= other.base { (self, other) } else { (other, self) };
        if !ancestors(inner.base()).any(|folder| folder == outer.base()) {
            return false;
        }
        match (outer.is_glob(), inner.is_glob()) {
            (false, _) => true,
            (true, false) => outer.reaches(inner),
            (true, true) => {
                let ((a_start, a_end), (b_start, b_end)) = (outer.ends(), inner.ends());
                let same_files = a_end.ends_with(b_end) || b_end.ends_with(a_end);
                (a_start.starts_with(b_start) || b_start.starts_with(a_start))
                    && (same_files || outer.is_folder || inner.is_folder)
                    && (outer.is_folder || outer.can_descend_to(inner.base()))
            }
        }
    }

    fn can_descend_to(&self, folder: &str) -> bool {
        self.text.contains("**") || self.text.matches('/').count() >= ancestors(folder).count() - 1
    }

    /// Whether this glob matches a path, a folder above it, or possibly something inside it.
    fn reaches(&self, path: &Self) -> bool {
        let start = self.ends().0;
        if path.text == self.text || start.starts_with(&format!("{}/", path.text)) {
            return true;
        }
        if !path.text.starts_with(start) {
            return false;
        }
        let matcher =
            self.matcher.get_or_init(|| self.glob().ok().map(|glob| glob.compile_matcher()));
        (path.is_folder && self.can_descend_to(&path.text))
            || matcher.as_ref().is_none_or(|glob| ancestors(&path.text).any(|p| glob.is_match(p)))
    }
}

/// The top of the repository, each folder on the way to a path, and the path.
fn ancestors(path: &str) -> impl Iterator<Item = &str> {
    let folders = path.match_indices('/').map(|(at, _)| &path[..at]);
    std::iter::once("").chain(folders).chain((!path.is_empty()).then_some(path))
}

/// The overlaps among many lists of files, found without comparing every pair.
pub struct Overlaps {
    /// For each list, the numbers of its distinct patterns.
    lists: Vec<Vec<usize>>,
    /// For each pattern, the patterns that it touches, itself included, sorted.
    touching: Vec<Vec<usize>>,
}

impl Overlaps {
    pub fn new<'a>(lists: impl Iterator<Item = &'a [String]>) -> Self {
        let mut patterns: Vec<Pattern> = Vec::new();
        let mut numbers: HashMap<String, usize> = HashMap::new();
        let mut number = |text: &String| {
            let pattern = Pattern::new(text);
            *numbers.entry(pattern.text.clone()).or_insert_with(|| {
                patterns.push(pattern);
                patterns.len() - 1
            })
        };
        let lists: Vec<Vec<usize>> =
            lists.map(|list| sorted(list.iter().map(&mut number).collect())).collect();

        let mut by_base: HashMap<&str, Vec<usize>> = HashMap::new();
        for (at, pattern) in patterns.iter().enumerate() {
            by_base.entry(pattern.base()).or_default().push(at);
        }
        let mut touching: Vec<Vec<usize>> = (0..patterns.len()).map(|at| vec![at]).collect();
        for (at, pattern) in patterns.iter().enumerate() {
            for &above in
                ancestors(pattern.base()).filter_map(|folder| by_base.get(folder)).flatten()
            {
                if above != at && patterns[above].touches(pattern) {
                    touching[at].push(above);
                    touching[above].push(at);
                }
            }
        }
        Self { lists, touching: touching.into_iter().map(sorted).collect() }
    }

    /// The Jaccard index, where a pattern is shared if it touches any of the other list's.
    fn share(&self, a: usize, b: usize) -> f64 {
        let (a, b) = (&self.lists[a], &self.lists[b]);
        let touched = |these: &[usize], those: &[usize]| {
            let touches =
                |p: &&usize| those.iter().any(|q| self.touching[**p].binary_search(q).is_ok());
            these.iter().filter(touches).count()
        };
        let shared = (touched(a, b) + touched(b, a)) as f64 / 2.0;
        shared / ((a.len() + b.len()) as f64 - shared)
    }

    pub fn group(&self) -> Group<'_> {
        Group { overlaps: self, owners: vec![Vec::new(); self.touching.len()] }
    }
}

fn sorted(mut numbers: Vec<usize>) -> Vec<usize> {
    numbers.sort_unstable();
    numbers.dedup();
    numbers
}

/// Some of the lists, such as those under a claim or those given to an agent.
pub struct Group<'a> {
    overlaps: &'a Overlaps,
    /// For each pattern, the members that have it.
    owners: Vec<Vec<usize>>,
}

impl Group<'_> {
    pub fn add(&mut self, list: usize) {
        for pattern in self.overlaps.lists[list].iter() {
            self.owners[*pattern].push(list);
        }
    }

    /// A member that overlaps the list by the threshold or more.
    pub fn conflict(&self, list: usize, threshold: Threshold) -> Option<usize> {
        let touched =
            self.overlaps.lists[list].iter().flat_map(|pattern| &self.overlaps.touching[*pattern]);
        let mut members = touched.flat_map(|pattern| &self.owners[*pattern]).copied();
        members.find(|member| *member != list && self.overlaps.share(list, *member) >= threshold.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn two_patterns_touch_when_a_file_could_be_under_both() {
        let cases = [
            ("src/a.rs", "src/a.rs", true),
            ("src/a.rs", "./src//a.rs", true),
            ("src/a.rs", "src\\a.rs", true),
            ("src/a.rs", "src/b.rs", false),
            ("src", "src/db/c.rs", true),
            ("src", "src2/a.rs", false),
            (".", "docs/a.md", true),
            ("src/*.rs", "src/a.rs", true),
            ("src/*.rs", "src/a.md", false),
            ("src/*.rs", "src/db/c.rs", false),
            ("src/**/*.rs", "src/db/c.rs", true),
            ("**/*.rs", "src/db/", true),
            ("src/{a,b}.rs", "src/b.rs", true),
            ("src/{a,b}.rs", "src/c.rs", false),
            ("src/*.rs", "src/*.md", false),
            ("src/a*", "src/*b", true),
            ("src/**", "docs/**", false),
        ];
        for (a, b, expected) in cases {
            assert_eq!(Pattern::new(a).touches(&Pattern::new(b)), expected, "{a} and {b}");
            assert_eq!(Pattern::new(b).touches(&Pattern::new(a)), expected, "{b} and {a}");
        }
    }

    #[test]
    fn two_lists_conflict_from_the_threshold_up() {
        let cases = [
            ("a b", "a b", 1.0, true),
            ("a b", "a c", 0.3, true),
            ("a b", "a c", 0.4, false),
            ("a b c d", "a e f g", 0.0, true),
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
