//! Records the tasks that are not worth another attempt yet, in state files that all the workers of
//! a clone share.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::model::{CommitId, Id};
use crate::operation::context::Context;
use crate::sys::files::{age, remove_tree};

const FOLDER: &str = "deferred";

/// The reason why workers skip a task for now, and for how long.
#[derive(Clone, Serialize, Deserialize)]
pub enum Deferral {
    /// The set-up or the check fails on this tip of the target, even without the task's work.
    UntilTargetMoves { tip: CommitId, cause: String },
    /// The task's command failed at once, as when a model is unreachable, so it waits this long.
    For(Duration),
}

impl Deferral {
    /// Returns the pause for a task that has failed `failures` times, the last time within seconds
    /// of starting. The pause triples with each failure, up to 30 seconds.
    pub fn after_quick_failure(failures: u32) -> Self {
        const LONGEST: u64 = 30;
        Self::For(Duration::from_secs(3_u64.saturating_pow(failures).min(LONGEST)))
    }

    /// Stores this deferral for the task. A failure is ignored, since the task is then only retried
    /// too soon.
    pub fn store(&self, cx: &Context, id: &Id) {
        let text = serde_json::to_vec(&(id, self)).unwrap_or_default();
        let _ = cx.repo().shared_state().write(&format!("{FOLDER}/{id}"), &text);
    }
}

/// Returns the stored deferrals, except timed pauses that are over.
pub fn read(cx: &Context) -> Vec<(Id, Deferral)> {
    let files = std::fs::read_dir(cx.repo().shared_state().path(FOLDER)).into_iter().flatten();
    let read_one = |file: std::fs::DirEntry| {
        let bytes = std::fs::read(file.path()).ok()?;
        match serde_json::from_slice(&bytes).ok()? {
            (_, Deferral::For(pause)) if age(&file.path()).is_none_or(|age| age >= pause) => None,
            deferred => Some(deferred),
        }
    };
    files.flatten().filter_map(read_one).collect()
}

/// Deletes all of this clone's deferrals.
pub fn forget_all(cx: &Context) {
    let _ = remove_tree(&cx.repo().shared_state().path(FOLDER));
}

/// Returns the tasks that are deferred because the target branch fails by itself at this tip, each
/// with the cause.
pub fn failures_of_target(cx: &Context, target: CommitId) -> Vec<(Id, String)> {
    let failure = |(id, deferral)| match deferral {
        Deferral::UntilTargetMoves { tip, cause } if tip == target => Some((id, cause)),
        _ => None,
    };
    read(cx).into_iter().filter_map(failure).collect()
}
