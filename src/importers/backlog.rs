//! The folder that Backlog.md keeps: tasks, drafts, milestones, decisions and documents.

use super::adr;
use super::adr_facts::{STATUS, facts_in};
use super::fields::{Fields, comment, time_in};
use super::markdown::{self, stem};
use super::record::{ParsedSource, SourceFile, SourceRecord, Tie, Work};
use super::status_words::{self, Progress};
use crate::model::layout::is_markdown;
use crate::model::text::folded;
use crate::model::thread::Comment;
use crate::model::{Kind, Relation, Result, Status, Time};
use crate::plan::outline::Outline;

const ORIGIN: &str = "Backlog.md";

/// A project names its own columns. New tasks start in the first, and the last means finished.
#[derive(Default)]
struct Columns {
    new: Vec<String>,
    finished: Option<String>,
}

impl Columns {
    fn in_config(config: &str) -> Self {
        let mut fields = markdown::keys_in(config).unwrap_or_default();
        let statuses = fields.texts(&["statuses"]);
        let new = statuses.first().cloned().into_iter().chain(fields.text(&["default_status"]));
        Self { new: new.collect(), finished: statuses.last().cloned() }
    }

    /// Also returns whether that is sure.
    fn progress(&self, said: &str) -> (Progress, bool) {
        let is_it = |column: &String| folded(column) == folded(said);
        match status_words::of_task(said) {
            (Progress::Unknown | Progress::Done, _) if self.finished.iter().any(is_it) => {
                (Progress::Done, true)
            }
            (Progress::Unknown, _) if self.new.iter().any(is_it) => (Progress::Open, true),
            known => known,
        }
    }
}

/// `config` is the text of its `config.yml`.
pub fn read(files: &[SourceFile], config: &str) -> ParsedSource {
    let mut reading = ParsedSource::default();
    let columns = Columns::in_config(config);
    // An archived task's ID may have been used again, and the newer task keeps it.
    let (archived, current): (Vec<_>, Vec<_>) =
        files.iter().partition(|file| file.path.starts_with("archive/"));
    for file in current.into_iter().chain(archived) {
        let read = read_file(file, &columns, &mut reading);
        reading.add(&file.path, read);
    }
    reading
}

