//! Makes sure that an accepted text never changes unnoticed, whether it is in force or retired.

use crate::model::hint::step;
use crate::model::text::list;
use crate::model::{Artifact, Error, ErrorCode, ErrorKind, Result};
use crate::plan::approval::approvers_of_decision;
use crate::plan::ledger_view::LedgerView;
use crate::plan::text_digests::{has_text, is_altered, text_digest, was_accepted};

/// What a write means to do to an accepted text.
#[derive(Clone, Copy, PartialEq)]
pub enum Intent {
    Nothing,
    Amends,
    Renews,
}

/// Checks a write that may change an accepted text. It keeps the accepted digest in `new`, so that
/// the change shows as an amendment. It fails if approvals accepted the text, unless `intent` is to
/// amend it or the change restores it.
pub fn guard(
    ledger: &dyn LedgerView,
    old: &Artifact,
    new: &mut Artifact,
    intent: Intent,
) -> Result<()> {
    let id = old.id();
    let before = text_digest(old);
    // Retiring, restoring and renewing add or drop a section of their own.
    let adds_reason = old.record().status != new.record().status || intent == Intent::Renews;
    let has_reason_only = has_text(new, &before) || has_text(old, &text_digest(new));
    let is_accepted_anew = old.record().decided_at != new.record().decided_at
        || (new.record().accepted_as.is_some()
            && old.record().accepted_as != new.record().accepted_as);
    if !was_accepted(old)
        || text_digest(new) == before
        || (adds_reason && has_reason_only)
        || is_accepted_anew
    {
        return Ok(());
    }
    if new.record().accepted_as.is_none() {
        new.set("accepted_as", before)?;
    }
    let approvers = approvers_of_decision(ledger, old)?;
    let restores_accepted_text = is_altered(old) && !is_altered(new);
    if intent == Intent::Amends || approvers.is_empty() || restores_accepted_text {
        return Ok(());
    }
    let message = format!(
        "{id} was accepted with the approval of {}, so this change is an amendment",
        list(approvers)
    );
    let fix = step("update").on(id).flag("amend").with("message", "<why>");
    Err(Error::new(ErrorCode::InvalidTransition, message, fix)
        .with("id", id)
        .kind(ErrorKind::Amendment))
}
