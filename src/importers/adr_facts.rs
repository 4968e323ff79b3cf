//! Finds the status, the date and the people that a decision record states in its text, as opposed
//! to its front matter.

use super::fields::{SourceFields, normalized_key};
use crate::model::text::joined;
use crate::plan::outline::{LineRole, Outline, Section};
use crate::plan::plain_text::without_markup;

pub const STATUS: &[&str] = &["status"];
#[rustfmt::skip]
pub const DATE: &[&str] = &[
    "date", "created", "created_at", "created_on", "created_date", "creation_date", "date_created",
    "start_date", "date_started", "started_on", "date_proposed", "proposed_on", "proposal_date",
];
#[rustfmt::skip]
pub const DECIDED: &[&str] = &[
    "decision_date", "date_decided", "decided_on", "date_of_decision", "date_accepted",
    "accepted_on", "date_approved", "approved_on", "approval_date",
];
pub const DECIDERS: &[&str] =
    &["deciders", "decision_makers", "decider", "decided_by", "decider(s)", "decision_maker(s)"];
pub const AUTHOR: &[&str] = &["author", "authors", "author(s)"];
/// The keys whose values are other records.
pub const REFERENCES: [&str; 7] = [
    "supersedes",
    "supercedes",
    "replaces",
    "superseded_by",
    "superceded_by",
    "replaced_by",
    "amends",
];
pub const TAGS: &[&str] = &["tags", "labels"];

/// Whether `key` names one of the facts that we look for.
fn is_known(key: &str) -> bool {
    [STATUS, DATE, DECIDED, DECIDERS, AUTHOR, TAGS].iter().any(|keys| keys.contains(&key))
}

/// Whether a heading is a usual section name, such as "Context", and so cannot be a record's title.
pub fn is_section_name(heading: &str) -> bool {
    const USUAL: &str =
        "summary abstract overview introduction context background motivation description decision";
    let key = normalized_key(heading);
    is_known(&key) || USUAL.split(' ').any(|name| name == key)
}

/// Returns a record's sections without its title. The level of a heading does not tell the two
/// apart, since some records give their sections a single `#` as well.
fn sections_under_title(outline: &Outline) -> &[Section] {
    let first_heading = outline.lines.iter().position(|line| line.role == LineRole::Heading);
    match outline.all_sections() {
        [title, rest @ ..]
            if title.level == 1
                && Some(title.index) == first_heading
                && !is_section_name(&title.title) =>
        {
            rest
        }
        all => all,
    }
}

/// Guesses at a status that stands under a heading in another language. It is the text of the first
/// section, if that is only a word or two.
pub fn likely_status(outline: &Outline) -> Option<String> {
    let section =
        sections_under_title(outline).first().filter(|section| !is_section_name(&section.title))?;
    let mut lines = outline.content(section).iter().filter(|line| !line.text.is_empty());
    let only = lines.next().filter(|_| lines.next().is_none())?;
    (only.text.split_whitespace().count() <= 2 && only.text.chars().count() <= 30)
        .then(|| only.text.clone())
}

/// Returns the facts that a record's text states, and the lines that may refer to another record. A
/// fact is a `Key: value` line above the first section, or a section whose heading is the key.
pub fn facts_in(outline: &Outline) -> (SourceFields, Vec<&str>) {
    let mut fields = SourceFields::default();
    let mut statements = Vec::new();
    let sections = sections_under_title(outline);
    let first_section = sections.first().map_or(outline.lines.len(), |section| section.index);
    let metadata = outline.sections(&["metadata"]).flat_map(|section| outline.content(section));
    let top = outline.lines[..first_section.min(outline.lines.len())].iter().chain(metadata);
    for line in top.filter(|line| line.role != LineRole::Code && line.role != LineRole::Heading) {
        let two_above = statements.len().checked_sub(2).map(|at| statements[at]);
        let is_under_keys = two_above.is_some_and(is_row_of_keys);
        for (key, value) in pairs_in(&line.text, two_above) {
            let key = key_of(key);
            let value = without_stray_marks(value);
            if is_known(&key) || (is_under_keys && REFERENCES.contains(&key.as_str())) {
                fields.0.entry(key.into()).or_insert(value.into());
            }
        }
        statements.push(line.text.as_str());
    }

    for section in sections {
        let (heading, inline) = section.title.split_once(':').unwrap_or((&section.title, ""));
        let key = normalized_key(heading.trim_start_matches(|c: char| !c.is_alphabetic()));
        let content =
            outline.content(section).iter().take_while(|line| line.role != LineRole::Heading);
        let lines = content
            .filter(|line| line.role != LineRole::Code && !line.text.is_empty())
            .map(|line| line.text.as_str());
        if is_known(&key) {
            let items = std::iter::once(inline)
                .chain(lines)
                .map(|line| line.trim().trim_start_matches("- ").trim_start_matches("* "));
            let separator = if STATUS.contains(&key.as_str()) { "\n" } else { ", " };
            fields
                .0
                .entry(key.into())
                .or_insert(joined(items.filter(|item| !item.is_empty()), separator).into());
        } else if REFERENCES.contains(&key.as_str()) {
            statements.push(&section.title);
            statements.extend(lines);
        } else if key == "links" || key.starts_with("related") {
            statements.extend(lines);
        }
    }
    (fields, statements)
}

/// Returns the keys and values in one line. In a table whose header row has the keys, the line has
/// only the values, and the header is `two_above` it.
fn pairs_in<'t>(line: &'t str, two_above: Option<&'t str>) -> Vec<(&'t str, &'t str)> {
    if let Some(keys) = two_above.filter(|row| is_row_of_keys(row)) {
        return cells(keys).zip(cells(line)).collect();
    }
    if is_row_of_keys(line) {
        return Vec::new();
    }
    let has_several = cells(line).filter(|cell| cell.contains(':')).count() > 1;
    let parts = line.split(|c| c == '·' || (c == '|' && has_several));
    let pair = |part: &'t str| {
        part.trim_start_matches(['-', '*', '+', '>', '|', '_', ' ']).split_once([':', '|'])
    };
    parts.filter_map(pair).collect()
}

/// Trims a value of the marks that the key or the table leaves at its ends, as `**Status:** Open`
/// does. Marks that pair up inside the value stay.
fn without_stray_marks(value: &str) -> &str {
    let value = value.trim_matches(['|', '\\', ' ']);
    let value = value.strip_prefix("** ").or(value.strip_prefix("__ ")).unwrap_or(value).trim();
    let bare = value.trim_matches(['*', '_', '`', ' ']);
    if bare.contains("**") { value } else { bare }
}

fn cells(row: &str) -> impl Iterator<Item = &str> {
    row.trim_matches(['|', ' ']).split('|')
}

/// Whether a line is the header row of a table with a fact in each column.
fn is_row_of_keys(row: &str) -> bool {
    let is_key = |key: &String| is_known(key) || REFERENCES.contains(&key.as_str());
    cells(row).map(key_of).filter(is_key).count() > 1
}

fn key_of(text: &str) -> String {
    normalized_key(text.trim_matches(['*', '_', ' ']))
}

/// Returns the names in a list such as `Ann, Ben and [Cy](mailto:cy@example.com)`.
pub fn people(list: &str) -> Vec<String> {
    let list = without_markup(list);
    let separator = if list.contains(';') { ';' } else { ',' };
    let names = list
        .split(separator)
        .flat_map(|part| part.split(" and "))
        .flat_map(|part| part.split(" & "));
    names.map(|name| name.trim().to_owned()).filter(|name| !name.is_empty()).collect()
}
