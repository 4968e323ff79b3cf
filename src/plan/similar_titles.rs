//! Finds artifacts whose titles are nearly the same.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};

use super::ArtifactSummary;
use super::evidence::rounded;
use crate::model::text::{quoted, words};
use crate::model::{Artifact, Id, Kind, MaybeKnown, Record, Status};

/// The share of words in common from which two titles count as similar.
const THRESHOLD: f64 = 0.7;

/// Returns the distinct words of a lower-cased title, sorted. Short words are dropped as noise
/// unless they have a digit, since "Phase 1" is not "Phase 2". If no word is left, the whole title
/// is the one token.
fn tokens(title: &str) -> Vec<&str> {
    let matters = |word: &&str| word.len() >= 3 || word.contains(char::is_numeric);
    let mut tokens: Vec<&str> = words(title).filter(matters).collect();
    if tokens.is_empty() {
        tokens.push(title);
    }
    tokens.sort_unstable();
    tokens.dedup();
    tokens
}

/// Returns the Jaccard index of two sorted sets, or None if it is below the threshold.
fn similarity<T: Ord>(a: &[T], b: &[T]) -> Option<f64> {
    let shared = a.iter().filter(|token| b.binary_search(token).is_ok()).count();
    let index = shared as f64 / (a.len() + b.len() - shared) as f64;
    (index >= THRESHOLD).then(|| rounded(index))
}

/// An artifact whose title is close to a new one.
#[derive(Serialize)]
pub struct Similar {
    id: Id,
    title: String,
    similarity: f64,
    status: MaybeKnown<Status>,
    pub message: String,
}

/// The facts about an artifact that a warning of a similar title needs, as the index stores them.
#[derive(Serialize, Deserialize)]
pub struct TitleEntry {
    id: Id,
    title: String,
    status: MaybeKnown<Status>,
    /// Whether it is a task that is over. The same task may well come up again, so it gets no
    /// warning.
    may_recur: bool,
}

impl TitleEntry {
    pub fn new(artifact: &Artifact) -> Self {
        let record = artifact.record();
        let Record { id, title, status, .. } = record.clone();
        Self { id, title, status, may_recur: record.is(Kind::Task) && !record.blocks() }
    }
}

/// Returns up to three candidates whose titles are similar to this one, closest first.
pub fn closest_to(title: &str, candidates: Vec<TitleEntry>) -> Vec<Similar> {
    const MOST: usize = 3;
    let title = title.to_lowercase();
    let wanted = tokens(&title);
    let mut close = Vec::new();
    for TitleEntry { id, title, status, .. } in
        candidates.into_iter().filter(|other| !other.may_recur)
    {
        let other = title.to_lowercase();
        let Some(similarity) = similarity(&wanted, &tokens(&other)) else { continue };
        let message = format!("{id} ({status}) has nearly the same title: {}", quoted(&title));
        close.push(Similar { id, title, similarity, status, message });
    }
    close.sort_by(|a, b| b.similarity.total_cmp(&a.similarity));
    close.truncate(MOST);
    close
}

/// Finds each artifact whose title is similar to that of an earlier artifact of its kind. Returns
/// the earlier one, the later one and their similarity.
pub fn pairs<'a>(
    summaries: &[&'a ArtifactSummary],
) -> Vec<(&'a ArtifactSummary, &'a ArtifactSummary, f64)> {
    // Two sets this similar must share one of their rarest few tokens, so only those are indexed,
    // and most pairs are never compared.
    let titles: Vec<String> =
        summaries.iter().map(|summary| summary.record.title.to_lowercase()).collect();
    let sets: Vec<Vec<&str>> = titles.iter().map(|title| tokens(title)).collect();
    // For each token, how many titles have it, and a unique number that breaks ties.
    let mut frequencies: HashMap<&str, (usize, usize)> = HashMap::new();
    for token in sets.iter().flatten() {
        let number = frequencies.len();
        frequencies.entry(token).or_insert((0, number)).0 += 1;
    }
    let rarest_first = |set: &Vec<&str>| {
        let mut ranked: Vec<(usize, usize)> = set.iter().map(|token| frequencies[token]).collect();
        ranked.sort_unstable();
        ranked
    };
    let sets: Vec<_> = sets.iter().map(rarest_first).collect();

    let mut index: HashMap<_, Vec<usize>> = HashMap::new();
    let mut pairs = Vec::new();
    for (at, set) in sets.iter().enumerate() {
        let rarest =
            &set[..set.len() - (set.len() as f64 * THRESHOLD).floor().max(1.0) as usize + 1];
        let keys = rarest.iter().map(|token| (summaries[at].record.kind, token));
        let mut earlier = keys.clone().filter_map(|key| index.get(&key)).flatten();
        pairs.extend(earlier.find_map(|other| {
            Some((summaries[*other], summaries[at], similarity(set, &sets[*other])?))
        }));
        for key in keys {
            index.entry(key).or_default().push(at);
        }
    }
    pairs
}
