//! Opens a working file or a comment in the user's editor, for `edit`, `new` and `comment`.

use std::path::Path;

use clap::Args;

use super::entry::{Registry, Typed};
use super::ui::Ui;
use crate::git::checkout;
use crate::model::hint::{Hint, prose, step};
use crate::model::{Error, ErrorCode, Id, Note, Result};
use crate::operation::context::Context;
use crate::operation::definition::{About, Operation};
use crate::operation::reply::Reply;
use crate::operation::write::ActorArgs;
use crate::ops::everyday::{comment, get};
use crate::ops::writing::update;
use crate::sys::host;
use crate::working_files::Refresher;

#[derive(Args)]
pub struct EditCommand {
    /// The artifact
    id: Id,
    /// Why; `log` shows it
    #[arg(short, long, value_name = "TEXT", allow_hyphen_values = true)]
    message: Option<Note>,
    /// Change a text that approvals have accepted
    #[arg(long, requires = "message")]
    amend: bool,
    #[command(flatten)]
    acting: ActorArgs,
}

impl Typed for EditCommand {
    const ABOUT: About =
        About::new("edit", "Open an artifact in your editor, and record it afterwards")
            .examples(&["edit PRD-001"])
            .asks("Edit");

    fn execute(self, ui: &Ui, _: Registry) -> Result<u8> {
        ui.show(edit(
            ui,
            self.id,
            update::Changes::from_working_file(self.message, self.amend),
            self.acting,
        )?)
    }
}

/// Lets a person edit an artifact, and records what they saved.
pub fn edit(
    ui: &Ui,
    id: Id,
    changes: update::Changes,
    actor: ActorArgs,
) -> Result<Reply<update::Updated>> {
    let get_request =
        get::Request { id: id.clone(), at: None, agent: actor.agent.clone(), is_raw: true };
    let path = ui.reply(&get_request)?.result?.outcome.path;
    let cx = ui.invocation.open()?;
    let local = cx.peek()?;
    Refresher::new(&cx).mark_conflict(&local, &local.require(&id)?)?;
    open(ui, &path, step("update").on(&id))?;
    ui.reply(&update::Request { id, also: Vec::new(), changes, acting: actor })
}

/// Opens a working file in the user's editor, and waits. `record_command` is suggested for
/// recording the file if the editor fails.
pub fn open(ui: &Ui, path: &str, record_command: Hint) -> Result<()> {
    let cx = ui.invocation.open()?;
    let file = Refresher::new(&cx).editable_file(path)?;
    let edited =
        run_editor(ui, &cx, &file, prose(format!("edit {path}, then: ")).then(record_command));
    Refresher::new(&cx).back_up(path);
    edited
}

/// Runs git's configured editor on the file, and waits for it. `fallback` is the fix to suggest if
/// there is no usable editor, or it fails.
pub(super) fn run_editor(ui: &Ui, cx: &Context, file: &Path, fallback: Hint) -> Result<()> {
    let editor = checkout::editor(cx.repo()).ok_or_else(|| {
        Error::invalid("no editor is set; git looks at core.editor, VISUAL and EDITOR")
            .fix(fallback.clone())
    })?;
    if !ui.is_attended() && editor == "vi" {
        return Err(Error::invalid("the editor needs a terminal").fix(fallback));
    }
    let mut command = host::shell_command(&editor, file.as_os_str());
    if ui.json {
        command.stdout(std::io::stderr());
    }
    let has_succeeded = command.status().is_ok_and(|status| status.success());
    if !has_succeeded {
        return Err(Error::new(
            ErrorCode::Cancelled,
            format!("the editor ({editor}) failed, so nothing was recorded"),
            fallback,
        ));
    }
    Ok(())
}

#[derive(Args)]
pub struct CommentCommand {
    #[command(flatten)]
    request: comment::Request,
}

impl Typed for CommentCommand {
    const ABOUT: About = <comment::Request as Operation>::ABOUT;

    fn execute(self, ui: &Ui, _: Registry) -> Result<u8> {
        let mut request = self.request;
        request.read_input(&ui.invocation)?;
        if !ui.is_attended() || !request.lacks_text() {
            return ui.perform(&request);
        }
        // The file stays until the comment is stored, so that the next try starts from it.
        let cx = ui.invocation.open()?;
        let state = cx.repo().worktree_state();
        let name = format!("comments/{}.md", request.id);
        let unwritable = |error| Error::storage("start the comment", error);
        state.write(&name, &state.read(&name).unwrap_or_default()).map_err(unwritable)?;
        run_editor(ui, &cx, &state.path(&name), step("comment").on(&request.id).on("<text>"))?;
        request.text =
            Some(String::from_utf8_lossy(&state.read(&name).unwrap_or_default()).into_owned());
        let reply = ui.reply(&request)?;
        if reply.result.is_ok() {
            let _ = std::fs::remove_file(state.path(&name));
        }
        ui.show(reply)
    }
}
