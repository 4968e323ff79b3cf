//! The live view of `claims --watch`, which only reads.

use std::time::Duration;

use console::{Term, truncate_str};

use super::poll_interval::PollInterval;
use super::terminal_guard::TerminalGuard;
use super::ui::Ui;
use crate::model::time::format_span;
use crate::model::{Error, Result};
use crate::ops::agents::claims;
use crate::ops::agents::claims::render_claims_table;
use crate::ops::agents::prime::{WorkOverview, work_overview};
use crate::terminal::{TextOutput, Tone, say};

/// Returns the error for `--watch` without a terminal.
pub fn needs_a_terminal() -> Error {
    Error::invalid("--watch needs a terminal").fix("run it without --watch")
}

/// Shows the claims and the ready work, and redraws them twice a second until the process is
/// interrupted or the terminal is gone.
pub fn claims(ui: &Ui, request: &claims::Request) -> Result<u8> {
    ui.screen().ok_or_else(needs_a_terminal)?;
    let cx = ui.invocation.open()?;
    let first = work_overview(&cx, request);
    cx.store.progress.clear();
    let mut view = first?;
    let mut tip = cx.peek()?.tip();
    let cx = ui.in_background().open()?;
    let term = Term::buffered_stdout();
    let _terminal = TerminalGuard::new();
    let _ = term.hide_cursor().and_then(|()| term.clear_screen());

    let mut seen_at = cx.now();
    let mut interval = PollInterval::new(cx.now());
    let mut read_error = None::<Error>;
    loop {
        let now = cx.now();
        view.claims.iter_mut().for_each(|row| row.seconds_left = row.claim.expires_at.since(now));
        let has_expired =
            read_error.is_none() && view.claims.iter().any(|row| row.seconds_left <= 0);
        if interval.is_due(now) || has_expired {
            match work_overview(&cx, request) {
                Ok(fresh) => {
                    view = fresh;
                    seen_at = now;
                    read_error = None;
                }
                Err(error) => read_error = Some(error),
            }
            let new_tip = cx.peek()?.tip();
            interval.note_read(&cx, new_tip != tip);
            tip = new_tip;
        }
        let mut out = TextOutput::new(ui.screen());
        let time = out.time(now);
        let age = format_span(now.since(seen_at));
        say!(out, "{} at {time}, as of {age} ago. Ctrl-C ends this.", cx.project_name());
        out.line(Tone::Bad.on(
            read_error.as_ref().map_or(String::new(), |error| format!("NOT CURRENT: {error}")),
        ));
        show(&mut out, &view);
        if draw(&term, &out).is_err() {
            return Ok(0);
        }
        cx.store.clock.sleep(Duration::from_millis(500));
    }
}

/// Prints the table of claims, and the ready work below it.
fn show(out: &mut TextOutput, view: &WorkOverview) {
    render_claims_table(out, &view.claims);
    out.line("");
    let ready = view.ready.iter().take(100).map(|(id, title)| [Tone::Name.on(id), title.into()]);
    out.listing(["READY", "TITLE"], ready, "Nothing is ready.");
}

/// Replaces the terminal's contents with the text, cut to fit.
fn draw(term: &Term, out: &TextOutput) -> std::io::Result<()> {
    let (height, width) = term.size();
    term.move_cursor_to(0, 0)?;
    for line in out.text.lines().take(usize::from(height).saturating_sub(1)) {
        term.clear_line()?;
        term.write_line(&truncate_str(line, width.into(), "…"))?;
    }
    term.clear_to_end_of_screen()?;
    term.flush()
}
