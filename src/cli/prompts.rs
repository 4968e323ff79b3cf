//! The commands that may ask a person something. Nothing is written until the last answer.

use clap::Args;

use super::ask::{self, cancelled, confirm, line, pick, pick_or_skip, select};
use super::entry::{Registry, Typed};
use super::ui::{self, Ui};
use super::{ask_for_id, editor};
use crate::git::checkout;
use crate::ledger::LedgerChoice;
use crate::model::hint::{Hint, prose, step};
use crate::model::text::one_line;
use crate::model::{Error, ErrorCode, ErrorKind, Kind, Result, Title};
use crate::operation::definition::{About, Operation};
use crate::operation::reply::Reply;
use crate::operation::write::ActorArgs;
use crate::ops::everyday::new;
use crate::ops::ledger::init;
use crate::ops::writing::delete;

#[derive(Args)]
pub struct New {
    #[command(flatten)]
    request: new::Request,
    /// The rest of a title that has no quotes.
    #[arg(hide = true)]
    more_words: Vec<String>,
    /// Open it in your editor, and record it afterwards
    #[arg(short, long, conflicts_with = "dry_run")]
    edit: bool,
}

impl Typed for New {
    const ABOUT: About = <new::Request as Operation>::ABOUT;

    fn execute(self, ui: &Ui, _: Registry) -> Result<u8> {
        let Self { mut request, more_words, edit } = self;
        let whole_title = |first| format!("{first} {}", more_words.join(" ")).parse();
        request.title = request.title.map(whole_title).transpose()?;
        request.read_input(&ui.invocation)?;
        create(ui, request, edit)
    }
}

/// Runs `new`: asks a person for what is missing, creates the artifact or an offline draft, and
/// opens it in the editor if that is wanted. Returns the exit status.
fn create(ui: &Ui, mut request: new::Request, mut edit: bool) -> Result<u8> {
    if edit && ui.json {
        return Err(Error::invalid("--edit cannot go with --json, which prints one result"));
    }
    let mut reply = if ui.is_attended() {
        let asks_for_title = request.title.is_none();
        ask_for_missing(ui, &mut request)?;
        let may_edit = asks_for_title && !request.dry_run && request.body.is_none();
        edit = edit || (may_edit && confirm("Open it in your editor?")?);
        create_or_draft(ui, &mut request)?
    } else {
        ui.invocation.perform(&request)
    };
    let Ok(answer) = &mut reply.result else { return ui.show(reply) };
    if !edit {
        // A person is pointed to `edit`, which is of no use to an agent.
        if let new::NewOutcome::Created(created) = &answer.outcome
            && ui.screen().is_some()
            && request.body.is_none()
            && !request.dry_run
            && !answer.next.is_empty()
        {
            answer.next = step("edit").on(&created.names.id);
        }
        return ui.show(reply);
    }
    answer.next = Hint::default();
    match &answer.outcome {
        new::NewOutcome::Created(created) => {
            let id = created.names.id.clone();
            ui.show(reply)?;
            ui.show(editor::edit(
                ui,
                id,
                Default::default(),
                ActorArgs { token: None, ..request.acting },
            )?)
        }
        new::NewOutcome::Drafted(drafted) => {
            let path = drafted.path.clone();
            let status = ui.show(reply)?;
            editor::open(ui, &path, step("sync"))?;
            ui::labelled("Next:", prose("when the remote can be reached: ").step("sync"));
            Ok(status)
        }
    }
}

