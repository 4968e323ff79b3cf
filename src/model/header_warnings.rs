//! Warnings about a hand-typed header that YAML reads differently from how it looks.

use serde_yaml::Value;

use super::record::{items_of, scalar};
use super::text::{list, quoted};
use super::work::Priority;
use super::{Document, Id};

/// The keys whose values are free text, which YAML may misread.
const TEXT_KEYS: [&str; 5] = ["title", "author", "domain", "tags", "affected_files"];

/// Keys that have no effect, each paired with the key that was probably meant.
const LOOKALIKES: [(&str, &str); 9] = [
    ("tag", "tags"),
    ("labels", "tags"),
    ("link", "links"),
    ("depends_on", "links"),
    ("blocked_by", "links"),
    ("based_on", "links"),
    ("files", "affected_files"),
    ("affected-files", "affected_files"),
    ("valid-until", "valid_until"),
];

/// Returns a warning for each key of `document` that probably does not do what its writer meant.
/// Only keys that differ from the `earlier` version are checked.
pub fn header_warnings(document: &Document, earlier: &Document) -> Vec<String> {
    let changed =
        |key: &str| document.raw_value(key).filter(|text| earlier.raw_value(key) != Some(text));
    let mut found = Vec::new();
    for key in TEXT_KEYS {
        let Some(text) = changed(key) else { continue };
        let read = texts(document.get(key));
        if let Some(cause) = misreading(key, text, &read) {
            let shown = if read.is_empty() { "nothing".into() } else { quoted(&list(&read)) };
            found.push(format!(
                "line {}: {key} reads as {shown}, since {cause}",
                document.line_of(key)
            ));
        }
    }
    for (key, meant) in LOOKALIKES.into_iter().filter(|(key, _)| changed(key).is_some()) {
        let line = document.line_of(key);
        found.push(format!("line {line}: `{key}` is kept, but only `{meant}` has an effect"));
    }
    let text = |key: &str| {
        changed(key).map(|_| texts(document.get(key)).concat()).filter(|text| !text.is_empty())
    };
    let faults = [
        ("priority", text("priority").and_then(|text| text.parse::<Priority>().err())),
        ("part_of", text("part_of").and_then(|text| text.parse::<Id>().err())),
    ];
    for (key, fault) in faults {
        found.extend(
            fault.map(|fault| {
                format!("line {}: {key} has no effect: {fault}", document.line_of(key))
            }),
        );
    }
    if changed("links").is_some() && document.get("links").is_some_and(has_unnamed_relation) {
        let line = document.line_of("links");
        found.push(format!("line {line}: a link has no `relation` key, so it reads as informs"));
    }
    found
}

/// Returns the non-empty scalars in a YAML value or list.
fn texts(value: Option<&Value>) -> Vec<String> {
    let items = value.into_iter().flat_map(items_of);
    items.filter_map(|item| scalar(item).ok()).filter(|text| !text.is_empty()).collect()
}

/// Explains why YAML reads the source text `typed` of a key differently from how it looks, or
/// returns None if it does not. `read` has the values that YAML made of it.
fn misreading(key: &str, typed: &str, read: &[String]) -> Option<&'static str> {
    let is_comment = |line: &str| line.trim_start().starts_with('#');
    let (first, rest) = typed.split_once('\n').unwrap_or((typed, ""));
    let lines = std::iter::once(first).chain(rest.lines().filter(|line| !is_comment(line)));
    let typed = lines.collect::<Vec<_>>().join(" ");
    if typed.contains(['"', '\'']) && !typed.trim_start().starts_with(char::is_alphanumeric) {
        return None;
    }
    let is_typed = |text: &String| {
        let mut words = typed.split([' ', ',', '[', ']']);
        text.parse::<f64>().is_err() || words.any(|word| word == text)
    };
    if typed.contains(" #") {
        Some("` #` starts a comment; put the text in double quotes")
    } else if !read.iter().all(is_typed) {
        Some("it is taken for a number; put it in double quotes")
    } else if typed.trim_start().starts_with(['&', '!']) {
        Some("YAML gives a leading & or ! a special meaning; put the text in double quotes")
    } else if read.is_empty() && key == "title" {
        Some("it is blank, and the ID stands in for it")
    } else {
        None
    }
}

/// Whether some link has several keys, none of which is `relation`.
fn has_unnamed_relation(links: &Value) -> bool {
    items_of(links).iter().filter_map(Value::as_mapping).any(|link| {
        let mut keys = link.keys().filter_map(Value::as_str);
        link.len() > 1 && !keys.any(|key| key.eq_ignore_ascii_case("relation"))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_header_that_reads_otherwise_than_it_looks_is_reported() {
        let cases = [
            ("title: Fix issue #123 in parser", "comment"),
            ("tags: #urgent", "comment"),
            ("title: 1.10", "number"),
            ("tags: [v, 1.10]", "number"),
            ("title:", "blank"),
            ("title: &co wins", "a special meaning"),
            ("links: [{target: A, type: based_on}]", "informs"),
            ("depends_on: [A]", "`links`"),
            ("title: \"Fix issue #123\"", ""),
            ("title: C# and 2048\n# a comment", ""),
            ("title: 2048", ""),
        ];
        for (header, expected) in cases {
            let typed = Document::parse(format!("---\n{header}\n---\n").as_bytes()).unwrap();
            let found = header_warnings(&typed, &Document::default()).concat();
            assert!(
                found.contains(expected) && found.is_empty() == expected.is_empty(),
                "{header}: {found}"
            );
            assert!(header_warnings(&typed, &typed).is_empty());
        }
    }
}
