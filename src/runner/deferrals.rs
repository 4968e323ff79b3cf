//! The tasks that are not worth another attempt yet. The workers of a clone share this.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::model::{CommitId, Id};
use crate::operation::context::Context;
use crate::sys::files::{age, remove_tree};

const FOLDER: &str = "deferred";

#[derive(Clone, Serialize, Deserialize)]
pub enum Deferral {
    /// The set-up or the check fails on this tip of the target, without the task's work.
    UntilTargetMoves { tip: CommitId, cause: String },
    /// Its command failed at once, as when a model is out of reach.
    For(Duration),
}

impl Deferral {
    /// Returns the pause after a task's `failures`, of which the last came within seconds.
    pub fn after_quick_failure(failures: u32) -> Self {
        const LONGEST: u64 = 30;
        Self::For(Duration::from_secs(3_u64.saturating_pow(failures).min(LONGEST)))
    }

    /// If it cannot be stored, the task is only tried again too soon.
    pub fn note(&self, cx: &Context, id: &Id) {
        let text = serde_json::to_vec(&(id, self)).unwrap_or_default();
        let _ = cx.repo().shared_state().write(&format!("{FOLDER}/{id}"), &text);
    }
}

/// Returns each deferral, apart from the pauses that are over.
pub fn read(cx: &Context) -> Vec<(Id, Deferral)> {
    let files = std::fs::read_dir(cx.repo().shared_state().path(FOLDER)).into_iter().flatten();
    let read_one =
        |file: std::fs::DirEntry| match serde_json::from_slice(&std::fs::read(file.path()).ok()?)
            .ok()?
        {
            (_, Deferral::For(pause)) if age(&file.path()).is_none_or(|age| age >= pause) => None,
            deferred => Some(deferred),
        };
    files.flatten().filter_map(read_one).collect()
}

pub fn forget_all(cx: &Context) {
    let _ = remove_tree(&cx.repo().shared_state().path(FOLDER));
}

/// Returns the tasks that wait because this tip of the target fails by itself, each with the cause.
pub fn failures_of_target(cx: &Context, target: CommitId) -> Vec<(Id, String)> {
    let failure = |(id, deferral)| match deferral {
        Deferral::UntilTargetMoves { tip, cause } if tip == target => Some((id, cause)),
        _ => None,
    };
    read(cx).into_iter().filter_map(failure).collect()
}