fn read_file(
    file: &SourceFile,
    columns: &Columns,
    reading: &mut ParsedSource,
) -> Result<Option<SourceRecord>> {
    let path = &file.path;
    let folder = path.trim_start_matches("archive/").split('/').next().unwrap_or_default();
    let kind = match folder {
        _ if !is_markdown(path) || stem(path).eq_ignore_ascii_case("readme") => None,
        "decisions" => return adr::read_file(file, reading),
        "tasks" | "completed" | "drafts" => Some(Kind::Task),
        "milestones" => Some(Kind::Epic),
        "docs" => Some(Kind::Note),
        _ => None,
    };
    let Some(kind) = kind else {
        reading.leave_out(path, "it is not a task, a milestone, a decision or a document");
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
        fields.time(&["created_date", "created"], &mut record, &mut reading.warnings);
    record.tags = fields.texts(&["labels", "tags"]);
    record.comments = comments(&body, record.created_at);
    record.body = body;
    match kind {
        Kind::Task => {
            read_task(&mut record, &mut fields, reading);
            read_status(&mut record, &mut fields, folder, columns, reading);
        }
        Kind::Epic => record.names.push(record.title.to_lowercase()),
        _ => record.status = Status::Active.into(),
    }
    if path.starts_with("archive/") && !matches!(record.work, Work::Done { .. }) {
        record.status = Status::Deprecated.into();
        record.work = Work::Open;
        record.unknown = None;
    }
    record.extras.extend(fields.0);
    Ok(Some(record))
}

/// `task-007.01` and `TASK-7.1` are one ID.
fn unpadded(id: &str) -> String {
    let (prefix, numbers) = id.rsplit_once('-').unwrap_or(("", id));
    let numbers: Vec<String> = numbers
        .split('.')
        .map(|part| part.parse::<u64>().map_or(part.into(), |n| n.to_string()))
        .collect();
    format!("{}-{}", prefix.to_lowercase(), numbers.join("."))
}

fn read_task(record: &mut SourceRecord, fields: &mut Fields, reading: &mut ParsedSource) {
    let prefix = record.old_id.rsplit_once('-').map_or("task", |(prefix, _)| prefix).to_owned();
    // A project may have changed its prefix, and left the old one in references.
    let names = |id: &str| {
        let (its_prefix, number) = id.rsplit_once('-').unwrap_or(("", id));
        let is_no_task =
            ["draft", "doc", "decision", "m"].contains(&its_prefix.to_lowercase().as_str());
        let renamed = (!is_no_task).then(|| unpadded(&format!("{prefix}-{number}")));
        std::iter::once(unpadded(id)).chain(renamed)
    };
    for dependency in fields.texts(&["dependencies"]) {
        record.refer(Tie::Link(Relation::BasedOn), names(&dependency));
    }
    let by_number = record.old_id.rsplit_once('.').map(|(parent, _)| parent.to_owned());
    if let Some(parent) = fields.text(&["parent_task_id", "parent"]).or(by_number) {
        record.refer(Tie::PartOf, names(&parent));
    } else if let Some(milestone) = fields.peek("milestone") {
        record.refer(Tie::Milestone, [milestone]);
    }
    if let Some(word) = fields.text(&["priority"]) {
        let level = ["critical", "high", "medium", "low"]
            .iter()
            .position(|level| level.eq_ignore_ascii_case(&word));
        record.priority = level.map_or(word.clone(), |level| level.to_string()).parse().ok();
        if record.priority.is_none() {
            reading
                .warnings
                .push(format!("{}: its priority is none of high, medium and low", record.place));
            record.keep("priority", word);
        }
    }
}

fn read_status(
    record: &mut SourceRecord,
    fields: &mut Fields,
    folder: &str,
    columns: &Columns,
    reading: &mut ParsedSource,
) {
    let said = fields.text(STATUS).or_else(|| facts_in(&Outline::of(&record.body)).0.text(STATUS));
    let (progress, is_sure) = match folder {
        "completed" => (Progress::Done, true),
        "drafts" => (Progress::Held, true),
        _ => columns.progress(said.as_deref().unwrap_or_default()),
    };
    match progress {
        Progress::Open => {}
        Progress::Unknown => record.hold_as_unknown("status", said.as_deref().unwrap_or_default()),
        Progress::Dropped => record.status = Status::Deprecated.into(),
        Progress::Held if folder == "drafts" => {
            record.work = Work::Held(format!("it was a draft in {ORIGIN}"))
        }
        Progress::Held => {
            record.work =
                Work::Held(format!("it was {} in {ORIGIN}", said.as_deref().unwrap_or_default()))
        }
        Progress::Done => {
            let at = ["completed_date", "updated_date"]
                .iter()
                .find_map(|key| time_in(&fields.peek(key)?));
            record.work = Work::Done { by: fields.peek("assignee"), at, note: None };
        }
    }
    if !is_sure {
        reading.guess(record, said.as_deref());
    }
    said.iter().for_each(|said| record.keep("status", said.as_str()));
}

/// Between two marks, `author:` and `created:` lines and a text take turns, with `---` after each.
fn comments(body: &str, otherwise: Option<Time>) -> Vec<Comment> {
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
                let at = field("created:").and_then(time_in).or(otherwise);
                comments.push(comment(field("author:").unwrap_or_default(), at, String::new()));
            }
            Some(comment) if comment.text.is_empty() => comment.text = part.into(),
            Some(comment) => comment.text += &format!("\n\n---\n\n{part}"),
            None => {}
        }
    }
    comments
}
