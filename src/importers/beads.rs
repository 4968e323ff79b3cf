//! Reads the `issues.jsonl` that the tool beads exports, which has one issue on each line.

use std::collections::{HashMap, HashSet};

use serde_yaml::Value;

use super::dates::time_in;
use super::fields::{self, SourceFields};
use super::record::{BEADS, ParsedSource, ReferenceKind, SourceRecord, SourceWork};
use super::status_words::{self, TaskProgress};
use crate::model::text::{folded, joined, normalize, quoted};
use crate::model::thread::Comment;
use crate::model::{Error, Kind, Relation, Result, Status, Time};

/// The texts that follow the description in the body.
const SECTIONS: [(&str, &str); 3] =
    [("design", "Design"), ("acceptance_criteria", "Acceptance Criteria"), ("notes", "Notes")];

/// The issue types that `bd ready` offers as work. Other types, such as gates and messages, come in
/// on hold.
const WORK: [&str; 8] = ["task", "bug", "feature", "chore", "epic", "story", "spike", "decision"];

/// Whether a text is an export of beads: its first line is a whole issue, or it is a JSON list of
/// issues.
pub fn is_export(text: &str) -> bool {
    let text = one_to_a_line(text);
    serde_json::from_str::<serde_json::Value>(text.trim_start().lines().next().unwrap_or_default())
        .is_ok_and(|line| line["id"].is_string() || line["_type"].is_string())
}

/// Returns the text with one issue on each line. The input may also be the JSON list that `bd list
/// --json` prints.
fn one_to_a_line(text: &str) -> String {
    let text = normalize(text);
    serde_json::from_str::<Vec<serde_json::Value>>(&text)
        .map_or(text, |issues| joined(issues, "\n"))
}

/// Reads every issue of an export.
pub fn read(text: &str) -> ParsedSource {
    let mut parsed = ParsedSource::default();
    for (at, line) in
        one_to_a_line(text).lines().enumerate().filter(|(_, line)| !line.trim().is_empty())
    {
        let place = format!("line {}", at + 1);
        let read = read_line(line, &place, &mut parsed);
        parsed.add(&place, read);
    }
    keep_latest_versions(&mut parsed);
    keep_awaited_decisions_open(&mut parsed);

    // Newer IDs are hashes, and the few that happen to be all digits are no numbers.
    let top_level = parsed.records.iter().filter(|record| !record.old_id.contains('.'));
    if top_level.clone().filter(|record| record.number.is_some()).count() * 2 < top_level.count() {
        parsed.records.iter_mut().for_each(|record| record.number = None);
    }
    parsed
}

/// Keeps only the most recently updated line of each issue. A merge in git can leave two lines for
/// one issue.
fn keep_latest_versions(parsed: &mut ParsedSource) {
    let updated = |record: &SourceRecord| {
        record.extras.get("updated_at").and_then(Value::as_str).and_then(time_in)
    };
    let mut places: HashMap<String, usize> = HashMap::new();
    for mut record in std::mem::take(&mut parsed.records) {
        let at = *places.entry(record.old_id.clone()).or_insert(parsed.records.len());
        let Some(kept) = parsed.records.get_mut(at) else {
            parsed.records.push(record);
            continue;
        };
        if updated(&record) >= updated(kept) {
            std::mem::swap(kept, &mut record);
        }
        parsed.leave_out(&record.place, "another line has a later version of it");
    }
}

