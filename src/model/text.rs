//! Users' text: its validated types and limits, and helpers that make it safe to compare and to
//! print.

use std::fmt::Display;

use unicode_normalization::UnicodeNormalization;

use super::{Error, Result};

const MAX_TITLE_CHARS: usize = 256;
const MAX_NOTE_BYTES: usize = 4 << 10;
const MAX_TAG_CHARS: usize = 64;
const MAX_SLUG_CHARS: usize = 60;

checked_text! {
    /// An artifact's title: one line that is not blank.
    pub struct Title(check_title);
}

checked_text! {
    /// A short text: what one holder of a claim tells the next, or the reason for a change.
    pub struct Note(check_note);
}

checked_text! {
    /// A tag on an artifact, in lower case and with `-` for spaces. `key=value` is a common form.
    pub struct Tag(check_tag);
}

fn check_title(text: &str) -> Result<String> {
    check_single_line("title", text, MAX_TITLE_CHARS)
}

/// Validates the length of a note, and returns it trimmed and with normalized line endings.
fn check_note(text: &str) -> Result<String> {
    if text.len() > MAX_NOTE_BYTES {
        return Err(Error::invalid(format!(
            "the note is {} bytes and the limit is 4 KiB; put longer text in the artifact",
            text.len()
        )));
    }
    Ok(normalize(text).trim().to_owned())
}

/// Validates a tag, and returns its normalized form.
fn check_tag(text: &str) -> Result<String> {
    let tag = normalize_label(text);
    let is_valid = tag.contains(|c: char| !c.is_ascii_punctuation())
        && !tag.contains(|c| c == ',' || is_control(c))
        && tag.chars().count() <= MAX_TAG_CHARS;
    if !is_valid {
        return Err(Error::invalid(format!(
            "{} is not a tag; use up to {MAX_TAG_CHARS} characters, with a letter or a digit and no comma",
            quoted(text)
        )));
    }
    Ok(tag)
}

/// Returns the form in which tags, domains and skills are compared: lower case, with `-` between
/// words and no spaces around `=`.
pub fn normalize_label(text: &str) -> String {
    let sides = text.split('=').map(|side| joined(side.split_whitespace(), "-"));
    joined(sides, "=").nfc().collect::<String>().to_lowercase()
}

/// Returns the form in which text is compared and searched: lower case, in Unicode's NFKC form.
pub fn folded(text: &str) -> String {
    if text.is_ascii() {
        return text.to_ascii_lowercase();
    }
    text.nfkc().collect::<String>().to_lowercase()
}

/// Trims a text, and replaces each run of whitespace, no-break spaces included, with one ordinary
/// space.
pub fn plain_spaces(text: &str) -> String {
    joined(text.split_whitespace(), " ")
}

impl Tag {
    /// Whether this tag, used as a filter, matches `tag`. The filter `team` matches both `team` and
    /// `team=web`.
    pub fn matches(&self, tag: &Tag) -> bool {
        tag == self || tag.0.split_once('=').is_some_and(|(key, _)| key == self.0)
    }
}

impl Note {
    /// Makes a note of text that forgeplan wrote itself, truncating it if it is too long.
    pub fn truncated(text: &str) -> Self {
        let mut text = normalize(text).trim().to_owned();
        cut(&mut text, MAX_NOTE_BYTES);
        Self(text)
    }

    /// Returns the text for use as a reason, and fails if it is empty. An empty note is valid
    /// elsewhere, where it clears the old note.
    pub fn as_reason(&self) -> Result<&str> {
        match self.as_str() {
            "" => Err(Error::invalid("the reason is blank")),
            reason => Ok(reason),
        }
    }
}

impl Title {
    /// Makes a title out of arbitrary text, by putting it on one line and truncating it. Fails if
    /// it is blank.
    pub fn from_prose(text: &str) -> Result<Self> {
        one_line(text).trim().chars().take(MAX_TITLE_CHARS).collect::<String>().parse()
    }

    /// Returns the title's first words in lower-case ASCII, joined by `-`, for use in a file name.
    pub fn slug(&self) -> String {
        let ascii = deunicode::deunicode_with_tofu(&self.0, " ").to_ascii_lowercase();
        let mut slug = String::new();
        for word in ascii.split(|c: char| !c.is_ascii_alphanumeric()).filter(|w| !w.is_empty()) {
            if slug.is_empty() {
                slug.extend(word.chars().take(MAX_SLUG_CHARS));
            } else if slug.len() + 1 + word.len() <= MAX_SLUG_CHARS {
                slug.extend(["-", word]);
            } else {
                break;
            }
        }
        if slug.is_empty() { "untitled".into() } else { slug }
    }
}

