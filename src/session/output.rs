//! The answer of a command that fills a folder.

use super::Answer;
use crate::model::Code;
use crate::model::text::{count, sample};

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
    Answer { next, ..answer }.failing_if(true, Code::CheckFailed, message)
}
