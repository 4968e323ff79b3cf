//! Parses untrusted YAML within limits, and writes YAML that every parser reads the same way.

use std::cell::Cell;
use std::fmt::{self, Write};

use serde::de::{self, DeserializeOwned, DeserializeSeed, MapAccess, SeqAccess, Visitor};
use serde_yaml::{Mapping, Value};

use super::text::is_control;
use super::{Error, Result};

pub const MAX_BYTES: usize = 64 << 10;
/// The most opening brackets that a text may have, since the scanner's time grows with the square
/// of the nesting. A note of the largest size that is all brackets still fits.
const MAX_BRACKETS: usize = 5000;

/// Parses untrusted YAML. Refuses a text that is too large, has too many brackets, or whose aliases
/// expand to too much. A syntax error names its line.
pub fn parse<T: DeserializeOwned>(text: &str) -> Result<T> {
    if text.len() > MAX_BYTES {
        return Err(Error::invalid("the YAML is over its limit of 64 KiB"));
    }
    if text.bytes().filter(|b| b"[{".contains(b)).count() > MAX_BRACKETS {
        return Err(Error::invalid("the YAML is nested too deeply"));
    }
    let explain = |error: serde_yaml::Error| match error.location() {
        Some(at) => {
            let words = error.to_string().replacen(
                &format!(" at line {} column {}", at.line(), at.column()),
                "",
                1,
            );
            let hint = if words.starts_with("mapping values") {
                "; put text that has a colon in double quotes"
            } else {
                ""
            };
            Error::invalid(format!("line {}: {words}{hint}", at.line()))
        }
        None => Error::invalid(error.to_string()),
    };
    if text.contains('&') && text.contains('*') {
        let budget = Cell::new(4 * MAX_BYTES);
        SizeLimiter(&budget)
            .deserialize(serde_yaml::Deserializer::from_str(text))
            .map_err(explain)?;
    }
    serde_yaml::from_str(text).map_err(explain)
}

/// A visitor that walks a document without keeping it, and fails once its size, with aliases
/// expanded, exceeds a budget of bytes.
#[derive(Clone, Copy)]
struct SizeLimiter<'a>(&'a Cell<usize>);

impl SizeLimiter<'_> {
    /// Deducts one node of this many bytes from the budget, and fails if the budget is used up.
    fn spend<E: de::Error>(self, bytes: usize) -> Result<(), E> {
        let left = self.0.get().checked_sub(bytes + 1);
        self.0.set(left.ok_or_else(|| E::custom("its aliases expand to too much"))?);
        Ok(())
    }
}

impl<'de> DeserializeSeed<'de> for SizeLimiter<'_> {
    type Value = ();

    fn deserialize<D: de::Deserializer<'de>>(self, from: D) -> Result<(), D::Error> {
        self.spend(0)?;
        from.deserialize_any(self)
    }
}

/// Defines visitor methods that accept a value and deduct nothing more from the budget.
macro_rules! weightless {
    ($($method:ident($($type:ty)?)),+) => {
        $(fn $method<E>(self $(, _: $type)?) -> Result<(), E> { Ok(()) })+
    };
}

impl<'de> Visitor<'de> for SizeLimiter<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("YAML that does not mix tags with aliases")
    }

    weightless!(visit_unit(), visit_none(), visit_bool(bool));
    weightless!(visit_i64(i64), visit_u64(u64), visit_f64(f64));

    fn visit_str<E: de::Error>(self, text: &str) -> Result<(), E> {
        self.spend(text.len())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<(), A::Error> {
        while items.next_element_seed(self)?.is_some() {}
        Ok(())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<(), A::Error> {
        while entries.next_entry_seed(self, self)?.is_some() {}
        Ok(())
    }
}

/// Converts one of forgeplan's own types to a YAML value. They are all plain data, so this cannot
/// fail.
pub fn value(data: impl serde::Serialize) -> Value {
    serde_yaml::to_value(data).unwrap_or_default()
}

/// Writes block-style YAML. serde_yaml is not used here because it leaves `no`, `1:30` and dates
/// unquoted, which a YAML 1.1 reader takes for a boolean, a number and a timestamp.
pub fn render(value: &Value) -> String {
    let mut out = String::new();
    match value {
        Value::Mapping(entries) if !entries.is_empty() => write_mapping(&mut out, entries, 0),
        _ => out = inline(value) + "\n",
    }
    out
}

/// Appends a mapping in block style, with each key indented by `indent` spaces.
fn write_mapping(out: &mut String, entries: &Mapping, indent: usize) {
    for (key, value) in entries {
        let _ = write!(out, "{:indent$}{}:", "", inline(key));
        match value {
            Value::Mapping(inner) if !inner.is_empty() => {
                out.push('\n');
                write_mapping(out, inner, indent + 2);
            }
            Value::Sequence(items) if !items.is_empty() => {
                out.push('\n');
                for item in items {
                    write_item(out, item, indent);
                }
            }
            _ => out.extend([" ", &inline(value), "\n"]),
        }
    }
}

/// Appends one item of a block-style list, with its dash indented by `indent` spaces.
fn write_item(out: &mut String, item: &Value, indent: usize) {
    match item {
        Value::Mapping(entries) if !entries.is_empty() => {
            let dash = out.len() + indent;
            write_mapping(out, entries, indent + 2);
            out.replace_range(dash..=dash, "-");
        }
        _ => _ = writeln!(out, "{:indent$}- {}", "", inline(item)),
    }
}

/// Renders a value on one line, in flow style.
fn inline(value: &Value) -> String {
    use super::text::list;
    match value {
        Value::Null => "null".into(),
        Value::Bool(flag) => flag.to_string(),
        Value::Number(number) => number.to_string(),
        Value::String(text) if is_plain(text) => text.clone(),
        Value::String(text) => double_quoted(text),
        Value::Sequence(items) => format!("[{}]", list(items.iter().map(inline))),
        Value::Mapping(entries) => {
            let pairs =
                entries.iter().map(|(key, value)| format!("{}: {}", inline(key), inline(value)));
            format!("{{{}}}", list(pairs))
        }
        Value::Tagged(tagged) => format!("{} {}", tagged.tag, inline(&tagged.value)),
    }
}

/// Whether a string can be written without quotes, and still be read as that string by every YAML
/// parser.
fn is_plain(text: &str) -> bool {
    const KEYWORDS: [&str; 9] = ["y", "n", "yes", "no", "on", "off", "true", "false", "null"];
    text.starts_with(char::is_alphabetic)
        && !text.ends_with(' ')
        && text.chars().all(|c| c.is_alphanumeric() || " -_./=()+".contains(c))
        && !KEYWORDS.iter().any(|word| word.eq_ignore_ascii_case(text))
}

/// Renders a string in double quotes, with escapes for quotes, backslashes and control characters.
fn double_quoted(text: &str) -> String {
    let mut out = String::from('"');
    for c in text.chars() {
        match c {
            '"' | '\\' => out.extend(['\\', c]),
            '\n' => out.push_str("\\n"),
            _ if is_control(c) || matches!(c, '\u{feff}' | '\u{fffe}' | '\u{ffff}') => {
                let _ = write!(out, "\\u{:04X}", c as u32);
            }
            _ => out.push(c),
        }
    }
    out + "\""
}
