//! The ledger's commits, and what each says about itself.

use crate::git::{Commit, diff};
use crate::model::text::one_line;
use crate::model::{Event, Result};
use crate::plan::rules::FileChange;
use crate::plan::timeline::Revision;

/// None for a commit that forgeplan did not write.
pub fn event_of(commit: &Commit) -> Option<Event> {
    Event::parse(&commit.message())
}

pub struct Recorded<'s> {
    pub(super) commit: Commit<'s>,
    pub revision: Revision,
}

impl<'s> Recorded<'s> {
    pub(super) fn of(commit: Commit<'s>) -> Self {
        let revision = Revision {
            hash: commit.id().to_string(),
            time: commit.time(),
            author: one_line(&commit.author()),
            subject: one_line(commit.message().trim_start().lines().next().unwrap_or_default()),
            event: event_of(&commit),
        };
        Self { commit, revision }
    }

    pub fn changes(&self) -> Result<Vec<FileChange>> {
        diff::changes(&self.commit)
    }
}
