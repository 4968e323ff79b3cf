//! Reads a folder of architecture decision records in the styles of Nygard, adr-tools, MADR and
//! log4brains.

use super::adr_facts::{
    AUTHOR, DATE, DECIDERS, STATUS, TAGS, facts_in, is_section_name, likely_status, people,
};
use super::fields::time_in;
use super::markdown::{self, stem};
use super::record::{ParsedSource, ReferenceKind, SourceFile, SourceRecord};
use super::status_words;
use crate::model::layout::is_markdown;
use crate::model::text::{joined, words};
use crate::model::{Kind, Relation, Result, Status};
use crate::plan::outline::{LineRole, Outline, OutlineLine};

/// The phrases that introduce a reference to another record, and the kind of reference that each
/// means.
const REFERENCE_PHRASES: [(&str, ReferenceKind); 12] = [
    ("superseded by", ReferenceKind::SupersededBy),
    ("superceded by", ReferenceKind::SupersededBy),
    ("replaced by", ReferenceKind::SupersededBy),
    ("supersedes", ReferenceKind::Link(Relation::Supersedes)),
    ("supercedes", ReferenceKind::Link(Relation::Supersedes)),
    ("replaces", ReferenceKind::Link(Relation::Supersedes)),
    ("amends", ReferenceKind::Link(Relation::Refines)),
    ("refines", ReferenceKind::Link(Relation::Refines)),
    ("extends", ReferenceKind::Link(Relation::Refines)),
    ("depends on", ReferenceKind::Link(Relation::BasedOn)),
    ("relates to", ReferenceKind::Link(Relation::Informs)),
    ("related to", ReferenceKind::Link(Relation::Informs)),
];

/// Reads the decision records among `files`. If they lie in our own repository, `folder` is their
/// folder there, and becomes part of each record's origin.
pub fn read(files: &[SourceFile], folder: Option<&str>) -> ParsedSource {
    let mut parsed = ParsedSource::default();
    for file in files {
        let read = read_file(file, &mut parsed);
        parsed.add(&file.path, read);
    }
    for (record, folder) in parsed.records.iter_mut().zip(folder.into_iter().cycle()) {
        record.origin = format!("/{folder}/{}", record.origin).replace("//", "/");
    }
    parsed
}

/// The number or date that a record's file name starts with.
enum NamePrefix {
    Number(u32),
    Date(crate::model::Time),
    Nothing,
}

/// Splits a file's name into its leading number or date, and the rest.
fn split_prefix(stem: &str) -> (NamePrefix, &str) {
    // A team may put its own name first, as in ENG-ADR-0003.
    let after_team = stem.split_once(['-', '_']).filter(|(team, rest)| {
        let is_adr = rest.get(..3).is_some_and(|start| start.eq_ignore_ascii_case("adr"));
        is_adr && team.chars().all(char::is_alphabetic)
    });
    if let Some(marked @ (NamePrefix::Number(_), _)) =
        after_team.map(|(_, rest)| split_prefix(rest))
    {
        return marked;
    }
    let prefix = ["adr", "decision"]
        .iter()
        .find(|word| stem.get(..word.len()).is_some_and(|start| start.eq_ignore_ascii_case(word)));
    let name = stem[prefix.map_or(0, |word| word.len())..].trim_start_matches(['-', '_', ' ']);
    let (digits, rest) = name.split_at(name.bytes().take_while(u8::is_ascii_digit).count());
    let dashed = name.get(..10).filter(|_| digits.len() == 4).and_then(time_in);
    let packed = (digits.len() >= 8)
        .then(|| format!("{}-{}-{}", &digits[..4], &digits[4..6], &digits[6..8]));
    match (dashed, packed.as_deref().and_then(time_in), digits.parse()) {
        (Some(date), ..) => (NamePrefix::Date(date), &name[10..]),
        (_, Some(date), _) => (NamePrefix::Date(date), rest),
        (.., Ok(number @ ..100_000)) => (NamePrefix::Number(number), rest),
        _ => (NamePrefix::Nothing, stem),
    }
}

