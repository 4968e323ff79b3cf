//! The kinds of change that each action is allowed to make.

use crate::model::{Action, MaybeKnown};

/// A kind of change to the ledger that only some actions may make.
#[derive(Clone, Copy, PartialEq)]
pub enum Power {
    /// Takes or renews a claim.
    Grant,
    Release,
    /// Ends a claim and says how the work ended, which only its holder may do.
    Conclude,
    /// Ends anyone's claim, since the work is merged.
    ConcludeForHolder,
    PassClaim,
    Comment,
    /// Changes the header's `work` key.
    MarkWork,
    Create,
    Edit,
    Delete,
    Finish,
    ChangeStatus,
    ChangeSettings,
    SetTemplate,
    RaiseFormat,
    /// Skips sequence numbers, as is needed after a rewind so that tokens go on growing.
    SkipSequence,
    /// Writes folders and files that only a newer forgeplan gives a meaning to.
    WriteUnknownPaths,
}

/// Returns the powers of an action. Besides these, any action may raise a counter, and remove a
/// claim that has lapsed.
pub fn for_action(action: &MaybeKnown<Action>) -> &'static [Power] {
    use Power::*;
    // An unknown action comes from a newer forgeplan. It may do only this much without a feature,
    // which would keep this release from judging it.
    let Some(action) = action.known() else { return &[Edit, Comment, WriteUnknownPaths] };
    match action {
        Action::Init | Action::Accept | Action::Settle | Action::Key => &[],
        Action::New => &[Create, Edit, Grant],
        Action::Claim | Action::Renew => &[Grant, Comment],
        Action::Release => &[Release, Comment],
        Action::Finish => &[Release, Conclude, Edit, Finish, MarkWork, Comment],
        Action::Submit | Action::Fail | Action::Hold => {
            &[Release, Conclude, Edit, MarkWork, Comment]
        }
        Action::Pass => &[PassClaim, Comment],
        Action::Merge => &[Release, ConcludeForHolder, Edit, Finish, MarkWork],
        Action::Comment => &[Comment, Edit, MarkWork],
        Action::Tag | Action::Untag | Action::Link | Action::Unlink => &[Edit],
        Action::Update => &[Edit, ChangeStatus, MarkWork, Comment],
        Action::Activate | Action::Deprecate | Action::Extend => {
            &[Edit, ChangeStatus, MarkWork, Comment]
        }
        Action::Supersede => &[Edit, ChangeStatus],
        Action::Delete => &[Delete, Edit, Comment],
        Action::Restore => &[Create, Edit, ChangeStatus],
        Action::Import => &[Create, Edit, Comment],
        Action::Reopen => &[Create, Edit, ChangeStatus, Comment],
        Action::Template => &[SetTemplate],
        Action::Join => &[Create, Edit, Comment, SkipSequence],
        Action::Recover => &[SkipSequence, RaiseFormat, ChangeSettings],
        Action::Unpack => &[WriteUnknownPaths],
        Action::Upgrade => &[RaiseFormat],
        Action::Config => &[ChangeSettings],
    }
}