/// Asks for what the command line left out, and for confirmation if a similar artifact exists.
/// Whoever gave a title is not asked for a parent.
fn ask_for_missing(ui: &Ui, request: &mut new::Request) -> Result<()> {
    let cx = ui.invocation.open()?;
    let asks_for_kind = request.kind.is_none();
    let asks_for_title = request.title.is_none();
    let kinds: Vec<_> =
        Kind::ALL.iter().map(|kind| ask::Choice::new(*kind, kind.purpose())).collect();
    let kind = match request.kind {
        Some(kind) => kind,
        None => pick("Kind", &kinds)?,
    };
    let title = match request.title.clone() {
        Some(title) => title,
        None => line("Title", str::parse::<Title>)?,
    };
    // If the ledger cannot be read, the write says why.
    let snapshot = cx.read().ok();
    cx.store.progress.clear();
    if let Some(snapshot) = &snapshot {
        if !request.allow_duplicate && !request.dry_run {
            let similar = new::similar_to(snapshot, kind, &title)?;
            cx.store.progress.clear();
            similar.iter().for_each(|other| ui::err(&format!("{}\n", one_line(&other.message))));
            if !similar.is_empty() && !confirm("Create another?")? {
                return Err(cancelled());
            }
            request.allow_duplicate = true;
        }
        if asks_for_title && request.parent.is_none() {
            let parents = ask_for_id::latest_first(&snapshot.catalog()?);
            cx.store.progress.clear();
            if !parents.is_empty() {
                request.parent = pick_or_skip("Parent", &parents)?;
            }
        }
    }
    request.claim = request.claim || (asks_for_kind && confirm("Claim it?")?);
    request.kind = Some(kind);
    request.title = Some(title);
    Ok(())
}

/// Creates the artifact. If the remote is unreachable, it offers to keep an offline draft instead
/// or, on a first contact, to start a local ledger.
fn create_or_draft(ui: &Ui, request: &mut new::Request) -> Result<Reply<new::NewOutcome>> {
    let reply = ui.invocation.perform(request);
    let error = match &reply.result {
        Err(error) if error.code == ErrorCode::RemoteUnreachable && !request.dry_run => error,
        _ => return Ok(reply),
    };
    ui::err(&format!("{}\n", one_line(&error.message)));
    if confirm("Keep it as a draft, which `forgeplan sync` numbers later?")? {
        let mut offline = ui.invocation.clone();
        offline.options.offline = true;
        request.claim = false;
        return Ok(offline.perform(request));
    }
    if error.kind == Some(ErrorKind::FirstContact) && ui.offer_local_ledger()? {
        return Ok(ui.invocation.perform(request));
    }
    Ok(reply)
}

#[derive(Args)]
pub struct Delete {
    #[command(flatten)]
    request: delete::Request,
    /// Do not ask
    #[arg(short, long)]
    yes: bool,
}

impl Typed for Delete {
    const ABOUT: About = <delete::Request as Operation>::ABOUT;

    fn execute(self, ui: &Ui, _: Registry) -> Result<u8> {
        let id = &self.request.id;
        if self.yes || (ui.is_attended() && confirm(&format!("Delete {id}?"))?) {
            return ui.perform(&self.request);
        }
        let fix = step("delete").on(id).flag("yes");
        Err(Error::new(ErrorCode::Cancelled, format!("{id} was not deleted"), fix))
    }
}

#[derive(Args)]
pub struct Init {
    #[command(flatten)]
    request: init::Request,
    /// Do not ask; leave open whether the ledger is shared
    #[arg(short, long)]
    yes: bool,
}

impl Typed for Init {
    const ABOUT: About = <init::Request as Operation>::ABOUT;

    fn execute(self, ui: &Ui, _: Registry) -> Result<u8> {
        let Self { mut request, yes } = self;
        if ui.is_attended() && !yes && !request.local && request.remote.is_none() {
            let cx = ui.invocation.open()?;
            let choice = cx.read_current().map(|_| LedgerChoice::load(cx.repo()));
            cx.store.progress.clear();
            if let Ok(LedgerChoice::Undecided) = choice
                && let Some(remote) = checkout::default_remote(cx.repo())
            {
                let options = [
                    format!("Shared through {remote}"),
                    format!(
                        "Shared through {remote}, as a branch (for hosts that take only branches)"
                    ),
                    "Local to this clone".into(),
                ];
                match select("Where should the ledger be?", options.into_iter())? {
                    2 => request.local = true,
                    chosen => {
                        request.remote = Some(remote);
                        request.branch = chosen == 1;
                    }
                }
            }
        }
        ui.perform(&request)
    }
}
