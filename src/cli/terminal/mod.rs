//! What only a person at a terminal gets: colour, fitted text and a pager.

pub mod diff;
pub mod markdown;
pub mod modes;
pub mod pager;
mod screen;
mod styled;
pub mod table;

pub use self::screen::Screen;
pub use self::styled::{Styled, Tone};
