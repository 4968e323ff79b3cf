//! Reads what a write needs from an artifact's working file. That happens before the write lock is
//! taken, so that a slow disk delays nobody and each attempt decides on the same text.

use super::FileEdit;
use super::pictures::Pictures;
use super::refresh::Refresher;
use crate::ledger::Snapshot;
use crate::model::hint::prose;
use crate::model::{Error, ErrorClass, ErrorCode, ErrorKind, Id, Result};
use crate::operation::context::Context;
use crate::plan::text_digests::TextDigests;

/// An artifact's working file, as it was just before a write.
pub struct WorkingFile {
    pub id: Id,
    pub edit: Option<FileEdit>,
    /// The artifact's path. It is `None` if this clone does not have the artifact yet.
    pub path: Option<String>,
    /// The pictures that the file shows, and that lie beside it.
    pub pictures: Pictures,
    /// The version that the caller's browser page shows. A page has no working file.
    pub shown: Option<TextDigests>,
}

impl WorkingFile {
    pub fn read(cx: &Context, id: &Id) -> Result<Self> {
        Self::read_at(cx, &cx.peek()?, id)
    }

    /// Adds to the error of a failed write that the edits are still safe in the file, and how to
    /// record them later.
    pub fn note_edits_are_safe(&self, mut error: Error) -> Error {
        let is_temporary =
            error.code.class() == ErrorClass::Outside || error.kind == Some(ErrorKind::Offline);
        if let Some(edit) = self.edit.as_ref().filter(|_| is_temporary) {
            error.message += &format!("; the edits in {} are safe there", edit.path);
        }
        if self.edit.is_some() && error.needs_remote() {
            error.fix = prose("when the remote answers, run this again; or, for only the file: ")
                .step("update")
                .on(&self.id);
        }
        error
    }

    /// Reads an artifact's working file against the `local` snapshot. The file was copied from
    /// that, so there is no need to ask the remote.
    pub fn read_at(cx: &Context, local: &Snapshot, id: &Id) -> Result<Self> {
        let stored = match local.stored(id) {
            // The write itself reports this, if the artifact is still unreadable then.
            Err(error) if error.code == ErrorCode::UnreadableArtifact => None,
            found => found?,
        };
        let path = stored.as_ref().map(|stored| stored.artifact.path.clone());
        let page = cx.invocation.caller.page.as_ref();
        let pictures = Pictures::default();
        let shown = page.and_then(|page| page.reading.clone());
        let mut file = Self { id: id.clone(), edit: None, path, pictures, shown };
        if let Some(stored) = stored.filter(|_| page.is_none()) {
            file.edit = Refresher::new(cx).edit_of(local, &stored)?;
            let bytes = file.edit.as_ref().map_or(&stored.bytes[..], FileEdit::bytes);
            file.pictures =
                Pictures::beside(cx, &stored.artifact.path, &String::from_utf8_lossy(bytes));
        }
        Ok(file)
    }
}
