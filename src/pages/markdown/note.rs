//! A comment or a note: as it was typed, apart from code spans, fences and links.

use pulldown_cmark::{CodeBlockKind, Event, Parser, Tag, TagEnd};

use super::links::{Surroundings, address, link_to, pieces};
use crate::model::text::printable;

/// Its line breaks and spaces are in it, so it is for an element that keeps white space.
pub fn note(text: &str, around: &dyn Surroundings) -> String {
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
                let Some(address) = address(link_type, &dest_url, around) else { continue };
                vec![link_to(address), text_up_to(TagEnd::Link), Event::End(TagEnd::Link)]
            }
            _ => continue,
        };
        events.extend(as_typed(text.get(done..place.start).unwrap_or_default(), around));
        events.extend(special);
        done = place.end;
    }
    events.extend(as_typed(&text[done..], around));
    let mut html = String::new();
    pulldown_cmark::html::push_html(&mut html, events.into_iter());
    html
}

fn as_typed<'t>(text: &'t str, around: &dyn Surroundings) -> Vec<Event<'t>> {
    let mut events = Vec::new();
    for (place, address) in pieces(text, around) {
        let piece = Event::Text(text[place].into());
        match address {
            Some(address) => events.extend([link_to(address), piece, Event::End(TagEnd::Link)]),
            None => events.push(piece),
        }
    }
    events
}
