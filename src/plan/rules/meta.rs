//! The rules for a change to `ledger.yaml`.

use super::powers::Power;
use super::proposed_commit::{FileChange, ProposedCommit};
use crate::model::settings::Setting;
use crate::model::{Error, Format, Meta, Result};

/// Checks a change to `ledger.yaml`, and returns its new contents. No counter, format or feature
/// may go back, and only certain actions may raise the format or change a setting.
pub fn check(commit: &ProposedCommit, change: &FileChange) -> Result<Meta> {
    let bytes = change.after.as_ref().ok_or_else(|| Error::invalid("it deletes ledger.yaml"))?;
    let after = Meta::parse(bytes).map_err(|fault| fault.within(&change.path))?;
    let before = commit.parent.meta();
    let mut raised = after.clone();
    raised.reserve_all(before);
    require!(raised == after, "it lowers a counter, so an ID could be reused");
    // A ledger's first commit chooses its format.
    if commit.parent.sequence()? == 0 {
        return Ok(after);
    }

    let action = &commit.event.action;
    require!(after.format >= before.format, "it lowers the format");
    require!(
        after.format == before.format || commit.may(Power::RaiseFormat),
        "it raises the format, but its action is `{action}`"
    );
    if before.format == Format::Two {
        require!(after.has_features_of(before), "it drops a feature");
        for setting in Setting::ALL {
            let is_same = after.settings().value(*setting) == before.settings().value(*setting);
            require!(
                is_same || commit.may(Power::ChangeSettings),
                "it changes {setting}, but its action is `{action}`"
            );
        }
    }
    Ok(after)
}
