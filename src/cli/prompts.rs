//! The commands that may ask a person something. Nothing is written until the last answer.

use console::{Key, Term, measure_text_width, style};
use dialoguer::theme::ColorfulTheme;
use dialoguer::{Confirm, Select};

use super::ui::{self, Ui};
use crate::ledger::Choice;
use crate::model::text::one_line;
use crate::model::{Code, Error, Id, Kind, Result, Title};
use crate::ops::artifacts::{delete, get, new, update};
use crate::ops::setup::init;
use crate::session::Acting;
use crate::sys::{host, signals};

pub fn new(ui: &Ui, mut request: new::Request) -> Result<u8> {
    if !ui.is_attended() {
        return ui.perform(&request);
    }
    let (cx, bare) = (ui.setup.open()?, request.kind.is_none());
    let purposes = Kind::ALL.iter().map(|kind| format!("{kind:9} {}", kind.purpose()));
    let kind = request.kind.map_or_else(|| select("Kind", purposes).map(|at| Kind::ALL[at]), Ok)?;
    let title = request.title.clone().map_or_else(|| line("Title", str::parse::<Title>), Ok)?;
    // If the ledger cannot be read, the write below says why.
    let snapshot = cx.ledger.read().ok();
    cx.ledger.progress.clear();
    if let Some(snapshot) =
        snapshot.as_ref().filter(|_| !request.allow_duplicate && !request.dry_run)
    {
        let similar = new::similar_to(snapshot, kind, &title)?;
        cx.ledger.progress.clear();
        similar.iter().for_each(|other| ui::err(&format!("{}\n", one_line(&other.message))));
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
    let reply = ui.reply(&request)?;
    let created = reply.result.as_ref().ok().map(|answer| answer.outcome.names.id.clone());
    let status = ui.show(reply)?;
    created
        .filter(|_| open)
        .map_or(Ok(status), |id| edit(ui, id, Acting { token: None, ..request.acting }))
}

pub fn edit(ui: &Ui, id: Id, acting: Acting) -> Result<u8> {
    let path = ui.reply(&get::Request { id: id.clone() })?.result?.outcome.path;
    let cx = ui.setup.open()?;
    let (file, instead) =
        (cx.working_file(&path)?, format!("edit {path}, then: forgeplan update {id}"));
    let editor = cx.ledger.repo.editor().ok_or_else(|| {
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
    if !cx.while_editing(&path, || command.status()).is_ok_and(|status| status.success()) {
        return Err(Error::new(
            Code::Cancelled,
            format!("the editor ({editor}) failed, so nothing was recorded"),
            instead,
        ));
    }
    ui.perform(&update::Request { id, changes: Default::default(), acting })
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
        let choice = cx.ledger.discover();
        cx.ledger.progress.clear();
        if let (Ok(Choice::Open), Some(remote)) = (choice, cx.ledger.repo.default_remote()) {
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

/// Offers a local ledger when the first contact with the remote fails. True if there is one now.
pub fn go_local(ui: &Ui, why: &Error) -> Result<bool> {
    ui::err(&format!("{}\n", one_line(&why.message)));
    let agreed = confirm("Start a local ledger instead? Its IDs may collide with the team's")?;
    Ok(agreed
        && ui.setup.perform(&init::Request { local: true, ..Default::default() }).result.is_ok())
}

fn cancelled() -> Error {
    Error::new(Code::Cancelled, "cancelled; nothing was written", "run the command again")
}

pub fn show_cursor() {
    let _ = Term::stderr().show_cursor();
}

/// dialoguer leaves the cursor hidden after Ctrl-C.
fn ask<T>(prompt: impl FnOnce(&ColorfulTheme) -> dialoguer::Result<Option<T>>) -> Result<T> {
    static GUARD: std::sync::Once = std::sync::Once::new();
    GUARD.call_once(|| _ = signals::on_interrupt(show_cursor));
    let answer = prompt(&ColorfulTheme::default());
    show_cursor();
    answer.ok().flatten().ok_or_else(cancelled)
}

fn select(prompt: &str, options: impl Iterator<Item = String>) -> Result<usize> {
    ask(|theme| {
        Select::with_theme(theme).with_prompt(prompt).items(options).default(0).interact_opt()
    })
}

fn confirm(prompt: &str) -> Result<bool> {
    ask(|theme| Confirm::with_theme(theme).with_prompt(prompt).default(false).interact_opt())
}

/// A line of text that is checked at every key. dialoguer's own checks only at Enter, and ignores
/// Esc.
fn line<T>(prompt: &str, parse: impl Fn(&str) -> Result<T>) -> Result<T> {
    let (term, mut before, mut after, mut tried) =
        (Term::stderr(), String::new(), String::new(), false);
    ask(|_| {
        loop {
            let (text, width) =
                (format!("{before}{after}"), usize::from(term.size().1).saturating_sub(1));
            let fault = parse(&text)
                .err()
                .filter(|_| tried || !text.is_empty())
                .map_or(String::new(), |error| format!("  {error}"));
            let lead = format!(
                "{} {} › ",
                style("?").for_stderr().yellow(),
                style(prompt).for_stderr().bold()
            );
            // A long line scrolls, so that the cursor and the fault stay in view.
            let room = width
                .saturating_sub(measure_text_width(&lead) + measure_text_width(&fault))
                .max(10);
            let start = before
                .char_indices()
                .map(|(at, _)| at)
                .find(|at| measure_text_width(&before[*at..]) <= room)
                .unwrap_or(0);
            let left = lead + &before[start..];
            let whole = format!("{left}{after}{}", style(one_line(&fault)).for_stderr().red());
            term.clear_line()?;
            term.write_str(&format!("{}\r{left}", console::truncate_str(&whole, width, "")))?;
            match term.read_key()? {
                Key::Enter => match parse(&text) {
                    Ok(value) => {
                        term.clear_line()?;
                        term.write_line(&format!(
                            "{} {} · {text}",
                            style("✔").for_stderr().green(),
                            style(prompt).for_stderr().bold()
                        ))?;
                        return Ok(Some(value));
                    }
                    Err(_) => tried = true,
                },
                Key::Escape | Key::Char('\u{4}') => {
                    return Ok(term.write_line("").map(|()| None)?);
                }
                Key::Backspace => _ = before.pop(),
                Key::Del if !after.is_empty() => _ = after.remove(0),
                Key::ArrowLeft => after.insert_str(0, &String::from_iter(before.pop())),
                Key::ArrowRight if !after.is_empty() => before.push(after.remove(0)),
                Key::Home => (before, after) = (String::new(), text),
                Key::End => (before, after) = (text, String::new()),
                Key::Char('\u{15}') => before.clear(),
                Key::Char(c) if !crate::model::text::is_control(c) => before.push(c),
                _ => {}
            }
        }
    })
}
