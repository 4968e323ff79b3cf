//! A commit as the rules see it: its event, its changed files, and the ledger before it.

use super::powers::{self, Power};
use crate::model::{Event, Format, Id, Result, Time};
use crate::plan::ledger_view::LedgerView;

/// One file's contents before and after a commit. They are None where the file does not exist.
#[derive(Clone, Debug)]
pub struct FileChange {
    pub path: String,
    pub before: Option<Vec<u8>>,
    pub after: Option<Vec<u8>>,
}

/// A ledger commit to be checked, either before it is published or later by `verify`.
pub struct ProposedCommit<'a> {
    pub event: &'a Event,
    pub time: Time,
    pub changes: &'a [FileChange],
    /// The ledger as it was before the commit.
    pub parent: &'a dyn LedgerView,
}

/// Returns early with a fault, formatted as by `format!`, unless the condition is true.
macro_rules! require {
    ($condition:expr, $($fault:tt)+) => {
        if !$condition {
            return Err($crate::model::Error::invalid(format!($($fault)+)));
        }
    };
}

impl ProposedCommit<'_> {
    /// Returns the format of the ledger before the commit, by which the commit is judged.
    pub(super) fn format(&self) -> Format {
        self.parent.meta().format
    }

    /// Whether the commit's action has this power.
    pub(super) fn may(&self, power: Power) -> bool {
        powers::for_action(&self.event.action).contains(&power)
    }

    /// Checks that the commit's action has this power, and that its trailers name `id`. `verb`
    /// describes the change in the fault.
    pub(super) fn check_declares(&self, power: Power, verb: &str, id: &Id) -> Result<()> {
        require!(self.may(power), "it {verb} {id}, but its action is `{}`", self.event.action);
        require!(
            self.event.ids.iter().any(|named| named.means(id)),
            "it {verb} {id}, which its trailers do not name"
        );
        Ok(())
    }
}