/// Trims a text, and refuses it if it is blank, is too long or has control characters. `noun` names
/// the text in the error.
pub(super) fn check_single_line(noun: &str, text: &str, max_chars: usize) -> Result<String> {
    let text = text.trim_matches(|c: char| c.is_whitespace() || c == '\u{feff}');
    let length = text.chars().count();
    let fault = if text.is_empty() {
        "is blank".into()
    } else if length > max_chars {
        format!("is {length} characters and the limit is {max_chars}")
    } else if text.chars().any(is_control) {
        "must be one line, without control characters".into()
    } else {
        return Ok(text.to_owned());
    };
    Err(Error::invalid(format!("the {noun} {fault}")))
}

/// Whether a character can move the cursor, start an escape sequence or reorder what is displayed.
pub fn is_control(c: char) -> bool {
    c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// Drops a byte order mark and turns CRLF and CR into LF, as YAML and Markdown read them.
pub fn normalize(text: &str) -> String {
    text.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n")
}

/// Reads bytes as UTF-8, or fails with the line of the first invalid byte.
pub fn decode(bytes: &[u8]) -> Result<&str> {
    std::str::from_utf8(bytes).map_err(|error| {
        let line = 1 + bytes[..error.valid_up_to()].iter().filter(|b| **b == b'\n').count();
        Error::invalid(format!("line {line}: the text is not UTF-8")).fix("save the file as UTF-8")
    })
}

/// Makes a text safe to print, by replacing control characters other than newline and tab with
/// U+FFFD.
pub fn printable(text: &str) -> String {
    text.replace(|c| is_control(c) && c != '\n' && c != '\t', "\u{fffd}")
}

/// Makes a text safe to print on one line: newlines and tabs become spaces, and other control
/// characters U+FFFD.
pub fn one_line(text: &str) -> String {
    printable(&text.replace(['\n', '\t'], " "))
}

/// Returns the first `max_chars` characters of a text, followed by an ellipsis if any were cut.
pub fn shorten(text: &str, max_chars: usize) -> String {
    match text.char_indices().nth(max_chars) {
        Some((end, _)) => format!("{}…", text[..end].trim_end()),
        None => text.to_owned(),
    }
}

/// Shortens a text to at most so many bytes, the ellipsis included.
pub fn cut(text: &mut String, max_bytes: usize) {
    if text.len() > max_bytes {
        text.truncate((0..max_bytes - 3).rfind(|at| text.is_char_boundary(*at)).unwrap_or(0));
        text.push('…');
    }
}

/// Returns the first 12 digits of a commit's hash, for display.
pub fn short_hash(hash: &str) -> &str {
    hash.get(..12).unwrap_or(hash)
}

/// Formats input for an error message: on one line, shortened, and in single quotes.
pub fn quoted(text: &str) -> String {
    format!("'{}'", shorten(&one_line(text), 80))
}

/// Joins items with commas.
pub fn list(items: impl IntoIterator<Item = impl Display>) -> String {
    joined(items, ", ")
}

pub fn joined(items: impl IntoIterator<Item = impl Display>, separator: &str) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(separator)
}

/// Lists the first five items, and says how many more there are.
pub fn sample(items: &[impl Display]) -> String {
    const SHOWN: usize = 5;
    match items.len().checked_sub(SHOWN) {
        Some(more @ 1..) => format!("{} and {more} more", list(&items[..SHOWN])),
        _ => list(items),
    }
}

/// Formats a number with a noun in the singular or the plural, as in "2 approvals".
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// Splits a text into its runs of letters and digits, in any script.
pub fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty())
}

/// Escapes users' text so that Markdown shows it on one line and makes no link, mention, tag or
/// table cell of it.
pub fn escape_markdown(text: impl Display) -> String {
    let escape = |c: char| match c {
        // An entity would still be turned into a mention; a word joiner is not.
        '@' | '#' => format!("\\{c}\u{2060}"),
        '\\' | '`' | '*' | '_' | '[' | ']' | '<' | '>' | '|' | '~' | '&' | '!' | '$' => {
            format!("\\{c}")
        }
        _ => c.into(),
    };
    one_line(&text.to_string())
        .chars()
        .map(escape)
        .collect::<String>()
        .replace("://", "\\://")
        .replace("www.", "www\\.")
}

/// Deserializes a string and parses it with `parse`, without copying it first.
pub fn deserialize_with<'de, D: serde::Deserializer<'de>, T>(
    from: D,
    parse: fn(&str) -> Result<T>,
) -> Result<T, D::Error> {
    struct Parser<T>(fn(&str) -> Result<T>);

    impl<T> serde::de::Visitor<'_> for Parser<T> {
        type Value = T;

        fn expecting(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
            f.write_str("a string")
        }

        fn visit_str<E: serde::de::Error>(self, text: &str) -> Result<T, E> {
            self.0(text).map_err(E::custom)
        }
    }
    from.deserialize_str(Parser(parse))
}
