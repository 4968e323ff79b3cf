//! Reads the folder of the tool Backlog.md: its tasks, drafts, milestones, decisions and documents.

use super::adr;
use super::adr_facts::{STATUS, facts_in};
use super::dates::time_in;
use super::fields::{SourceFields, comment};
use super::file_names::is_guide;
use super::markdown::{self, stem};
use super::record::{ParsedSource, ReferenceKind, SourceFile, SourceRecord, SourceWork};
use super::status_words::{self, TaskProgress};
use crate::model::layout::is_markdown;
use crate::model::text::folded;
use crate::model::thread::Comment;
use crate::model::{Kind, Relation, Result, Status, Time};
use crate::plan::outline::Outline;

const ORIGIN: &str = "Backlog.md";

/// The statuses that a project has configured for its board. New tasks start in the first column,
/// and the last column means finished.
#[derive(Default)]
struct Columns {
    new: Vec<String>,
    finished: Option<String>,
}

impl Columns {
    /// Reads the columns from the text of `config.yml`.
    fn in_config(config: &str) -> Self {
        let mut fields = markdown::keys_in(config).unwrap_or_default();
        let statuses = fields.texts(&["statuses"]);
        let new = statuses.first().cloned().into_iter().chain(fields.text(&["default_status"]));
        Self { new: new.collect(), finished: statuses.last().cloned() }
    }

    /// Returns what a task's status means in this project, and whether that is certain.
    fn progress(&self, status_text: &str) -> (TaskProgress, bool) {
        let is_this_status = |column: &String| folded(column) == folded(status_text);
        match status_words::task_progress(status_text) {
            (TaskProgress::Unknown | TaskProgress::Done, _)
                if self.finished.iter().any(is_this_status) =>
            {
                (TaskProgress::Done, true)
            }
            (TaskProgress::Unknown, _) if self.new.iter().any(is_this_status) => {
                (TaskProgress::Open, true)
            }
            known => known,
        }
    }
}

/// Reads the records among the files of a Backlog.md folder. `config` is the text of its
/// `config.yml`.
pub fn read(files: &[SourceFile], config: &str) -> ParsedSource {
    let mut parsed = ParsedSource::default();
    let columns = Columns::in_config(config);
    // An archived task's ID may have been used again, and the newer task keeps it.
    let (archived, current): (Vec<_>, Vec<_>) =
        files.iter().partition(|file| file.path.starts_with("archive/"));
    let siblings = adr::Siblings::new(files);
    for file in current.into_iter().chain(archived) {
        let read = read_file(file, &columns, &siblings, &mut parsed);
        parsed.add(&file.path, read);
    }
    parsed
}

/// Reads one file as the kind of record that its folder holds. Returns `None`, and notes the reason
/// in `parsed`, if it is no record.
fn read_file(
    file: &SourceFile,
    columns: &Columns,
    siblings: &adr::Siblings,
    parsed: &mut ParsedSource,
) -> Result<Option<SourceRecord>> {
    let path = &file.path;
    let folder = path.trim_start_matches("archive/").split('/').next().unwrap_or_default();
    let kind = match folder {
        _ if !is_markdown(path) || stem(path).eq_ignore_ascii_case("readme") => None,
        "decisions" => return adr::read_file(file, siblings, parsed),
        _ if folder != "docs" && is_guide(stem(path)) => None,
        "tasks" | "completed" | "drafts" => Some(Kind::Task),
        "milestones" => Some(Kind::Epic),
        "docs" => Some(Kind::Note),
        _ => None,
    };
    let Some(kind) = kind else {
        parsed.leave_out(path, "it is not a task, a milestone, a decision or a document");
        return Ok(None);
    };

    let (mut fields, body) = markdown::read(file)?;
    let (in_name, title_in_name) = stem(path).split_once(" - ").unwrap_or((stem(path), stem(path)));
    let id = fields.text(&["id"]).unwrap_or(in_name.to_owned());
    let mut record = SourceRecord::new(path, ORIGIN, &id, kind);
    record.title = fields.text(&["title"]).unwrap_or(title_in_name.replace('-', " "));
    record.names.push(unpadded(&id));
    record.number = id
        .rsplit('-')
        .next()
        .and_then(|number| number.parse().ok())
        .filter(|number| *number > 0 && folder != "drafts");
    record.author = fields.text(&["reporter"]);
    record.created_at =
        fields.time(&["created_date", "created"], &mut record, &mut parsed.warnings);
    record.tags = fields.texts(&["labels", "tags"]);
    record.comments = comments(&body, record.created_at);
    record.body = body;
    match kind {
        Kind::Task => {
            read_task(&mut record, &mut fields, parsed);
            read_status(&mut record, &mut fields, folder, columns, parsed);
        }
        Kind::Epic => record.names.push(record.title.to_lowercase()),
        _ => record.status = Status::Active.into(),
    }
    if path.starts_with("archive/") && !matches!(record.work, SourceWork::Done { .. }) {
        record.status = Status::Deprecated.into();
        record.work = SourceWork::Open;
        record.unknown = None;
    }
    record.extras.extend(fields.0);
    Ok(Some(record))
}

