//! An accepted text never changes in silence.

use crate::model::hint::step;
use crate::model::text::list;
use crate::model::{Artifact, Code, Error, Result, Situation};
use crate::plan::approval::Reviews;
use crate::plan::past::Past;
use crate::plan::verdicts::{has_text, is_accepted, is_amended, text_digest};

/// Makes the change show as an amendment. If approvals accepted the text, that must be meant.
pub fn guard(ledger: &dyn Past, old: &Artifact, new: &mut Artifact, amends: bool) -> Result<()> {
    let (id, before) = (old.id(), text_digest(old));
    if !is_accepted(old) || !is_accepted(new) || has_text(new, &before) {
        return Ok(());
    }
    if new.record().accepted_as.is_none() {
        new.set("accepted_as", before)?;
    }
    let approvers = Reviews::load(ledger, old)?.approvers_of_decision(old);
    if amends || approvers.is_empty() || !is_amended(new) {
        return Ok(());
    }
    let message = format!(
        "{id} was accepted with the approval of {}, so this change is an amendment",
        list(approvers)
    );
    let fix = step("update").on(id).flag("amend").with("message", "<why>");
    Err(Error::new(Code::InvalidTransition, message, fix)
        .with("id", id)
        .situation(Situation::Amendment))
}
