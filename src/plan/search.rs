//! Ranked search over titles, tags and bodies.

use std::collections::{HashMap, HashSet};

use memchr::memmem::Finder;
use serde::{Deserialize, Serialize};
use unicode_normalization::UnicodeNormalization;

use super::outline::{Outline, mentions};
use crate::model::text::{folded, joined, shorten, words};
use crate::model::thread::{CommentKind, Thread};
use crate::model::{Artifact, Error, Id, Result};

const TITLE_WEIGHT: f64 = 3.0;
/// BM25's usual constants: how fast repeats stop counting, and how much length is held against a
/// text.
const SATURATION: f64 = 1.2;
const LENGTH_BIAS: f64 = 0.75;

/// The searchable text of one artifact, case-folded and without accents. Markdown comments are left
/// out, or every stub would match its template's guidance.
#[derive(Serialize, Deserialize)]
pub struct SearchDocument {
    pub id: Id,
    /// The ID that it was imported under, as `old_id_key` spells it.
    old_id: Option<String>,
    /// The ID, the title and the tags, in which a match weighs more than in the body.
    label: String,
    body: String,
}

impl SearchDocument {
    /// Extracts the searchable text of an artifact.
    pub fn new(artifact: &Artifact) -> Self {
        let record = artifact.record();
        let old_id = record.imported_id.as_deref().unwrap_or_default();
        let label =
            format!("{} {} {} {old_id}", record.id, record.title, joined(&record.tags, " "));
        let lines = Outline::parse(artifact.body()).lines;
        let lines = lines.iter().map(|line| &line.text).filter(|text| !text.is_empty());
        let body = joined(lines.chain(&record.author), "\n");
        Self {
            id: record.id.clone(),
            old_id: record.imported_id.as_deref().map(old_id_key),
            label: searchable(&label),
            body: searchable(&body),
        }
    }
}

/// The searchable text of one thread.
#[derive(Serialize, Deserialize)]
pub struct ThreadText {
    pub id: Id,
    text: String,
}

impl ThreadText {
    pub fn new(id: Id, thread: &Thread) -> Self {
        let texts = thread
            .entries()
            .flatten()
            .filter(|comment| comment.kind != CommentKind::Cost)
            .map(|comment| format!("{} {}", comment.author, comment.text));
        Self { id, text: searchable(&joined(texts, "\n")) }
    }
}

/// Appends each thread's text to the body of its artifact. A thread with no artifact, such as an
/// outside ticket's, becomes a document of its own.
pub fn with_threads(
    mut texts: Vec<SearchDocument>,
    threads: Vec<ThreadText>,
) -> Vec<SearchDocument> {
    let mut threads: HashMap<Id, String> =
        threads.into_iter().map(|thread| (thread.id, thread.text)).collect();
    for text in &mut texts {
        if let Some(comments) = threads.remove(&text.id) {
            text.body.extend(["\n", &comments]);
        }
    }
    let alone = threads.into_iter().map(|(id, body)| SearchDocument {
        label: folded(&id.to_string()),
        id,
        body,
        old_id: None,
    });
    texts.extend(alone);
    texts
}

/// Returns a text case-folded, and without accents and soft hyphens.
fn unaccented(text: &str) -> String {
    let folded = folded(text);
    if folded.is_ascii() {
        return folded;
    }
    folded.nfd().filter(|c| !matches!(c, '\u{300}'..='\u{36f}' | '\u{ad}')).nfc().collect()
}

/// Returns the form in which a text is searched: unaccented, and followed by the standard spelling
/// of each ID that it spells differently.
fn searchable(text: &str) -> String {
    let mut searchable = unaccented(text);
    let ids: Vec<String> = mentions(&searchable).map(|id| id.to_string().to_lowercase()).collect();
    for id in ids {
        if !searchable.contains(&id) {
            searchable += &format!(" {id}");
        }
    }
    searchable
}

/// Splits a query at white space, but joins a kind's prefix with a number after it, as in `ADR 3`.
fn with_ids_joined(query: &str) -> Vec<String> {
    let mut chunks: Vec<String> = Vec::new();
    for chunk in query.split_whitespace() {
        let number = chunk.trim_matches(|c: char| !c.is_alphanumeric());
        match chunks.last_mut() {
            Some(last) if matches!(format!("{last}-{number}").parse(), Ok(Id::Numbered(..))) => {
                *last += &format!("-{number}")
            }
            _ => chunks.push(chunk.into()),
        }
    }
    chunks
}

