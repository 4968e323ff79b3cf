//! One commit, as the rules see it.

use super::powers::{self, Power};
use crate::model::{Event, Format, Id, Result, Time};
use crate::plan::ledger_view::LedgerView;

/// One file before and after a commit. None where it did not exist.
#[derive(Clone, Debug)]
pub struct FileChange {
    pub path: String,
    pub before: Option<Vec<u8>>,
    pub after: Option<Vec<u8>>,
}

pub struct ProposedCommit<'a> {
    pub event: &'a Event,
    pub time: Time,
    pub changes: &'a [FileChange],
    /// The ledger as it was before the commit.
    pub past: &'a dyn LedgerView,
}

macro_rules! require {
    ($condition:expr, $($fault:tt)+) => {
        if !$condition {
            return Err($crate::model::Error::invalid(format!($($fault)+)));
        }
    };
}

impl ProposedCommit<'_> {
    pub(super) fn format(&self) -> Format {
        self.past.meta().format
    }

    pub(super) fn may(&self, power: Power) -> bool {
        powers::of(&self.event.action).contains(&power)
    }

    /// The commit must say that it does this, to this ID. `verb` says what, for the fault.
    pub(super) fn declares(&self, power: Power, verb: &str, id: &Id) -> Result<()> {
        require!(self.may(power), "it {verb} {id}, but its action is `{}`", self.event.action);
        require!(
            self.event.ids.iter().any(|named| named.means(id)),
            "it {verb} {id}, which its trailers do not name"
        );
        Ok(())
    }
}
