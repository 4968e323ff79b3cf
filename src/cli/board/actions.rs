//! What the board can write. Each is the operation of the command with that name.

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

/// How a write went.
#[derive(Default)]
pub struct News {
    pub lines: Vec<Styled>,
    pub has_landed: bool,
}

impl BoardAction {
    pub fn carry_out(self, setup: &Invocation, id: Id, acting: ActorArgs) -> News {
        let ids = Ids::one(&id);
        let comment = |text, approve| {
            let plain = comment::Request::plain(id.clone(), text, acting.clone());
            News::of(setup.perform(&comment::Request { approve, ..plain }))
        };
        match self {
            Self::Comment(text) => comment(Some(text), false),
            Self::Approve => comment(None, true),
            Self::Claim => {
                let (terms, files) = Default::default();
                News::of(setup.perform(&claim::Request { ids, terms, files, acting }))
            }
            Self::Release(ending) => {
                let (note, whereabouts, force) = Default::default();
                News::of(setup.perform(&release::Request {
                    ids,
                    ending,
                    note,
                    whereabouts,
                    force,
                    acting,
                }))
            }
        }
    }
}

fn page() -> TextOutput {
    TextOutput::on(Screen::of(&Term::stdout()))
}

impl News {
    pub fn of<T: Render + Serialize>(reply: Reply<T>) -> Self {
        let mut page = page();
        let mut news = match &reply.result {
            Ok(answer) => {
                answer.outcome.render(&mut page);
                let text = console::strip_ansi_codes(&page.text);
                Self {
                    lines: text.lines().map(|line| Tone::Good.on(line)).collect(),
                    has_landed: true,
                }
            }
            Err(error) => Self::of_error(error),
        };
        news.lines
            .extend(reply.warnings().map(|warning| Tone::Caution.on(page.localized(warning))));
        news
    }

    pub fn of_error(error: &Error) -> Self {
        let mut lines = vec![Tone::Bad.on(format!("Error: {}", page().localized(&error.message)))];
        if !error.fix.is_empty() {
            lines.push(format!("Fix: {}", error.fix).into());
        }
        Self { lines, has_landed: false }
    }
}
