//! What a decision returns.

use crate::model::{Action, Claim};

/// The result of a decision: it names what the transaction did, and has the caller's answer. A
/// write cannot be made without one.
#[must_use]
pub struct Change<T> {
    pub(super) action: Action,
    /// The subject of the commit.
    pub(super) subject: String,
    /// The claims that the commit grants.
    pub(super) grants: Vec<Claim>,
    /// What the caller is told, if this decision is the one that counts.
    pub(super) answer: T,
}

impl<T> Change<T> {
    pub fn action(&self) -> Action {
        self.action
    }

    pub fn new(action: Action, subject: impl Into<String>, answer: T) -> Self {
        Self::granting(action, subject, Vec::new(), answer)
    }

    /// Creates the result of a decision that found nothing to do.
    pub fn nothing(answer: T) -> Self {
        Self::new(Action::Update, "", answer)
    }

    /// Creates the result of a decision that grants claims. This is the only way to put a live
    /// claim in the ledger. So the write path knows every claim that it grants, and checks that
    /// each is still live before the caller is told.
    pub fn granting(
        action: Action,
        subject: impl Into<String>,
        grants: Vec<Claim>,
        answer: T,
    ) -> Self {
        Self { action, subject: subject.into(), grants, answer }
    }

    /// Converts the answer, and keeps the rest.
    pub fn map<U>(self, convert: impl FnOnce(T) -> U) -> Change<U> {
        let Self { action, subject, grants, answer } = self;
        Change { action, subject, grants, answer: convert(answer) }
    }
}
