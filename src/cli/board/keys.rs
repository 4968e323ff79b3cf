//! Handles each key that is pressed on the board.

use console::Key;
use ratatui::crossterm::event::{KeyCode, KeyEvent, KeyModifiers};

use super::actions::{BoardAction, WriteReport};
use super::view::{BoardScreen, CommentDraft, Prompt};
use crate::cli::ask::LineInput;
use crate::model::Id;
use crate::ops::everyday::release::Endings;

const CTRL_C: char = '\u{3}';
const CTRL_L: char = '\u{c}';
const CTRL_Z: char = '\u{1a}';

/// The lines of the board's help: the keys, and what they do.
pub const HELP: [(&str, &str); 14] = [
    ("↑ ↓  j k", "move; PgUp, PgDn, Home and End (g, G) go further"),
    ("J K", "scroll the preview"),
    ("Tab", "switch between the work, all artifacts and your inbox"),
    ("/", "filter by words of an ID, a title, a state or a holder"),
    ("Enter", "read it on the whole screen"),
    ("Esc", "go back, or clear the filter"),
    ("e", "edit it, and record what you save"),
    ("c", "claim it, or renew your claim"),
    ("r", "release it: as done, for review, or unfinished"),
    ("m", "comment on it"),
    ("a", "approve it"),
    ("R", "read the ledger now"),
    ("?", "show these keys"),
    ("q", "quit"),
];

/// What a key asks the board's loop to do, beyond a change of view.
pub enum BoardRequest {
    Write(Id, BoardAction),
    Edit(Id),
    Refresh,
    Redraw,
    Suspend,
    Quit,
}

/// Converts a crossterm key event into the key type that the prompts use, in which a control key is
/// its control character.
fn translate(event: KeyEvent) -> Key {
    match (event.code, event.modifiers.contains(KeyModifiers::CONTROL)) {
        _ if event.modifiers.contains(KeyModifiers::ALT) => Key::Unknown,
        (KeyCode::Home, _) | (KeyCode::Char('a'), true) => Key::Home,
        (KeyCode::End, _) | (KeyCode::Char('e'), true) => Key::End,
        (KeyCode::Backspace, _) | (KeyCode::Char('h'), true) => Key::Backspace,
        (KeyCode::Enter, _) | (KeyCode::Char('j'), true) => Key::Enter,
        (KeyCode::Char(c), true) => Key::Char(char::from(c as u8 & 0x1f)),
        (KeyCode::Char(c), false) => Key::Char(c),
        (KeyCode::Esc, _) => Key::Escape,
        (KeyCode::Tab | KeyCode::BackTab, _) => Key::Tab,
        (KeyCode::Delete, _) => Key::Del,
        (KeyCode::Left, _) => Key::ArrowLeft,
        (KeyCode::Right, _) => Key::ArrowRight,
        (KeyCode::Up, _) => Key::ArrowUp,
        (KeyCode::Down, _) => Key::ArrowDown,
        (KeyCode::PageUp, _) => Key::PageUp,
        (KeyCode::PageDown, _) => Key::PageDown,
        _ => Key::Unknown,
    }
}

/// Adds pasted text to the comment or the filter that is being typed. Otherwise the text is
/// ignored.
pub fn paste(view: &mut BoardScreen, text: &str) {
    match view.prompt {
        Some(Prompt::Comment(_)) => view.comment.input.paste(text),
        Some(Prompt::Filter) => {
            view.filter.paste(text);
            view.rebuild_rows_from_top();
        }
        _ => {}
    }
}

/// Handles a key: updates the view, and returns anything else that the key asks for.
pub fn press(view: &mut BoardScreen, event: KeyEvent) -> Option<BoardRequest> {
    let key = translate(event);
    if !view.is_writing {
        view.write_report = WriteReport::default();
    }
    match key {
        Key::Char(CTRL_C) => Some(BoardRequest::Quit),
        Key::Char(CTRL_Z) => Some(BoardRequest::Suspend),
        Key::Char(CTRL_L) => Some(BoardRequest::Redraw),
        _ if std::mem::take(&mut view.shows_help) => None,
        key => match view.prompt.take() {
            Some(prompt) => answer_prompt(view, prompt, &key),
            None => browse(view, &key),
        },
    }
}

