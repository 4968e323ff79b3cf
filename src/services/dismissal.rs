//! Lifts an objection in another way than by its giver's approval.

use super::threads::append;
use crate::model::Agent;
use crate::model::meta::APPROVAL;
use crate::model::text::list;
use crate::model::thread::{Comment, CommentKind};
use crate::operation::prelude::*;
use crate::plan::approval::objections;

/// Lifts the objection of the person whom `name` means. Unless that is the caller, it is recorded as force.
pub fn dismiss(w: &mut LedgerEdit, id: &Id, name: &Agent, reason: &str) -> Result<Change<Comment>> {
    let objector = objector(w, id, name)?;
    let thread = w.ledger().thread(id)?;
    let objection =
        objections(&thread.verdicts()).into_iter().find(|said| *said.giver() == objector);
    let entry = Comment {
        number: Some(thread.entries().len() + 1),
        person: w.person_behind(),
        dismisses: Some(objector.clone()),
        resolves: objection.and_then(|said| said.number),
        ..Comment::new(w.who().name, w.now(), CommentKind::Dismissed, reason)
    };
    append(w, id, &entry)?;
    w.tx.meta.require(APPROVAL);
    if !objector.is(entry.author.as_str()) || entry.person.is_some() {
        w.tx.record_force();
    }
    Ok(Change::new(Action::Comment, format!("dismiss the objection of {objector} to {id}"), entry))
}

fn objector(w: &LedgerEdit, id: &Id, name: &Agent) -> Result<Agent> {
    let standing = objections(&w.ledger().verdicts(id)?);
    let objectors = Vec::from_iter(standing.iter().map(Comment::giver));
    let exact = objectors.iter().find(|objector| name.is(objector.as_str()));
    let meant = Vec::from_iter(objectors.iter().filter(|objector| name.means(objector.as_str())));
    let message = match (exact, &meant[..]) {
        (Some(&objector), _) | (None, &[&objector]) => return Ok(objector.clone()),
        _ if objectors.is_empty() => format!("nobody objects to {id}"),
        _ => format!("{name} is not exactly one of those who object to {id}: {}", list(&objectors)),
    };
    Err(Error::new(ErrorCode::NotFound, message, step("review").on(id)).with("id", id))
}
