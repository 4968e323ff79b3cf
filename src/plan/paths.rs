//! Extracts file paths from text as people write them: in backticks or a link, with a line number,
//! or among other words.

use std::collections::HashSet;

use super::outline::{Outline, OutlineLine};
use super::sections;
use crate::model::Artifact;

/// Returns the path in a text, without its markup and without a location inside the file, such as
/// `:42` or `#L3`.
pub fn bare_path(text: &str) -> &str {
    let text = text.trim();
    let target = text.strip_prefix('[').and_then(|link| link.strip_suffix(')')?.split_once("]("));
    let path = target.map_or(text, |(_, target)| target).trim_matches(['`', '"', '\'', '<', '>']);
    let path = path.strip_prefix("file://").unwrap_or(path);
    // An agent's prompt marks a file with @, but a scoped package's folder starts with one too.
    let path = path
        .strip_prefix('@')
        .filter(|rest| rest.starts_with("src/") || rest.starts_with("./"))
        .unwrap_or(path);
    let starts_location = |(at, mark): &(usize, &str)| {
        let file = &path[..*at];
        let rest = &path[at + 1..];
        let name = file.rsplit('/').next().unwrap_or_default();
        let is_line = rest.trim_start_matches('L').starts_with(|c: char| c.is_ascii_digit());
        let is_in_file =
            looks_like_file(name) || (is_line && *mark == ":") || rest.starts_with(':');
        is_in_file && !rest.contains('/')
    };
    path.match_indices([':', '#']).find(starts_location).map_or(path, |(at, _)| &path[..at])
}

/// Splits a path into its names, with `.` and `..` resolved.
pub fn segments(path: &str) -> Vec<&str> {
    let mut parts = Vec::new();
    for part in path.split('/') {
        match part {
            "" | "." => {}
            ".." => _ = parts.pop(),
            name => parts.push(name),
        }
    }
    parts
}

/// Whether a name ends in what looks like a file extension. Any other name may be a folder, as
/// `.github`, `conf.d`, `v1.2` and `Shop.Core` are.
pub fn looks_like_file(name: &str) -> bool {
    const LONG: [&str; 8] =
        ["gradle", "graphql", "groovy", "ipynb", "markdown", "prisma", "properties", "svelte"];
    let Some((stem, extension)) = name.rsplit_once('.') else { return false };
    let is_usual = extension.len() <= 5
        && extension.starts_with(|c: char| c.is_ascii_lowercase() || c == '{')
        && extension != "d";
    !stem.is_empty() && (is_usual || extension.starts_with('{') || LONG.contains(&extension))
}

/// Returns the distinct paths in a body's Affected Files section.
pub fn listed_files(outline: &Outline) -> Vec<String> {
    let sections = outline.sections(sections::AFFECTED_FILES);
    let lines = sections.flat_map(|section| outline.content(section));
    let paths = lines.filter(|line| line.has_content()).flat_map(paths_in);
    let mut seen = HashSet::new();
    paths.filter(|path| seen.insert(*path)).map(String::from).collect()
}

/// Returns the words of a line that look like paths. The only word of a list item always counts.
fn paths_in(line: &OutlineLine) -> Vec<&str> {
    let item = list_item(&line.text);
    let words = words(item.unwrap_or(&line.text));
    let is_alone = item.is_some() && words.len() == 1;
    if let Some(path) = item.filter(|item| is_one_path_with_spaces(item)) {
        return vec![path];
    }
    let is_path = |path: &&str| {
        let has_extension = path.rsplit_once('.').is_some_and(|(stem, extension)| {
            let is_abbreviation = extension.len() == 1 && stem.len() == 1;
            extension.starts_with(|c: char| c.is_ascii_alphabetic())
                && extension.chars().all(|c| c.is_ascii_alphanumeric())
                && !is_abbreviation
        });
        let is_bare_name = ["Makefile", "Dockerfile", "LICENSE", "Gemfile"].contains(path);
        let is_nothing =
            ["none", "n/a", "/", ""].iter().any(|word| word.eq_ignore_ascii_case(path));
        (is_alone || has_extension || is_bare_name || path.contains(['/', '*']))
            && !is_nothing
            && !path.contains("://")
    };
    words.into_iter().map(|word| bare_path(without_punctuation(word))).filter(is_path).collect()
}

