//! The interactive view of `board` at a terminal. The main thread reads keys and draws, and other
//! threads read and write the ledger.

mod actions;
mod draw;
mod feed;
mod keys;
mod rows;
mod view;

use std::io::{self, Stdout};
use std::thread::JoinHandle;
use std::time::Duration;

use ratatui::Terminal;
use ratatui::backend::CrosstermBackend;
use ratatui::crossterm::event::{self, Event};

use self::actions::{BoardAction, WriteReport};
use self::feed::Feed;
use self::keys::BoardRequest;
use self::view::BoardScreen;
use super::editor;
use super::terminal_guard::TerminalGuard;
use super::ui::{self, Ui};
use super::watch::needs_a_terminal;
use crate::model::{Agent, Error, Id, Result};
use crate::operation::write::ActorArgs;
use crate::ops::everyday::{board, get};
use crate::sys::signals;

const TICK: Duration = Duration::from_millis(100);

/// Whether the interactive board can be shown: a person is at a capable terminal, and the output is
/// not JSON.
pub fn can_open(ui: &Ui) -> bool {
    let is_dumb = std::env::var("TERM").is_ok_and(|name| name == "dumb");
    ui.screen().is_some() && ui.is_attended() && !is_dumb
}

/// Shows the board until the user quits, and then waits for any write that is still under way.
pub fn open(ui: &Ui, request: board::Request, agent: Option<Agent>) -> Result<u8> {
    if !can_open(ui) {
        return Err(needs_a_terminal());
    }
    let cx = ui.invocation.open()?;
    let me = cx.identity(agent.as_ref())?.name;
    let first = feed::initial_contents(&cx, &request)?;
    let mut board = BoardApp {
        ui,
        actor: ActorArgs { agent, token: None },
        view: BoardScreen::new(cx.project_name(), me, first, cx.now()),
        feed: Feed::start(ui.in_background(), request),
        writing: None,
    };
    let ended = board.run();
    if let Some(writing) = board.writing.take() {
        // The user must learn whether the write succeeded.
        ui::tell("waiting for the last write");
        writing
            .join()
            .into_iter()
            .flat_map(|report| report.lines)
            .for_each(|line| ui::tell(line.plain()));
    }
    ended.map(|()| 0).map_err(|error| Error::unusable_file("use the terminal", error))
}

/// The state of an open board.
struct BoardApp<'u> {
    ui: &'u Ui,
    actor: ActorArgs,
    view: BoardScreen,
    feed: Feed,
    /// The thread of the write that is under way. There is one write at a time.
    writing: Option<JoinHandle<WriteReport>>,
}

impl BoardApp<'_> {
    /// Shows the board until the user quits. It leaves the full screen to run the editor or to be
    /// suspended, and then comes back.
    fn run(&mut self) -> io::Result<()> {
        loop {
            let guard = TerminalGuard::full_screen()?;
            let request = self.show(&mut Terminal::new(CrosstermBackend::new(io::stdout()))?)?;
            drop(guard);
            match request {
                BoardRequest::Quit => return Ok(()),
                BoardRequest::Suspend => signals::suspend(),
                BoardRequest::Edit(id) => self.edit(id),
                _ => {}
            }
        }
    }

    /// Draws the board and handles keys, until one asks for something that needs the terminal
    /// restored: to quit, edit, suspend or redraw.
    fn show(
        &mut self,
        terminal: &mut Terminal<CrosstermBackend<Stdout>>,
    ) -> io::Result<BoardRequest> {
        loop {
            // Keys that are waiting come first, so that scrolling stays quick.
            if !event::poll(Duration::ZERO)? {
                self.update_view();
                terminal.draw(|frame| draw::board(frame, &mut self.view))?;
            }
            if !event::poll(TICK)? {
                continue;
            }
            match event::read()? {
                Event::Paste(text) => keys::paste(&mut self.view, &text),
                Event::Key(key) => match keys::press(&mut self.view, key) {
                    Some(BoardRequest::Refresh) => self.feed.poll_now(),
                    Some(BoardRequest::Write(id, action)) => self.start_write(id, action),
                    Some(request) => return Ok(request),
                    None => {}
                },
                _ => {}
            }
        }
    }

    /// Updates the view with the time, the result of a finished write, the latest polls of the
    /// ledger, and the preview that it needs.
    fn update_view(&mut self) {
        self.view.now = self.ui.screen().map_or(self.view.now, |screen| screen.now);
        if let Some(writing) = self.writing.take_if(|writing| writing.is_finished()) {
            self.view.end_write(writing.join().unwrap_or_default());
            self.feed.poll_now();
        }
        for update in self.feed.updates() {
            self.view.apply_update(update);
        }
        if let Some(id) = self.view.wants_preview() {
            let mut mirror = self.ui.in_background();
            mirror.options.offline = true;
            let request = get::Request {
                id: id.clone(),
                at: None,
                agent: self.actor.agent.clone(),
                is_raw: false,
            };
            self.view.set_preview(id, mirror.perform(&request).result.map(|answer| answer.outcome));
        }
    }

    /// Starts a write in a background thread.
    fn start_write(&mut self, id: Id, action: BoardAction) {
        let invocation = self.ui.in_background();
        let actor = self.actor.clone();
        self.view.begin_write(&id);
        self.writing = Some(std::thread::spawn(move || action.carry_out(&invocation, id, actor)));
    }

    /// Opens the artifact in the user's editor, records it, and shows the result.
    fn edit(&mut self, id: Id) {
        let reply = editor::edit(self.ui, id, Default::default(), self.actor.clone());
        self.view.end_write(
            reply.map_or_else(|error| WriteReport::from_error(&error), WriteReport::from_reply),
        );
        self.feed.poll_now();
    }
}
