//! The `issues.jsonl` that beads exports: one issue to a line.

use std::collections::HashMap;

use serde_yaml::Value;

use super::fields::{self, Fields, time_in};
use super::record::{BEADS, ParsedSource, SourceRecord, Tie, Work};
use super::status_words::{self, Progress};
use crate::model::text::{joined, normalize};
use crate::model::thread::Comment;
use crate::model::{Error, Kind, Relation, Result, Status, Time};

/// The texts that follow the description in the body.
const SECTIONS: [(&str, &str); 3] =
    [("design", "Design"), ("acceptance_criteria", "Acceptance Criteria"), ("notes", "Notes")];

/// The types that `bd ready` offers. It keeps back gates, messages and the like.
const WORK: [&str; 8] = ["task", "bug", "feature", "chore", "epic", "story", "spike", "decision"];

/// Whether the first line is a whole issue, or the text is a list of them.
pub fn is_export(text: &str) -> bool {
    let text = one_to_a_line(text);
    serde_json::from_str::<serde_json::Value>(text.trim_start().lines().next().unwrap_or_default())
        .is_ok_and(|line| line["id"].is_string() || line["_type"].is_string())
}

/// `bd list --json` prints a list.
fn one_to_a_line(text: &str) -> String {
    let text = normalize(text);
    serde_json::from_str::<Vec<serde_json::Value>>(&text)
        .map_or(text, |issues| joined(issues, "\n"))
}

pub fn read(text: &str) -> ParsedSource {
    let mut reading = ParsedSource::default();
    for (at, line) in
        one_to_a_line(text).lines().enumerate().filter(|(_, line)| !line.trim().is_empty())
    {
        let place = format!("line {}", at + 1);
        let read = read_line(line, &place, &mut reading);
        reading.add(&place, read);
    }
    keep_latest_versions(&mut reading);

    // Newer IDs are hashes, and the few that happen to be all digits are no numbers.
    let tops = reading.records.iter().filter(|record| !record.old_id.contains('.'));
    if tops.clone().filter(|record| record.number.is_some()).count() * 2 < tops.count() {
        reading.records.iter_mut().for_each(|record| record.number = None);
    }
    reading
}

/// A merge in git can leave two lines for one issue.
fn keep_latest_versions(reading: &mut ParsedSource) {
    let updated = |record: &SourceRecord| {
        record.extras.get("updated_at").and_then(Value::as_str).and_then(time_in)
    };
    let mut places: HashMap<String, usize> = HashMap::new();
    for mut record in std::mem::take(&mut reading.records) {
        let at = *places.entry(record.old_id.clone()).or_insert(reading.records.len());
        let Some(kept) = reading.records.get_mut(at) else {
            reading.records.push(record);
            continue;
        };
        if updated(&record) >= updated(kept) {
            std::mem::swap(kept, &mut record);
        }
        reading.leave_out(&record.place, "another line has a later version of it");
    }
}

