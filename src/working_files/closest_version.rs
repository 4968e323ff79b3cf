//! Compares versions of a text, to find the one that an edited text was made from.

use std::collections::HashMap;

use crate::model::Document;
use crate::model::record::scalar;

/// Returns a file's `updated_at`, which tells one version of an artifact from the next. The first
/// version has none.
pub fn updated_at(file: &[u8]) -> Option<String> {
    scalar(Document::parse(file).ok()?.get("updated_at")?).ok()
}

/// Returns the candidate from which the text differs in the fewest lines. The first one wins a tie.
pub fn closest<T: AsRef<[u8]>>(text: &[u8], candidates: Vec<T>) -> Option<T> {
    candidates.into_iter().min_by_key(|candidate| distance(text, candidate.as_ref()))
}

/// Counts the lines that only one of two texts has, whatever their order.
fn distance(a: &[u8], b: &[u8]) -> usize {
    let mut surplus: HashMap<&[u8], isize> = HashMap::new();
    for (text, sign) in [(a, 1), (b, -1)] {
        for line in lines(text) {
            *surplus.entry(line).or_default() += sign;
        }
    }
    surplus.into_values().map(isize::unsigned_abs).sum()
}

/// Whether two files have the same text. A BOM, CRLF and white space at either end are ignored,
/// since editors add those unasked.
pub fn same_text(a: &[u8], b: &[u8]) -> bool {
    a == b || lines(a).eq(lines(b))
}

fn lines(bytes: &[u8]) -> impl Iterator<Item = &[u8]> {
    let text = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes).trim_ascii();
    text.split(|byte| *byte == b'\n').map(|line| line.strip_suffix(b"\r").unwrap_or(line))
}
