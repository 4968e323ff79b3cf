//! Path patterns, each a file, a folder or a glob, and the test of whether two of them could cover
//! the same file.

use std::cell::OnceCell;

use globset::{Glob, GlobBuilder, GlobMatcher};

use super::paths::{bare_path, looks_like_file, segments};
use crate::model::text::{folded, quoted};
use crate::model::{Error, Result};

const MAX_PATHS: usize = 512;
const MAX_PATH_BYTES: usize = 512;
const WILDCARDS: [char; 4] = ['*', '?', '[', '{'];

/// Refuses a list of affected files that is too long, or has an invalid glob. This is for input: a
/// bad glob that is already in the ledger is taken to cover its whole base.
pub fn check(files: &[String]) -> Result<()> {
    if files.len() > MAX_PATHS {
        return Err(Error::invalid(format!(
            "the limit is {MAX_PATHS} affected files; use folders or globs"
        )));
    }
    files.iter().try_for_each(|file| Pattern::check(file))
}

/// A file, a folder or a glob, relative to the repository's root.
#[derive(serde::Serialize, serde::Deserialize)]
pub struct Pattern {
    text: String,
    /// The length of the base: the leading folders that have no wildcard, or all of the text if
    /// it has none.
    base: usize,
    is_folder: bool,
    #[serde(skip)]
    matchers: OnceCell<Vec<GlobMatcher>>,
}

impl Pattern {
    /// Parses a path or a glob as a person wrote it. Letter case and Unicode form are ignored, as
    /// some file systems ignore them.
    pub fn new(text: &str) -> Self {
        let slashed = folded(bare_path(text)).replace('\\', "/");
        let name = bare_path(text).rsplit(['/', '\\']).next().unwrap_or_default();
        let is_folder = !looks_like_file(name);
        let text = segments(&slashed).join("/");
        let base = match text.find(WILDCARDS) {
            Some(wildcard) => text[..wildcard].rfind('/').unwrap_or(0),
            None => text.len(),
        };
        Self { text, base, is_folder, matchers: OnceCell::new() }
    }

    /// Returns each pattern that a listed path could mean. An absolute path gives several, since
    /// the repository could start at any of its folders.
    pub fn interpretations(text: &str) -> Vec<Self> {
        let path = bare_path(text);
        let mut readings = vec![Self::new(text)];
        if path.starts_with(['/', '~']) {
            let tails = path.match_indices('/').skip(2).map(|(at, _)| &path[at + 1..]);
            readings.extend(tails.filter(|tail| tail.starts_with(|c| c != '*')).map(Self::new));
        }
        readings
    }

