//! Collects what a reply has to say besides its result, such as warnings.

use std::cell::RefCell;

use serde::Serialize;

use crate::model::Time;

/// The collector of a running command's remarks.
#[derive(Default)]
pub struct Remarks(RefCell<CollectedRemarks>);

/// The remarks of one command.
#[derive(Clone, Debug, Default, Serialize)]
pub struct CollectedRemarks {
    /// Where a write went.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub scope: Option<LedgerScope>,
    #[serde(flatten)]
    pub mirror: Option<FromMirror>,
    #[serde(skip)]
    pub warnings: Vec<String>,
}

/// Whether a write went to a local or a shared ledger.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum LedgerScope {
    Local,
    Shared,
}

/// The remark that an answer came from the mirror, and may be old.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct FromMirror {
    from_mirror: bool,
    pub fetched_at: Option<Time>,
}

impl Remarks {
    /// Adds a warning, unless the same one is there already.
    pub fn warn(&self, warning: impl Into<String>) {
        let warning = warning.into();
        let warnings = &mut self.0.borrow_mut().warnings;
        if !warnings.contains(&warning) {
            warnings.push(warning);
        }
    }

    /// Records whether a write went to a local or a shared ledger.
    pub(super) fn wrote_to(&self, scope: LedgerScope) {
        self.0.borrow_mut().scope = Some(scope);
    }

    /// Records that the answer comes from the mirror, and when that was last fetched.
    pub(super) fn read_from_mirror(&self, fetched_at: Option<Time>) {
        self.0.borrow_mut().mirror = Some(FromMirror { from_mirror: true, fetched_at });
    }

    /// Returns the remark that an answer came from the mirror, if one did.
    pub fn mirror(&self) -> Option<FromMirror> {
        self.0.borrow().mirror
    }

    pub fn take_warnings(&self) -> Vec<String> {
        std::mem::take(&mut self.0.borrow_mut().warnings)
    }

    /// Returns all the remarks so far, and leaves none behind.
    pub fn take(&self) -> CollectedRemarks {
        self.0.take()
    }
}
