//! Reads a folder of architecture decision records in the styles of Nygard, adr-tools, MADR and
//! log4brains.

use std::cell::OnceCell;
use std::collections::HashSet;

use super::adr_facts::{
    AUTHOR, DATE, DECIDED, DECIDERS, REFERENCES, STATUS, TAGS, facts_in, is_section_name,
    likely_status, people,
};
use super::adr_references::{ReferenceReader, StatedReference, title_key};
use super::dates::time_in;
use super::file_names::{NamePrefix, is_guide, split_prefix};
use super::markdown::{self, stem};
use super::record::{ParsedSource, ReferenceKind, SourceFile, SourceRecord};
use super::status_words;
use crate::model::layout::is_markdown;
use crate::model::text::{joined, quoted, words};
use crate::model::{Kind, Relation, Result, Status, Time};
use crate::plan::outline::{LineRole, Outline, OutlineLine};
use crate::plan::plain_text::without_markup;

/// What the other files of a folder tell about each of its records.
pub(super) struct Siblings<'f> {
    files: &'f [SourceFile],
    /// Whether most of the Markdown files have a number or a date in their names.
    are_numbered: bool,
    /// The title of each file. They are read on first use.
    titles: OnceCell<HashSet<String>>,
}

impl<'f> Siblings<'f> {
    pub fn new(files: &'f [SourceFile]) -> Self {
        let (unmarked, marked): (Vec<_>, Vec<_>) = (files.iter())
            .filter(|file| is_markdown(&file.path))
            .partition(|file| matches!(split_prefix(stem(&file.path)).0, NamePrefix::Nothing));
        Self { files, are_numbered: marked.len() > unmarked.len(), titles: OnceCell::new() }
    }

    fn has_title(&self, key: &str) -> bool {
        let title_of = |file: &SourceFile| {
            let (mut fields, body) = markdown::read(file).ok()?;
            let name = split_prefix(stem(&file.path)).1;
            Some(title_key(&title(fields.text(&["title"]), &Outline::parse(&body), name)))
        };
        self.titles.get_or_init(|| self.files.iter().filter_map(title_of).collect()).contains(key)
    }
}

/// Reads the decision records among `files`. If they lie in our own repository, `folder` is their
/// folder there, and becomes part of each record's origin.
pub fn read(files: &[SourceFile], folder: Option<&str>) -> ParsedSource {
    let mut parsed = ParsedSource::default();
    let siblings = Siblings::new(files);
    for file in files {
        let read = read_file(file, &siblings, &mut parsed);
        parsed.add(&file.path, read);
    }
    for (record, folder) in parsed.records.iter_mut().zip(folder.into_iter().cycle()) {
        record.origin = format!("/{folder}/{}", record.origin).replace("//", "/");
    }
    parsed
}

