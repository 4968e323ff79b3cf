//! Adding to a thread, and reading its end.

use crate::ledger::Snapshot;
use crate::model::hint::step;
use crate::model::text::count;
use crate::model::thread::{Comment, CommentKind, LATEST};
use crate::model::{Error, Id, Note, Result, layout};
use crate::operation::context::Context;
use crate::operation::ledger_edit::LedgerEdit;

pub fn append(w: &mut LedgerEdit, id: &Id, comment: &Comment) -> Result<()> {
    if !w.tx.append_to_thread(id, &comment.render())? {
        return Err(Error::invalid(format!("the thread of {id} is full; its limit is 1 MiB")).fix(
            step("new").on("note").on("<title>").with("found-in", id).with("body", "<text>"),
        ));
    }
    Ok(())
}

/// For what comes with a claim or its end, which go on even if there is no room.
pub fn keep_note(
    w: &mut LedgerEdit,
    id: &Id,
    kind: CommentKind,
    note: Option<&Note>,
) -> Result<()> {
    let text = note.map_or("", Note::as_str);
    let says_something = !text.is_empty() || kind == CommentKind::Failure;
    if says_something {
        let item = Comment::new(w.who().name, w.now(), kind, text).render();
        if !w.tx.append_to_thread(id, &item)? {
            w.warn(format!("the thread of {id} is full, so the note is not added to it"));
        }
    }
    Ok(())
}

/// The latest comments, oldest first.
pub fn latest(cx: &Context, snapshot: &Snapshot, id: &Id) -> Result<Vec<Comment>> {
    let (comments, warning) = read_latest(snapshot, id)?;
    warning.into_iter().for_each(|warning| cx.warn(warning));
    Ok(comments)
}

/// The same, with a warning if some cannot be read.
pub fn read_latest(snapshot: &Snapshot, id: &Id) -> Result<(Vec<Comment>, Option<String>)> {
    let entries: Vec<Option<Comment>> =
        snapshot.comments(id)?.into_iter().rev().take(LATEST).collect();
    let broken = entries.iter().filter(|entry| entry.is_none()).count();
    let path = layout::thread_path(id);
    let warning =
        (broken > 0).then(|| format!("{path}: {} cannot be read", count(broken, "comment")));
    Ok((entries.into_iter().rev().flatten().collect(), warning))
}
