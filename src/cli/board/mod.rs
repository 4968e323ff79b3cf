//! `board` at a terminal. This thread reads keys and draws; others read and write the ledger.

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

use self::actions::{BoardAction, News};
use self::feed::Feed;
use self::keys::Wish;
use self::view::View;
use super::editor;
use super::modes::Taken;
use super::ui::{self, Ui};
use super::watch::needs_a_terminal;
use crate::model::{Agent, Error, Id, Result};
use crate::operation::write::ActorArgs;
use crate::ops::everyday::{board, get};
use crate::sys::signals;

const TICK: Duration = Duration::from_millis(100);

pub fn can_open(ui: &Ui) -> bool {
    let is_dumb = std::env::var("TERM").is_ok_and(|name| name == "dumb");
    ui.screen().is_some() && ui.is_attended() && !is_dumb
}

pub fn open(ui: &Ui, request: board::Request, agent: Option<Agent>) -> Result<u8> {
    if !can_open(ui) {
        return Err(needs_a_terminal());
    }
    let cx = ui.setup.open()?;
    let me = cx.identity(agent.as_ref())?.name;
    let first = feed::first(&cx, &request)?;
    let mut board = Board {
        ui,
        acting: ActorArgs { agent, token: None },
        view: View::new(cx.project(), me, first, cx.now()),
        feed: Feed::start(ui.in_background(), request),
        writing: None,
    };
    let ended = board.run();
    if let Some(writing) = board.writing.take() {
        // The user must learn whether it landed.
        ui::tell("waiting for the last write");
        writing
            .join()
            .into_iter()
            .flat_map(|news| news.lines)
            .for_each(|line| ui::tell(line.plain()));
    }
    ended.map(|()| 0).map_err(|error| Error::unusable_file("use the terminal", error))
}

struct Board<'u> {
    ui: &'u Ui,
    acting: ActorArgs,
    view: View,
    feed: Feed,
    /// One write at a time.
    writing: Option<JoinHandle<News>>,
}

impl Board<'_> {
    fn run(&mut self) -> io::Result<()> {
        loop {
            let taken = Taken::full_screen()?;
            let wish = self.show(&mut Terminal::new(CrosstermBackend::new(io::stdout()))?)?;
            drop(taken);
            match wish {
                Wish::Quit => return Ok(()),
                Wish::Suspend => signals::suspend(),
                Wish::Edit(id) => self.edit(id),
                _ => {}
            }
        }
    }

    /// Returns when the user wishes for something that needs the terminal.
    fn show(&mut self, terminal: &mut Terminal<CrosstermBackend<Stdout>>) -> io::Result<Wish> {
        loop {
            // Keys that are waiting come first, so that scrolling stays quick.
            if !event::poll(Duration::ZERO)? {
                self.catch_up();
                terminal.draw(|frame| draw::board(frame, &mut self.view))?;
            }
            if !event::poll(TICK)? {
                continue;
            }
            match event::read()? {
                Event::Paste(text) => keys::paste(&mut self.view, &text),
                Event::Key(key) => match keys::press(&mut self.view, key) {
                    Some(Wish::Refresh) => self.feed.hurry(),
                    Some(Wish::Do(id, action)) => self.start(id, action),
                    Some(wish) => return Ok(wish),
                    None => {}
                },
                _ => {}
            }
        }
    }

    fn catch_up(&mut self) {
        self.view.now = self.ui.screen().map_or(self.view.now, |screen| screen.now);
        if let Some(writing) = self.writing.take_if(|writing| writing.is_finished()) {
            self.view.hear(writing.join().unwrap_or_default());
            self.feed.hurry();
        }
        for reading in self.feed.readings() {
            self.view.take(reading);
        }
        if let Some(id) = self.view.wants_preview() {
            let mut mirror = self.ui.in_background();
            mirror.options.offline = true;
            let request = get::Request {
                id: id.clone(),
                at: None,
                agent: self.acting.agent.clone(),
                is_raw: false,
            };
            self.view.preview(id, mirror.perform(&request).result.map(|answer| answer.outcome));
        }
    }

    fn start(&mut self, id: Id, action: BoardAction) {
        let setup = self.ui.in_background();
        let acting = self.acting.clone();
        self.view.begin(&id);
        self.writing = Some(std::thread::spawn(move || action.carry_out(&setup, id, acting)));
    }

    fn edit(&mut self, id: Id) {
        let reply = editor::edit(self.ui, id, Default::default(), self.acting.clone());
        self.view.hear(reply.map_or_else(|error| News::of_error(&error), News::of));
        self.feed.hurry();
    }
}
