//! What an operation returns, and its one JSON form.

use serde::Serialize;
use serde_json::Value;

use super::context::{Caller, Context};
use crate::ledger::CollectedRemarks;
use crate::model::text::{count, is_control, sample};
use crate::model::{Error, ErrorCode, Hint, Id, Record, Result, Time};
use crate::plan::similar_titles::Similar;

pub struct Answer<T> {
    pub outcome: T,
    /// The step that usually comes next, as an exact command. Empty if there is none.
    pub next: Hint,
    /// A check that ran to its end and found something. The outcome is still worth showing.
    pub failure: Option<(ErrorCode, String)>,
    pub warnings: Warnings,
}

/// ForgePlan 0.31 gave warnings three shapes, and programs rely on each.
pub enum Warnings {
    Plain,
    /// Also under `hints`.
    Hinted,
    /// As objects, these first.
    Similar(Vec<Similar>),
}

impl<T> Answer<T> {
    pub fn new(outcome: T, next: impl Into<Hint>) -> Self {
        Self { outcome, next: next.into(), failure: None, warnings: Warnings::Plain }
    }

    /// For when nothing useful follows.
    pub fn last(outcome: T) -> Self {
        Self::new(outcome, Hint::default())
    }

    pub fn hinted(self) -> Self {
        Self { warnings: Warnings::Hinted, ..self }
    }

    pub fn failing_if(self, failed: bool, code: ErrorCode, message: impl Into<String>) -> Self {
        Self { failure: failed.then(|| (code, message.into())), ..self }
    }

    pub fn map<U>(self, change: impl FnOnce(T) -> U) -> Answer<U> {
        Answer {
            outcome: change(self.outcome),
            next: self.next,
            failure: self.failure,
            warnings: self.warnings,
        }
    }
}

/// An ID under each of the keys that ForgePlan 0.31 gave it.
#[derive(Serialize)]
pub struct Names {
    pub id: Id,
    #[serde(flatten)]
    respelled: Option<Respelled>,
}

#[derive(Serialize)]
struct Respelled {
    id_canonical: String,
    id_display: Id,
}

impl Names {
    pub fn of(id: &Id) -> Self {
        let id_canonical = id.to_string().to_lowercase();
        Self { id: id.clone(), respelled: Some(Respelled { id_canonical, id_display: id.clone() }) }
    }

    /// Only its tools gave the other keys in a list.
    pub fn in_list(id: &Id, caller: &Caller) -> Self {
        if caller.client.is_some() {
            Self::of(id)
        } else {
            Self { id: id.clone(), respelled: None }
        }
    }
}

pub struct Reply<T> {
    pub result: Result<Answer<T>>,
    pub remarks: CollectedRemarks,
}

impl<T> Reply<T> {
    pub fn of(cx: &Context, result: Result<Answer<T>>) -> Self {
        cx.store.progress.clear();
        Self { result, remarks: cx.remarks.take() }
    }

    pub fn error_code(&self) -> Option<ErrorCode> {
        self.result
            .as_ref()
            .map_or_else(|error| Some(error.code), |answer| answer.failure.as_ref().map(|f| f.0))
    }

    /// Every warning, in words.
    pub fn warnings(&self) -> impl Iterator<Item = &String> {
        let similar = match &self.result {
            Ok(Answer { warnings: Warnings::Similar(similar), .. }) => &similar[..],
            _ => &[],
        };
        similar.iter().map(|similar| &similar.message).chain(&self.remarks.warnings)
    }
}

pub fn failure_json(error: &Error, warnings: &[String]) -> Value {
    let mut value = error.to_json();
    if !warnings.is_empty() {
        value["warnings"] = warnings.into();
    }
    value
}

impl<T: Serialize> Serialize for Reply<T> {
    fn serialize<S: serde::Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        #[derive(Serialize)]
        struct Envelope<'a, T> {
            #[serde(skip_serializing_if = "Option::is_none")]
            error: Option<ErrorCode>,
            #[serde(skip_serializing_if = "Option::is_none")]
            message: Option<&'a String>,
            #[serde(flatten)]
            outcome: &'a T,
            #[serde(flatten)]
            remarks: &'a CollectedRemarks,
            warnings: Vec<Value>,
            #[serde(skip_serializing_if = "Option::is_none")]
            hints: Option<Vec<Value>>,
            _next_action: &'a Hint,
        }
        let remarks = &self.remarks;
        let texts = &self.remarks.warnings;
        let answer = match &self.result {
            Ok(answer) => answer,
            Err(error) => return failure_json(error, texts).serialize(to),
        };
        let objects = texts
            .iter()
            .map(|message| serde_json::json!({ "level": "warning", "message": message }));
        let plain = || texts.iter().map(|text| text.as_str().into()).collect();
        let (warnings, hints) = match &answer.warnings {
            Warnings::Plain => (plain(), None),
            Warnings::Hinted => (plain(), Some(objects.collect())),
            Warnings::Similar(similar) => {
                (similar.iter().map(|s| serde_json::json!(s)).chain(objects).collect(), None)
            }
        };
        let (error, message) =
            answer.failure.as_ref().map(|(code, message)| (*code, message)).unzip();
        Envelope {
            error,
            message,
            outcome: &answer.outcome,
            remarks,
            warnings,
            hints,
            _next_action: &answer.next,
        }
        .serialize(to)
    }
}

/// JSON that is safe to print: serde leaves the C1 and bidirectional controls as they are.
pub fn json(value: &impl Serialize) -> String {
    let text = serde_json::to_string(value)
        .unwrap_or_else(|error| Error::internal(error).to_json().to_string());
    if (text.is_ascii() && !text.contains('\x7f')) || !text.contains(is_control) {
        return text;
    }
    let escape = |c: char| if is_control(c) { format!("\\u{:04x}", c as u32) } else { c.into() };
    text.chars().map(escape).collect()
}

/// A folder that is not whole is a failure, though all else in it was written.
pub fn failing_if_left_alone<T>(answer: Answer<T>, left_alone: &[String]) -> Answer<T> {
    if left_alone.is_empty() {
        return answer;
    }
    let message = format!(
        "left {} alone that forgeplan did not write, or that someone edited: {}",
        count(left_alone.len(), "file"),
        sample(left_alone)
    );
    let next = "move those away and run this again, or name another folder with --output".into();
    Answer { next, ..answer }.failing_if(true, ErrorCode::CheckFailed, message)
}

#[derive(Serialize)]
pub struct Dates {
    pub created_at: Option<Time>,
    pub decided_at: Option<Time>,
}

impl Dates {
    pub fn of(record: &Record) -> Self {
        Self { created_at: record.created_at, decided_at: record.decided_at }
    }
}
