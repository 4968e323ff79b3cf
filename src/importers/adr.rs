//! A folder of decision records: Nygard's and adr-tools', MADR's, and log4brains'.

use super::adr_facts::{
    AUTHOR, DATE, DECIDERS, STATUS, TAGS, facts_in, is_section_name, likely_status, people,
};
use super::fields::time_in;
use super::markdown::{self, stem};
use super::record::{ParsedSource, SourceFile, SourceRecord, Tie};
use super::status_words;
use crate::model::layout::is_markdown;
use crate::model::text::{joined, words};
use crate::model::{Kind, Relation, Result, Status};
use crate::plan::outline::{Line, Outline, Role};

/// The words before a reference, and what they make of it.
const TIES: [(&str, Tie); 12] = [
    ("superseded by", Tie::SupersededBy),
    ("superceded by", Tie::SupersededBy),
    ("replaced by", Tie::SupersededBy),
    ("supersedes", Tie::Link(Relation::Supersedes)),
    ("supercedes", Tie::Link(Relation::Supersedes)),
    ("replaces", Tie::Link(Relation::Supersedes)),
    ("amends", Tie::Link(Relation::Refines)),
    ("refines", Tie::Link(Relation::Refines)),
    ("extends", Tie::Link(Relation::Refines)),
    ("depends on", Tie::Link(Relation::BasedOn)),
    ("relates to", Tie::Link(Relation::Informs)),
    ("related to", Tie::Link(Relation::Informs)),
];

/// `folder` is where they are in our repository, if they are in it.
pub fn read(files: &[SourceFile], folder: Option<&str>) -> ParsedSource {
    let mut reading = ParsedSource::default();
    for file in files {
        let read = read_file(file, &mut reading);
        reading.add(&file.path, read);
    }
    for (record, folder) in reading.records.iter_mut().zip(folder.into_iter().cycle()) {
        record.origin = format!("/{folder}/{}", record.origin).replace("//", "/");
    }
    reading
}

/// What a file's name starts with.
enum Mark {
    Number(u32),
    Date(crate::model::Time),
    Nothing,
}

/// Also returns the rest of the name.
fn mark_of(stem: &str) -> (Mark, &str) {
    // A team may put its own name first, as in ENG-ADR-0003.
    let after_team = stem.split_once(['-', '_']).filter(|(team, rest)| {
        let is_adr = rest.get(..3).is_some_and(|start| start.eq_ignore_ascii_case("adr"));
        is_adr && team.chars().all(char::is_alphabetic)
    });
    if let Some(marked @ (Mark::Number(_), _)) = after_team.map(|(_, rest)| mark_of(rest)) {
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
        (Some(date), ..) => (Mark::Date(date), &name[10..]),
        (_, Some(date), _) => (Mark::Date(date), rest),
        (.., Ok(number @ ..100_000)) => (Mark::Number(number), rest),
        _ => (Mark::Nothing, stem),
    }
}