/// Reads one file as a decision record. Returns `None`, and notes the reason in `parsed`, if the
/// file is something else, such as a template or an index.
pub(super) fn read_file(
    file: &SourceFile,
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
        record.author = record.author.take().or(source.text(AUTHOR));
        record.deciders.extend(people(&source.text(DECIDERS).unwrap_or_default()));
    }
    record.tags = fields.texts(TAGS);
    // In a line of text, both spaces and commas separate tags.
    record.tags.extend(
        in_text.texts(TAGS).iter().flat_map(|tags| tags.split_whitespace()).map(String::from),
    );
    if let NamePrefix::Date(date) = name_prefix {
        record.decided_at = record.created_at.replace(date);
    }

    let status = status_text.as_deref().and_then(status_words::decision_status);
    // MADR's status is optional, and a record with an outcome has been decided.
    let default_status =
        if status_text.is_none() && has_decision { Status::Active } else { Status::Draft };
    record.status = status.as_ref().map_or(default_status.into(), |status_text| status_text.status);
    if let Some(word) = status_text.as_ref().or(unrecognised.as_ref()).filter(|_| status.is_none())
    {
        record.hold_as_unknown("status", word);
    }
    if status.is_none_or(|status_text| !status_text.is_sure) {
        parsed.guess(&record, status_text.as_deref().or(unrecognised.as_deref()));
        status_text.iter().for_each(|status_text| record.keep("status", status_text.as_str()));
    }
    let is_decided = record.status.status != Status::Draft;
    record.decided_at = record.decided_at.or(record.created_at).filter(|_| is_decided);

    let mut in_header = Vec::from_iter(status_text);
    for key in ["supersedes", "superseded_by", "amends"] {
        in_header.extend(
            fields.text(&[key]).map(|targets| format!("{} {targets}", key.replace('_', " "))),
        );
    }
    for line in in_header.iter().flat_map(|text| text.lines()).chain(statements) {
        add_references(&mut record, line);
    }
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
    let heading = heading.map(|line| line.text.trim_matches('#').trim().to_owned());
    let Some(title) = in_header.or(heading.filter(|heading| !is_section_name(heading))) else {
        return name.replace(['-', '_'], " ").trim().to_owned();
    };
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

/// Adds to `record` the references in a line such as `Supersedes [3. Queues](0003-queues.md)` or
/// `superseded by ADR-7`.
fn add_references(record: &mut SourceRecord, line: &str) {
    let mut lower = line.to_lowercase().replace("superseded-by", "superseded by");
    if let Some((_, by)) =
        lower.split_once("superseded on ").and_then(|(_, rest)| rest.split_once(" by "))
    {
        lower = format!("superseded by {by}");
    }
    let before_links = lower.split('[').next().unwrap_or_default();
    let found = REFERENCE_PHRASES
        .iter()
        .filter_map(|(phrase, kind)| Some((before_links.find(phrase)?, phrase.len(), *kind)));
    let Some((at, length, mut kind)) = found.min_by_key(|(at, ..)| *at) else { return };
    let rest = &lower[at + length..];
    if before_links.contains("part")
        || (kind == ReferenceKind::Link(Relation::Supersedes) && names_a_part(rest))
    {
        kind = ReferenceKind::Link(Relation::Informs);
    }
    let number = |text: &str| {
        words(text)
            .find_map(|word| word.trim_start_matches("adr").parse::<u32>().ok())
            .map(|n| n.to_string())
    };

    if rest.contains("](") {
        for (text, target) in rest.split('[').filter_map(|link| link.split_once("](")) {
            let file = stem(target.split([')', '#', ' ']).next().unwrap_or_default());
            let by_number = number(text).filter(|_| !target.contains("://"));
            record.refer(kind, std::iter::once(file.to_owned()).chain(by_number));
        }
        return;
    }
    let is_filler = |word: &&str| ["", "adr", "and", "decision", "-"].contains(word);
    for word in rest.split([' ', ',', ':', '*', '`', '#', '[', ']']).filter(|word| !is_filler(word))
    {
        let file = stem(word.trim_end_matches(['.', ';', ')']));
        match split_prefix(file).0 {
            NamePrefix::Number(number) => record.refer(kind, [file.to_owned(), number.to_string()]),
            NamePrefix::Date(_) if file.len() > 10 => record.refer(kind, [file.to_owned()]),
            _ => break,
        }
    }
}

/// Whether what follows "supersedes" is less than a whole record, as in "the retry rule of [1](…)".
fn names_a_part(text: &str) -> bool {
    let lead = text.split(|c: char| c == '[' || c.is_ascii_digit()).next().unwrap_or_default();
    let is_filler = |word: &str| {
        ["the", "adr", "adrs", "decision", "record", "in", "earlier", "previous"].contains(&word)
    };
    let remark = text
        .rsplit_once("](")
        .and_then(|(_, rest)| rest.split_once(')'))
        .map_or(text, |(_, remark)| remark);
    let is_limit = |word: &str| {
        ["only", "except", "rest", "part", "partly", "partially", "section"].contains(&word)
    };
    !words(lead).all(is_filler) || words(remark).any(is_limit)
}
