//! Performs the writes that the board offers, each by the operation of the command with that name.

use console::Term;
use serde::Serialize;

use crate::model::{Error, Id};
use crate::operation::context::Invocation;
use crate::operation::reply::Reply;
use crate::operation::write::ActorArgs;
use crate::ops::everyday::{claim, comment, release};
use crate::services::grant_claim::Ids;
use crate::terminal::{Render, Screen, Styled, TextOutput, Tone};

/// A write that a key on the board asks for.
pub enum BoardAction {
    Claim,
    Release(release::Endings),
    Comment(String),
    Approve,
}

/// The lines that tell the user how a write went.
#[derive(Default)]
pub struct WriteReport {
    pub lines: Vec<Styled>,
    /// Whether the write succeeded.
    pub has_succeeded: bool,
}

impl BoardAction {
    /// Performs the write on `id`, and returns the lines that report it.
    pub fn carry_out(self, invocation: &Invocation, id: Id, actor: ActorArgs) -> WriteReport {
        let ids = Ids::one(&id);
        let comment = |text, approve| {
            let plain = comment::Request::plain(id.clone(), text, actor.clone());
            WriteReport::from_reply(invocation.perform(&comment::Request { approve, ..plain }))
        };
        match self {
            Self::Comment(text) => comment(Some(text), false),
            Self::Approve => comment(None, true),
            Self::Claim => {
                let request = claim::Request {
                    ids,
                    terms: Default::default(),
                    files: Vec::new(),
                    acting: actor,
                };
                WriteReport::from_reply(invocation.perform(&request))
            }
            Self::Release(ending) => {
                let request = release::Request {
                    ids,
                    ending,
                    note: None,
                    whereabouts: Default::default(),
                    cost: Default::default(),
                    force: false,
                    acting: actor,
                };
                WriteReport::from_reply(invocation.perform(&request))
            }
        }
    }
}

/// Returns an empty output for the terminal on stdout.
fn new_output() -> TextOutput {
    TextOutput::new(Screen::measure(&Term::stdout()))
}

impl WriteReport {
    /// Turns an operation's reply, with its warnings, into lines for the board.
    pub fn from_reply<T: Render + Serialize>(reply: Reply<T>) -> Self {
        let mut out = new_output();
        let mut report = match &reply.result {
            Ok(answer) => {
                answer.outcome.render(&mut out);
                let text = console::strip_ansi_codes(&out.text);
                Self {
                    lines: text.lines().map(|line| Tone::Good.on(line)).collect(),
                    has_succeeded: true,
                }
            }
            Err(error) => Self::from_error(error),
        };
        report
            .lines
            .extend(reply.warnings().map(|warning| Tone::Caution.on(out.localized(warning))));
        report
    }

    /// Turns an error and its fix into lines for the board.
    pub fn from_error(error: &Error) -> Self {
        let mut lines =
            vec![Tone::Bad.on(format!("Error: {}", new_output().localized(&error.message)))];
        if !error.fix.is_empty() {
            lines.push(format!("Fix: {}", error.fix).into());
        }
        Self { lines, has_succeeded: false }
    }
}
