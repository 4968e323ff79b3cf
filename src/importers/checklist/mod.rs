//! Reads a Markdown checklist of tasks, such as the `tasks.md` that spec-kit or OpenSpec writes.

mod item;
mod order;

use std::collections::HashSet;

use pulldown_cmark::{Event, Parser, Tag};

use self::item::{Item, Mark, Numbering};
use super::markdown;
use super::record::{CHECKLIST, ParsedSource, ReferenceKind, SourceFile, SourceRecord, SourceWork};
use crate::model::text::{one_line, shorten};
use crate::model::{Kind, Relation, Result};
use crate::plan::outline::Outline;

/// The header key that has the heading under which a task was listed.
pub const SECTION_KEY: &str = "imported_section";
const LONGEST_TITLE: usize = 200;

/// Reads the tasks of a checklist. `shown_as` is the file's path for the tasks' bodies. Returns
/// `None` if the file has no checklist, or is one record that merely contains one, as an ADR may.
pub fn read(file: &SourceFile, shown_as: &str) -> Result<Option<ParsedSource>> {
    let (fields, body) = markdown::read(file)?;
    // A list that was pasted from a web page may have no-break spaces, which Markdown takes for text.
    let body = body.replace('\u{a0}', " ");
    let outline = Outline::parse(&body);
    let is_record = fields.peek("id").is_some()
        || outline.sections(&["status", "decision", "decision outcome"]).next().is_some();
    let mut items = items_in(&body, Numbering::Numbered);
    // In a plain list, a title may happen to start with a number, as "2.0 release notes" does.
    if 2 * items.iter().filter(|item| item.label.is_some()).count() < items.len() {
        items = items_in(&body, Numbering::Plain);
    }
    if items.is_empty() || (is_record && items.iter().all(|item| item.label.is_none())) {
        return Ok(None);
    }
    let mut parsed = ParsedSource::default();
    let items = keep_tasks(items, &mut parsed);
    let waits = order::waits(&items, &mut parsed.warnings);
    for (position, (item, waits)) in items.iter().zip(waits).enumerate() {
        if item.mark == Mark::Ticked && item.text.contains("- [ ] ") {
            parsed.warnings.push(format!(
                "{}: it is ticked, so it is done, although a box inside it is not",
                shorten(&item.title, 60)
            ));
        }
        let mut record = to_record(item, position, shown_as);
        for other in waits {
            record.refer(ReferenceKind::Link(Relation::BasedOn), [other.to_string()]);
        }
        parsed.records.push(record);
    }
    Ok(Some(parsed))
}

/// Returns the items that have a box. One inside another belongs to that one's text, and those in
/// code or in a comment are none.
fn items_in(body: &str, numbering: Numbering) -> Vec<Item> {
    let mut items = Vec::new();
    let mut headings = Vec::new();
    let mut section = 0;
    let mut end_of_last_item = 0;
    for (event, range) in Parser::new(body).into_offset_iter() {
        match event {
            _ if range.start < end_of_last_item => {}
            Event::Start(Tag::Heading { level, .. }) => {
                let title = body[range].lines().next().unwrap_or_default().trim_matches(['#', ' ']);
                headings.retain(|(outer, _)| *outer < level);
                headings.push((level, title));
                section += 1;
            }
            Event::Start(Tag::Item) => {
                let headings = headings.iter().map(|(_, title)| one_line(title)).collect();
                if let Some(item) = Item::parse(&body[range.clone()], section, headings, numbering)
                {
                    items.push(item);
                    end_of_last_item = range.end;
                }
            }
            _ => {}
        }
    }
    items
}

/// Returns the items that are tasks, and notes the others in `parsed`. In a file that numbers its
/// tasks, a section without any number is something else, such as a list of success criteria.
fn keep_tasks(mut items: Vec<Item>, parsed: &mut ParsedSource) -> Vec<Item> {
    let numbered_sections: HashSet<usize> =
        items.iter().filter(|item| item.label.is_some()).map(|item| item.section).collect();
    let mut seen = HashSet::new();
    items.retain(|item| {
        let reason = if !numbered_sections.is_empty() && !numbered_sections.contains(&item.section)
        {
            "its section has no numbered task"
        } else if item.label.is_some() && !seen.insert((item.label.clone(), item.title.clone())) {
            "it is listed twice"
        } else {
            return true;
        };
        parsed.leave_out(&shorten(&item.title, 60), reason);
        false
    });
    items
}

/// Makes the record of one item. Other records refer to it by its `position`, since a label may be
/// missing or used twice.
fn to_record(item: &Item, position: usize, shown_as: &str) -> SourceRecord {
    let old_id = item.label.clone().unwrap_or_else(|| format!("item {}", position + 1));
    let mut record = SourceRecord::new(&old_id, CHECKLIST, &old_id, Kind::Task);
    record.names = vec![position.to_string()];
    record.title = shorten(&item.title, LONGEST_TITLE);
    record.tags = item.stories.clone();
    if let Some(heading) = item.headings.last() {
        record.extras.insert(SECTION_KEY.into(), heading.as_str().into());
    }
    let place = match item.headings.join(" > ") {
        headings if headings.is_empty() => headings,
        headings => format!(", under: {headings}"),
    };
    record.body = format!("{}\n\nFrom the checklist `{}`{place}\n", item.text, one_line(shown_as));
    match item.mark {
        Mark::Open => {}
        Mark::Ticked => record.work = SourceWork::Done { by: None, at: None, note: None },
        Mark::Other(mark) => record.work = SourceWork::Held(format!("its box was marked [{mark}]")),
    }
    record
}

#[cfg(test)]
mod tests;
