//! The body of each artifact as a caller last saw it. A `--body` is a change to that one.

use crate::git::text::digest;
use crate::model::{Artifact, Identity};
use crate::operation::context::{Context, PageState};
use crate::plan::text_digests::TextDigests;
use crate::sys::StateFolder;

pub enum LastSeen<'c> {
    /// What commands have printed.
    Printed {
        own: StateFolder,
        /// A named agent may have read without giving its name.
        unnamed: StateFolder,
    },
    /// A page says what it shows with each request, so nothing is kept.
    OnPage(&'c PageState),
}

impl<'c> LastSeen<'c> {
    pub fn by(cx: &'c Context, who: &Identity) -> Self {
        if let Some(page) = &cx.invocation.caller.page {
            return Self::OnPage(page);
        }
        let copies = cx.repo().worktree_state().subfolder("copies");
        let unnamed = copies.subfolder("seen");
        let own = match who.instance {
            Some(_) => copies.subfolder("seen"),
            None => copies.subfolder("seen-by").subfolder(&digest(who.name.as_str())),
        };
        Self::Printed { own, unnamed }
    }

    /// The caller's own, and then one that was shown to an unnamed caller since.
    pub fn bodies(&self, path: &str) -> Vec<String> {
        let (own, unnamed) = match self {
            Self::Printed { own, unnamed } => (own, unnamed),
            Self::OnPage(page) => return Vec::from_iter(page.body.clone()),
        };
        let read = |folder: &StateFolder| String::from_utf8(folder.read(path)?).ok();
        let written = |folder: &StateFolder| {
            folder.path(path).metadata().and_then(|file| file.modified()).ok()
        };
        let later = (written(unnamed) > written(own)).then_some(unnamed);
        std::iter::once(own).chain(later).filter_map(read).collect()
    }

    /// What the caller last read, which is what an approval of theirs is of.
    pub fn last_read(&self, path: &str) -> Option<TextDigests> {
        match self {
            Self::Printed { .. } => {
                serde_json::from_str(&self.bodies(&format!("read/{path}")).pop()?).ok()
            }
            Self::OnPage(page) => page.reading.clone(),
        }
    }

    pub fn note_read(&self, artifact: &Artifact) {
        self.note(
            &format!("read/{}", artifact.path),
            &serde_json::json!(TextDigests::of(artifact)).to_string(),
        );
    }

    /// Without it, a later `--body` only replaces and does not merge, so a failure is not reported.
    pub fn note(&self, path: &str, body: &str) {
        if let Self::Printed { own, .. } = self {
            let _ = own.write(path, body.as_bytes());
        }
    }
}