/// Returns the text of a Markdown list item without its marker or checkbox, or None for any other
/// line.
fn list_item(line: &str) -> Option<&str> {
    let (marker, rest) = line.split_once(' ')?;
    let is_number =
        marker.strip_suffix(['.', ')']).is_some_and(|number| number.parse::<u32>().is_ok());
    let rest = rest.trim_start();
    let rest = ["[ ] ", "[x] "].iter().find_map(|tick| rest.strip_prefix(tick)).unwrap_or(rest);
    (is_number || ["-", "*", "+"].contains(&marker)).then_some(rest)
}

/// Whether a list item is one path that has spaces in it, such as `docs/User Guide.md`.
fn is_one_path_with_spaces(item: &str) -> bool {
    let words: Vec<&str> = item.split(' ').collect();
    let [first, middle @ .., last] = &words[..] else { return false };
    let is_plain = !item.contains(['`', '*', ',', ':', '(', '[', '—']) && !middle.contains(&"-");
    let is_cut_short = first.contains('/') && !first.ends_with('/') && !first.contains('.');
    is_plain
        && is_cut_short
        && middle.len() <= 2
        && !middle.contains(&"and")
        && looks_like_file(last)
}

/// Splits at spaces, bars and commas, apart from those in backticks, braces or a link.
fn words(text: &str) -> Vec<&str> {
    let mut is_code = false;
    let mut depth = 0_i32;
    let parts = text.split(|c: char| {
        is_code ^= c == '`';
        depth += i32::from("[{".contains(c)) - i32::from("]}".contains(c));
        !is_code && depth <= 0 && (c.is_whitespace() || "|,".contains(c))
    });
    parts.filter(|word| !word.is_empty()).collect()
}

/// Strips from a word the emphasis, parentheses and punctuation of the sentence around it.
fn without_punctuation(word: &str) -> &str {
    let mut word = word.trim_end_matches([':', ';', '.']);
    if let Some(inner) = word.strip_prefix("**").and_then(|rest| rest.strip_suffix("**")) {
        word = if inner.starts_with('/') { word } else { inner.trim_end_matches(':') };
    }
    let opened = word.matches('(').count();
    let closed = word.matches(')').count();
    match word.strip_prefix('(') {
        Some(rest) if opened > closed => rest,
        Some(rest) => rest.strip_suffix(')').unwrap_or(word),
        None if closed > opened => word.trim_end_matches(')'),
        None => word,
    }
}

/// Returns an artifact's affected files, from its header or else from its Affected Files section.
pub fn affected_files(artifact: &Artifact) -> Vec<String> {
    match &artifact.record().affected_files[..] {
        [] => listed_files(&Outline::parse(artifact.body())),
        in_header => in_header.to_vec(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_list_gives_its_paths_however_they_are_written() {
        let cases = [
            ("- `src/a.rs:42`", "src/a.rs"),
            ("- [the parser](src/a.rs#L3): rewritten", "src/a.rs"),
            ("1. **src/a.rs**, src/b.c (new)", "src/a.rs|src/b.c"),
            ("+ [ ] Makefile", "Makefile"),
            ("- `docs/User Guide.md` gets a page", "docs/User Guide.md"),
            ("- docs/User Guide.md", "docs/User Guide.md"),
            ("- (auth)/[id]/page.tsx", "(auth)/[id]/page.tsx"),
            ("| src/*.{rs,md} | e.g. all (see lib.rs) |", "src/*.{rs,md}|lib.rs"),
            ("- None.", ""),
        ];
        for (line, expected) in cases {
            let outline = Outline::parse(&format!("## Affected Files\n\n{line}\n"));
            assert_eq!(listed_files(&outline).join("|"), expected, "{line}");
        }
    }
}