/// Reads one line as an issue. Returns `None`, and notes the reason in `parsed`, for a deleted or
/// ephemeral issue, a template, or a line that is no issue.
fn read_line(line: &str, place: &str, parsed: &mut ParsedSource) -> Result<Option<SourceRecord>> {
    let keys = serde_json::from_str(line).map_err(|error| {
        Error::invalid(format!(
            "it is not an issue in JSON: {}",
            error.to_string().replace(" line 1 ", " ")
        ))
    })?;
    let mut fields = SourceFields(keys);
    if fields.text(&["_type"]).is_some_and(|kind| kind != "issue") {
        parsed.leave_out(place, "it is not an issue");
        return Ok(None);
    }
    let id = fields.text(&["id"]).ok_or_else(|| Error::invalid("it has no `id`"))?;
    let place = format!("{place} ({id})");
    let status_text = fields.text(&["status"]).unwrap_or("open".into());
    if status_text.eq_ignore_ascii_case("tombstone") {
        parsed.leave_out(&place, "it was deleted");
        return Ok(None);
    }

    let is_set = |key: &str| fields.0.get(key).and_then(Value::as_bool) == Some(true);
    if is_set("ephemeral") || is_set("wisp") || is_set("is_template") {
        parsed.leave_out(&place, "it is ephemeral, or a template");
        return Ok(None);
    }
    let is_pinned = is_set("pinned") || status_text.eq_ignore_ascii_case("pinned");
    let issue_type = fields.peek("issue_type").map_or("task".into(), |name| bare(&name));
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
    record.created_at = fields.time(&["created_at"], &mut record, &mut parsed.warnings);
    record.tags = fields.texts(&["labels"]);
    record.assignee = fields.peek("assignee").filter(|name| !name.trim().is_empty());
    if let Some(word) = fields.text(&["priority"]) {
        record.priority = word.parse().ok();
        if record.priority.is_none() {
            parsed.warnings.push(format!("{}: its priority is not 0 to 4", record.place));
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
    read_dependencies(&mut record, objects(fields.take(&["dependencies"])), &mut parsed.warnings);
    let comments = objects(fields.take(&["comments"]));
    record.comments =
        comments.filter_map(|comment| read_comment(comment, record.created_at)).collect();
    if is_pinned {
        // A pinned issue is a note to be read. It is not work, and nothing waits for it.
        record.status = Status::Active.into();
    } else if kind == Kind::Adr && ["open", "closed"].contains(&bare(&status_text).as_str()) {
        read_decision_status(&mut record, &fields, &status_text, parsed);
    } else {
        read_status(&mut record, &mut fields, &status_text, parsed);
    }
    let may_be_offered = record.status.status == Status::Draft
        && matches!(record.work, SourceWork::Open | SourceWork::Deferred(_));
    if may_be_offered && !WORK.contains(&issue_type.as_str()) {
        record.hold_as_unknown("type", &issue_type);
    }
    record.extras.extend(fields.0);
    Ok(Some(record))
}

/// Returns a keyword in lower case, without the signs and spaces around it.
fn bare(keyword: &str) -> String {
    folded(keyword).trim_matches(|c: char| !c.is_alphanumeric()).to_owned()
}

/// Returns the objects in a JSON list, and nothing if the value is not a list.
fn objects(list: Option<Value>) -> impl Iterator<Item = SourceFields> {
    let items = list.and_then(|list| list.as_sequence().cloned()).unwrap_or_default();
    items.into_iter().filter_map(|item| item.as_mapping().cloned().map(SourceFields))
}

/// Adds a reference to `record` for each of an issue's dependencies, and warns of each whose type
/// we do not know.
fn read_dependencies(
    record: &mut SourceRecord,
    dependencies: impl Iterator<Item = SourceFields>,
    warnings: &mut Vec<String>,
) {
    const INFORMING: &str = "related relates-to discovered-from replies-to duplicates caused-by \
        validates tracks authored-by assigned-to approved-by attests delegated-from";
    for mut dependency in dependencies {
        let name = dependency.text(&["type", "dependency_type"]).unwrap_or("blocks".into());
        let kind = match bare(&name).replace(['_', ' '], "-").as_str() {
            "parent-child" | "parent" | "child-of" => ReferenceKind::PartOf,
            "supersedes" | "superseded-by" => ReferenceKind::SupersededBy,
            "waits-for" => ReferenceKind::AfterParts,
            "blocks" | "conditional-blocks" | "blocked-by" | "depends-on" | "depends" | "needs"
            | "requires" => ReferenceKind::Link(Relation::BasedOn),
            other => {
                if !INFORMING.split(' ').any(|known| known == other) {
                    warnings.push(format!(
                        "{}: its dependency of the type {} is only a link, and not a wait",
                        record.place,
                        quoted(&name)
                    ));
                }
                ReferenceKind::Link(Relation::Informs)
            }
        };
        if let Some(target) = dependency.text(&["depends_on_id", "id"]) {
            record.refer(kind, [target]);
        }
    }
}

fn read_comment(mut fields: SourceFields, default_time: Option<Time>) -> Option<Comment> {
    let author = fields.text(&["author"]).unwrap_or_default();
    let at = fields.text(&["created_at"]).as_deref().and_then(time_in).or(default_time);
    Some(fields::comment(&author, at, fields.text(&["text", "body"])?))
}

/// Sets the status of a decision that is open or closed. In beads an open decision is in force, and
/// one is closed when it is superseded or reversed, which only the reason for closing tells apart.
fn read_decision_status(
    record: &mut SourceRecord,
    fields: &SourceFields,
    status_text: &str,
    parsed: &mut ParsedSource,
) {
    record.keep("status", status_text);
    if bare(status_text) == "open" {
        record.status = Status::Active.into();
        return;
    }
    let reason = fields.0.get("close_reason").and_then(Value::as_str).unwrap_or_default();
    let stated = status_words::decision_status(reason, &[]).map(|stated| stated.status);
    if stated.is_some_and(|stated| stated.status == Status::Superseded) {
        let words =
            reason.split_whitespace().map(|word| word.trim_matches(|c: char| !c.is_alphanumeric()));
        let ids: Vec<String> = words.filter(|word| word.contains('-')).map(String::from).collect();
        if !ids.is_empty() {
            record.refer(ReferenceKind::SupersededBy, ids);
        }
    }
    if record.references.iter().any(|reference| reference.kind == ReferenceKind::SupersededBy) {
        record.status = Status::Superseded.into();
        return;
    }
    let decided = stated.filter(|stated| stated.status != Status::Draft);
    record.status = decided.unwrap_or(Status::Deprecated.into());
    parsed.guess(record, Some(format!("{status_text}: {reason}").trim_end_matches([':', ' '])));
}

/// Makes a proposal of each open decision that unfinished work waits for. In beads that work stays
/// blocked until the decision is closed, so the decision is still to be made.
fn keep_awaited_decisions_open(parsed: &mut ParsedSource) {
    let is_unfinished = |record: &&SourceRecord| {
        record.status.status == Status::Draft && !matches!(record.work, SourceWork::Done { .. })
    };
    let awaited: HashSet<String> = (parsed.records.iter().filter(is_unfinished))
        .flat_map(|record| &record.references)
        .filter(|reference| reference.kind == ReferenceKind::Link(Relation::BasedOn))
        .flat_map(|reference| reference.names.clone())
        .collect();
    let mut records = std::mem::take(&mut parsed.records);
    for record in records.iter_mut().filter(|record| record.kind == Kind::Adr) {
        let status = record.extras.get("imported_status").and_then(Value::as_str);
        let is_open = status.is_some_and(|status| bare(status) == "open");
        if is_open && awaited.contains(&record.old_id.to_lowercase()) {
            record.status = Status::Draft.into();
            parsed.guess(record, Some("open, and work waits for it"));
        }
    }
    parsed.records = records;
}

/// Sets whether an issue is open, deferred, held, done, dropped or superseded.
fn read_status(
    record: &mut SourceRecord,
    fields: &mut SourceFields,
    status_text: &str,
    parsed: &mut ParsedSource,
) {
    // A dependency on another project's issue cannot be imported, so such work is put on hold.
    let waits = record.references.iter().any(|reference| {
        matches!(reference.kind, ReferenceKind::Link(Relation::BasedOn) | ReferenceKind::AfterParts)
            && !reference.names.iter().any(|name| name.starts_with("external:"))
    });
    let (progress, is_sure) = match status_text {
        "blocked" if waits => (TaskProgress::Open, true),
        _ => status_words::task_progress(status_text),
    };
    let is_superseded =
        record.references.iter().any(|reference| reference.kind == ReferenceKind::SupersededBy);
    match progress {
        TaskProgress::Done if is_superseded => record.status = Status::Superseded.into(),
        TaskProgress::Unknown => record.hold_as_unknown("status", status_text),
        TaskProgress::Open => {
            let until = fields.peek("defer_until").as_deref().and_then(time_in);
            record.work = until.map_or(SourceWork::Open, SourceWork::Deferred);
        }
        TaskProgress::Dropped => record.status = Status::Deprecated.into(),
        TaskProgress::Held => {
            record.work = SourceWork::Held(format!("it was {status_text} in {BEADS}"))
        }
        TaskProgress::Done => {
            let at = fields.time(&["closed_at"], record, &mut parsed.warnings);
            record.work = SourceWork::Done {
                by: fields.peek("assignee"),
                at,
                note: fields.text(&["close_reason"]),
            };
        }
    }
    if !is_sure {
        parsed.guess(record, Some(status_text));
    }
    record.keep("status", status_text);
}