/// Handles a key while no prompt is open: moves, scrolls, switches tabs or starts an action.
fn browse(view: &mut BoardScreen, key: &Key) -> Option<BoardRequest> {
    let page_size = view.page_size as isize;
    let is_reading = view.opened.is_some();
    let move_by = if is_reading { BoardScreen::scroll } else { BoardScreen::move_selection };
    match key {
        Key::ArrowDown | Key::Char('j') => move_by(view, 1),
        Key::ArrowUp | Key::Char('k') => move_by(view, -1),
        Key::PageDown | Key::Char(' ') => move_by(view, page_size),
        Key::PageUp | Key::Char('b') => move_by(view, -page_size),
        Key::End | Key::Char('G') => move_by(view, isize::MAX),
        Key::Home | Key::Char('g') => move_by(view, isize::MIN),
        Key::Char('J') => view.scroll(3),
        Key::Char('K') => view.scroll(-3),
        Key::Char('?') => view.shows_help = true,
        Key::Char('R') => return Some(BoardRequest::Refresh),
        Key::Escape | Key::Enter | Key::Char('q') if is_reading => view.opened = None,
        Key::Char('q') => return Some(BoardRequest::Quit),
        Key::Enter => view.opened = view.current().cloned(),
        Key::Escape => {
            view.filter = LineInput::default();
            view.rebuild_rows();
        }
        Key::Tab if !is_reading => {
            view.tab = view.tab.next();
            view.rebuild_rows_from_top();
        }
        Key::Char('/') if !is_reading => view.prompt = Some(Prompt::Filter),
        Key::Char(letter) if !view.is_writing => return start_action(view, *letter),
        _ => {}
    }
    None
}

/// Handles the letter of an action on the current artifact. Editing and claiming are requested at
/// once, and the other actions open a prompt.
fn start_action(view: &mut BoardScreen, letter: char) -> Option<BoardRequest> {
    let id = view.current()?.clone();
    view.prompt = Some(match letter {
        'e' => return Some(BoardRequest::Edit(id)),
        'c' => return Some(BoardRequest::Write(id, BoardAction::Claim)),
        'r' => Prompt::Release(id),
        'a' => Prompt::Approve(id),
        'm' => {
            if view.comment.id.as_ref() != Some(&id) {
                view.comment = CommentDraft { id: Some(id.clone()), input: LineInput::default() };
            }
            Prompt::Comment(id)
        }
        _ => return None,
    });
    None
}

/// Handles a key while `prompt` is open. The caller has taken the prompt out of the view, and it is
/// put back unless the key ends it.
fn answer_prompt(view: &mut BoardScreen, prompt: Prompt, key: &Key) -> Option<BoardRequest> {
    let release = |id, ending| Some(BoardRequest::Write(id, BoardAction::Release(ending)));
    match (prompt, key) {
        (Prompt::Filter, Key::Escape) => return browse(view, key),
        (_, Key::Escape) | (Prompt::Filter, Key::Enter) => {}
        (Prompt::Approve(id), Key::Enter) => {
            return Some(BoardRequest::Write(id, BoardAction::Approve));
        }
        (Prompt::Release(id), Key::Enter) => return release(id, Endings::default()),
        (Prompt::Release(id), Key::Char('d')) => {
            return release(id, Endings { done: true, ..Endings::default() });
        }
        (Prompt::Release(id), Key::Char('v')) => {
            return release(id, Endings { review: true, ..Endings::default() });
        }
        (Prompt::Comment(id), Key::Enter) => {
            view.is_sending_comment = true;
            return Some(BoardRequest::Write(id, BoardAction::Comment(view.comment.input.text())));
        }
        (prompt, key) => {
            match (&prompt, key) {
                (Prompt::Filter, Key::ArrowDown | Key::ArrowUp | Key::Tab) => _ = browse(view, key),
                (Prompt::Filter, key) => {
                    view.filter.press(key);
                    view.rebuild_rows_from_top();
                }
                (Prompt::Comment(_), key) => view.comment.input.press(key),
                _ => {}
            }
            view.prompt = Some(prompt);
        }
    }
    None
}
