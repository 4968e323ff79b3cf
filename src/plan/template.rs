//! A team's own template for a kind. It replaces the built-in one, and says which sections an
//! artifact must have.

use std::collections::HashSet;

use serde_yaml::{Mapping, Value};

use super::outline::{Line, Outline, Role, Section};
use crate::model::document::split;
use crate::model::text::{decode, list, normalize, quoted};
use crate::model::{Error, Kind, Record, Result, yaml};

const MAX_BYTES: usize = 64 << 10;
const PLACEHOLDERS: [&str; 4] = ["id", "title", "date", "author"];
/// A shorter line, such as `Proposed`, is a default that may stay.
const FEWEST_WORDS_OF_GUIDANCE: usize = 4;

#[derive(Clone)]
pub struct Template {
    /// As it is stored.
    pub text: String,
    /// The keys of its front matter that mean nothing to us, for each new header.
    header: Mapping,
    /// Those that do. Flags set them, so they are left out.
    pub ignored_keys: Vec<String>,
    /// It starts with a heading that has the title.
    body: String,
    /// The headings of the MUST sections.
    pub required: Vec<String>,
    guidance: HashSet<String>,
}

/// What fills the placeholders, in their order.
pub struct Blanks(pub [String; 4]);

impl Template {
    pub fn parse(kind: Kind, bytes: &[u8]) -> Result<Self> {
        if bytes.len() > MAX_BYTES {
            return Err(Error::invalid("the template is over its limit of 64 KiB"));
        }
        let text = normalize(decode(bytes)?);
        if text.trim().is_empty() || text.contains('\0') {
            return Err(Error::invalid("the template is empty, or is not text"));
        }
        let (header, body) = match split(&text) {
            Some((header, body)) => (read_header(&header)?, body),
            None => (Mapping::new(), text.as_str()),
        };
        let is_ours = |key: &Value| {
            key.as_str().is_some_and(|key| Record::KEYS.contains(&&*key.to_lowercase()))
        };
        let ignored_keys = header
            .keys()
            .filter(|key| is_ours(key))
            .filter_map(Value::as_str)
            .map(String::from)
            .collect();

        let outline = Outline::of(body);
        let first_line = text[..text.len() - body.len()].matches('\n').count() + 1;
        check_text(&outline, first_line)?;
        let sections: Vec<&Section> =
            outline.all_sections().iter().filter(|section| section.level == 2).collect();
        if sections.is_empty() && kind.is_gated() {
            return Err(Error::invalid(
                "the template has no `## Heading`, and those are what the gate checks",
            ));
        }
        let typed: Vec<&str> = body.lines().collect();
        let mut required: Vec<String> = Vec::new();
        for section in sections.into_iter().filter(|section| !is_optional(section, &typed)) {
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
        let header = header.into_iter().filter(|(key, _)| !is_ours(key)).collect();
        Ok(Self {
            body: with_title(&typed, &outline),
            text,
            header,
            ignored_keys,
            required,
            guidance,
        })
    }

    pub fn body(&self, blanks: &Blanks) -> String {
        blanks.fill(&self.body)
    }

    /// The body from its first section on.
    pub fn sections(&self) -> &str {
        self.body.find("\n## ").map_or(&self.body, |at| &self.body[at + 1..])
    }

    pub fn header(&self, blanks: &Blanks) -> impl Iterator<Item = (Value, Value)> {
        self.header.iter().map(|(key, value)| (key.clone(), blanks.fill_value(value)))
    }

    /// Whether a line says something that the template did not.
    pub(super) fn is_answer(&self, line: &Line) -> bool {
        line.says_something() && !self.guidance.contains(&line.text)
    }
}

impl Blanks {
    /// In one pass, so that a title which looks like a placeholder stays as it is.
    pub fn fill(&self, text: &str) -> String {
        replace_placeholders(text, |name| {
            PLACEHOLDERS.iter().position(|known| *known == name).map(|at| self.0[at].clone())
        })
    }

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

/// Stand for a placeholder's braces while the front matter is read, since YAML has its own use
/// for those.
const OPENING: &str = "\u{e000}";
const CLOSING: &str = "\u{e001}";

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

/// `value` is given each name in lower case. With None, the placeholder stays.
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

/// Code may have braces of its own.
fn check_text(outline: &Outline, first_line: usize) -> Result<()> {
    if outline.has_unclosed_comment {
        return Err(Error::invalid("a `<!--` is never closed, so it would hide the rest"));
    }
    for line in outline.lines.iter().filter(|line| line.role != Role::Code) {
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

/// The mark follows the heading. MADR's template has its own, in the line above.
fn is_optional(section: &Section, lines: &[&str]) -> bool {
    let is_marked =
        |line: &&str| line.to_lowercase().replace([' ', '\t'], "").contains("<!--optional-->");
    let below = lines.iter().skip(section.content.start).find(|line| !line.trim().is_empty());
    let above = section.index.checked_sub(1).and_then(|at| lines.get(at));
    lines.get(section.index).is_some_and(is_marked)
        || below.is_some_and(|line| line.trim_start().starts_with("<!--") && is_marked(line))
        || above.is_some_and(|line| line.starts_with("<!--") && line.contains("optional element"))
}

/// A first heading with no `{{title}}` in it only stands in for one, as `# NUMBER. TITLE` does.
fn with_title(lines: &[&str], outline: &Outline) -> String {
    const HEADING: &str = "# {{id}}: {{title}}";
    let mut lines = lines.to_vec();
    let first = outline.lines.iter().find(|line| line.role == Role::Heading);
    match first.filter(|line| line.text.starts_with("# ")) {
        Some(line) if line.text.contains("{{") => {}
        Some(line) => lines[line.index] = HEADING,
        None => _ = lines.splice(..0, [HEADING, ""]),
    }
    lines.join("\n") + "\n"
}
