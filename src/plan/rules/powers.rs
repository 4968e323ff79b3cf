//! What each action may change.

use crate::model::{Action, MaybeKnown};

#[derive(Clone, Copy, PartialEq)]
pub enum Power {
    Grant,
    Release,
    /// Ends a claim, which only its holder may.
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
    /// After a rewind the sequence jumps, so that tokens go on growing.
    SkipSequence,
    /// Folders and files that only a newer forgeplan gives a meaning to.
    WriteUnknownPaths,
}

/// Any action may also raise a counter, and clear away a claim that has lapsed.
pub fn of(action: &MaybeKnown<Action>) -> &'static [Power] {
    use Power::*;
    // A newer forgeplan's action, if it needs no feature, does nothing that we could not.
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
