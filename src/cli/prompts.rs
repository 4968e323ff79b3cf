//! The commands that may ask a person something. Nothing is written until the last answer.

use super::ask::{cancelled, confirm, line, select};
use super::ui::{self, Ui};
use crate::git::checkout;
use crate::ledger::Choice;
use crate::model::text::one_line;
use crate::model::{Code, Error, Id, Kind, Note, Result, Situation, Title};
use crate::ops::artifacts::{delete, get, new, update};
use crate::ops::setup::init;
use crate::session::{Acting, Context, Copies};
use crate::sys::host;

pub fn new(ui: &Ui, mut request: new::Request) -> Result<u8> {
    if !ui.is_attended() {
        return ui.perform(&request);
    }
    let (cx, bare) = (ui.setup.open()?, request.kind.is_none());
    let purposes = Kind::ALL.iter().map(|kind| format!("{kind:9} {}", kind.purpose()));
    let kind = request.kind.map_or_else(|| select("Kind", purposes).map(|at| Kind::ALL[at]), Ok)?;
    let title = request.title.clone().map_or_else(|| line("Title", str::parse::<Title>), Ok)?;
    // If the ledger cannot be read, the write below says why.
    let snapshot = cx.read().ok();
    cx.store.progress.clear();
    if let Some(snapshot) =
        snapshot.as_ref().filter(|_| !request.allow_duplicate && !request.dry_run)
    {
        let similar = new::similar_to(snapshot, kind, &title)?;
        cx.store.progress.clear();
        for other in &similar {
            ui::err(&format!("{}\n", one_line(&other.message)));
        }
        if !similar.is_empty() && !confirm("Create another?")? {
            return Err(cancelled());
        }
        request.allow_duplicate = true;
    }
    if bare && request.parent.is_none() {
        request.parent = line("Parent ID (optional)", |text| {
            let id = (!text.trim().is_empty()).then(|| text.parse::<Id>()).transpose()?;
            match id.as_ref().zip(snapshot.as_ref()) {
                Some((id, snapshot)) if !snapshot.exists(id)? => Err(id.not_found()),
                _ => Ok(id),
            }
        })?;
    }
    request.claim = request.claim || (bare && confirm("Claim it?")?);
    let open = bare && !request.dry_run && confirm("Open it in your editor?")?;
    (request.kind, request.title) = (Some(kind), Some(title));
    let mut reply = ui.setup.perform(&request);
    if let Err(error) = &reply.result
        && error.code == Code::RemoteUnreachable
        && !request.dry_run
    {
        ui::err(&format!("{}\n", one_line(&error.message)));
        if confirm("Keep it as a draft, which `forgeplan sync` numbers later?")? {
            let mut offline = ui.setup.clone();
            (offline.options.offline, request.claim) = (true, false);
            reply = offline.perform(&request);
        } else if error.situation == Some(Situation::FirstContact) && ui.offer_local_ledger()? {
            reply = ui.setup.perform(&request);
        }
    }
    let made = reply.result.as_ref().ok().filter(|_| open).map(|answer| match &answer.outcome {
        new::New::Created(created) => Ok(created.names.id.clone()),
        new::New::Drafted(drafted) => Err(drafted.path.clone()),
    });
    let status = ui.show(reply)?;
    match made {
        Some(Ok(id)) => edit(ui, id, None, Acting { token: None, ..request.acting }),
        Some(Err(draft)) => open_editor(ui, &cx, &draft, "forgeplan sync").map(|()| status),
        None => Ok(status),
    }
}

pub fn edit(ui: &Ui, id: Id, message: Option<Note>, acting: Acting) -> Result<u8> {
    let path = ui
        .reply(&get::Request { id: id.clone(), at: None, agent: acting.agent.clone() })?
        .result?
        .outcome
        .path;
    open_editor(ui, &ui.setup.open()?, &path, &format!("forgeplan update {id}"))?;
    ui.perform(&update::Request { id, changes: update::Changes::because(message), acting })
}

/// `then` is the command that records the file.
fn open_editor(ui: &Ui, cx: &Context, path: &str, then: &str) -> Result<()> {
    let file = Copies::of(cx).editable_file(path)?;
    let instead = format!("edit {path}, then: {then}");
    let editor = checkout::editor(cx.repo()).ok_or_else(|| {
        Error::invalid("no editor is set; git looks at core.editor, VISUAL and EDITOR")
            .fix(&instead)
    })?;
    if !ui.is_attended() && editor == "vi" {
        return Err(Error::invalid("the editor needs a terminal").fix(instead));
    }
    let mut command = host::shell_command(&editor, file.as_os_str());
    if ui.json {
        command.stdout(std::io::stderr());
    }
    if !command.status().is_ok_and(|status| status.success()) {
        return Err(Error::new(
            Code::Cancelled,
            format!("the editor ({editor}) failed, so nothing was recorded"),
            instead,
        ));
    }
    Ok(())
}

pub fn delete(ui: &Ui, request: &delete::Request, yes: bool) -> Result<u8> {
    let id = &request.id;
    if yes || (ui.is_attended() && confirm(&format!("Delete {id}?"))?) {
        return ui.perform(request);
    }
    Err(Error::new(
        Code::Cancelled,
        format!("{id} was not deleted"),
        format!("forgeplan delete {id} --yes"),
    ))
}

pub fn init(ui: &Ui, mut request: init::Request, yes: bool) -> Result<u8> {
    if ui.is_attended() && !yes && !request.local && request.remote.is_none() {
        let cx = ui.setup.open()?;
        let choice = cx.read_current().map(|_| Choice::of(cx.repo()));
        cx.store.progress.clear();
        if let (Ok(Choice::Open), Some(remote)) = (choice, checkout::default_remote(cx.repo())) {
            let options = [
                format!("Shared through {remote}"),
                format!("Shared through {remote}, as a branch (for hosts that take only branches)"),
                "Local to this clone".into(),
            ];
            match select("Where should the ledger be?", options.into_iter())? {
                2 => request.local = true,
                chosen => (request.remote, request.branch) = (Some(remote), chosen == 1),
            }
        }
    }
    ui.perform(&request)
}
