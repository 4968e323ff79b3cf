//! Strips a line of its Markdown, for a place that shows plain text, such as a title.

use pulldown_cmark::{Event, Parser, Tag, TagEnd};

use crate::model::text::one_line;

/// Returns a line of Markdown as plain text: a link becomes its text, and emphasis loses its marks.
/// Marks that may belong to a name or a sum stay, as in `__init__` and `2*3*4`.
pub fn without_markup(line: &str) -> String {
    // The word in front keeps the line from being read as a list or a heading.
    let markdown = format!("x {}", one_line(line).trim());
    let mut plain = String::new();
    for (event, span) in Parser::new(&markdown).into_offset_iter() {
        let source = &markdown[span.clone()];
        let is_literal = || {
            let is_name = source.starts_with('_') && !source.contains(' ') && source != line.trim();
            is_name || markdown[..span.start].ends_with(|c: char| c.is_ascii_alphanumeric())
        };
        match event {
            Event::Text(text) | Event::Code(text) | Event::InlineHtml(text) => plain += &text,
            Event::Start(Tag::Emphasis) | Event::End(TagEnd::Emphasis) if is_literal() => {
                plain += &source[..1]
            }
            Event::Start(Tag::Strong) | Event::End(TagEnd::Strong) if is_literal() => {
                plain += &source[..2]
            }
            _ => {}
        }
    }
    plain.get(1..).unwrap_or_default().trim().to_owned()
}
