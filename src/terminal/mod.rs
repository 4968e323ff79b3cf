//! How an outcome reads as text: plain in a pipe, and fitted and in colour for a person.

mod diff;
mod markdown;
mod screen;
mod sheet;
mod styled;
mod table;
mod thread;

pub use self::screen::Screen;
pub(crate) use self::sheet::{Page, Render, cell, renders, say};
pub use self::styled::{Styled, Tone, state, status};
pub use self::thread::{annotated_body, thread};
