//! Has a person fill in a new artifact's template in their editor, before anything is stored.

use std::path::PathBuf;

use crate::cli::ask::{cancelled, select};
use crate::cli::editor::run_editor;
use crate::cli::ui::{self, Ui};
use crate::git::text::digest;
use crate::model::hint::{Hint, prose};
use crate::model::text::normalize;
use crate::model::{Error, Id, Kind, Result};
use crate::operation::reply::Reply;
use crate::ops::everyday::new::{FilledTemplate, NewOutcome, Request};

/// The file in which a new artifact is written. It stays in the git directory until the artifact is
/// stored, so that the same command goes on from it.
pub struct UnsavedText {
    file: PathBuf,
    /// The command that opens it again.
    resume: Hint,
}

impl UnsavedText {
    /// Opens the template in the editor, and puts what is saved into `request`. A template that is
    /// left as it was is stored only if the person says so.
    pub fn write(ui: &Ui, request: &mut Request) -> Result<Self> {
        let cx = ui.invocation.open()?;
        let (kind, title) = request.kind_and_title()?;
        let bare =
            Request { claim: false, ask: Vec::new(), allow_duplicate: true, ..request.clone() };
        let blank = bare.preview(&cx)?;
        let state = cx.repo().worktree_state();
        let name = format!("new/{kind}-{}-{:.8}.md", title.slug(), digest(title.as_str()));
        let unsaved = Self { file: state.path(&name), resume: request.as_hint()? };
        let id = blank.id().clone();
        let start = state.read(&name).map_or(blank.body().to_owned(), |earlier| {
            String::from_utf8_lossy(&earlier).into_owned()
        });
        state
            .write(&name, start.as_bytes())
            .map_err(|error| Error::storage("start the text", error))?;
        loop {
            ui::err("Write it in your editor. Then save the file, and close it.\n");
            let fallback = prose("what you saved is kept; mend the editor, or set one with ")
                .prose("`git config --global core.editor nano`, then: ")
                .then(unsaved.resume.clone());
            run_editor(ui, &cx, &unsaved.file, fallback)?;
            let body = normalize(&String::from_utf8_lossy(&state.read(&name).unwrap_or_default()));
            let saved = FilledTemplate { id: id_in_heading(&body).unwrap_or(id.clone()), body };
            let body = saved.body_for(&id);
            let is_unwritten = body.trim().is_empty()
                || body.split_whitespace().eq(blank.body().split_whitespace());
            if !is_unwritten {
                request.filled_in = Some(saved);
                return Ok(unsaved);
            }
            if kind == Kind::Task {
                return Ok(unsaved);
            }
            let options =
                ["Stop, and store nothing", "Open the editor again", "Store the empty template"];
            match select("You have written nothing", options.into_iter().map(String::from))? {
                0 => {
                    unsaved.discard();
                    return Err(cancelled());
                }
                1 => {}
                _ => return Ok(unsaved),
            }
        }
    }

    /// Adds to an error that the text is kept, and how to go on with it.
    pub fn kept_on_error<T>(&self, result: Result<T>) -> Result<T> {
        result.map_err(|error| {
            error.fix(prose("your text is kept; to go on with it: ").then(self.resume.clone()))
        })
    }

    /// Prints the reply of `new`, and removes the file if the text is stored.
    pub fn show(&self, ui: &Ui, reply: Reply<NewOutcome>) -> Result<u8> {
        let is_stored = reply.result.is_ok();
        if is_stored {
            self.discard();
        }
        let status = ui.show(reply)?;
        if !is_stored {
            ui::labelled("Kept:", prose("your text; to go on with it: ").then(self.resume.clone()));
        }
        Ok(status)
    }

    fn discard(&self) {
        let _ = std::fs::remove_file(&self.file);
    }
}

/// Returns the ID with which the body's first line starts, as in `# ADR-004: Title`. The text of an
/// earlier try may have another one than this try would get.
fn id_in_heading(body: &str) -> Option<Id> {
    let (first, _) = body.trim_start().strip_prefix("# ")?.split_once(':')?;
    first.parse().ok().filter(|id| matches!(id, Id::Numbered(..)))
}
