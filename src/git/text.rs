//! Diffs, merges and hashes text, as git does.

use std::ops::Range;
use std::path::Path;

use git2::{DiffOptions, FileFavor, MergeFileInput, MergeFileOptions, ObjectType, Oid, Patch};

use crate::model::Result;
use crate::plan::rules::FileChange;

keywords! {
    /// Whose lines win a conflict.
    pub enum Side("side") {
        Mine = "mine",
        Theirs = "theirs",
    }
}

/// Merges two versions of a text by line. `winner` decides conflicts; without one, the inner error
/// is the text with conflict markers.
pub fn merge(
    base: &str,
    mine: &str,
    theirs: &str,
    winner: Option<Side>,
) -> Result<Result<String, String>> {
    if mine == base || theirs == base {
        return Ok(Ok(if mine == base { theirs } else { mine }.to_owned()));
    }
    let [base, mine, theirs] = [base, mine, theirs].map(|text| {
        let mut input = MergeFileInput::new();
        input.content(text.as_bytes());
        input
    });
    let mut options = MergeFileOptions::new();
    options.our_label("mine")?.their_label("theirs")?.favor(match winner {
        Some(Side::Mine) => FileFavor::Ours,
        Some(Side::Theirs) => FileFavor::Theirs,
        None => FileFavor::Normal,
    });
    let merged = git2::merge_file(&base, &mine, &theirs, Some(&mut options))?;
    let text = String::from_utf8_lossy(merged.content()).into_owned();
    Ok(if merged.is_automergeable() { Ok(text) } else { Err(text) })
}

/// Returns the unified diff of one file's change.
pub fn diff(change: &FileChange) -> Result<String> {
    let path = Some(Path::new(&change.path));
    let [before, after] =
        [&change.before, &change.after].map(|bytes| bytes.as_deref().unwrap_or_default());
    let patch = Patch::from_buffers(before, path, after, path, None)?.to_buf()?;
    let patch = String::from_utf8_lossy(&patch);
    // The `diff` and `index` lines say nothing that the next two do not.
    Ok(patch.split_inclusive('\n').skip_while(|line| !line.starts_with("--- ")).collect())
}

/// Returns twelve hex digits that stand for a text without showing it.
pub fn digest(text: &str) -> String {
    Oid::hash_object(ObjectType::Blob, text.as_bytes())
        .map(|id| id.to_string()[..12].to_owned())
        .unwrap_or_default()
}

/// Decodes bytes that git stores as text, and replaces what is not valid UTF-8.
pub(super) fn lossy(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into_owned()
}

/// A run of lines in an old text, and the lines that replace it in a new one. Lines count from 0,
/// and either range may be empty.
pub(super) struct Replacement {
    pub old: Range<usize>,
    pub new: Range<usize>,
}

/// Returns the runs of lines in which two texts differ, in order.
pub(super) fn replacements(old: &str, new: &str) -> Result<Vec<Replacement>> {
    let mut options = DiffOptions::new();
    options.context_lines(0).interhunk_lines(0).force_text(true);
    let patch =
        Patch::from_buffers(old.as_bytes(), None, new.as_bytes(), None, Some(&mut options))?;
    // A hunk counts from 1, but one with no lines names the line before it.
    let range = |start: u32, length: u32| {
        let start = start.saturating_sub(length.min(1)) as usize;
        start..start + length as usize
    };
    let replacement = |number| {
        let (hunk, _) = patch.hunk(number)?;
        let old = range(hunk.old_start(), hunk.old_lines());
        let new = range(hunk.new_start(), hunk.new_lines());
        Ok(Replacement { old, new })
    };
    (0..patch.num_hunks()).map(replacement).collect()
}
