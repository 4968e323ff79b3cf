//! Removes a comment from every view, as `comment --remove` does. The history keeps it.

use crate::model::layout;
use crate::model::meta::PEOPLE;
use crate::model::removed_words::without_words;
use crate::model::thread::{Comment, CommentKind};
use crate::operation::prelude::*;
use crate::plan::approval::objections;
use crate::services::threads::append;

/// Adds the entry that removes comment `number` from the thread of `id`, and returns that entry.
/// The comment must be the caller's own, unless the caller is an admin of a ledger with keys.
pub fn remove(
    edit: &mut LedgerEdit,
    id: &Id,
    number: usize,
    reason: &str,
) -> Result<Change<Comment>> {
    let thread = edit.ledger().thread(id)?;
    let not_found = || {
        Error::new(
            ErrorCode::NotFound,
            format!("the thread of {id} has no comment #{number} to remove"),
            step("get").on(id),
        )
    };
    let comment = thread
        .numbered()
        .find(|comment| comment.number == Some(number) && !comment.removed)
        .ok_or_else(not_found)?;
    if objections(&thread.verdicts()).contains(&comment) {
        let fix =
            prose(format!("first have {} approve, or: ", comment.reviewer())).step("review").on(id);
        let message =
            format!("#{number} is an objection that still stands, so it cannot be removed");
        return Err(Error::new(
            ErrorCode::InvalidTransition,
            message,
            fix.with("dismiss", comment.reviewer()).with("message", "<why>"),
        ));
    }
    if !comment.is_by(&edit.who().name) {
        if !edit.ledger().has_keys()? {
            let fix = prose(format!("have {} run: ", comment.author))
                .step("comment")
                .on(id)
                .with("remove", number)
                .with("message", reason);
            let message =
                format!("#{number} is by {}, and only they can remove it", comment.author);
            return Err(Error::new(ErrorCode::ValidationFailed, message, fix));
        }
        edit.tx.record_force();
    }
    remove_copies(edit, id, &comment.text)?;
    let removal = Comment {
        number: Some(thread.entries().len() + 1),
        removes: Some(number),
        ..Comment::new(edit.who().name, edit.now(), CommentKind::Removal, reason)
    };
    append(edit, id, &removal)?;
    edit.tx.meta.require(PEOPLE);
    Ok(Change::new(Action::Comment, format!("remove comment #{number} from {id}"), removal))
}

/// Takes `words` out of the claim on `id` and out of its header, if either repeats them.
fn remove_copies(edit: &mut LedgerEdit, id: &Id, words: &str) -> Result<()> {
    let artifact_path = edit.ledger().find(id)?.map(|artifact| artifact.path);
    for path in artifact_path.iter().chain([&layout::claim_path(id)]) {
        let Some(before) = edit.ledger().bytes(path)? else { continue };
        let after = without_words(&before, words);
        if after != before {
            edit.tx.put_file(path, &after);
            edit.refresh_afterwards(id, artifact_path.as_deref());
        }
    }
    Ok(())
}
