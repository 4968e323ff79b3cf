//! Which version a text was made from. An editor, a stash or an agent can bring back a copy that
//! is older than the one that was last copied out.

use std::collections::HashMap;

use crate::model::Document;
use crate::model::record::scalar;

/// What tells one version of an artifact from the next. The first has none.
pub fn stamp(file: &[u8]) -> Option<String> {
    scalar(Document::parse(file).ok()?.get("updated_at")?).ok()
}

/// The candidate from which the text differs in the fewest lines; of equals, the first.
pub fn closest<T: AsRef<[u8]>>(text: &[u8], candidates: Vec<T>) -> Option<T> {
    candidates.into_iter().min_by_key(|candidate| distance(text, candidate.as_ref()))
}

fn distance(a: &[u8], b: &[u8]) -> usize {
    let mut surplus: HashMap<&[u8], isize> = HashMap::new();
    for (text, sign) in [(a, 1), (b, -1)] {
        for line in lines(text) {
            *surplus.entry(line).or_default() += sign;
        }
    }
    surplus.into_values().map(isize::unsigned_abs).sum()
}

/// An editor that only adds a BOM, CRLF or a final newline has made no edit.
pub fn same_text(a: &[u8], b: &[u8]) -> bool {
    a == b || lines(a).eq(lines(b))
}

fn lines(bytes: &[u8]) -> impl Iterator<Item = &[u8]> {
    let text = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes).trim_ascii();
    text.split(|byte| *byte == b'\n').map(|line| line.strip_suffix(b"\r").unwrap_or(line))
}
