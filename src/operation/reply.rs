//! The types in which a command returns its result, and the JSON form that the command line and MCP
//! share.

use serde::Serialize;
use serde_json::Value;

use super::context::{Caller, Context};
use crate::ledger::CollectedRemarks;
use crate::model::text::{count, is_control, sample};
use crate::model::{Error, ErrorCode, Hint, Id, Record, Result, Time};
use crate::plan::similar_titles::Similar;

/// What a command returns when it has run to its end: its outcome, and the next step.
pub struct Answer<T> {
    pub outcome: T,
    /// The step that usually comes next, as an exact command. Empty if there is none.
    pub next: Hint,
    /// The error code and message, if the command counts as failed although its outcome is still
    /// worth showing, as when a check finds a problem.
    pub failure: Option<(ErrorCode, String)>,
    /// The shape in which the JSON reply gives its warnings.
    pub warnings: WarningShape,
}

/// The shape of the warnings in a JSON reply. ForgePlan 0.31 used three, and programs rely on each.
pub enum WarningShape {
    /// A list of strings under `warnings`.
    Plain,
    /// A list of strings under `warnings`, repeated as objects under `hints`.
    Hinted,
    /// A list of objects under `warnings`, which starts with these similar titles.
    Similar(Vec<Similar>),
}

impl<T> Answer<T> {
    pub fn new(outcome: T, next: impl Into<Hint>) -> Self {
        Self { outcome, next: next.into(), failure: None, warnings: WarningShape::Plain }
    }

    /// Returns an answer with no next step.
    pub fn without_next_step(outcome: T) -> Self {
        Self::new(outcome, Hint::default())
    }

    /// Makes the JSON reply repeat its warnings under `hints`.
    pub fn with_warnings_as_hints(self) -> Self {
        Self { warnings: WarningShape::Hinted, ..self }
    }

    /// Marks the answer as a failure with this code and message, if `failed`. Its outcome is shown
    /// either way.
    pub fn failing_if(self, failed: bool, code: ErrorCode, message: impl Into<String>) -> Self {
        Self { failure: failed.then(|| (code, message.into())), ..self }
    }

    /// Converts the outcome, and keeps the rest of the answer.
    pub fn map<U>(self, convert: impl FnOnce(T) -> U) -> Answer<U> {
        Answer {
            outcome: convert(self.outcome),
            next: self.next,
            failure: self.failure,
            warnings: self.warnings,
        }
    }
}

/// An ID, serialized under each of the keys that ForgePlan 0.31 gave it.
#[derive(Serialize)]
pub struct IdKeys {
    pub id: Id,
    #[serde(flatten)]
    respelled: Option<LegacyIdKeys>,
}

/// The extra keys under which ForgePlan 0.31 repeated an ID.
#[derive(Serialize)]
struct LegacyIdKeys {
    id_canonical: String,
    id_display: Id,
}

impl IdKeys {
    /// Returns the ID with all its keys.
    pub fn new(id: &Id) -> Self {
        let id_canonical = id.to_string().to_lowercase();
        Self {
            id: id.clone(),
            respelled: Some(LegacyIdKeys { id_canonical, id_display: id.clone() }),
        }
    }

    /// Returns the ID for a row of a list. It has the extra keys only for an MCP caller, as in
    /// ForgePlan 0.31.
    pub fn for_list_row(id: &Id, caller: &Caller) -> Self {
        if caller.client.is_some() {
            Self::new(id)
        } else {
            Self { id: id.clone(), respelled: None }
        }
    }
}

/// All that a front end prints for a command: its answer or error, and the remarks collected while
/// it ran.
pub struct Reply<T> {
    pub result: Result<Answer<T>>,
    pub remarks: CollectedRemarks,
}

impl<T> Reply<T> {
    /// Ends a command: clears the progress display, and pairs `result` with the remarks collected
    /// in `cx`.
    pub fn new(cx: &Context, result: Result<Answer<T>>) -> Self {
        cx.store.progress.clear();
        Self { result, remarks: cx.remarks.take() }
    }

    /// Returns the code of the error or of the failed check, or `None` if the command succeeded.
    pub fn error_code(&self) -> Option<ErrorCode> {
        match &self.result {
            Ok(answer) => answer.failure.as_ref().map(|(code, _)| *code),
            Err(error) => Some(error.code),
        }
    }

    /// Returns the text of every warning, starting with those about similar titles.
    pub fn warnings(&self) -> impl Iterator<Item = &String> {
        let similar = match &self.result {
            Ok(Answer { warnings: WarningShape::Similar(similar), .. }) => &similar[..],
            _ => &[],
        };
        similar.iter().map(|similar| &similar.message).chain(&self.remarks.warnings)
    }
}

/// Returns the JSON reply of a command that ended in an error, with its warnings if it has any.
pub fn failure_json(error: &Error, warnings: &[String]) -> Value {
    let mut value = error.to_json();
    if !warnings.is_empty() {
        value["warnings"] = warnings.into();
    }
    value
}

impl<T: Serialize> Serialize for Reply<T> {
    /// Writes the outcome's own keys at the top level, beside the remarks, the warnings, the next
    /// step, and the error of a failed check. An error is written as `failure_json` gives it.
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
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
            Err(error) => return failure_json(error, texts).serialize(serializer),
        };
        let objects = texts
            .iter()
            .map(|message| serde_json::json!({ "level": "warning", "message": message }));
        let plain = || texts.iter().map(|text| text.as_str().into()).collect();
        let (warnings, hints) = match &answer.warnings {
            WarningShape::Plain => (plain(), None),
            WarningShape::Hinted => (plain(), Some(objects.collect())),
            WarningShape::Similar(similar) => (
                similar.iter().map(|title| serde_json::json!(title)).chain(objects).collect(),
                None,
            ),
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
        .serialize(serializer)
    }
}

/// Serializes `value` as JSON that is safe to print on a terminal. It escapes the C1 and
/// bidirectional control characters, which serde leaves as they are.
pub fn json(value: &impl Serialize) -> String {
    let text = serde_json::to_string(value)
        .unwrap_or_else(|error| Error::internal(error).to_json().to_string());
    if (text.is_ascii() && !text.contains('\x7f')) || !text.contains(is_control) {
        return text;
    }
    let escape = |c: char| if is_control(c) { format!("\\u{:04x}", c as u32) } else { c.into() };
    text.chars().map(escape).collect()
}

/// Marks the answer as a failure if some files of an output folder were left alone, because
/// forgeplan did not write them or someone edited them. The folder is then incomplete, though all
/// else in it was written.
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

/// When an artifact was created and decided, as the rows of a list give it.
#[derive(Serialize)]
pub struct Dates {
    pub created_at: Option<Time>,
    pub decided_at: Option<Time>,
}

impl Dates {
    pub fn from_record(record: &Record) -> Self {
        Self { created_at: record.created_at, decided_at: record.decided_at }
    }
}
