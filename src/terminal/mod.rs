//! Renders an outcome as text: plain in a pipe, and fitted to the screen and in colour for a
//! person.

mod diff;
mod markdown;
mod output;
mod screen;
mod styled;
mod table;
mod thread;

pub(crate) use self::output::{Render, TextOutput, cell, renders, say};
pub use self::screen::Screen;
pub use self::styled::{Styled, Tone, state, status};
pub use self::thread::{annotated_body, thread};
