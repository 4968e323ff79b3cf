//! The short excerpt that a list of artifacts shows to say what each is about.

use pulldown_cmark::{Event, Parser, TagEnd};
use serde::{Deserialize, Serialize};

use super::outline::{MARKDOWN, for_reading};
use crate::model::text::shorten;
use crate::model::{Artifact, Id};

/// The start of an artifact's first paragraph, as plain text.
#[derive(Serialize, Deserialize)]
pub struct Excerpt {
    pub id: Id,
    pub text: String,
}

impl Excerpt {
    pub fn new(artifact: &Artifact) -> Self {
        let body = for_reading(artifact.body(), &artifact.record().title);
        Self { id: artifact.id().clone(), text: shorten(&first_paragraph(&body), 180) }
    }
}

/// Returns the plain text of the first top-level paragraph that has at least four words, or an
/// empty text.
fn first_paragraph(markdown: &str) -> String {
    /// A line such as `Date: 2024-01-01` or `Accepted` says nothing that a list does not.
    const FEWEST_WORDS: usize = 4;
    let mut text = String::new();
    let mut depth = 0;
    for event in Parser::new_ext(markdown, MARKDOWN) {
        match event {
            Event::Start(_) if depth == 0 => {
                text.clear();
                depth = 1;
            }
            Event::Start(_) => depth += 1,
            Event::End(TagEnd::Paragraph)
                if depth == 1 && text.split(' ').count() >= FEWEST_WORDS =>
            {
                return text;
            }
            Event::End(_) => depth -= 1,
            Event::Text(words) | Event::Code(words) => text += &words,
            Event::SoftBreak | Event::HardBreak => text.push(' '),
            _ => {}
        }
    }
    String::new()
}
