//! The `new` command at a terminal. It asks for what is missing, and has a document written in the
//! editor. Nothing is stored until the last answer.

mod questions;
mod writing;

use std::convert::Infallible;
use std::str::FromStr;

use clap::Args;

use self::writing::UnsavedText;
use super::ask::confirm;
use super::editor;
use super::entry::{Registry, Typed};
use super::ui::{self, Ui};
use crate::model::hint::{Hint, prose, step};
use crate::model::text::one_line;
use crate::model::{Error, ErrorCode, ErrorKind, Kind, Result};
use crate::operation::definition::{About, Operation};
use crate::operation::reply::Reply;
use crate::operation::write::ActorArgs;
use crate::ops::everyday::new::{self, NewOutcome};

/// The first word after `new`: a kind or, from a person who has left that out, the start of a title.
/// It has a type of its own so that the shell completes it as a kind.
#[derive(Clone)]
pub struct FirstWord(String);

impl FromStr for FirstWord {
    type Err = Infallible;

    fn from_str(word: &str) -> Result<Self, Infallible> {
        Ok(Self(word.into()))
    }
}

#[derive(Args)]
pub struct NewCommand {
    /// adr, task, prd, rfc, epic, spec, problem, solution, evidence, note or refresh
    kind: Option<FirstWord>,
    /// One line, up to 256 characters; it needs no quotes
    title: Vec<String>,
    #[command(flatten)]
    request: new::Request,
    /// Open it in your editor, as is done for a document at a terminal
    #[arg(short, long, conflicts_with = "dry_run")]
    edit: bool,
    /// Store the template as it is, and ask nothing about it
    #[arg(long, conflicts_with = "edit")]
    no_edit: bool,
}

impl Typed for NewCommand {
    const ABOUT: About = <new::Request as Operation>::ABOUT;

    fn execute(mut self, ui: &Ui, _: Registry) -> Result<u8> {
        if self.edit && ui.json {
            return Err(Error::invalid("--edit cannot go with --json, which prints one result"));
        }
        self.read_words(ui)?;
        self.request.read_input(&ui.invocation)?;
        if !ui.is_attended() {
            return self.show_and_edit(ui, ui.invocation.perform(&self.request));
        }
        questions::ask_for_missing(ui, &mut self.request)?;
        if !self.opens_editor_first(ui) {
            let reply = create_or_draft(ui, &mut self.request)?;
            return self.show_and_edit(ui, reply);
        }
        let unsaved = UnsavedText::write(ui, &mut self.request)?;
        let reply = unsaved.kept_on_error(
            questions::ask_for_reviewers(ui, &mut self.request)
                .and_then(|()| create_or_draft(ui, &mut self.request)),
        )?;
        unsaved.show(ui, reply)
    }
}

impl NewCommand {
    /// Reads the kind and the title from the words after `new`. Only a person, who can be asked for
    /// the kind, may leave it out.
    fn read_words(&mut self, ui: &Ui) -> Result<()> {
        let mut words = self.title.clone();
        if let Some(FirstWord(first)) = &self.kind {
            match first.parse() {
                Ok(kind) => self.request.kind = Some(kind),
                Err(_) if ui.is_attended() => words.insert(0, first.clone()),
                Err(error) => return Err(error),
            }
        }
        self.request.title = (!words.is_empty()).then(|| words.join(" ").parse()).transpose()?;
        Ok(())
    }

    /// Whether the text is to be written in the editor before the artifact is stored. A script that
    /// reads the output gets the template.
    fn opens_editor_first(&self, ui: &Ui) -> bool {
        let new::Request { kind, body, dry_run, .. } = &self.request;
        let is_document = *kind != Some(Kind::Task) && ui.screen().is_some();
        body.is_none() && !dry_run && !self.no_edit && (is_document || self.edit)
    }

    /// Prints the reply. With `--edit`, it then opens the new artifact, and records what is saved.
    fn show_and_edit(&self, ui: &Ui, mut reply: Reply<NewOutcome>) -> Result<u8> {
        let Ok(answer) = &mut reply.result else { return ui.show(reply) };
        match &answer.outcome {
            NewOutcome::Created(created) if self.edit => {
                let id = created.names.id.clone();
                answer.next = Hint::default();
                ui.show(reply)?;
                let actor = ActorArgs { token: None, ..self.request.acting.clone() };
                ui.show(editor::edit(ui, id, Default::default(), actor)?)
            }
            NewOutcome::Drafted(drafted) if self.edit => {
                let path = drafted.path.clone();
                answer.next = Hint::default();
                let status = ui.show(reply)?;
                editor::open(ui, &path, step("sync"))?;
                ui::labelled("Next:", prose("when the remote can be reached: ").step("sync"));
                Ok(status)
            }
            // A person is pointed to `edit`, which is of no use to an agent.
            NewOutcome::Created(created)
                if self.no_edit
                    && self.request.body.is_none()
                    && !created.dry_run
                    && ui.screen().is_some() =>
            {
                answer.next = step("edit").on(&created.names.id);
                ui.show(reply)
            }
            _ => ui.show(reply),
        }
    }
}

/// Creates the artifact. If the remote is unreachable, it offers to keep an offline draft instead
/// or, on a first contact, to start a local ledger.
fn create_or_draft(ui: &Ui, request: &mut new::Request) -> Result<Reply<NewOutcome>> {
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
