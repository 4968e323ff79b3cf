//! What a write needs from the worktree. It is read before the write lock is taken, so that a slow
//! disk holds nobody up and each attempt decides on the same text.

use super::FileEdit;
use super::pictures::Pictures;
use super::refresh::Refresher;
use crate::ledger::Snapshot;
use crate::model::hint::prose;
use crate::model::{Error, ErrorClass, ErrorCode, ErrorKind, Id, Result};
use crate::operation::context::Context;
use crate::plan::text_digests::TextDigests;

pub struct WorkingFile {
    pub id: Id,
    pub edit: Option<FileEdit>,
    /// None if this clone does not have the artifact yet.
    pub path: Option<String>,
    /// Those that lie beside it, and that its text shows.
    pub pictures: Pictures,
    /// What the caller has on a page, in place of the file.
    pub shown: Option<TextDigests>,
}

impl WorkingFile {
    pub fn read(cx: &Context, id: &Id) -> Result<Self> {
        Self::read_at(cx, &cx.peek()?, id)
    }

    /// Adds to a failed write that its edits are not lost.
    pub fn reassure(&self, mut error: Error) -> Error {
        let is_passing =
            error.code.class() == ErrorClass::Outside || error.kind == Some(ErrorKind::Offline);
        if let Some(edit) = self.edit.as_ref().filter(|_| is_passing) {
            error.message += &format!("; the edits in {} are safe there", edit.path);
        }
        if self.edit.is_some() && error.needs_remote() {
            error.fix = prose("when the remote answers, run this again; or, for only the file: ")
                .step("update")
                .on(&self.id);
        }
        error
    }

    /// A working file is a copy from the local ref, so the remote need not be asked for its path.
    pub fn read_at(cx: &Context, local: &Snapshot, id: &Id) -> Result<Self> {
        let stored = match local.stored(id) {
            // The write itself reports that, if it is still so.
            Err(error) if error.code == ErrorCode::UnreadableArtifact => None,
            found => found?,
        };
        let path = stored.as_ref().map(|stored| stored.artifact.path.clone());
        let page = cx.invocation.caller.page.as_ref();
        let pictures = Pictures::default();
        let shown = page.and_then(|page| page.reading.clone());
        let mut file = Self { id: id.clone(), edit: None, path, pictures, shown };
        if let Some(stored) = stored.filter(|_| page.is_none()) {
            file.edit = Refresher::of(cx).edit_of(local, &stored)?;
            let bytes = file.edit.as_ref().map_or(&stored.bytes[..], FileEdit::bytes);
            file.pictures =
                Pictures::beside(cx, &stored.artifact.path, &String::from_utf8_lossy(bytes));
        }
        Ok(file)
    }
}
