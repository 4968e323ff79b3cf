//! Text as HTML that shows it and does nothing else. It has no attribute of the author's, loads
//! nothing, and links only to the web, to mail and to other artifacts.

mod body;
mod links;
mod note;
mod tags;

pub use self::body::{Body, body};
pub use self::links::{Named, Surroundings};
pub use self::note::note;

#[cfg(test)]
mod tests;
