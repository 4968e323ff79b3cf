//! `--watch`: a live view. It only fetches, and does so less often while nothing changes.

use std::sync::Arc;
use std::time::Duration;

use console::{Term, truncate_str};

use super::page::{Page, say};
use super::render::Render;
use super::render::work::claims_table;
use super::ui::Ui;
use crate::ledger::Choice;
use crate::model::time::span;
use crate::model::{Error, Result, Time};
use crate::ops::work::board;
use crate::ops::work::prime::Outlook;
use crate::session::Context;
use crate::sys::{Silent, signals};

const LONGEST_PAUSE: i64 = 30;

/// What can be shown again and again from one reading of the ledger.
pub trait View {
    /// Brings what depends on the clock up to date. True if the ledger must be read again.
    fn age(&mut self, now: Time) -> bool;
    fn show(&self, page: &mut Page);
}

impl View for Outlook {
    fn age(&mut self, now: Time) -> bool {
        for held in &mut self.claims {
            held.seconds_left = held.claim.expires_at.since(now);
        }
        self.claims.iter().any(|held| held.seconds_left <= 0)
    }

    fn show(&self, page: &mut Page) {
        claims_table(page, &self.claims);
        page.line("");
        let ready = self.ready.iter().take(100).map(|(id, title)| [id.to_string(), title.clone()]);
        page.table(["READY", "TITLE"], ready, "Nothing is ready.");
    }
}

impl View for board::Shown {
    fn age(&mut self, now: Time) -> bool {
        for row in &mut self.items {
            row.seconds_silent = row.heard_at.map(|at| now.since(at).max(0));
        }
        false
    }

    fn show(&self, page: &mut Page) {
        self.render(page);
    }
}

pub fn watch<V: View>(ui: &Ui, read: impl Fn(&Context) -> Result<V>) -> Result<u8> {
    let term = Term::buffered_stdout();
    if ui.json || !term.is_term() {
        return Err(Error::invalid("--watch needs a terminal").fix("run it without --watch"));
    }
    let mut setup = ui.setup.clone();
    let cx = setup.open()?;
    let first = read(&cx);
    cx.store.progress.clear();
    let (mut view, mut tip) = (first?, cx.peek()?.tip());
    (setup.progress, setup.options.attended) = (Arc::new(Silent), false);
    let cx = setup.open()?;
    signals::on_interrupt(|| _ = Term::stdout().show_cursor()).map_err(Error::internal)?;
    let _ = term.hide_cursor().and_then(|()| term.clear_screen());

    let (mut seen_at, mut asked_at, mut pause, mut fault) = (cx.now(), cx.now(), 1, None::<Error>);
    loop {
        let now = cx.now();
        let has_expired = view.age(now) && fault.is_none();
        if now.since(asked_at) >= pause || has_expired {
            fault = read(&cx).map(|fresh| (view, seen_at) = (fresh, now)).err();
            let moved = std::mem::replace(&mut tip, cx.peek()?.tip()) != tip;
            let is_shared = matches!(Choice::of(cx.repo()), Choice::Shared { .. });
            (asked_at, pause) = (
                now,
                if !is_shared {
                    1
                } else if moved {
                    2
                } else {
                    (pause * 2).min(LONGEST_PAUSE)
                },
            );
        }
        let mut page = Page::default();
        say!(
            page,
            "{} at {now}, as of {} ago. Ctrl-C ends this.",
            cx.project(),
            span(now.since(seen_at))
        );
        page.line(fault.as_ref().map_or(String::new(), |error| format!("NOT CURRENT: {error}")));
        view.show(&mut page);
        if draw(&term, &page).is_err() {
            return Ok(0);
        }
        cx.store.clock.sleep(Duration::from_millis(500));
    }
}

fn draw(term: &Term, page: &Page) -> std::io::Result<()> {
    let (height, width) = term.size();
    term.move_cursor_to(0, 0)?;
    for line in page.text.lines().take(usize::from(height).saturating_sub(1)) {
        term.clear_line()?;
        term.write_line(&truncate_str(line, usize::from(width).saturating_sub(1), "…"))?;
    }
    term.clear_to_end_of_screen()?;
    term.flush()
}
