//! Adds comments to a thread, and reads its latest ones.

use crate::ledger::Snapshot;
use crate::model::hint::step;
use crate::model::text::count;
use crate::model::thread::{Comment, CommentKind, LATEST};
use crate::model::usage::AttemptCost;
use crate::model::{Error, Id, Note, Result, layout};
use crate::operation::context::Context;
use crate::operation::ledger_edit::LedgerEdit;
use crate::operation::secret_guard;

/// Adds a comment to the thread of `id`, and fails if the thread is full.
pub fn append(edit: &mut LedgerEdit, id: &Id, comment: &Comment) -> Result<()> {
    if !edit.tx.add_comment(id, comment)? {
        return Err(Error::invalid(format!("the thread of {id} is full")).fix(
            step("new").on("note").on("<title>").with("found-in", id).with("body", "<text>"),
        ));
    }
    Ok(())
}

/// Adds the note that comes with a claim, a release or a hold to the thread of `id`. An empty note
/// is skipped, unless it records a failure. A full thread is only a warning, so that the write
/// still succeeds.
pub fn keep_note(
    edit: &mut LedgerEdit,
    id: &Id,
    kind: CommentKind,
    note: Option<&Note>,
) -> Result<()> {
    let text = note.map_or("", Note::as_str);
    let says_something = !text.is_empty() || kind == CommentKind::Failure;
    if says_something {
        let item = Comment::new(edit.who().name, edit.now(), kind, text);
        if !edit.tx.add_comment(id, &item)? {
            // A claim may still get the note, and the guard against secrets does not read claims.
            secret_guard::check_text(edit.tx, None, text)?;
            edit.warn(format!("the thread of {id} is full, so the note is not added to it"));
        }
    }
    Ok(())
}

/// Adds what an attempt has cost to the thread of `id`, unless it cost nothing or the thread is full.
pub fn keep_cost(edit: &mut LedgerEdit, id: &Id, cost: &AttemptCost) -> Result<()> {
    if !cost.total.is_nothing() {
        let entry =
            Comment::new(edit.who().name, edit.now(), CommentKind::Cost, &cost.parts.join("; "));
        edit.tx.add_comment(id, &Comment { usage: Some(cost.total), ..entry })?;
    }
    Ok(())
}

/// Returns the latest comments, oldest first, and warns if some cannot be read.
pub fn latest(cx: &Context, snapshot: &Snapshot, id: &Id) -> Result<Vec<Comment>> {
    let (comments, warning) = read_latest(snapshot, id)?;
    warning.into_iter().for_each(|warning| cx.warn(warning));
    Ok(comments)
}

/// Returns the latest comments, oldest first, and the text of a warning if some cannot be read.
pub fn read_latest(snapshot: &Snapshot, id: &Id) -> Result<(Vec<Comment>, Option<String>)> {
    let entries: Vec<Option<Comment>> =
        snapshot.comments(id)?.into_iter().rev().take(LATEST).collect();
    let broken = entries.iter().filter(|entry| entry.is_none()).count();
    let path = layout::thread_path(id);
    let warning =
        (broken > 0).then(|| format!("{path}: {} cannot be read", count(broken, "comment")));
    Ok((entries.into_iter().rev().flatten().collect(), warning))
}
