//! Which act a commit's changes amount to. A writer states it, and `verify` looks for it.

use super::{Trust, is_past_gate};
use crate::model::layout::{LedgerPath, META};
use crate::model::settings::Gates;
use crate::model::statement::{Act, Texts, Verdict};
use crate::model::thread::{Comment, CommentKind, Thread};
use crate::model::{Action, Artifact, Event, Id, Meta};
use crate::plan::rules::FileChange;
use crate::plan::text_digests::{has_text, text_digest};

impl Trust {
    pub fn act_of(&self, event: &Event, changes: &[FileChange]) -> Option<Act> {
        if !self.has_keys() {
            return None;
        }
        if let Some(commit) = event.accepts.clone() {
            return Some(Act::AcceptBreach { commit });
        }
        if let Some(gates) = new_gates(changes).filter(|gates| *gates != self.gates) {
            return Some(Act::SetGates(gates));
        }
        let texts: Texts =
            changes.iter().filter_map(|change| self.newly_accepted(change)).collect();
        let mut verdicts: Vec<Act> =
            changes.iter().flat_map(|change| self.verdicts_in(change)).collect();
        if event.action == Action::Comment && texts.is_empty() && verdicts.len() == 1 {
            return verdicts.pop();
        }
        let brings_approvals = verdicts.iter().any(Act::needs_signature);
        let goes_by_gate = matches!(
            event.action.known(),
            Some(Action::Activate | Action::Update | Action::Extend)
        );
        if texts.is_empty() && !brings_approvals {
            None
        } else if goes_by_gate && !event.forced && !brings_approvals {
            Some(Act::Activate(texts))
        } else {
            Some(Act::Force(texts))
        }
    }

    fn verdicts_in(&self, change: &FileChange) -> Vec<Act> {
        let Some(LedgerPath::Thread(id)) = LedgerPath::of(&change.path) else { return Vec::new() };
        let [before, after] =
            [&change.before, &change.after].map(|bytes| bytes.as_deref().unwrap_or_default());
        // To rewrite a thread is a breach of its own.
        let added = Thread::read(after.strip_prefix(before).unwrap_or_default());
        added.verdicts().into_iter().map(|said| self.act_in_thread(id.clone(), said)).collect()
    }

    fn act_in_thread(&self, id: Id, said: Comment) -> Act {
        let by = said.giver().clone();
        match said.dismissed().cloned() {
            Some(name) if name.is(by.as_str()) && !self.has_key_of(&name) => {
                Act::Withdraw { id, name }
            }
            Some(name) => Act::Dismiss { id, name },
            None => {
                let Comment { digest, commit, involvement, .. } = said;
                let verdict = Verdict { id, by, digest, commit, involvement };
                if said.kind == CommentKind::Approved {
                    Act::Approve(verdict)
                } else {
                    Act::RequestChanges(verdict)
                }
            }
        }
    }

    fn newly_accepted(&self, change: &FileChange) -> Option<(Id, String)> {
        let is_artifact = matches!(LedgerPath::of(&change.path), Some(LedgerPath::Artifact { .. }));
        let artifact =
            Artifact::parse(&change.path, change.after.as_ref().filter(|_| is_artifact)?).ok()?;
        let id = artifact.id();
        let said = artifact.record().accepted_as.clone();
        let is_new = self.accepted.get(id).is_none_or(|known| {
            !has_text(&artifact, known) && said.as_ref().is_some_and(|said| said != known)
        });
        (is_new && is_past_gate(artifact.record()))
            .then(|| (id.clone(), said.unwrap_or_else(|| text_digest(&artifact))))
    }
}

fn new_gates(changes: &[FileChange]) -> Option<Gates> {
    let change = changes.iter().find(|change| change.path == META)?;
    let gates =
        |bytes: &Option<Vec<u8>>| Some(Meta::parse(bytes.as_ref()?).ok()?.settings().gates());
    // To put back a broken file changes no gate, whatever its last good version says.
    let before = gates(&change.before)?;
    gates(&change.after).filter(|after| *after != before)
}
