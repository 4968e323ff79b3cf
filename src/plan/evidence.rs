//! The structured fields of an evidence artifact, and what one piece of evidence is worth.

use serde::{Deserialize, Serialize};

use super::outline::{LineRole, Outline};
use crate::model::text::{quoted, words};

/// The highest score that expired evidence can have.
const EXPIRED: f64 = 0.1;
const VERDICTS: [&str; 3] = ["supports", "weakens", "refutes"];
const LEVELS: [&str; 8] = ["0", "1", "2", "3", "cl0", "cl1", "cl2", "cl3"];
const METHODS: [&str; 4] = ["test", "measurement", "benchmark", "audit"];

/// What evidence says of a decision. Its file has this under `verdict`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum EvidenceVerdict {
    Supports,
    Weakens,
    Refutes,
}

/// How the evidence was obtained. A measurement counts as a test.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
enum EvidenceMethod {
    Test,
    Benchmark,
    Audit,
}

/// The `key: value` lines in the body of an evidence artifact that determine its score.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct EvidenceFields {
    pub verdict: EvidenceVerdict,
    /// How close to the real thing it was measured, from 0 to 3.
    pub congruence_level: u8,
    method: EvidenceMethod,
}

impl EvidenceFields {
    /// Parses the fields of an evidence body, which gives None if it has no valid verdict. Also
    /// returns the faults that it found, each with its line in the body.
    pub fn read(outline: &Outline) -> (Option<Self>, Vec<Fault>) {
        let mut faults = Vec::new();
        let verdict = read_verdict(outline, &mut faults);
        let congruence_level = read_congruence_level(outline, &mut faults);
        let method = read_method(outline, &mut faults);
        (verdict.map(|verdict| Self { verdict, congruence_level, method }), faults)
    }

    /// Returns what the evidence is worth, from 0 to 1: the value of its verdict, less penalties
    /// for low congruence and for its method. Expired evidence is worth at most 0.1.
    pub fn score(self, expired: bool) -> f64 {
        let verdict = match self.verdict {
            EvidenceVerdict::Supports => 1.0,
            EvidenceVerdict::Weakens => 0.5,
            EvidenceVerdict::Refutes => 0.0,
        };
        let distance = match self.congruence_level {
            3 => 0.0,
            2 => 0.1,
            1 => 0.4,
            _ => 0.9,
        };
        let method = match self.method {
            EvidenceMethod::Test => 0.0,
            EvidenceMethod::Benchmark => 0.1,
            EvidenceMethod::Audit => 0.2,
        };
        let fresh = rounded(verdict - distance - method);
        if expired { fresh.min(EXPIRED) } else { fresh }
    }
}

/// The index of a line in the body, and a message that says what is wrong there.
type Fault = (usize, String);

/// Reads the `verdict` field. If the body has several, the least favourable counts.
fn read_verdict(outline: &Outline, faults: &mut Vec<Fault>) -> Option<EvidenceVerdict> {
    let mut verdicts = values(outline, &["verdict"]);
    verdicts.retain(|(_, word)| VERDICTS.contains(&word.as_str()));
    verdicts.sort_by_key(|(_, word)| VERDICTS.iter().position(|verdict| verdict == word));
    if let [(_, best), .., (line, worst)] = &verdicts[..]
        && best != worst
    {
        faults.push((*line, format!("it says both {best} and {worst}, and the lower counts")));
    }
    match verdicts.pop().or_else(|| field(outline, &["verdict"], &VERDICTS)) {
        Some((_, word)) if word == "supports" => Some(EvidenceVerdict::Supports),
        Some((_, word)) if word == "weakens" => Some(EvidenceVerdict::Weakens),
        Some((_, word)) if word == "refutes" => Some(EvidenceVerdict::Refutes),
        other => {
            let advice = "needs `verdict: supports`, `weakens` or `refutes` to count";
            faults.push(match other {
                Some((line, word)) => {
                    (line, format!("{} is not a verdict; it {advice}", quoted(&word)))
                }
                None => (0, format!("it {advice}")),
            });
            None
        }
    }
}

/// Reads the `congruence_level` field, and caps it by the `source_tier`. It is 3 if it is missing,
/// and 0 if it is invalid.
fn read_congruence_level(outline: &Outline, faults: &mut Vec<Fault>) -> u8 {
    let level = match field(outline, &["congruence_level"], &LEVELS) {
        Some((line, word)) => match word.trim_start_matches("cl").parse::<u8>() {
            Ok(level @ 0..=3) => level,
            _ => {
                let message = format!("congruence_level {} counts as 0; use 0 to 3", quoted(&word));
                faults.push((line, message));
                0
            }
        },
        // An unclosed comment may be hiding a low level.
        None if outline.has_unclosed_comment => 0,
        None => 3,
    };
    let (_, tier) = field(outline, &["source_tier"], &["t1", "t2", "t3"]).unwrap_or_default();
    let cap = match tier.as_str() {
        "t2" => 2,
        "t3" => 1,
        _ => 3,
    };
    level.min(cap)
}

/// Reads the `evidence_type` or `type` field. Any value but `benchmark` and `audit` is a test.
fn read_method(outline: &Outline, faults: &mut Vec<Fault>) -> EvidenceMethod {
    if let Some((line, word)) = field(outline, &["evidence_type"], &METHODS)
        && !METHODS.contains(&word.as_str())
    {
        let methods = METHODS.join(", ");
        let message =
            format!("evidence_type {} counts as test; use one of {methods}", quoted(&word));
        faults.push((line, message));
    }
    let (_, word) = field(outline, &["evidence_type", "type"], &METHODS).unwrap_or_default();
    match word.as_str() {
        "benchmark" => EvidenceMethod::Benchmark,
        "audit" => EvidenceMethod::Audit,
        _ => EvidenceMethod::Test,
    }
}

/// Clamps a score to between 0 and 1, and rounds it to hundredths, so that 1 − 0.1 − 0.2 prints as
/// 0.7.
pub fn rounded(score: f64) -> f64 {
    (score * 100.0).round().clamp(0.0, 100.0).abs() / 100.0
}

/// Returns the line and value of a field with one of these keys. It prefers the first value that is
/// `valid`, since prose may use the same key, and otherwise takes the first.
fn field(outline: &Outline, keys: &[&str], valid: &[&str]) -> Option<(usize, String)> {
    values(outline, keys).into_iter().min_by_key(|(_, word)| !valid.contains(&word.as_str()))
}

/// Returns the line index and the value's first word, in lower case, for each `key: value` line
/// with one of these keys. The line may be a list item, and the key may be in bold.
fn values(outline: &Outline, keys: &[&str]) -> Vec<(usize, String)> {
    let lines = outline
        .lines
        .iter()
        .filter(|line| matches!(line.role, LineRole::Prose | LineRole::InnerHeader));
    let found = lines.filter_map(|line| {
        let (key, value) = line.text.split_once(':')?;
        let key = key.trim_matches(['-', '*', '`', ' ']).to_lowercase().replace([' ', '-'], "_");
        let word = words(value).next().filter(|_| keys.contains(&key.as_str()))?;
        Some((line.index, word.to_lowercase()))
    });
    found.collect()
}
