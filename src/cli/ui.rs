//! Results go to stdout, and everything else to stderr.

use std::io::Write;
use std::process::Command;
use std::sync::Arc;

use console::{Term, style};
use serde::Serialize;

use super::ask::confirm;
use super::hints;
use super::pager::Pager;
use crate::git::checkout;
use crate::model::hint::HintPart;
use crate::model::text::{one_line, printable};
use crate::model::{Error, ErrorCode, ErrorKind, Hint, Result};
use crate::operation::context::Invocation;
use crate::operation::definition::Operation;
use crate::operation::reply;
use crate::operation::reply::Reply;
use crate::ops::ledger::init;
use crate::sys::{Silent, host};
use crate::terminal::{Render, Screen, TextOutput};

#[derive(Clone)]
pub struct Ui {
    pub setup: Invocation,
    pub json: bool,
    /// Print as if to a pipe, even at a terminal.
    pub is_plain: bool,
    /// The commands that only look around. A person who is sent to one after every command stops
    /// reading hints.
    pub looks: Vec<&'static str>,
    /// The help of the command at hand.
    pub help: Hint,
}

/// False once nobody reads any more, as after `| head`.
pub fn out(text: &str) -> bool {
    match std::io::stdout().write_all(text.as_bytes()) {
        Ok(()) => true,
        Err(error) if error.kind() == std::io::ErrorKind::BrokenPipe => false,
        Err(error) => {
            let error = Error::storage("print the result of a command that has run", error);
            std::process::exit(refuse(false, error, Hint::default(), &[]).into())
        }
    }
}

pub fn err(text: &str) {
    let _ = std::io::stderr().write_all(text.as_bytes());
}

pub fn tell(news: &str) {
    labelled("forgeplan:", news);
}

pub fn labelled(label: &str, text: impl Into<Hint>) {
    let painted = match label {
        "Error:" => style(label).red().bold(),
        "Warning:" => style(label).yellow(),
        _ => style(label).bold(),
    };
    let text = hints::fitted(label, &text.into(), Screen::of(&Term::stderr()));
    err(&format!("{} {text}\n", painted.for_stderr()));
}

/// Reports a failure, and returns its exit status.
pub fn refuse(json: bool, error: Error, help: Hint, warnings: &[String]) -> u8 {
    super::trace::causes(&error);
    let is_self_explaining = error.fix.is_empty() && Term::stderr().is_term();
    let error = &error.or_fix(|| help);
    if json {
        out(&(reply::json(&reply::failure_json(error, warnings)) + "\n"));
    } else {
        for warning in warnings {
            labelled("Warning:", warning);
        }
        labelled("Error:", &error.message);
        if let Some(sides) = error.detail("conflict").and_then(|sides| sides.as_str()) {
            err(&printable(sides));
        }
        if !is_self_explaining {
            labelled("Fix:", error.fix.clone());
        }
    }
    error.code.exit_status()
}

impl Ui {
    pub fn is_attended(&self) -> bool {
        self.setup.options.attended
    }

    pub fn refuse(&self, error: Error, warnings: &[String]) -> u8 {
        refuse(self.json, error, self.help.clone(), warnings)
    }

    fn only_looks(&self, next: &Hint) -> bool {
        matches!(next.parts(), [HintPart::Step(step)] if self.looks.contains(&step.command))
    }

    /// For work behind a live view, where neither a spinner nor git's prompt may appear.
    pub fn in_background(&self) -> Invocation {
        let mut setup = self.setup.clone();
        setup.progress = Arc::new(Silent);
        setup.options.attended = false;
        setup
    }

    /// None unless a person reads stdout.
    pub fn screen(&self) -> Option<Screen> {
        Screen::of(&Term::stdout()).filter(|_| !self.json && !self.is_plain)
    }

    /// Gives `write` the way to stdout, which at a terminal may lead through git's pager.
    pub fn paged<T>(&self, write: impl FnOnce(&mut Pager) -> T) -> T {
        let find = || -> Option<Command> {
            Some(host::bare_command(&checkout::pager(self.setup.open().ok()?.repo())?))
        };
        write(&mut Pager::new(self.screen().filter(|_| self.is_attended()), &find, out))
    }

    pub fn perform<O: Operation>(&self, request: &O) -> Result<u8> {
        self.show(self.reply(request)?)
    }

    pub fn reply<O: Operation>(&self, request: &O) -> Result<Reply<O::Outcome>> {
        let reply = self.setup.perform(request);
        if let Err(error) = &reply.result
            && self.is_attended()
            && error.kind == Some(ErrorKind::FirstContact)
        {
            err(&format!("{}\n", one_line(&error.message)));
            if self.offer_local_ledger()? {
                return Ok(self.setup.perform(request));
            }
        }
        Ok(reply)
    }

    /// For when the first contact with the remote fails. True if there is a local ledger now.
    pub fn offer_local_ledger(&self) -> Result<bool> {
        if !confirm("Start a local ledger instead? Its IDs may collide with the team's")? {
            return Ok(false);
        }
        let request = init::Request { local: true, ..Default::default() };
        Ok(self.setup.perform(&request).result.is_ok())
    }

    pub fn show<T: Serialize + Render>(&self, reply: Reply<T>) -> Result<u8> {
        let answer = match &reply.result {
            Ok(answer) => answer,
            Err(bug) if bug.code == ErrorCode::Internal => return Err(bug.clone()),
            Err(error) => return Ok(self.refuse(error.clone(), &reply.remarks.warnings)),
        };
        let bare = self.json.then(|| answer.outcome.bare_json()).flatten();
        if self.json && bare.is_none() {
            out(&(reply::json(&reply) + "\n"));
            return Ok(reply.error_code().map_or(0, ErrorCode::exit_status));
        }
        let mut page = TextOutput { scope: reply.remarks.scope, ..TextOutput::on(self.screen()) };
        let is_read = match bare {
            Some(json) => out(&(json + "\n")),
            None => {
                answer.outcome.render(&mut page);
                self.paged(|pager| pager.write(&page.text))
            }
        };
        for warning in reply.warnings() {
            labelled("Warning:", warning);
        }
        match &answer.failure {
            Some((_, message)) => {
                labelled("Error:", message);
                labelled("Fix:", answer.next.clone());
            }
            None if !is_read || answer.next.is_empty() => {}
            None if page.screen.is_some() && self.only_looks(&answer.next) => {}
            None if self.json || page.is_document => labelled("Next:", answer.next.clone()),
            None => {
                let next = hints::fitted("Next:", &answer.next, page.screen);
                out(&format!("{} {next}\n", style("Next:").bold()));
            }
        }
        Ok(reply.error_code().map_or(0, ErrorCode::exit_status))
    }

    /// For text of our own that comes from no operation.
    pub fn print(&self, key: &str, text: &str) -> u8 {
        out(&if self.json {
            format!("{}\n", serde_json::json!({ key: text }))
        } else {
            text.to_owned()
        });
        0
    }
}
