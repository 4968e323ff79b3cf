//! Users' text: its limits, and how it stays text.

use std::fmt::Display;

use unicode_normalization::UnicodeNormalization;

use super::{Error, Result};

const MAX_TITLE_CHARS: usize = 256;
const MAX_NOTE_BYTES: usize = 4 << 10;
const MAX_TAG_CHARS: usize = 64;
const MAX_SLUG_CHARS: usize = 60;

checked_text! {
    pub struct Title(check_title);
}

checked_text! {
    /// What one holder tells the next, or the reason for a change.
    pub struct Note(check_note);
}

checked_text! {
    /// Lower case, with `-` for spaces. `key=value` is a common form.
    pub struct Tag(check_tag);
}

fn check_title(text: &str) -> Result<String> {
    single_line("title", text, MAX_TITLE_CHARS)
}

fn check_note(text: &str) -> Result<String> {
    if text.len() > MAX_NOTE_BYTES {
        return Err(Error::invalid(format!(
            "the note is {} bytes and the limit is 4 KiB; put longer text in the artifact",
            text.len()
        )));
    }
    Ok(normalize(text).trim().to_owned())
}

fn check_tag(text: &str) -> Result<String> {
    let tag = label(text);
    let is_sound = tag.contains(|c: char| !c.is_ascii_punctuation())
        && !tag.contains(|c| c == ',' || is_control(c))
        && tag.chars().count() <= MAX_TAG_CHARS;
    if !is_sound {
        return Err(Error::invalid(format!(
            "{} is not a tag; use up to {MAX_TAG_CHARS} characters, with a letter or a digit and no comma",
            quoted(text)
        )));
    }
    Ok(tag)
}

/// The form in which tags, domains and skills are compared.
pub fn label(text: &str) -> String {
    let sides = text.split('=').map(|side| joined(side.split_whitespace(), "-"));
    joined(sides, "=").nfc().collect::<String>().to_lowercase()
}

/// The form in which text is searched: one case, and one way to write each letter.
pub fn folded(text: &str) -> String {
    if text.is_ascii() {
        return text.to_ascii_lowercase();
    }
    text.nfkc().collect::<String>().to_lowercase()
}

/// With one ordinary space for each run of spaces, such as no-break ones.
pub fn plain_spaces(text: &str) -> String {
    joined(text.split_whitespace(), " ")
}

impl Tag {
    /// The filter `team` matches the tags `team` and `team=web`.
    pub fn matches(&self, tag: &Tag) -> bool {
        tag == self || tag.0.split_once('=').is_some_and(|(key, _)| key == self.0)
    }
}

impl Note {
    /// For text of our own, which is cut if it is too long.
    pub fn fitted(text: &str) -> Self {
        let mut text = normalize(text).trim().to_owned();
        cut(&mut text, MAX_NOTE_BYTES);
        Self(text)
    }

    /// A note may be empty, which clears it. A reason may not.
    pub fn as_reason(&self) -> Result<&str> {
        Some(self.as_str())
            .filter(|text| !text.is_empty())
            .ok_or_else(|| Error::invalid("the reason is blank"))
    }
}

impl Title {
    /// The nearest title to text that nobody typed as one.
    pub fn from_prose(text: &str) -> Result<Self> {
        one_line(text).trim().chars().take(MAX_TITLE_CHARS).collect::<String>().parse()
    }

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

pub(super) fn single_line(noun: &str, text: &str, max_chars: usize) -> Result<String> {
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

/// Characters that move the cursor, start an escape sequence or reorder what is displayed.
pub fn is_control(c: char) -> bool {
    c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// Drops a byte order mark and turns CRLF and CR into LF, as YAML and Markdown read them.
pub fn normalize(text: &str) -> String {
    text.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n")
}

pub fn decode(bytes: &[u8]) -> Result<&str> {
    std::str::from_utf8(bytes).map_err(|error| {
        let line = 1 + bytes[..error.valid_up_to()].iter().filter(|b| **b == b'\n').count();
        Error::invalid(format!("line {line}: the text is not UTF-8")).fix("save the file as UTF-8")
    })
}

/// Text that is safe to print: controls, other than newline and tab, become U+FFFD.
pub fn printable(text: &str) -> String {
    text.replace(|c| is_control(c) && c != '\n' && c != '\t', "\u{fffd}")
}

/// Printable text that cannot pass for several lines.
pub fn one_line(text: &str) -> String {
    printable(&text.replace(['\n', '\t'], " "))
}

pub fn shorten(text: &str, max_chars: usize) -> String {
    match text.char_indices().nth(max_chars) {
        Some((end, _)) => format!("{}…", text[..end].trim_end()),
        None => text.to_owned(),
    }
}

/// Shortens a text to at most so many bytes, the ellipsis included.
pub fn cut(text: &mut String, most_bytes: usize) {
    if text.len() > most_bytes {
        text.truncate((0..most_bytes - 3).rfind(|at| text.is_char_boundary(*at)).unwrap_or(0));
        text.push('…');
    }
}

/// A commit's hash as we show it.
pub fn short_hash(hash: &str) -> &str {
    hash.get(..12).unwrap_or(hash)
}

/// Input as an error message shows it.
pub fn quoted(text: &str) -> String {
    format!("'{}'", shorten(&one_line(text), 80))
}

pub fn list(items: impl IntoIterator<Item = impl Display>) -> String {
    joined(items, ", ")
}

pub fn joined(items: impl IntoIterator<Item = impl Display>, separator: &str) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(separator)
}

/// The first few items, and how many more there are.
pub fn sample(items: &[impl Display]) -> String {
    const SHOWN: usize = 5;
    match items.len().checked_sub(SHOWN) {
        Some(more @ 1..) => format!("{} and {more} more", list(&items[..SHOWN])),
        _ => list(items),
    }
}

pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// Runs of letters and digits, in any script.
pub fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty())
}

/// Users' text as Markdown that shows it and does nothing else: no link, mention, tag or table
/// cell.
pub fn literal(text: impl Display) -> String {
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

/// Reads a string and parses it, without copying it first.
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
