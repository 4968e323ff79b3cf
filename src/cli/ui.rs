//! Prints results, warnings and errors. Results go to stdout, and everything else to stderr.

use std::io::Write;
use std::process::Command;
use std::sync::Arc;

use console::{Style, Term, style};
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

/// The command line's way to run operations, and to print their replies as text or JSON.
#[derive(Clone)]
pub struct Ui {
    pub invocation: Invocation,
    pub json: bool,
    /// Whether to print as if to a pipe, even at a terminal.
    pub is_plain: bool,
    /// The commands that only show things. At a terminal they are not suggested as the next step,
    /// since a person who is sent to one after every command stops reading hints.
    pub view_commands: Vec<&'static str>,
    /// The hint to read the current command's help.
    pub help: Hint,
}

/// Writes to stdout. Returns false once nobody reads any more, as after `| head`. Any other failure
/// ends the process.
pub fn out(text: &str) -> bool {
    match std::io::stdout().write_all(text.as_bytes()) {
        Ok(()) => true,
        Err(error) if error.kind() == std::io::ErrorKind::BrokenPipe => false,
        Err(error) => {
            let error = Error::storage("print the result of a command that has run", error);
            std::process::exit(print_error(false, error, Hint::default(), &[]).into())
        }
    }
}

/// Writes to stderr, and ignores a failure.
pub fn err(text: &str) {
    let _ = std::io::stderr().write_all(text.as_bytes());
}

/// Prints a message on stderr, after "forgeplan:".
pub fn tell(message: &str) {
    labelled("forgeplan:", message);
}

/// Prints a warning on stderr.
pub fn print_warning(text: &str) {
    print_after_label("Warning:", Style::new().yellow(), text);
}

/// Prints an error's message on stderr.
fn print_error_message(text: &str) {
    print_after_label("Error:", Style::new().red().bold(), text);
}

/// Prints a line on stderr that starts with a bold label, such as "Next:".
pub fn labelled(label: &str, text: impl Into<Hint>) {
    print_after_label(label, Style::new().bold(), text);
}

fn print_after_label(label: &str, style: Style, text: impl Into<Hint>) {
    let painted = style.apply_to(label);
    let text = hints::format_after_label(label, &text.into(), Screen::measure(&Term::stderr()));
    err(&format!("{} {text}\n", painted.for_stderr()));
}

/// Prints an error with its warnings and its fix, as text or JSON, and returns its exit status.
/// `help` is the fix for an error that has none.
pub fn print_error(json: bool, error: Error, help: Hint, warnings: &[String]) -> u8 {
    super::trace::log_causes(&error);
    let is_self_explaining = error.fix.is_empty() && Term::stderr().is_term();
    let error = &error.or_fix(|| help);
    if json {
        out(&(reply::json(&reply::failure_json(error, warnings)) + "\n"));
    } else {
        for warning in warnings {
            print_warning(warning);
        }
        print_error_message(&error.message);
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
        self.invocation.options.attended
    }

    pub fn print_error(&self, error: Error, warnings: &[String]) -> u8 {
        print_error(self.json, error, self.help.clone(), warnings)
    }

    /// Whether the hint is nothing but a command that only shows things.
    fn is_view_command(&self, next: &Hint) -> bool {
        matches!(next.parts(), [HintPart::Step(step)] if self.view_commands.contains(&step.command))
    }

    /// Returns an invocation for work behind a live view, where neither a spinner nor git's prompt
    /// may appear.
    pub fn in_background(&self) -> Invocation {
        let mut invocation = self.invocation.clone();
        invocation.progress = Arc::new(Silent);
        invocation.options.attended = false;
        invocation
    }

    /// Returns the terminal that stdout goes to, or None if it is no terminal, or the output is
    /// JSON or plain.
    pub fn screen(&self) -> Option<Screen> {
        Screen::measure(&Term::stdout()).filter(|_| !self.json && !self.is_plain)
    }

    /// Calls `write` with a writer to stdout, which at a terminal sends long output through git's
    /// pager.
    pub fn paged<T>(&self, write: impl FnOnce(&mut Pager) -> T) -> T {
        let find = || -> Option<Command> {
            Some(host::command_from_line(&checkout::pager(self.invocation.open().ok()?.repo())?))
        };
        write(&mut Pager::new(self.screen().filter(|_| self.is_attended()), &find, out))
    }

    /// Runs an operation, prints its reply, and returns the exit status.
    pub fn perform<O: Operation>(&self, request: &O) -> Result<u8> {
        self.show(self.reply(request)?)
    }

    /// Runs an operation, and returns its reply unprinted. If the first contact with the remote
    /// fails, a person is offered a local ledger, and the operation then runs again.
    pub fn reply<O: Operation>(&self, request: &O) -> Result<Reply<O::Outcome>> {
        let reply = self.invocation.perform(request);
        if let Err(error) = &reply.result
            && self.is_attended()
            && error.kind == Some(ErrorKind::FirstContact)
        {
            err(&format!("{}\n", one_line(&error.message)));
            if self.offer_local_ledger()? {
                return Ok(self.invocation.perform(request));
            }
        }
        Ok(reply)
    }

    /// Asks whether to start a local ledger, after the first contact with the remote has failed.
    /// Returns whether one was started.
    pub fn offer_local_ledger(&self) -> Result<bool> {
        if !confirm("Start a local ledger instead? Its IDs may collide with the team's")? {
            return Ok(false);
        }
        let request = init::Request { local: true, ..Default::default() };
        Ok(self.invocation.perform(&request).result.is_ok())
    }

    /// Prints a reply, with its warnings and its next step, and returns the exit status. An
    /// internal error is returned, and not printed.
    pub fn show<T: Serialize + Render>(&self, reply: Reply<T>) -> Result<u8> {
        let answer = match &reply.result {
            Ok(answer) => answer,
            Err(bug) if bug.code == ErrorCode::Internal => return Err(bug.clone()),
            Err(error) => return Ok(self.print_error(error.clone(), &reply.remarks.warnings)),
        };
        let bare = if self.json { answer.outcome.bare_json() } else { None };
        if self.json && bare.is_none() {
            out(&(reply::json(&reply) + "\n"));
            return Ok(reply.error_code().map_or(0, ErrorCode::exit_status));
        }
        let mut output =
            TextOutput { scope: reply.remarks.scope, ..TextOutput::new(self.screen()) };
        let has_reader = match bare {
            Some(json) => out(&(json + "\n")),
            None => {
                answer.outcome.render(&mut output);
                self.paged(|pager| pager.write(&output.text))
            }
        };
        for warning in reply.warnings() {
            print_warning(warning);
        }
        match &answer.failure {
            Some((_, message)) => {
                print_error_message(message);
                labelled("Fix:", answer.next.clone());
            }
            None if !has_reader || answer.next.is_empty() => {}
            None if output.screen.is_some() && self.is_view_command(&answer.next) => {}
            None if self.json || output.is_document => labelled("Next:", answer.next.clone()),
            None => {
                let next = hints::format_after_label("Next:", &answer.next, output.screen);
                out(&format!("{} {next}\n", style("Next:").bold()));
            }
        }
        Ok(reply.error_code().map_or(0, ErrorCode::exit_status))
    }

    /// Prints text that comes from no operation, and returns the exit status 0. With `--json`, the
    /// text is the value of `key` in an object.
    pub fn print(&self, key: &str, text: &str) -> u8 {
        out(&if self.json {
            format!("{}\n", serde_json::json!({ key: text }))
        } else {
            text.to_owned()
        });
        0
    }
}
