//! Finds the status, the date and the people that a decision record states in its text, as opposed
//! to its front matter.

use super::fields::{SourceFields, normalized_key};
use crate::model::text::joined;
use crate::plan::outline::{LineRole, Outline, Section};

pub const STATUS: &[&str] = &["status"];
pub const DATE: &[&str] = &["date", "decision_date", "created", "created_at", "start_date"];
pub const DECIDERS: &[&str] = &["deciders", "decision_makers", "decider", "decided_by"];
pub const AUTHOR: &[&str] = &["author", "authors"];
pub const TAGS: &[&str] = &["tags", "labels"];

/// Whether `key` names one of the facts that we look for.
fn is_known(key: &str) -> bool {
    [STATUS, DATE, DECIDERS, AUTHOR, TAGS].iter().any(|keys| keys.contains(&key))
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
        for (key, value) in pairs_in(&line.text, two_above) {
            let key = key_of(key);
            let value = value.trim_matches(['*', '_', '|', '`', '\\', ' ']);
            if is_known(&key) {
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
                .map(|line| line.trim_start_matches(['-', '*', ' ']));
            let separator = if STATUS.contains(&key.as_str()) { "\n" } else { ", " };
            fields
                .0
                .entry(key.into())
                .or_insert(joined(items.filter(|item| !item.is_empty()), separator).into());
        } else if key == "links" || key.starts_with("related") {
            statements.extend(lines);
        }
    }
    (fields, statements)
}

/// Returns the keys and values in one line. In a table whose header row has the keys, the line has
/// only the values, and the header is `two_above` it.
fn pairs_in<'t>(line: &'t str, two_above: Option<&'t str>) -> Vec<(&'t str, &'t str)> {
    let cells = |row: &'t str| row.trim_matches(['|', ' ']).split('|');
    let is_row_of_keys =
        |row: &'t str| cells(row).filter(|cell| is_known(&key_of(cell))).count() > 1;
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

fn key_of(text: &str) -> String {
    normalized_key(text.trim_matches(['*', '_', ' ']))
}

/// Returns the names in a list such as `Ann, Ben and [Cy](mailto:cy@example.com)`.
pub fn people(list: &str) -> Vec<String> {
    let separator = if list.contains(';') { ';' } else { ',' };
    let names = list
        .split(separator)
        .flat_map(|part| part.split(" and "))
        .flat_map(|part| part.split(" & "));
    let unlinked = |name: &str| {
        let name = name.trim();
        name.split_once("](").map_or(name, |(text, _)| text.trim_start_matches('[')).to_owned()
    };
    names.map(unlinked).filter(|name| !name.is_empty()).collect()
}
