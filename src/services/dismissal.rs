//! Dismisses an objection, which lifts it without the objector's approval.

use super::threads::append;
use crate::model::Agent;
use crate::model::meta::APPROVAL;
use crate::model::text::list;
use crate::model::thread::{Comment, CommentKind};
use crate::operation::prelude::*;
use crate::plan::approval::objections;

/// Dismisses the objection of the person whom `name` means, by adding a comment to the thread.
/// Unless that person is the caller, the write is recorded as forced.
pub fn dismiss(
    edit: &mut LedgerEdit,
    id: &Id,
    name: &Agent,
    reason: &str,
) -> Result<Change<Comment>> {
    let objector = find_objector(edit, id, name)?;
    let thread = edit.ledger().thread(id)?;
    let objection =
        objections(&thread.verdicts()).into_iter().find(|comment| *comment.reviewer() == objector);
    let dismissal = Comment {
        number: Some(thread.entries().len() + 1),
        person: edit.person_behind(),
        dismisses: Some(objector.clone()),
        resolves: objection.and_then(|comment| comment.number),
        ..Comment::new(edit.who().name, edit.now(), CommentKind::Dismissed, reason)
    };
    append(edit, id, &dismissal)?;
    edit.tx.meta.require(APPROVAL);
    if !objector.is(dismissal.author.as_str()) || dismissal.person.is_some() {
        edit.tx.record_force();
    }
    Ok(Change::new(
        Action::Comment,
        format!("dismiss the objection of {objector} to {id}"),
        dismissal,
    ))
}

/// Returns the person with an open objection to `id` whom `name` means: an exact match, or else the
/// only loose one. In a ledger with keys, only the verdicts that the keys vouch for count.
fn find_objector(edit: &LedgerEdit, id: &Id, name: &Agent) -> Result<Agent> {
    let open_objections = objections(&edit.ledger().verdicts(id)?);
    let objectors = Vec::from_iter(open_objections.iter().map(Comment::reviewer));
    let exact = objectors.iter().find(|objector| name.is(objector.as_str()));
    let loose_matches =
        Vec::from_iter(objectors.iter().filter(|objector| name.means(objector.as_str())));
    let message = match (exact, &loose_matches[..]) {
        (Some(&objector), _) | (None, &[&objector]) => return Ok(objector.clone()),
        _ if objectors.is_empty() => format!("nobody objects to {id}"),
        _ => format!(
            "{name} does not match exactly one of those who object to {id}: {}",
            list(&objectors)
        ),
    };
    Err(Error::new(ErrorCode::NotFound, message, step("review").on(id)).with("id", id))
}