fn read_line(line: &str, place: &str, reading: &mut ParsedSource) -> Result<Option<SourceRecord>> {
    let keys = serde_json::from_str(line).map_err(|error| {
        Error::invalid(format!(
            "it is not an issue in JSON: {}",
            error.to_string().replace(" line 1 ", " ")
        ))
    })?;
    let mut fields = Fields(keys);
    if fields.text(&["_type"]).is_some_and(|kind| kind != "issue") {
        reading.leave_out(place, "it is not an issue");
        return Ok(None);
    }
    let id = fields.text(&["id"]).ok_or_else(|| Error::invalid("it has no `id`"))?;
    let place = format!("{place} ({id})");
    let said = fields.text(&["status"]).unwrap_or("open".into());
    if said.eq_ignore_ascii_case("tombstone") {
        reading.leave_out(&place, "it was deleted");
        return Ok(None);
    }

    let is_set = |key: &str| fields.0.get(key).and_then(Value::as_bool) == Some(true);
    if is_set("ephemeral") || is_set("wisp") || is_set("is_template") {
        reading.leave_out(&place, "it is ephemeral, or a template");
        return Ok(None);
    }
    let is_pinned = is_set("pinned") || said.eq_ignore_ascii_case("pinned");
    let issue_type = fields.peek("issue_type").map_or("task".into(), |name| name.to_lowercase());
    let kind = match issue_type.as_str() {
        _ if is_pinned => Kind::Note,
        "epic" => Kind::Epic,
        "decision" => Kind::Adr,
        _ => Kind::Task,
    };
    let mut record = SourceRecord::new(&place, BEADS, &id, kind);
    let suffix = id.rsplit('-').next().filter(|suffix| !suffix.starts_with('0'));
    record.number =
        suffix.and_then(|suffix| suffix.parse().ok()).filter(|number| *number < 100_000);
    record.title = fields.text(&["title"]).unwrap_or(id.clone());
    record.author = fields.text(&["created_by"]);
    record.created_at = fields.time(&["created_at"], &mut record, &mut reading.warnings);
    record.tags = fields.texts(&["labels"]);
    if let Some(word) = fields.text(&["priority"]) {
        record.priority = word.parse().ok();
        if record.priority.is_none() {
            reading.warnings.push(format!("{}: its priority is not 0 to 4", record.place));
            record.keep("priority", word);
        }
    }

    let mut text = |key| fields.take(&[key]).and_then(|value| value.as_str().map(String::from));
    let mut parts = Vec::from_iter(text("description"));
    parts.extend(
        SECTIONS
            .iter()
            .filter_map(|(key, heading)| Some(format!("## {heading}\n\n{}", text(key)?))),
    );
    record.body = parts.join("\n\n");
    read_dependencies(&mut record, objects(fields.take(&["dependencies"])));
    let comments = objects(fields.take(&["comments"]));
    record.comments =
        comments.filter_map(|comment| read_comment(comment, record.created_at)).collect();
    if is_pinned {
        // It is there to be read. It is no work, and nothing waits for it.
        record.status = Status::Active.into();
    } else {
        read_status(&mut record, &mut fields, &said, reading);
    }
    let may_be_offered = record.status.status == Status::Draft
        && matches!(record.work, Work::Open | Work::Deferred(_));
    if may_be_offered && !WORK.contains(&issue_type.as_str()) {
        record.hold_as_unknown("type", &issue_type);
    }
    record.extras.extend(fields.0);
    Ok(Some(record))
}

fn objects(list: Option<Value>) -> impl Iterator<Item = Fields> {
    let items = list.and_then(|list| list.as_sequence().cloned()).unwrap_or_default();
    items.into_iter().filter_map(|item| item.as_mapping().cloned().map(Fields))
}

fn read_dependencies(record: &mut SourceRecord, dependencies: impl Iterator<Item = Fields>) {
    for mut dependency in dependencies {
        let tie = match dependency.text(&["type", "dependency_type"]).as_deref().unwrap_or("blocks")
        {
            "parent-child" => Tie::PartOf,
            "supersedes" => Tie::SupersededBy,
            "waits-for" => Tie::AfterParts,
            "blocks" | "conditional-blocks" => Tie::Link(Relation::BasedOn),
            _ => Tie::Link(Relation::Informs),
        };
        if let Some(target) = dependency.text(&["depends_on_id", "id"]) {
            record.refer(tie, [target]);
        }
    }
}

fn read_comment(mut fields: Fields, otherwise: Option<Time>) -> Option<Comment> {
    let author = fields.text(&["author"]).unwrap_or_default();
    let at = fields.text(&["created_at"]).as_deref().and_then(time_in).or(otherwise);
    Some(fields::comment(&author, at, fields.text(&["text", "body"])?))
}

fn read_status(
    record: &mut SourceRecord,
    fields: &mut Fields,
    said: &str,
    reading: &mut ParsedSource,
) {
    // A wait for another project's issue cannot come along, so only a hold keeps such work back.
    let waits = record.references.iter().any(|reference| {
        matches!(reference.tie, Tie::Link(Relation::BasedOn) | Tie::AfterParts)
            && !reference.names.iter().any(|name| name.starts_with("external:"))
    });
    let (progress, is_sure) = match said {
        "blocked" if waits => (Progress::Open, true),
        _ => status_words::of_task(said),
    };
    let is_superseded =
        record.references.iter().any(|reference| reference.tie == Tie::SupersededBy);
    match progress {
        Progress::Done if is_superseded => record.status = Status::Superseded.into(),
        Progress::Unknown => record.hold_as_unknown("status", said),
        Progress::Open => {
            let until = fields.peek("defer_until").as_deref().and_then(time_in);
            record.work = until.map_or(Work::Open, Work::Deferred);
        }
        Progress::Dropped => record.status = Status::Deprecated.into(),
        Progress::Held => record.work = Work::Held(format!("it was {said} in {BEADS}")),
        Progress::Done => {
            let at = fields.time(&["closed_at"], record, &mut reading.warnings);
            record.work = Work::Done {
                by: fields.peek("assignee"),
                at,
                note: fields.text(&["close_reason"]),
            };
        }
    }
    if !is_sure {
        reading.guess(record, Some(said));
    }
    record.keep("status", said);
}