/// Returns the form in which IDs of other tools are compared, which is the same for `ADR-0007`,
/// `adr 7` and `ADR7`.
fn old_id_key(id: &str) -> String {
    let id = folded(id.trim());
    let prefix = id.trim_end_matches(|c: char| c.is_ascii_digit());
    let number = id[prefix.len()..].trim_start_matches('0');
    match prefix.trim_end_matches(['-', '_', ' ', '#']) {
        name if name.chars().all(char::is_alphabetic) => format!("{name}-{number}"),
        _ => id,
    }
}

/// A parsed search query.
pub struct Query {
    /// The IDs among the terms.
    ids: Vec<Id>,
    terms: Vec<Term>,
    /// The whole query, case-folded.
    text: String,
    /// The whole query as `old_id_key` spells it, since it may be an ID from another tool.
    whole: String,
}

/// One word or ID of a query.
struct Term {
    finder: Finder<'static>,
    /// Whether it must start a word. Not so in scripts that put no spaces between words.
    anchored: bool,
    /// Whether the term is an ID, so that PRD-100 must not match inside PRD-1000.
    is_id: bool,
}

impl Term {
    /// Counts the matches of this term in a text that is in searchable form.
    fn count(&self, text: &str) -> usize {
        let starts_word = |at: &usize| !text[..*at].ends_with(is_spaced_letter);
        let length = self.finder.needle().len();
        let has_more_digits =
            |at: &usize| text[at + length..].starts_with(|c: char| c.is_ascii_digit());
        self.finder
            .find_iter(text.as_bytes())
            .filter(|at| !(self.is_id && has_more_digits(at)))
            .filter(|at| !self.anchored || starts_word(at))
            .count()
    }
}

/// Whether a character is a letter or a digit of a script that puts spaces between words.
fn is_spaced_letter(c: char) -> bool {
    const THAI: char = '\u{e00}';
    c.is_alphanumeric() && c < THAI
}

impl Query {
    /// Splits a query into 1 to 64 distinct terms. An ID is one term, in its standard spelling.
    pub fn parse(query: &str) -> Result<Self> {
        let mut terms = Vec::new();
        let mut ids = Vec::new();
        for chunk in &with_ids_joined(&unaccented(query)) {
            let word = chunk.trim_matches(|c: char| !c.is_alphanumeric());
            let (letters, rest) =
                word.split_at(word.bytes().take_while(u8::is_ascii_alphabetic).count());
            match format!("{letters}-{}", rest.trim_start_matches(['-', '_'])).parse() {
                Ok(id @ Id::Numbered(..)) => {
                    terms.push(id.to_string().to_lowercase());
                    ids.push(id);
                }
                // Without their signs, `C++` and `C#` would be any word that starts with a c.
                _ if chunk.trim_end_matches(['+', '#']) == word && word.len() == 1 => {
                    terms.push(chunk.to_owned());
                }
                _ if words(chunk).next().is_none() => terms.push(chunk.to_owned()),
                _ => terms.extend(words(chunk).map(String::from)),
            }
        }
        terms.sort_unstable();
        terms.dedup();
        if !(1..=64).contains(&terms.len()) {
            return Err(Error::invalid("a query is 1 to 64 words"));
        }
        let term = |word: &String| Term {
            is_id: matches!(word.parse(), Ok(Id::Numbered(..))),
            finder: Finder::new(word).into_owned(),
            anchored: word.starts_with(is_spaced_letter),
        };
        Ok(Self {
            text: folded(query.trim()),
            whole: old_id_key(query),
            ids,
            terms: terms.iter().map(term).collect(),
        })
    }

