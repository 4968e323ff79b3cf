//! `claims --watch`: a live view that only reads.

use std::time::Duration;

use console::{Term, truncate_str};

use super::modes::Taken;
use super::pace::Pace;
use super::ui::Ui;
use crate::model::time::span;
use crate::model::{Error, Result};
use crate::ops::agents::claims;
use crate::ops::agents::claims::claims_table;
use crate::ops::agents::prime::{Outlook, outlook};
use crate::terminal::{TextOutput, Tone, say};

pub fn needs_a_terminal() -> Error {
    Error::invalid("--watch needs a terminal").fix("run it without --watch")
}

pub fn claims(ui: &Ui, request: &claims::Request) -> Result<u8> {
    ui.screen().ok_or_else(needs_a_terminal)?;
    let cx = ui.setup.open()?;
    let first = outlook(&cx, request);
    cx.store.progress.clear();
    let mut view = first?;
    let mut tip = cx.peek()?.tip();
    let cx = ui.in_background().open()?;
    let term = Term::buffered_stdout();
    let _terminal = Taken::as_it_is();
    let _ = term.hide_cursor().and_then(|()| term.clear_screen());

    let mut seen_at = cx.now();
    let mut pace = Pace::starting(cx.now());
    let mut fault = None::<Error>;
    loop {
        let now = cx.now();
        view.claims
            .iter_mut()
            .for_each(|held| held.seconds_left = held.claim.expires_at.since(now));
        let has_expired = fault.is_none() && view.claims.iter().any(|held| held.seconds_left <= 0);
        if pace.is_due(now) || has_expired {
            fault = outlook(&cx, request).map(|fresh| (view, seen_at) = (fresh, now)).err();
            pace.note_reading(&cx, std::mem::replace(&mut tip, cx.peek()?.tip()) != tip);
        }
        let mut page = TextOutput::on(ui.screen());
        let time = page.time(now);
        let age = span(now.since(seen_at));
        say!(page, "{} at {time}, as of {age} ago. Ctrl-C ends this.", cx.project());
        page.line(
            Tone::Bad
                .on(fault.as_ref().map_or(String::new(), |error| format!("NOT CURRENT: {error}"))),
        );
        show(&mut page, &view);
        if draw(&term, &page).is_err() {
            return Ok(0);
        }
        cx.store.clock.sleep(Duration::from_millis(500));
    }
}

fn show(page: &mut TextOutput, view: &Outlook) {
    claims_table(page, &view.claims);
    page.line("");
    let ready = view.ready.iter().take(100).map(|(id, title)| [Tone::Name.on(id), title.into()]);
    page.listing(["READY", "TITLE"], ready, "Nothing is ready.");
}

fn draw(term: &Term, page: &TextOutput) -> std::io::Result<()> {
    let (height, width) = term.size();
    term.move_cursor_to(0, 0)?;
    for line in page.text.lines().take(usize::from(height).saturating_sub(1)) {
        term.clear_line()?;
        term.write_line(&truncate_str(line, width.into(), "…"))?;
    }
    term.clear_to_end_of_screen()?;
    term.flush()
}
