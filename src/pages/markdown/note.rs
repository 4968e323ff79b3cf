//! Renders a comment or a note as it was typed. Only code spans, code fences and links are treated
//! as Markdown.

use pulldown_cmark::{CodeBlockKind, Event, Parser, Tag, TagEnd};

use super::links::{LinkResolver, address, link_to, split_at_links};
use crate::model::text::printable;

/// Renders a comment or a note as HTML. The result keeps the text's line breaks and spaces, so it
/// belongs in an element that preserves white space.
pub fn note(text: &str, resolver: &dyn LinkResolver) -> String {
    let text = &printable(text);
    let mut events = Vec::new();
    let mut done = 0;
    let mut parser = Parser::new(text).into_offset_iter();
    while let Some((event, place)) = parser.next() {
        let mut text_up_to = |end: TagEnd| {
            let inside = parser.by_ref().take_while(|(event, _)| *event != Event::End(end));
            let texts = inside.filter_map(|(event, _)| match event {
                Event::Text(text) | Event::Code(text) => Some(text.into_string()),
                Event::SoftBreak => Some("\n".into()),
                _ => None,
            });
            Event::Text(texts.collect::<String>().into())
        };
        let special = match event {
            Event::Code(_) => vec![event],
            Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(_))) => {
                let code = text_up_to(TagEnd::CodeBlock);
                vec![Event::Html("<pre><code>".into()), code, Event::Html("</code></pre>".into())]
            }
            Event::Start(Tag::Link { link_type, dest_url, .. }) => {
                let Some(address) = address(link_type, &dest_url, resolver) else { continue };
                vec![link_to(address), text_up_to(TagEnd::Link), Event::End(TagEnd::Link)]
            }
            _ => continue,
        };
        events.extend(as_typed(text.get(done..place.start).unwrap_or_default(), resolver));
        events.extend(special);
        done = place.end;
    }
    events.extend(as_typed(&text[done..], resolver));
    let mut html = String::new();
    pulldown_cmark::html::push_html(&mut html, events.into_iter());
    html
}

/// Returns the events for text that is shown literally, with links on its web addresses and IDs.
fn as_typed<'t>(text: &'t str, resolver: &dyn LinkResolver) -> Vec<Event<'t>> {
    let mut events = Vec::new();
    for (place, address) in split_at_links(text, resolver) {
        let piece = Event::Text(text[place].into());
        match address {
            Some(address) => events.extend([link_to(address), piece, Event::End(TagEnd::Link)]),
            None => events.push(piece),
        }
    }
    events
}
