//! Caches what one process has found out about the landing queue, in state files that the other
//! processes of this clone read.

use crate::git::ObjectId;
use crate::model::CommitId;
use crate::operation::context::Context;

/// A fact about a submitted commit that takes the network or a check to learn.
#[derive(Clone, Copy)]
pub enum QueueNote {
    /// No ref of the remote leads to the commit.
    Unpushed,
    /// The commit has failed the check without the unlanded work beneath it.
    NeedsItsBase,
}

impl QueueNote {
    fn file(self, commit: CommitId) -> String {
        match self {
            Self::Unpushed => format!("unpushed/{commit}"),
            Self::NeedsItsBase => format!("needs-its-base/{commit}"),
        }
    }

    pub fn is_noted(self, cx: &Context, commit: CommitId) -> bool {
        cx.store.release_state().path(&self.file(commit)).exists()
    }

    /// Records whether this fact is true of the commit. A failure to write is ignored, since the
    /// views then only know less.
    pub fn note(self, cx: &Context, commit: CommitId, is_true: bool) {
        let state = cx.store.release_state();
        let file = self.file(commit);
        let _ =
            if is_true { state.write(&file, b"") } else { std::fs::remove_file(state.path(&file)) };
    }
}

/// The state file with the ledger's tip at which a lander last found that nothing can land.
const LANDER_IDLE_AT: &str = "lander-idle-at";

/// Notes the ledger's tip at which nothing can land, or with None forgets it.
pub fn note_lander_idle(cx: &Context, ledger: Option<ObjectId>) {
    let tip = ledger.map(|tip| tip.to_string()).unwrap_or_default();
    if !is_lander_idle(cx, ledger) {
        let _ = cx.repo().shared_state().write(LANDER_IDLE_AT, tip.as_bytes());
    }
}

/// Whether a lander has looked at the ledger at exactly this tip, and found that nothing can land.
pub fn is_lander_idle(cx: &Context, ledger: Option<ObjectId>) -> bool {
    let noted = cx.repo().shared_state().read(LANDER_IDLE_AT);
    ledger.is_some_and(|tip| noted == Some(tip.to_string().into_bytes()))
}