/// Returns an ID in lower case and without leading zeros, so that `task-007.01` equals `TASK-7.1`.
fn unpadded(id: &str) -> String {
    let (prefix, numbers) = id.rsplit_once('-').unwrap_or(("", id));
    let numbers: Vec<String> = numbers
        .split('.')
        .map(|part| part.parse::<u64>().map_or(part.into(), |n| n.to_string()))
        .collect();
    format!("{}-{}", prefix.to_lowercase(), numbers.join("."))
}

/// Reads a task's dependencies, its parent or milestone, and its priority into `record`.
fn read_task(record: &mut SourceRecord, fields: &mut SourceFields, parsed: &mut ParsedSource) {
    let prefix = record.old_id.rsplit_once('-').map_or("task", |(prefix, _)| prefix).to_owned();
    // A project may have changed its prefix, and left the old one in references.
    let names = |id: &str| {
        let (its_prefix, number) = id.rsplit_once('-').unwrap_or(("", id));
        let is_no_task =
            ["draft", "doc", "decision", "m"].contains(&its_prefix.to_lowercase().as_str());
        let renamed = (!is_no_task).then(|| unpadded(&format!("{prefix}-{number}")));
        std::iter::once(unpadded(id)).chain(renamed)
    };
    record.assignee = fields.peek("assignee");
    for dependency in fields.texts(&["dependencies"]) {
        record.refer(ReferenceKind::Link(Relation::BasedOn), names(&dependency));
    }
    let by_number = record.old_id.rsplit_once('.').map(|(parent, _)| parent.to_owned());
    if let Some(parent) = fields.text(&["parent_task_id", "parent"]).or(by_number) {
        record.refer(ReferenceKind::PartOf, names(&parent));
    } else if let Some(milestone) = fields.peek("milestone") {
        record.refer(ReferenceKind::Milestone, [milestone]);
    }
    if let Some(word) = fields.text(&["priority"]) {
        let level = ["critical", "high", "medium", "low"]
            .iter()
            .position(|level| level.eq_ignore_ascii_case(&word));
        record.priority = level.map_or(word.clone(), |level| level.to_string()).parse().ok();
        if record.priority.is_none() {
            parsed
                .warnings
                .push(format!("{}: its priority is none of high, medium and low", record.place));
            record.keep("priority", word);
        }
    }
}

/// Sets whether a task is open, held, done or dropped, from its folder and its status.
fn read_status(
    record: &mut SourceRecord,
    fields: &mut SourceFields,
    folder: &str,
    columns: &Columns,
    parsed: &mut ParsedSource,
) {
    let status_text =
        fields.text(STATUS).or_else(|| facts_in(&Outline::parse(&record.body)).0.text(STATUS));
    let (progress, is_sure) = match folder {
        "completed" => (TaskProgress::Done, true),
        "drafts" => (TaskProgress::Held, true),
        _ => columns.progress(status_text.as_deref().unwrap_or_default()),
    };
    match progress {
        TaskProgress::Open => {}
        TaskProgress::Unknown => {
            record.hold_as_unknown("status", status_text.as_deref().unwrap_or_default())
        }
        TaskProgress::Dropped => record.status = Status::Deprecated.into(),
        TaskProgress::Held if folder == "drafts" => {
            record.work = SourceWork::Held(format!("it was a draft in {ORIGIN}"))
        }
        TaskProgress::Held => {
            record.work = SourceWork::Held(format!(
                "it was {} in {ORIGIN}",
                status_text.as_deref().unwrap_or_default()
            ))
        }
        TaskProgress::Done => {
            let at = ["completed_date", "updated_date"]
                .iter()
                .find_map(|key| time_in(&fields.peek(key)?));
            record.work = SourceWork::Done { by: fields.peek("assignee"), at, note: None };
        }
    }
    if !is_sure {
        parsed.guess(record, status_text.as_deref());
    }
    status_text.iter().for_each(|status_text| record.keep("status", status_text.as_str()));
}

/// Reads the comments that Backlog.md keeps between two markers in a body. Each is a block of
/// `author:` and `created:` lines and then a text, with `---` after both. A comment without a date
/// gets `default_time`.
fn comments(body: &str, default_time: Option<Time>) -> Vec<Comment> {
    let section = body
        .split_once("<!-- COMMENTS:BEGIN -->")
        .and_then(|(_, rest)| rest.split_once("<!-- COMMENTS:END -->"));
    let mut comments: Vec<Comment> = Vec::new();
    for part in section.iter().flat_map(|(section, _)| section.split("\n---\n")).map(str::trim) {
        let field = |key: &str| part.lines().find_map(|line| line.strip_prefix(key)).map(str::trim);
        let is_heading =
            part.lines().all(|line| line.starts_with("author:") || line.starts_with("created:"));
        match comments.last_mut() {
            _ if part.is_empty() => {}
            _ if is_heading => {
                let at = field("created:").and_then(time_in).or(default_time);
                comments.push(comment(field("author:").unwrap_or_default(), at, String::new()));
            }
            Some(comment) if comment.text.is_empty() => comment.text = part.into(),
            Some(comment) => comment.text += &format!("\n\n---\n\n{part}"),
            None => {}
        }
    }
    comments
}
