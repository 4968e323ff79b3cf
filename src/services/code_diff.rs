//! Shows submitted code to a reviewer: a whole submission, or what has changed since an earlier one.

use std::fmt;

use crate::git::{history, patch};
use crate::model::text::printable;
use crate::model::work::Delivery;
use crate::operation::prelude::*;
use crate::runner::remote;

/// A diff of submitted code.
#[derive(Serialize)]
pub struct CodeDiff {
    /// The commit that was submitted earlier, or None if the diff is of the whole submission.
    pub since: Option<CommitId>,
    pub commit: CommitId,
    pub diff: String,
}

/// Returns the diff of the submission `new`: whole, or against the earlier submission `old`. The
/// commits are fetched if this clone lacks them.
pub fn between(cx: &Context, old: Option<&Delivery>, new: &Delivery) -> Result<CodeDiff> {
    let repo = cx.repo();
    let missing = || {
        let fix = prose(format!("have {} push it", new.by));
        Error::new(
            ErrorCode::NotFound,
            "neither this clone nor the remote has the submitted commit",
            fix,
        )
    };
    let commit = remote::obtain(cx, new)?.ok_or_else(missing)?;
    let base_of = |work: &Delivery| {
        work.base.filter(|base| history::has(repo, *base) && Some(*base) != work.commit)
    };
    let since = old.map(|old| remote::obtain(cx, old)).transpose()?.flatten();
    let diff = match (old, since) {
        (Some(old), Some(since)) if old.base == new.base => {
            patch::text(repo, Some(since), commit, &[])?
        }
        // The work has moved onto a newer target, whose own changes to other files are left out.
        (Some(old), Some(since)) => {
            let mut paths = patch::changed_paths(repo, base_of(old), since)?;
            paths.extend(patch::changed_paths(repo, base_of(new), commit)?);
            patch::text(repo, Some(since), commit, &paths)?
        }
        (old, _) => {
            if old.is_some() {
                cx.warn("the code that was submitted earlier is gone, so this is the whole change");
            }
            patch::text(repo, base_of(new), commit, &[])?
        }
    };
    Ok(CodeDiff { since, commit, diff: printable(&diff) })
}

impl fmt::Display for CodeDiff {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self.since {
            Some(since) => {
                write!(f, "the code from commit {} to {}", since.short(), self.commit.short())
            }
            None => write!(f, "the code submitted as commit {}", self.commit.short()),
        }
    }
}