/// Reads one file as a decision record. Returns `None`, and notes the reason in `parsed`, if the
/// file is something else, such as a template or an index.
pub(super) fn read_file(
    file: &SourceFile,
    siblings: &Siblings,
    parsed: &mut ParsedSource,
) -> Result<Option<SourceRecord>> {
    let path = &file.path;
    let stem = stem(&file.path);
    let (name_prefix, rest) = split_prefix(stem);
    let name = joined(
        words(&rest.to_lowercase()).filter(|word| !["adr", "madr", "xxxx", "nnnn"].contains(word)),
        " ",
    );
    let is_unmarked = matches!(name_prefix, NamePrefix::Nothing);
    let reason = if !is_markdown(path) {
        Some("it is not Markdown")
    } else if name == "template"
        || (is_unmarked && name.contains("template"))
        || path.starts_with("templates/")
    {
        Some("it is a template")
    } else if ["readme", "index", "toc"].contains(&name.as_str()) {
        Some("it is an index")
    } else if is_guide(stem) {
        Some("it is a guide for people or agents")
    } else {
        None
    };
    if let Some(reason) = reason {
        parsed.leave_out(path, reason);
        return Ok(None);
    }

    let (mut fields, body) = markdown::read(file)?;
    let outline = Outline::parse(&body);
    let (mut in_text, statements) = facts_in(&outline);
    let status_text = fields.text(STATUS).or_else(|| in_text.text(STATUS));
    let has_decision = outline.sections(&["decision"]).any(|section| outline.is_filled(section));
    let unrecognised = likely_status(&outline).filter(|_| status_text.is_none() && !has_decision);
    let is_numbered_here = matches!(name_prefix, NamePrefix::Number(_)) && !path.contains('/');
    if status_text.is_none() && !has_decision && !is_numbered_here {
        parsed.leave_out(path, "it has no status and no decision");
        return Ok(None);
    }

    let is_title = |key: &str| siblings.has_title(key);
    let definitions = link_definitions(&outline);
    let reader = ReferenceReader { number: name_prefix.number(), definitions, is_title: &is_title };
    let in_status = reader.read(status_text.iter().flat_map(|text| text.lines()));
    let status =
        status_text.as_deref().and_then(|text| status_words::decision_status(text, &in_status));
    let has_outcome = ["decision", "decision outcome"]
        .iter()
        .any(|heading| outline.sections_called(heading).next().is_some());
    let is_sure = status.as_ref().is_some_and(|status| status.is_sure);
    let has_both = status_text.is_some() && has_decision;
    let has_number = stem.contains(char::is_numeric);
    if siblings.are_numbered && !has_number && !is_sure && !has_outcome && !has_both {
        parsed.leave_out(path, "it has no number, no clear status and no decision");
        return Ok(None);
    }

    let mut record = match name_prefix {
        NamePrefix::Number(number) => {
            let mut record = SourceRecord::new(path, path, &format!("ADR-{number:03}"), Kind::Adr);
            record.number = Some(number);
            record.names.push(number.to_string());
            record
        }
        _ => SourceRecord::new(path, path, stem, Kind::Adr),
    };
    record.names.push(stem.to_lowercase());
    record.title = title(fields.text(&["title"]), &outline, rest);
    for source in [&mut fields, &mut in_text] {
        let date = source.time(DATE, &mut record, &mut parsed.warnings);
        record.created_at = record.created_at.or(date);
        let decided = source.time(DECIDED, &mut record, &mut parsed.warnings);
        record.decided_at = record.decided_at.or(decided);
        let author = source.text(AUTHOR).map(|author| without_markup(&author));
        record.author = record.author.take().or(author);
        record.deciders.extend(people(&source.text(DECIDERS).unwrap_or_default()));
    }
    record.tags = fields.texts(TAGS);
    // In a line of text, both spaces and commas separate tags.
    record.tags.extend(
        in_text.texts(TAGS).iter().flat_map(|tags| tags.split_whitespace()).map(String::from),
    );
    if let NamePrefix::Date(date) = name_prefix {
        record.decided_at = record.decided_at.or(record.created_at.replace(date));
    }
    // As in "Accepted on 4 March 2021".
    let in_status_line = || time_in(status_text.as_deref()?.lines().next()?.split('[').next()?);
    record.created_at = record
        .created_at
        .or(record.decided_at)
        .or_else(|| in_status_line().filter(|_| in_status.is_empty()));
    record.decided_at = record.decided_at.or_else(|| accepted_later(status_text.as_deref()?));

    // MADR's status is optional, and a record with an outcome has been decided.
    let default_status =
        if status_text.is_none() && has_decision { Status::Active } else { Status::Draft };
    record.status = status.as_ref().map_or(default_status.into(), |status_text| status_text.status);
    if let Some(word) = status_text.as_ref().or(unrecognised.as_ref()).filter(|_| status.is_none())
    {
        record.hold_as_unknown("status", word);
    }
    if !is_sure {
        parsed.guess(&record, status_text.as_deref().or(unrecognised.as_deref()));
        status_text.iter().for_each(|status_text| record.keep("status", status_text.as_str()));
    }
    let is_decided = record.status.status != Status::Draft;
    record.decided_at = record.decided_at.or(record.created_at).filter(|_| is_decided);

    let mut references = in_status;
    for key in REFERENCES {
        for source in [&mut fields, &mut in_text] {
            let line = source.text(&[key]).map(|to| format!("{} {to}", key.replace('_', " ")));
            references.extend(reader.read(line.as_deref()));
        }
    }
    // Outside the status, "superseded" with no "by" may as well be said of the other record.
    let is_superseded = record.status.status == Status::Superseded;
    let in_body = reader.read(statements);
    references.extend(in_body.into_iter().filter(|found| is_superseded || !found.lacks_direction));
    add_references(&mut record, references, &mut parsed.warnings);
    record.extras.extend(fields.0);
    record.body = body.clone();
    Ok(Some(record))
}