pub(super) fn read_file(
    file: &SourceFile,
    reading: &mut ParsedSource,
) -> Result<Option<SourceRecord>> {
    let path = &file.path;
    let stem = stem(&file.path);
    let (mark, rest) = mark_of(stem);
    let name = joined(
        words(&rest.to_lowercase()).filter(|word| !["adr", "madr", "xxxx", "nnnn"].contains(word)),
        " ",
    );
    let is_unmarked = matches!(mark, Mark::Nothing);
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
        reading.leave_out(path, reason);
        return Ok(None);
    }

    let (mut fields, body) = markdown::read(file)?;
    let outline = Outline::of(&body);
    let (mut in_text, statements) = facts_in(&outline);
    let said = fields.text(STATUS).or_else(|| in_text.text(STATUS));
    let has_decision = outline.sections(&["decision"]).any(|section| outline.is_filled(section));
    let unread = likely_status(&outline).filter(|_| said.is_none() && !has_decision);
    let is_numbered_here = matches!(mark, Mark::Number(_)) && !path.contains('/');
    if said.is_none() && !has_decision && !is_numbered_here {
        reading.leave_out(path, "it has no status and no decision");
        return Ok(None);
    }

    let mut record = match mark {
        Mark::Number(number) => {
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
        let date = source.time(DATE, &mut record, &mut reading.warnings);
        record.created_at = record.created_at.or(date);
        record.author = record.author.take().or(source.text(AUTHOR));
        record.deciders.extend(people(&source.text(DECIDERS).unwrap_or_default()));
    }
    record.tags = fields.texts(TAGS);
    // In a line of text, spaces part tags as commas do.
    record.tags.extend(
        in_text.texts(TAGS).iter().flat_map(|tags| tags.split_whitespace()).map(String::from),
    );
    if let Mark::Date(date) = mark {
        record.decided_at = record.created_at.replace(date);
    }

    let status = said.as_deref().and_then(status_words::of_decision);
    // MADR's status is optional, and a record with an outcome has been decided.
    let usual = if said.is_none() && has_decision { Status::Active } else { Status::Draft };
    record.status = status.as_ref().map_or(usual.into(), |said| said.status);
    if let Some(word) = said.as_ref().or(unread.as_ref()).filter(|_| status.is_none()) {
        record.hold_as_unknown("status", word);
    }
    if status.is_none_or(|said| !said.is_sure) {
        reading.guess(&record, said.as_deref().or(unread.as_deref()));
        said.iter().for_each(|said| record.keep("status", said.as_str()));
    }
    let is_decided = record.status.status != Status::Draft;
    record.decided_at = record.decided_at.or(record.created_at).filter(|_| is_decided);

    let mut in_header = Vec::from_iter(said);
    for key in ["supersedes", "superseded_by", "amends"] {
        in_header.extend(
            fields.text(&[key]).map(|targets| format!("{} {targets}", key.replace('_', " "))),
        );
    }
    for line in in_header.iter().flat_map(|text| text.lines()).chain(statements) {
        refer(&mut record, line);
    }
    record.extras.extend(fields.0);
    record.body = body.clone();
    Ok(Some(record))
}

/// Without the number that it may start with.
fn title(in_header: Option<String>, outline: &Outline, name: &str) -> String {
    let is_heading = |line: &Line| line.role == Role::Heading || line.text.starts_with("#\u{a0}");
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
    let is_set_apart = [". ", ":", "]", " -", " –", " —"].iter().any(|mark| rest.starts_with(mark));
    let is_numbered =
        rest.len() < numbered.len() && (has_prefix || is_set_apart || numbered.starts_with('0'));
    if is_numbered && !words.is_empty() { words.to_owned() } else { title }
}

/// Reads a line such as `Supersedes [3. Queues](0003-queues.md)` or `superseded by ADR-7`.
fn refer(record: &mut SourceRecord, line: &str) {
    let mut lower = line.to_lowercase().replace("superseded-by", "superseded by");
    if let Some((_, by)) =
        lower.split_once("superseded on ").and_then(|(_, rest)| rest.split_once(" by "))
    {
        lower = format!("superseded by {by}");
    }
    let before_links = lower.split('[').next().unwrap_or_default();
    let found = TIES
        .iter()
        .filter_map(|(phrase, tie)| Some((before_links.find(phrase)?, phrase.len(), *tie)));
    let Some((at, length, mut tie)) = found.min_by_key(|(at, ..)| *at) else { return };
    let rest = &lower[at + length..];
    if before_links.contains("part")
        || (tie == Tie::Link(Relation::Supersedes) && names_a_part(rest))
    {
        tie = Tie::Link(Relation::Informs);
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
            record.refer(tie, std::iter::once(file.to_owned()).chain(by_number));
        }
        return;
    }
    let is_filler = |word: &&str| ["", "adr", "and", "decision", "-"].contains(word);
    for word in rest.split([' ', ',', ':', '*', '`', '#', '[', ']']).filter(|word| !is_filler(word))
    {
        let file = stem(word.trim_end_matches(['.', ';', ')']));
        match mark_of(file).0 {
            Mark::Number(number) => record.refer(tie, [file.to_owned(), number.to_string()]),
            Mark::Date(_) if file.len() > 10 => record.refer(tie, [file.to_owned()]),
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
