//! Turns users' Markdown into safe HTML. The HTML has no attribute that the author wrote, loads
//! nothing, and links only to the web, to mail and to other artifacts.

mod body;
mod links;
mod note;
mod tags;

pub use self::body::{RenderedBody, body};
pub use self::links::{IdReference, LinkResolver};
pub use self::note::note;

#[cfg(test)]
mod tests;