    /// Returns each pattern that any path in a list could mean.
    pub fn from_list<'t>(listed: impl IntoIterator<Item = &'t String>) -> Vec<Self> {
        listed.into_iter().flat_map(|text| Self::interpretations(text)).collect()
    }

    pub(super) fn text(&self) -> &str {
        &self.text
    }

    /// Makes a pattern of a real file's path, in which no character is a wildcard.
    pub fn file(path: &str) -> Self {
        let text = folded(path);
        Self { base: text.len(), text, is_folder: false, matchers: OnceCell::new() }
    }

    /// Refuses a text that is too long, or is neither a valid glob nor a name with paired brackets.
    fn check(text: &str) -> Result<()> {
        let pattern = Self::new(text);
        let [as_glob, as_name] = pattern.globs();
        let has_paired_brackets = text.matches('[').count() == text.matches(']').count();
        let fault = match as_glob {
            _ if text.len() > MAX_PATH_BYTES => format!("it is over {MAX_PATH_BYTES} bytes"),
            Err(_) if as_name.is_ok() && has_paired_brackets => return Ok(()),
            Err(error) => error.kind().to_string(),
            Ok(_) => return Ok(()),
        };
        Err(Error::invalid(format!("{} is not a path or a glob: {fault}", quoted(text))))
    }

    /// Builds the two globs that the pattern could mean: one in which brackets are a character
    /// class, and one in which they are part of a name, as in `app/[id]/page.tsx`.
    fn globs(&self) -> [Result<Glob, globset::Error>; 2] {
        [self.text.clone(), self.text.replace('[', "[[]")]
            .map(|text| GlobBuilder::new(&text).literal_separator(true).build())
    }

    /// Returns the leading folders that have no wildcard, or the whole path if it has none.
    pub(super) fn base(&self) -> &str {
        &self.text[..self.base]
    }

    fn is_glob(&self) -> bool {
        self.base < self.text.len()
    }

    /// Returns the fixed text before the first wildcard, and that after the last.
    fn prefix_and_suffix(&self) -> (&str, &str) {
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
        let is_at_or_under =
            |lower: &Self, upper: &Self| ancestors(&lower.text).any(|path| path == upper.text);
        if is_at_or_under(inner, outer) || is_at_or_under(outer, inner) {
            return true;
        }
        match (outer.is_glob(), inner.is_glob()) {
            (false, _) => true,
            (true, false) => outer.reaches(inner),
            (true, true) => {
                let (outer_start, outer_end) = outer.prefix_and_suffix();
                let (inner_start, inner_end) = inner.prefix_and_suffix();
                let same_files = outer_end.ends_with(inner_end) || inner_end.ends_with(outer_end);
                (outer_start.starts_with(inner_start) || inner_start.starts_with(outer_start))
                    && (same_files || outer.is_folder || inner.is_folder)
                    && (outer.is_folder || outer.can_descend_to(inner.base()))
            }
        }
    }

    /// Whether this glob is deep enough to match something inside `folder`.
    fn can_descend_to(&self, folder: &str) -> bool {
        self.text.contains("**") || self.text.matches('/').count() >= ancestors(folder).count() - 1
    }

    /// Whether this glob matches a path, a folder above it, or possibly something inside it.
    fn reaches(&self, path: &Self) -> bool {
        let start = self.prefix_and_suffix().0;
        if path.text == self.text || start.starts_with(&format!("{}/", path.text)) {
            return true;
        }
        if !path.text.starts_with(start) {
            return false;
        }
        if path.is_folder && self.can_descend_to(&path.text) {
            return true;
        }
        // This test is far cheaper than building the matcher, and it settles most pairs.
        let is_simple = !self.text.contains(['[', '{']);
        if is_simple && !self.text.split(['*', '?', '/']).all(|word| path.text.contains(word)) {
            return false;
        }
        let matchers = self
            .matchers
            .get_or_init(|| self.globs().iter().flatten().map(Glob::compile_matcher).collect());
        let matches = |path: &str| matchers.iter().any(|glob| glob.is_match(path));
        matchers.is_empty() || ancestors(&path.text).any(matches)
    }
}

/// Returns the empty path for the repository's root, each folder on the way to `path`, and `path`
/// itself.
pub(super) fn ancestors(path: &str) -> impl Iterator<Item = &str> {
    let folders = path.match_indices('/').map(|(at, _)| &path[..at]);
    std::iter::once("").chain(folders).chain((!path.is_empty()).then_some(path))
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
            ("src/a.rs:10-20", "src/a.rs", true),
            ("src/a.rs::parse", "`src/a.rs#L4`", true),
            ("[the parser](src/a.rs)", "docs/../src/A.rs", true),
            ("caf\u{e9}.md", "cafe\u{301}.md", true),
            (".github", "**/*.yml", true),
            ("conf.d", "**/*.yml", true),
            ("Shop.Core", "**/*.cs", true),
            ("docs/a.md", "**/*.yml", false),
            ("app/[user-id]", "app/[user-id]/page.tsx", true),
        ];
        for (a, b, expected) in cases {
            assert_eq!(Pattern::new(a).touches(&Pattern::new(b)), expected, "{a} and {b}");
            assert_eq!(Pattern::new(b).touches(&Pattern::new(a)), expected, "{b} and {a}");
        }
        assert!(Pattern::new("app/[id]/*").touches(&Pattern::file("app/[id]/page.tsx")));
    }
}
