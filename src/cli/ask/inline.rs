//! Asks a question that is answered by typing, with rows below it that change at every key.
//! dialoguer's own text prompt checks only at Enter, and ignores Esc.

use std::fmt::Display;
use std::io;

use console::{Key, Term};

use super::line_input::LineInput;
use crate::cli::terminal_guard::TerminalGuard;
use crate::model::{Error, ErrorCode, Result};
use crate::terminal::{Styled, Tone};

const CTRL_D: char = '\u{4}';

/// Returns the error for a question that the person has cancelled.
pub fn cancelled() -> Error {
    Error::new(ErrorCode::Cancelled, "cancelled; nothing was written", "run the command again")
}

/// A prompt on the terminal, in raw mode. It leaves nothing on the screen, unless it is answered.
pub struct Question<'p> {
    prompt: &'p str,
    pub typing: LineInput,
    term: Term,
    _terminal: TerminalGuard,
}

impl<'p> Question<'p> {
    pub fn open(prompt: &'p str) -> Result<Self> {
        let term = Term::buffered_stderr();
        let taken = TerminalGuard::raw().map_err(|_| cancelled())?;
        Ok(Self { prompt, typing: LineInput::default(), term, _terminal: taken })
    }

    /// Returns how many rows and columns there are below the question.
    pub fn room(&self) -> (usize, usize) {
        let (height, width) = self.term.size();
        (usize::from(height).saturating_sub(1), usize::from(width).saturating_sub(1))
    }

    /// Draws the question and the rows `below` it, waits for a key, applies it to the typed line,
    /// and returns it. Esc, Ctrl-C and Ctrl-D cancel.
    pub fn next_key(&mut self, below: &[Styled]) -> Result<Key> {
        match self.draw(below).and_then(|()| self.term.read_key_raw()) {
            Ok(Key::Escape | Key::CtrlC | Key::Char(CTRL_D)) | Err(_) => Err(cancelled()),
            Ok(key) => {
                self.typing.press(&key);
                Ok(key)
            }
        }
    }

    /// Draws the prompt, the typed text and the rows below, and puts the cursor back in the text.
    fn draw(&self, below: &[Styled]) -> io::Result<()> {
        let (height, width) = self.room();
        let lead = Tone::Caution.on("? ") + Tone::Strong.on(self.prompt) + " › ";
        let (typed, cursor) = self.typing.visible(width.saturating_sub(lead.width()));
        let column = lead.width() + cursor;
        let below = &below[..below.len().min(height)];
        self.term.clear_to_end_of_screen()?;
        self.term.write_str(&(lead + typed).cut(width).painted_for_stderr())?;
        for row in below {
            self.term.write_str(&format!("\r\n{}", row.cut(width).painted_for_stderr()))?;
        }
        self.term.write_str("\r")?;
        self.term.move_cursor_up(below.len())?;
        self.term.move_cursor_right(column)?;
        self.term.flush()
    }

    /// Replaces the question with a line that shows its answer.
    pub fn answered(self, answer: impl Display) {
        let line = Tone::Good.on("✔ ") + Tone::Strong.on(self.prompt) + " · " + answer;
        let _ = self.term.clear_to_end_of_screen();
        let _ = self.term.write_str(&format!("{}\r\n", line.painted_for_stderr()));
    }
}

impl Drop for Question<'_> {
    fn drop(&mut self) {
        let _ = self.term.clear_to_end_of_screen().and_then(|()| self.term.flush());
    }
}

/// Asks for a line of text, and returns it parsed. The text is validated at every key, and the
/// error is shown below it.
pub fn line<T>(prompt: &str, parse: impl Fn(&str) -> Result<T>) -> Result<T> {
    let mut question = Question::open(prompt)?;
    let mut is_entered = false;
    loop {
        let text = question.typing.text();
        let error_line = match parse(&text) {
            Ok(value) if is_entered => {
                question.answered(text);
                return Ok(value);
            }
            Err(error) if is_entered || !text.is_empty() => {
                Some(Tone::Bad.on(format!("  {error}")))
            }
            _ => None,
        };
        is_entered = question.next_key(error_line.as_slice())? == Key::Enter;
    }
}
