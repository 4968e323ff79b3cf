//! A team's own template for a kind. It replaces the built-in one, and says which sections an
//! artifact must have.

use std::collections::HashSet;

use serde_yaml::{Mapping, Value};

use super::outline::{LineRole, Outline, OutlineLine, Section};
use crate::model::document::split_header;
use crate::model::text::{decode, list, normalize, quoted};
use crate::model::{Error, Kind, Record, Result, yaml};

const MAX_BYTES: usize = 64 << 10;
const PLACEHOLDERS: [&str; 4] = ["id", "title", "date", "author"];
/// The fewest words that make a line of a template guidance, which a writer must replace. A shorter
/// line, such as `Proposed`, is a default that may stay.
const FEWEST_WORDS_OF_GUIDANCE: usize = 4;

/// A team's parsed template for one kind of artifact.
#[derive(Clone)]
pub struct Template {
    /// The template's text, as it is stored.
    pub text: String,
    /// The front matter's entries that forgeplan gives no meaning to. Each new header gets them.
    header: Mapping,
    /// The front matter's keys that forgeplan does give a meaning to. Flags set those, so they are
    /// not copied.
    pub ignored_keys: Vec<String>,
    /// The body, which has a heading with the title's placeholder.
    body: String,
    /// The headings of the MUST sections.
    pub required: Vec<String>,
    /// The template's own lines, which do not count as content if a writer leaves them in.
    guidance: HashSet<String>,
}

/// The values of the placeholders `id`, `title`, `date` and `author`, in that order.
pub struct PlaceholderValues(pub [String; 4]);

impl Template {
    /// Parses and validates a team's template. Every `##` section is required, unless it is marked
    /// as optional.
    pub fn parse(kind: Kind, bytes: &[u8]) -> Result<Self> {
        if bytes.len() > MAX_BYTES {
            return Err(Error::invalid("the template is over its limit of 64 KiB"));
        }
        let text = normalize(decode(bytes)?);
        if text.trim().is_empty() || text.contains('\0') {
            return Err(Error::invalid("the template is empty, or is not text"));
        }
        let (header, body) = match split_header(&text) {
            Some((header, body)) => (read_header(&header)?, body),
            None => (Mapping::new(), text.as_str()),
        };
        let is_reserved = |key: &Value| {
            key.as_str().is_some_and(|key| Record::KEYS.contains(&&*key.to_lowercase()))
        };
        let ignored_keys = header
            .keys()
            .filter(|key| is_reserved(key))
            .filter_map(Value::as_str)
            .map(String::from)
            .collect();

        let outline = Outline::parse(body);
        let first_line = text[..text.len() - body.len()].matches('\n').count() + 1;
        check_text(&outline, first_line)?;
        let sections: Vec<&Section> =
            outline.all_sections().iter().filter(|section| section.level == 2).collect();
        if sections.is_empty() && kind.is_gated() {
            return Err(Error::invalid(
                "the template has no `## Heading`, and those are what the gate checks",
            ));
        }
        let body_lines: Vec<&str> = body.lines().collect();
        let mut required: Vec<String> = Vec::new();
        for section in sections.into_iter().filter(|section| !is_optional(section, &body_lines)) {
            let title = section.title.trim().to_owned();
            if title.contains("{{") || section.name().is_empty() {
                let line = first_line + section.index;
                return Err(Error::invalid(format!(
                    "line {line}: a required heading needs fixed words"
                )));
            }
            if !required.contains(&title) {
                required.push(title);
            }
        }

        let lines = outline.lines.iter().map(|line| line.text.clone());
        let guidance = lines
            .filter(|line| line.split_whitespace().count() >= FEWEST_WORDS_OF_GUIDANCE)
            .collect();
        let header = header.into_iter().filter(|(key, _)| !is_reserved(key)).collect();
        Ok(Self {
            body: with_title(&body_lines, &outline),
            text,
            header,
            ignored_keys,
            required,
            guidance,
        })
    }

    /// Returns the body of a new artifact, with the placeholders filled in.
    pub fn body(&self, blanks: &PlaceholderValues) -> String {
        blanks.fill(&self.body)
    }

    /// Returns the template's body from its first `##` section on.
    pub fn sections(&self) -> &str {
        self.body.find("\n## ").map_or(&self.body, |at| &self.body[at + 1..])
    }

    /// Returns the extra header entries of a new artifact, with the placeholders filled in.
    pub fn header(&self, blanks: &PlaceholderValues) -> impl Iterator<Item = (Value, Value)> {
        self.header.iter().map(|(key, value)| (key.clone(), blanks.fill_value(value)))
    }

    /// Whether a line has real content that is not the template's own guidance.
    pub(super) fn is_answer(&self, line: &OutlineLine) -> bool {
        line.has_content() && !self.guidance.contains(&line.text)
    }
}