/// Returns a record's title without its leading number. The title comes from the front matter, or
/// else the first heading, or else the file's `name`.
fn title(in_header: Option<String>, outline: &Outline, name: &str) -> String {
    let is_heading =
        |line: &OutlineLine| line.role == LineRole::Heading || line.text.starts_with("#\u{a0}");
    let heading =
        outline.lines.iter().find(|line| is_heading(line) && !line.text.starts_with("##"));
    let heading = heading.map(|line| without_markup(line.text.trim_matches('#').trim()));
    let in_header = in_header.as_deref().map(without_markup);
    let Some(title) = in_header.or(heading.filter(|heading| !is_section_name(heading))) else {
        return name.replace(['-', '_'], " ").trim().to_owned();
    };
    let title = title.replace('\u{a0}', " ");
    let unmarked = title.trim_start_matches('[');
    let has_prefix = unmarked.get(..3).is_some_and(|start| start.eq_ignore_ascii_case("adr"));
    let numbered =
        if has_prefix { unmarked[3..].trim_start_matches(['-', ' ', '#']) } else { unmarked };
    let rest = numbered.trim_start_matches(|c: char| c.is_ascii_digit());
    let words = rest.trim_start_matches(['.', ':', '：', ']', '-', '–', '—', ' ']);
    // "2024 in review" and "3.5 is enough" start with numbers of their own.
    let is_set_apart =
        [". ", ":", "]", " -", " –", " —"].iter().any(|name_prefix| rest.starts_with(name_prefix));
    let is_numbered =
        rest.len() < numbered.len() && (has_prefix || is_set_apart || numbered.starts_with('0'));
    if is_numbered && !words.is_empty() { words.to_owned() } else { title }
}

/// Returns the date of the acceptance, if a status section lists that after an earlier status.
fn accepted_later(status_text: &str) -> Option<Time> {
    let is_acceptance = |line: &&str| {
        status_words::decision_status(line, &[])
            .is_some_and(|stated| stated.is_sure && stated.status.status == Status::Active)
    };
    time_in(status_text.lines().skip(1).find(is_acceptance)?)
}

/// Returns the lines of a record that define links, such as `[new]: 0007-queues.md`.
fn link_definitions(outline: &Outline) -> String {
    const MOST: usize = 100;
    let lines = outline.lines.iter().map(|line| line.text.as_str());
    let is_definition = |line: &&str| line.starts_with('[') && line.contains("]:");
    joined(lines.filter(is_definition).filter(|line| line.len() < 300).take(MOST), "\n\n")
}

/// Adds the references that a record states to it. A partial supersession retires nothing, so it
/// becomes a plain link, and a warning names it.
fn add_references(
    record: &mut SourceRecord,
    references: Vec<StatedReference>,
    warnings: &mut Vec<String>,
) {
    let mut seen = HashSet::new();
    for StatedReference { mut kind, target, is_partial, .. } in references {
        if is_partial {
            kind = ReferenceKind::Link(Relation::Informs);
        }
        if !seen.insert((kind, target.names.clone())) {
            continue;
        }
        if let Some(name) = target.names.first().filter(|_| is_partial) {
            warnings.push(format!(
                "{}: the supersession between it and {} is partial or unclear, so the two are only linked",
                record.place,
                quoted(name)
            ));
        }
        record.refer(kind, target.names);
    }
}
