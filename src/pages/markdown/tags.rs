//! Lets through the few HTML tags that a body may use. Any other tag, and any tag with attributes,
//! is shown as text, unless it embeds a picture.

use pulldown_cmark::Event;

use crate::model::picture::Picture;

const PAIRED: [&str; 12] =
    ["details", "summary", "b", "strong", "i", "em", "code", "kbd", "sub", "sup", "del", "ins"];

/// The HTML tags that are open, each with the depth in the Markdown at which it was opened. A tag
/// is closed with the block that it is in, so a body cannot swallow the page around it.
#[derive(Default)]
pub struct OpenTags(Vec<(&'static str, usize)>);

impl OpenTags {
    /// Turns raw HTML into events: allowed tags stay HTML, and everything else becomes text.
    pub fn read(&mut self, html: &str, depth: usize) -> Vec<Event<'static>> {
        let mut events = Vec::new();
        for piece in html.split_inclusive('>') {
            let (text, tag) = piece.split_at(piece.rfind('<').unwrap_or(piece.len()));
            events.push(Event::Text(text.to_owned().into()));
            events.push(match self.allowed(tag, depth) {
                Some(tag) => Event::Html(tag.into()),
                None => Event::Text(tag.to_owned().into()),
            });
        }
        events
    }

    /// Returns a tag in a clean spelling if it is allowed here, and notes that it opens or closes.
    fn allowed(&mut self, tag: &str, depth: usize) -> Option<String> {
        let inside = tag.strip_prefix('<')?.strip_suffix('>')?.trim_end().to_lowercase();
        if inside.trim_end_matches(['/', ' ']) == "br" {
            return Some("<br>".into());
        }
        if let Some(closed) = inside.strip_prefix('/') {
            let (name, _) = self.0.pop_if(|open| *open == (closed, depth))?;
            return Some(format!("</{name}>"));
        }
        let bare = if inside == "details open" { "details" } else { &inside };
        self.0.push((PAIRED.into_iter().find(|name| *name == bare)?, depth));
        Some(format!("<{inside}>"))
    }

    /// Closes the tags that were opened at this depth or deeper.
    pub fn close(&mut self, depth: usize) -> Vec<Event<'static>> {
        let closed = std::iter::from_fn(move || self.0.pop_if(|(_, opened)| *opened >= depth));
        closed.map(|(name, _)| Event::Html(format!("</{name}>").into())).collect()
    }
}

/// Whether an HTML block starts with `details` or `summary`, which must not be wrapped in a
/// paragraph.
pub fn stands_alone(block: &str) -> bool {
    let name = block.trim_start().trim_start_matches(['<', '/']).to_lowercase();
    name.starts_with("details") || name.starts_with("summary")
}

/// Returns the picture that an `<img>` tag at the end of `html` embeds, and the text before the tag.
pub fn embedded_picture(html: &str) -> Option<(&str, Picture)> {
    let (before, tag) = html.split_at(html.rfind("<img ")?);
    let address = tag.split_once(" src=")?.1.split(['"', '\'']).nth(1)?;
    Some((before, Picture::from_data_url(address)?.ok()?))
}