impl PlaceholderValues {
    /// Replaces the placeholders in a text. It makes one pass, so that a title which looks like a
    /// placeholder stays as it is.
    pub fn fill(&self, text: &str) -> String {
        replace_placeholders(text, |name| {
            PLACEHOLDERS.iter().position(|known| *known == name).map(|at| self.0[at].clone())
        })
    }

    /// Replaces the placeholders in a front matter value, whose braces `read_header` has encoded.
    fn fill_value(&self, value: &Value) -> Value {
        match value {
            Value::String(text) => {
                self.fill(&text.replace(OPENING, "{{").replace(CLOSING, "}}")).into()
            }
            Value::Sequence(items) => items.iter().map(|item| self.fill_value(item)).collect(),
            other => other.clone(),
        }
    }
}

/// The private-use characters that stand for a placeholder's braces while the front matter is
/// parsed, since YAML has its own use for braces.
const OPENING: &str = "\u{e000}";
const CLOSING: &str = "\u{e001}";

/// Parses a template's front matter, with the braces of its placeholders encoded. Fails on an
/// unknown placeholder.
fn read_header(text: &str) -> Result<Mapping> {
    let mut unknown = None;
    let plain = replace_placeholders(text, |name| {
        if !PLACEHOLDERS.contains(&name) {
            unknown = Some(name.to_owned());
        }
        Some(format!("{OPENING}{name}{CLOSING}"))
    });
    if let Some(name) = unknown {
        return Err(unknown_placeholder(&name).within("the front matter"));
    }
    Ok(yaml::parse::<Option<Mapping>>(&plain)?.unwrap_or_default())
}

/// Replaces each `{{name}}` in a text with what `value` returns for the name, trimmed and in lower
/// case. On None, the placeholder stays.
pub fn replace_placeholders(text: &str, mut value: impl FnMut(&str) -> Option<String>) -> String {
    let mut filled = String::new();
    let mut rest = text;
    while let Some((before, after)) = rest.split_once("{{") {
        let Some((name, after)) = after.split_once("}}") else { break };
        filled += before;
        filled += &value(&name.trim().to_lowercase()).unwrap_or_else(|| format!("{{{{{name}}}}}"));
        rest = after;
    }
    filled + rest
}

fn unknown_placeholder(name: &str) -> Error {
    let known = list(PLACEHOLDERS.map(|name| format!("{{{{{name}}}}}")));
    Error::invalid(format!(
        "{} is not a placeholder; use {known}",
        quoted(&format!("{{{{{name}}}}}"))
    ))
}

/// Refuses a template's body if it has an unclosed comment, or an unknown or unclosed placeholder.
/// Code is skipped, since it may have braces of its own. `first_line` is the body's line in the
/// file.
fn check_text(outline: &Outline, first_line: usize) -> Result<()> {
    if outline.has_unclosed_comment {
        return Err(Error::invalid("a `<!--` is never closed, so it would hide the rest"));
    }
    for line in outline.lines.iter().filter(|line| line.role != LineRole::Code) {
        let mut fault = None;
        let outside_code: String = line.text.split('`').step_by(2).collect();
        let rest = replace_placeholders(&outside_code, |name| {
            if !PLACEHOLDERS.contains(&name) {
                fault = Some(unknown_placeholder(name));
            }
            Some(String::new())
        });
        let unclosed = rest.contains("{{").then(|| Error::invalid("a `{{` is never closed"));
        if let Some(fault) = fault.or(unclosed) {
            return Err(fault.within(format_args!("line {}", first_line + line.index)));
        }
    }
    Ok(())
}

/// Whether a section is marked `<!-- optional -->`, on its heading's line or the next one that is
/// not blank. The mark that MADR's template puts on the line above counts too.
fn is_optional(section: &Section, lines: &[&str]) -> bool {
    let is_marked =
        |line: &&str| line.to_lowercase().replace([' ', '\t'], "").contains("<!--optional-->");
    let below = lines.iter().skip(section.content.start).find(|line| !line.trim().is_empty());
    let above = section.index.checked_sub(1).and_then(|at| lines.get(at));
    lines.get(section.index).is_some_and(is_marked)
        || below.is_some_and(|line| line.trim_start().starts_with("<!--") && is_marked(line))
        || above.is_some_and(|line| line.starts_with("<!--") && line.contains("optional element"))
}

/// Returns a template's body with a title heading. A level-1 first heading without a placeholder,
/// such as `# NUMBER. TITLE`, is replaced, and a missing one is added.
fn with_title(lines: &[&str], outline: &Outline) -> String {
    const HEADING: &str = "# {{id}}: {{title}}";
    let mut lines = lines.to_vec();
    let first = outline.lines.iter().find(|line| line.role == LineRole::Heading);
    match first.filter(|line| line.text.starts_with("# ")) {
        Some(line) if line.text.contains("{{") => {}
        Some(line) => lines[line.index] = HEADING,
        None => _ = lines.splice(..0, [HEADING, ""]),
    }
    lines.join("\n") + "\n"
}
