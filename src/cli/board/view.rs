//! The state of the board's screen: what it shows, and where the user is in it.

use super::actions::WriteReport;
use super::feed::{BoardContents, FeedUpdate};
use super::rows::{self, Row, Tab};
use crate::cli::ask::LineInput;
use crate::model::{Agent, Error, Id, Result, Time};
use crate::ops::everyday::get::ArtifactView;
use crate::terminal::Tone;

/// A question on the last line. It keeps the ID that it is about, since the rows may move
/// meanwhile.
pub enum Prompt {
    Filter,
    Comment(Id),
    Release(Id),
    Approve(Id),
}

/// The loaded text of one artifact, for the preview pane or the full-screen reader.
pub struct Preview {
    pub id: Id,
    pub got: Result<ArtifactView>,
    pub scroll: usize,
    /// The width for which the text was last laid out, and the resulting lines.
    pub laid_out: Option<(usize, Vec<String>)>,
    is_outdated: bool,
}

/// A comment that is being typed, and the artifact that it is on.
#[derive(Default)]
pub struct CommentDraft {
    pub id: Option<Id>,
    pub input: LineInput,
}

/// Everything that the board draws.
pub struct BoardScreen {
    pub project: String,
    pub me: Agent,
    pub now: Time,
    pub contents: BoardContents,
    /// When the ledger was last read. Until then, the contents are the mirror's.
    pub read_at: Option<Time>,
    /// Why the last poll of the ledger failed, if it did.
    pub read_error: Option<Error>,

    pub tab: Tab,
    pub filter: LineInput,
    pub rows: Vec<Row>,
    pub selected: usize,
    /// The index of the first row that is on the screen.
    pub first_shown: usize,
    /// How many lines a page key moves.
    pub page_size: usize,
    pub preview: Option<Preview>,
    /// The artifact that is open on the whole screen, in place of the list.
    pub opened: Option<Id>,
    pub shows_help: bool,

    pub prompt: Option<Prompt>,
    /// The comment that is being written. It is kept until it has been stored.
    pub comment: CommentDraft,
    pub is_writing: bool,
    pub is_sending_comment: bool,
    pub write_report: WriteReport,
}

impl BoardScreen {
    /// Creates the view, on the work tab if there is any work, and otherwise on all artifacts.
    pub fn new(project: String, me: Agent, contents: BoardContents, now: Time) -> Self {
        let has_work = !contents.work.items.is_empty();
        let mut view = Self {
            project,
            me,
            now,
            contents,
            read_at: None,
            read_error: None,
            tab: if has_work { Tab::Work } else { Tab::All },
            filter: LineInput::default(),
            rows: Vec::new(),
            selected: 0,
            first_shown: 0,
            page_size: 1,
            preview: None,
            opened: None,
            shows_help: false,
            prompt: None,
            comment: Default::default(),
            is_writing: false,
            is_sending_comment: false,
            write_report: WriteReport::default(),
        };
        view.rebuild_rows();
        view
    }

    /// Returns the artifact that a key acts on: the one that is open on the whole screen, wherever
    /// its row has gone, or else the selected one.
    pub fn current(&self) -> Option<&Id> {
        self.opened.as_ref().or_else(|| self.rows.get(self.selected)?.id())
    }

    /// Rebuilds the rows. The selection stays with its artifact, if that is still among them.
    pub fn rebuild_rows(&mut self) {
        let chosen = self.current().cloned();
        self.rows = rows::for_tab(&self.contents, self.tab, &self.filter.text(), self.now);
        let found = chosen.and_then(|id| self.rows.iter().position(|row| row.id() == Some(&id)));
        self.selected = found.unwrap_or(self.selected);
        self.move_selection(0);
    }

    /// Rebuilds the rows, and selects the first.
    pub fn rebuild_rows_from_top(&mut self) {
        self.rows = Vec::new();
        self.selected = 0;
        self.rebuild_rows();
    }

    /// Moves the selection by this many rows, skipping a heading.
    pub fn move_selection(&mut self, by: isize) {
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

    /// Applies the result of a poll of the ledger, and rebuilds the rows.
    pub fn apply_update(&mut self, update: FeedUpdate) {
        match update.as_of {
            Ok(at) => {
                self.read_at = Some(at);
                self.read_error = None;
            }
            Err(error) => self.read_error = Some(error),
        }
        if let Some(contents) = update.contents {
            self.contents = contents;
            self.outdate_preview();
        }
        self.rebuild_rows();
    }

    /// Shows that a write to `id` is under way.
    pub fn begin_write(&mut self, id: &Id) {
        self.is_writing = true;
        self.write_report = WriteReport {
            lines: vec![Tone::Faint.on(format!("Writing to {id}…"))],
            ..WriteReport::default()
        };
    }

    /// Shows the result of a write that has ended, and clears the comment if that was stored.
    pub fn end_write(&mut self, write_report: WriteReport) {
        if write_report.has_succeeded && self.is_sending_comment {
            self.comment = Default::default();
        }
        self.write_report = write_report;
        self.is_writing = false;
        self.is_sending_comment = false;
        self.outdate_preview();
    }

    fn outdate_preview(&mut self) {
        self.preview.iter_mut().for_each(|preview| preview.is_outdated = true);
    }

    /// Returns the ID whose preview must be loaded, if the present one is missing or outdated.
    /// While an approval is being confirmed it returns None, so that the text stays the one that
    /// the user has read.
    pub fn wants_preview(&self) -> Option<Id> {
        let id = self.current().filter(|_| !matches!(self.prompt, Some(Prompt::Approve(_))))?;
        let is_loaded = |preview: &Preview| preview.id == *id && !preview.is_outdated;
        if self.preview.as_ref().is_some_and(is_loaded) { None } else { Some(id.clone()) }
    }

    /// Sets the preview, and keeps the scroll position if it is of the same artifact.
    pub fn set_preview(&mut self, id: Id, got: Result<ArtifactView>) {
        let scroll = self.preview.as_ref().filter(|old| old.id == id).map_or(0, |old| old.scroll);
        self.preview = Some(Preview { id, got, scroll, laid_out: None, is_outdated: false });
    }
}
