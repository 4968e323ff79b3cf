//! The kinds of question that a person can be asked.

use console::{Key, Term, measure_text_width, style};
use dialoguer::theme::ColorfulTheme;
use dialoguer::{Confirm, Select};

use crate::model::text::one_line;
use crate::model::{Code, Error, Result};
use crate::sys::signals;

pub fn cancelled() -> Error {
    Error::new(Code::Cancelled, "cancelled; nothing was written", "run the command again")
}

fn show_cursor() {
    let _ = Term::stderr().show_cursor();
}

/// dialoguer leaves the cursor hidden after Ctrl-C.
fn ask<T>(prompt: impl FnOnce(&ColorfulTheme) -> dialoguer::Result<Option<T>>) -> Result<T> {
    static GUARD: std::sync::Once = std::sync::Once::new();
    GUARD.call_once(|| _ = signals::on_interrupt(show_cursor));
    let answer = prompt(&ColorfulTheme::default());
    show_cursor();
    answer.ok().flatten().ok_or_else(cancelled)
}

pub fn select(prompt: &str, options: impl Iterator<Item = String>) -> Result<usize> {
    ask(|theme| {
        Select::with_theme(theme).with_prompt(prompt).items(options).default(0).interact_opt()
    })
}

pub fn confirm(prompt: &str) -> Result<bool> {
    ask(|theme| Confirm::with_theme(theme).with_prompt(prompt).default(false).interact_opt())
}

/// A line of text that is checked at every key. dialoguer's own checks only at Enter, and ignores
/// Esc.
pub fn line<T>(prompt: &str, parse: impl Fn(&str) -> Result<T>) -> Result<T> {
    let (term, mut before, mut after, mut tried) =
        (Term::stderr(), String::new(), String::new(), false);
    ask(|_| {
        loop {
            let (text, width) =
                (format!("{before}{after}"), usize::from(term.size().1).saturating_sub(1));
            let fault = parse(&text)
                .err()
                .filter(|_| tried || !text.is_empty())
                .map_or(String::new(), |error| format!("  {error}"));
            let lead = format!(
                "{} {} › ",
                style("?").for_stderr().yellow(),
                style(prompt).for_stderr().bold()
            );
            // A long line scrolls, so that the cursor and the fault stay in view.
            let room = width
                .saturating_sub(measure_text_width(&lead) + measure_text_width(&fault))
                .max(10);
            let start = before
                .char_indices()
                .map(|(at, _)| at)
                .find(|at| measure_text_width(&before[*at..]) <= room)
                .unwrap_or(0);
            let left = lead + &before[start..];
            let whole = format!("{left}{after}{}", style(one_line(&fault)).for_stderr().red());
            term.clear_line()?;
            term.write_str(&format!("{}\r{left}", console::truncate_str(&whole, width, "")))?;
            match term.read_key()? {
                Key::Enter => match parse(&text) {
                    Ok(value) => {
                        term.clear_line()?;
                        term.write_line(&format!(
                            "{} {} · {text}",
                            style("✔").for_stderr().green(),
                            style(prompt).for_stderr().bold()
                        ))?;
                        return Ok(Some(value));
                    }
                    Err(_) => tried = true,
                },
                Key::Escape | Key::Char('\u{4}') => {
                    return Ok(term.write_line("").map(|()| None)?);
                }
                Key::Backspace => _ = before.pop(),
                Key::Del if !after.is_empty() => _ = after.remove(0),
                Key::ArrowLeft => after.insert_str(0, &String::from_iter(before.pop())),
                Key::ArrowRight if !after.is_empty() => before.push(after.remove(0)),
                Key::Home => (before, after) = (String::new(), text),
                Key::End => (before, after) = (text, String::new()),
                Key::Char('\u{15}') => before.clear(),
                Key::Char(c) if !crate::model::text::is_control(c) => before.push(c),
                _ => {}
            }
        }
    })
}