    /// Returns the ID and score of each document that has any term, best first. Documents that the
    /// query names by ID come first, then those with more of the terms, and BM25 breaks ties.
    pub fn rank<'a>(&self, texts: &'a [SearchDocument]) -> Vec<(&'a Id, f64)> {
        let total = texts.len() as f64;
        let mean_length =
            texts.iter().map(|text| text.body.len() + 1).sum::<usize>() as f64 / total;
        let mut scores = vec![(0.0, 0.0); texts.len()];
        for term in &self.terms {
            let frequency = |text: &SearchDocument| {
                let length = 1.0 - LENGTH_BIAS + LENGTH_BIAS * text.body.len() as f64 / mean_length;
                TITLE_WEIGHT * term.count(&text.label) as f64
                    + term.count(&text.body) as f64 / length
            };
            let frequencies: Vec<f64> = texts.iter().map(frequency).collect();
            let matching = frequencies.iter().filter(|frequency| **frequency > 0.0).count() as f64;
            let rarity = (1.0 + (total - matching + 0.5) / (matching + 0.5)).ln();
            for ((score, found), frequency) in scores.iter_mut().zip(frequencies) {
                *score += rarity * frequency * (SATURATION + 1.0) / (frequency + SATURATION);
                *found += f64::from(frequency > 0.0) / self.terms.len() as f64;
            }
        }
        let had_this_id = |text: &&SearchDocument| text.old_id.as_ref() == Some(&self.whole);
        let renamed: Vec<&Id> = texts.iter().filter(had_this_id).map(|text| &text.id).collect();
        let mut hits: Vec<(&Id, (f64, f64))> =
            texts.iter().map(|text| &text.id).zip(scores).collect();
        // An old ID may be spelled so differently that none of its words match.
        hits.iter_mut().filter(|(id, _)| renamed.contains(id)).for_each(|(_, (score, found))| {
            (*score, *found) = (score.max(1.0), 1.0);
        });
        hits.retain(|(_, (score, _))| *score > 0.0);
        // The parts of an old ID, such as `bd` and `7`, would match nearly every imported record.
        if !renamed.is_empty() && self.ids.is_empty() {
            let citing = texts.iter().filter(|text| text.body.contains(&self.text));
            let wanted: HashSet<&Id> =
                citing.map(|text| &text.id).chain(renamed.iter().copied()).collect();
            hits.retain(|(id, _)| wanted.contains(id));
        }
        let is_named = |id: &Id| (renamed.contains(&id), self.ids.contains(id));
        hits.sort_by(|(a, (a_score, a_found)), (b, (b_score, b_found))| {
            let named = is_named(b).cmp(&is_named(a));
            named.then(b_found.total_cmp(a_found)).then(b_score.total_cmp(a_score)).then(a.cmp(b))
        });
        // No score is above the one before it, so a caller that sorts by score keeps the order.
        let mut ceiling = f64::INFINITY;
        let capped = |(id, (score, found)): (&'a Id, (f64, f64))| {
            ceiling = ceiling.min(score * found);
            (id, ceiling)
        };
        hits.into_iter().map(capped).collect()
    }

    /// Returns an excerpt of the body's line that has the most terms, with its line number in the
    /// file.
    pub fn best_line(&self, artifact: &Artifact) -> Option<(usize, String)> {
        let lines = Outline::parse(artifact.body()).lines;
        let line = lines
            .iter()
            .rev()
            .max_by_key(|line| (self.terms_in(&line.text), line.has_content()))?;
        (self.terms_in(&line.text) > 0)
            .then(|| (artifact.document().body_line() + line.index, self.excerpt(&line.text)))
    }

    /// Returns an excerpt of the thread's line that has the most terms, after its author's name.
    pub fn best_comment(&self, thread: &Thread) -> Option<String> {
        let comments: Vec<_> = thread.entries().flatten().collect();
        let lines = comments
            .iter()
            .flat_map(|comment| comment.text.lines().map(move |line| (comment, line)));
        let (comment, line) = lines.max_by_key(|(_, line)| self.terms_in(line))?;
        (self.terms_in(line) > 0).then(|| format!("{}: {}", comment.author, self.excerpt(line)))
    }

    /// Counts how many of the query's terms a line has.
    fn terms_in(&self, line: &str) -> usize {
        let text = searchable(line);
        self.terms.iter().filter(|term| term.count(&text) > 0).count()
    }

    /// Shortens a long line so that its first match stays in view.
    fn excerpt(&self, line: &str) -> String {
        const WIDTH: usize = 160;
        let lower = unaccented(line);
        let first = self.terms.iter().filter_map(|term| term.finder.find(lower.as_bytes())).min();
        match lower[..first.unwrap_or(0)].chars().count() {
            before if before > WIDTH / 2 && line.chars().count() > WIDTH => {
                let rest: String = line.chars().skip(before - WIDTH / 4).collect();
                format!("…{}", shorten(&rest, WIDTH))
            }
            _ => shorten(line, WIDTH),
        }
    }
}
