//! What the board shows, and where the user is in it.

use super::actions::News;
use super::feed::{Contents, Reading};
use super::rows::{self, Row, Tab};
use crate::cli::ask::Typing;
use crate::model::{Agent, Error, Id, Result, Time};
use crate::ops::everyday::get::Got;
use crate::terminal::Tone;

/// A question on the last line. It keeps its ID, since the rows may move meanwhile.
pub enum Prompt {
    Filter,
    Comment(Id),
    Release(Id),
    Approve(Id),
}

pub struct Preview {
    pub id: Id,
    pub got: Result<Got>,
    pub scroll: usize,
    /// Its lines at the width for which they were last laid out.
    pub laid_out: Option<(usize, Vec<String>)>,
    is_outdated: bool,
}

pub struct View {
    pub project: String,
    pub me: Agent,
    pub now: Time,
    pub contents: Contents,
    /// When the ledger was last read. Until then, the contents are the mirror's.
    pub read_at: Option<Time>,
    pub fault: Option<Error>,

    pub tab: Tab,
    pub filter: Typing,
    pub rows: Vec<Row>,
    pub selected: usize,
    pub first_shown: usize,
    /// How many lines a page key moves.
    pub page: usize,
    pub preview: Option<Preview>,
    /// What fills the screen, if the list does not.
    pub reading: Option<Id>,
    pub shows_help: bool,

    pub prompt: Option<Prompt>,
    /// A comment and what it is on. It is kept until it has landed.
    pub comment: (Option<Id>, Typing),
    pub is_writing: bool,
    pub is_sending_comment: bool,
    pub news: News,
}

impl View {
    pub fn new(project: String, me: Agent, contents: Contents, now: Time) -> Self {
        let has_work = !contents.work.items.is_empty();
        let mut view = Self {
            project,
            me,
            now,
            contents,
            read_at: None,
            fault: None,
            tab: if has_work { Tab::Work } else { Tab::All },
            filter: Typing::default(),
            rows: Vec::new(),
            selected: 0,
            first_shown: 0,
            page: 1,
            preview: None,
            reading: None,
            shows_help: false,
            prompt: None,
            comment: Default::default(),
            is_writing: false,
            is_sending_comment: false,
            news: News::default(),
        };
        view.arrange();
        view
    }

    /// What a key acts on. In the reader that is what is being read, wherever its row has gone.
    pub fn current(&self) -> Option<&Id> {
        self.reading.as_ref().or_else(|| self.rows.get(self.selected)?.id())
    }

    /// Makes the rows anew. The selection stays with its artifact, if that is still among them.
    pub fn arrange(&mut self) {
        let chosen = self.current().cloned();
        self.rows = rows::of(&self.contents, self.tab, &self.filter.text(), self.now);
        let found = chosen.and_then(|id| self.rows.iter().position(|row| row.id() == Some(&id)));
        self.selected = found.unwrap_or(self.selected);
        self.select(0);
    }

    pub fn arrange_from_top(&mut self) {
        self.rows = Vec::new();
        self.selected = 0;
        self.arrange();
    }

    /// Moves the selection by so many rows, and on past a heading.
    pub fn select(&mut self, by: isize) {
        let last = self.rows.len().saturating_sub(1);
        self.selected = self.selected.saturating_add_signed(by).min(last);
        if matches!(self.rows.get(self.selected), Some(Row::Heading(_))) {
            let goes_up = by < 0 && self.selected > 0;
            self.selected = if goes_up { self.selected - 1 } else { self.selected + 1 };
        }
    }

    pub fn scroll(&mut self, by: isize) {
        if let Some(preview) = &mut self.preview {
            preview.scroll = preview.scroll.saturating_add_signed(by);
        }
    }

    pub fn take(&mut self, reading: Reading) {
        self.fault = reading.as_of.map(|at| self.read_at = Some(at)).err();
        if let Some(contents) = reading.contents {
            self.contents = contents;
            self.outdate_preview();
        }
        self.arrange();
    }

    pub fn begin(&mut self, id: &Id) {
        self.is_writing = true;
        self.news =
            News { lines: vec![Tone::Faint.on(format!("Writing to {id}…"))], ..News::default() };
    }

    pub fn hear(&mut self, news: News) {
        if news.has_landed && self.is_sending_comment {
            self.comment = Default::default();
        }
        self.news = news;
        self.is_writing = false;
        self.is_sending_comment = false;
        self.outdate_preview();
    }

    fn outdate_preview(&mut self) {
        self.preview.iter_mut().for_each(|preview| preview.is_outdated = true);
    }

    /// While an approval is being asked for, the text stays the one that the user has read.
    pub fn wants_preview(&self) -> Option<Id> {
        let id = self.current().filter(|_| !matches!(self.prompt, Some(Prompt::Approve(_))))?;
        let is_there = |preview: &Preview| preview.id == *id && !preview.is_outdated;
        (!self.preview.as_ref().is_some_and(is_there)).then(|| id.clone())
    }

    pub fn preview(&mut self, id: Id, got: Result<Got>) {
        let scroll = self.preview.as_ref().filter(|old| old.id == id).map_or(0, |old| old.scroll);
        self.preview = Some(Preview { id, got, scroll, laid_out: None, is_outdated: false });
    }
}
