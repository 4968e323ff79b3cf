//! Remembers which version of each artifact a caller last saw. `--body` is merged as a change to
//! that version, and an approval is checked against it.

use crate::git::text::digest;
use crate::model::{Artifact, Identity};
use crate::operation::context::{Context, PageState};
use crate::plan::text_digests::TextDigests;
use crate::sys::StateFolder;

/// The versions of artifacts that one caller has seen.
pub enum LastSeen<'c> {
    /// The versions that commands have printed, which are kept in the git directory.
    Printed {
        own: StateFolder,
        /// A named agent may have read without giving its name.
        unnamed: StateFolder,
    },
    /// The version that a browser page shows. Each request states it, so nothing is kept.
    OnPage(&'c PageState),
}

impl<'c> LastSeen<'c> {
    /// Opens the record of what `who` has seen in this worktree.
    pub fn for_caller(cx: &'c Context, who: &Identity) -> Self {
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

    /// Returns the bodies of the artifact at `path` that the caller may have last seen. The one
    /// shown under their own name comes first, and then any that was shown to an unnamed caller
    /// later.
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

    /// Returns the digests of the version that the caller last read. An approval by the caller
    /// applies to that version.
    pub fn last_read(&self, path: &str) -> Option<TextDigests> {
        match self {
            Self::Printed { .. } => {
                serde_json::from_str(&self.bodies(&format!("read/{path}")).pop()?).ok()
            }
            Self::OnPage(page) => page.reading.clone(),
        }
    }

    /// Notes that the caller has read this version of an artifact.
    pub fn note_read(&self, artifact: &Artifact) {
        self.note(
            &format!("read/{}", artifact.path),
            &serde_json::json!(TextDigests::new(artifact)).to_string(),
        );
    }

    /// Notes that the caller has seen this body. A failure is ignored, since it only means that a
    /// later `--body` replaces the text instead of merging with it.
    pub fn note(&self, path: &str, body: &str) {
        if let Self::Printed { own, .. } = self {
            let _ = own.write(path, body.as_bytes());
        }
    }
}
