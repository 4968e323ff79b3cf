//! Asks a person questions at the terminal: a confirmation, a choice, or a line of text.

mod inline;
mod line_input;
mod picker;

use dialoguer::theme::ColorfulTheme;
use dialoguer::{Confirm, Select};

pub use self::inline::{cancelled, line};
pub use self::line_input::LineInput;
pub use self::picker::{Choice, pick, pick_from_top, pick_or_skip, pick_or_type};
use super::terminal_guard::TerminalGuard;
use crate::model::Result;

/// Runs a dialoguer prompt. Any failure, or Esc, counts as a cancellation.
fn ask<T>(prompt: impl FnOnce(&ColorfulTheme) -> dialoguer::Result<Option<T>>) -> Result<T> {
    // dialoguer leaves the cursor hidden after Ctrl-C.
    let _terminal = TerminalGuard::new();
    prompt(&ColorfulTheme::default()).ok().flatten().ok_or_else(cancelled)
}

/// Asks the person to choose one of the options, and returns its index.
pub fn select(prompt: &str, options: impl Iterator<Item = String>) -> Result<usize> {
    ask(|theme| {
        Select::with_theme(theme).with_prompt(prompt).items(options).default(0).interact_opt()
    })
}

/// Asks a yes-or-no question, whose default is no. It waits for Enter, so that an Enter typed from
/// habit does not answer the next question.
pub fn confirm(prompt: &str) -> Result<bool> {
    ask(|theme| {
        let question = Confirm::with_theme(theme).with_prompt(prompt).default(false);
        question.wait_for_newline(true).interact_opt()
    })
}
