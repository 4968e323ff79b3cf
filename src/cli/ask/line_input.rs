//! Edits a line of text as it is typed.

use console::{Key, measure_text_width};

use crate::model::text::{is_control, normalize, one_line};

const CTRL_K: char = '\u{b}';
const CTRL_U: char = '\u{15}';
const CTRL_W: char = '\u{17}';

/// A line of text that is being typed, with its cursor.
#[derive(Clone, Default)]
pub struct LineInput {
    before_cursor: String,
    after_cursor: String,
}

impl LineInput {
    pub fn text(&self) -> String {
        format!("{}{}", self.before_cursor, self.after_cursor)
    }

    pub fn paste(&mut self, text: &str) {
        self.before_cursor += &normalize(text);
    }

    /// Applies one key: inserts a character, moves the cursor, or deletes text.
    pub fn press(&mut self, key: &Key) {
        let Self { before_cursor: before, after_cursor: after } = self;
        match *key {
            Key::Backspace => _ = before.pop(),
            Key::Del if !after.is_empty() => _ = after.remove(0),
            Key::ArrowLeft => after.insert_str(0, &String::from_iter(before.pop())),
            Key::ArrowRight if !after.is_empty() => before.push(after.remove(0)),
            Key::Home => after.insert_str(0, &std::mem::take(before)),
            Key::End => before.push_str(&std::mem::take(after)),
            Key::Char(CTRL_K) => after.clear(),
            Key::Char(CTRL_U) => before.clear(),
            Key::Char(CTRL_W) => {
                before.truncate(before.trim_end().rfind(' ').map_or(0, |space| space + 1));
            }
            Key::Char(character) if !is_control(character) => before.push(character),
            _ => {}
        }
    }

    /// Returns the text to show in `room` columns, and the cursor's column. A long line scrolls, so
    /// that the cursor stays in view.
    pub fn visible(&self, room: usize) -> (String, usize) {
        let mut shown = one_line(&self.after_cursor);
        let mut cursor = 0;
        for character in one_line(&self.before_cursor).chars().rev() {
            let width = measure_text_width(&character.to_string());
            if cursor + width >= room {
                break;
            }
            shown.insert(0, character);
            cursor += width;
        }
        (shown, cursor)
    }
}
