//! Takes the words of a removed comment out of the other places that repeat them. A note that comes
//! with a claim, a hold or a submission is in the thread, and also in the claim or the header.

use std::collections::BTreeMap;

use super::yaml;

/// What is shown in place of removed words.
pub const REMOVED: &str = "(removed)";

/// The keys under which a claim or a header repeats an entry of the thread.
const KEYS: [&str; 2] = ["note", "reason"];

/// Returns the file of a claim or an artifact, with `REMOVED` in place of each note or reason that
/// consists of `words`. An artifact's body stays as it is.
pub fn without_words(file: &[u8], words: &str) -> Vec<u8> {
    let line_for =
        |key: &str, text: &str| yaml::render(&yaml::value(BTreeMap::from([(key, text)])));
    let replacements = KEYS.map(|key| (line_for(key, words), line_for(key, REMOVED)));
    let mut result = Vec::new();
    let mut is_in_body = false;
    for line in file.split_inclusive(|byte| *byte == b'\n') {
        is_in_body |= !result.is_empty() && line.trim_ascii_end() == b"---";
        let entry = line.trim_ascii_start();
        match replacements.iter().find(|(old, _)| !is_in_body && old.as_bytes() == entry) {
            Some((_, new)) => {
                result.extend(&line[..line.len() - entry.len()]);
                result.extend(new.as_bytes());
            }
            None => result.extend(line),
        }
    }
    result
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_note_or_a_reason_with_those_words_is_replaced() {
        for (file, words, expected) in [
            ("id: A\nnote: Ask\n", "Ask", "id: A\nnote: \"(removed)\"\n"),
            ("hold:\n  reason: \"a\\nb\"\n", "a\nb", "hold:\n  reason: \"(removed)\"\n"),
            ("title: Ask\nnote: Ask him\n", "Ask", "title: Ask\nnote: Ask him\n"),
            ("---\nid: A\n---\nnote: Ask\n", "Ask", "---\nid: A\n---\nnote: Ask\n"),
        ] {
            assert_eq!(String::from_utf8(without_words(file.as_bytes(), words)).unwrap(), expected);
        }
    }
}
