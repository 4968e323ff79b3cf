//! Renders an artifact's body as GitHub would, and marks the words that comments quote.

use std::collections::HashMap;
use std::ops::Range;

use base64::prelude::{BASE64_STANDARD, Engine};
use pulldown_cmark::{
    Alignment, CodeBlockKind, CowStr, Event, LinkType, Options, Parser, Tag, TagEnd,
    TextMergeWithOffset,
};
use serde::Serialize;

use super::links::{LinkResolver, address, anchor, link_to, split_at_links};
use super::tags::{OpenTags, embedded_picture, stands_alone};
use crate::model::picture::{Picture, is_data_url};
use crate::model::text::{joined, printable};
use crate::model::thread::Comment;
use crate::plan::outline::MARKDOWN;
use crate::plan::quote::Haystack;

const GITHUB: Options = MARKDOWN.union(Options::ENABLE_FOOTNOTES).union(Options::ENABLE_GFM);

/// A rendered body, with its headings for the table of contents.
#[derive(Serialize)]
pub struct RenderedBody {
    pub html: String,
    pub headings: Vec<TocEntry>,
}

/// One entry of the table of contents.
#[derive(Serialize)]
pub struct TocEntry {
    anchor: String,
    level: usize,
    text: String,
}

/// Renders a body as HTML. The words that each of `comments` quotes get a `<mark>` with that
/// comment's number.
pub fn body(markdown: &str, comments: &[&Comment], resolver: &dyn LinkResolver) -> RenderedBody {
    let source = &printable(markdown);
    let haystack = Haystack::new(source);
    let place_of = |comment: &&Comment| Some((comment.number?, haystack.locate(comment)?));
    let mut writer = HtmlWriter {
        source,
        resolver,
        quoted: comments.iter().filter_map(place_of).collect(),
        events: Vec::new(),
        footnotes: Vec::new(),
        open: Vec::new(),
        tags: OpenTags::default(),
        columns: Vec::new(),
        column: 0,
        headings: Vec::new(),
        anchors: HashMap::new(),
    };
    let parser = Parser::new_ext(source, GITHUB).into_offset_iter();
    TextMergeWithOffset::new(parser).for_each(|(event, place)| writer.handle(event, place));

    let HtmlWriter { mut events, mut tags, footnotes, headings, .. } = writer;
    events.extend(tags.close(0));
    events.extend(footnotes);
    let mut html = String::new();
    pulldown_cmark::html::push_html(&mut html, events.into_iter());
    RenderedBody { html, headings }
}

/// Rewrites the Markdown parser's events into safe ones, from which the HTML is made.
struct HtmlWriter<'a> {
    source: &'a str,
    resolver: &'a dyn LinkResolver,
    /// The number of each comment, with the range of its quotation in the source.
    quoted: Vec<(usize, Range<usize>)>,
    events: Vec<Event<'a>>,
    /// The footnotes' definitions, which go at the end of the page.
    footnotes: Vec<Event<'a>>,
    open: Vec<OpenElement<'a>>,
    tags: OpenTags,
    /// The alignment of each column of the current table.
    columns: Vec<Alignment>,
    column: usize,
    headings: Vec<TocEntry>,
    /// How many headings have had each anchor, so that the next one can be numbered.
    anchors: HashMap<String, usize>,
}

/// A Markdown element that has started and not yet ended.
struct OpenElement<'a> {
    /// The position of its start among the events.
    at: usize,
    closing: Vec<Event<'a>>,
    role: ElementRole,
}

/// What an open element means for the text inside it.
#[derive(Clone, Copy, PartialEq)]
enum ElementRole {
    Link,
    Code,
    Diagram,
    /// An HTML block that adds no element, so a tag that is opened in it may be closed in a later
    /// block.
    Transparent,
    Other,
}

fn html(tag: impl Into<String>) -> Event<'static> {
    Event::Html(tag.into().into())
}

impl<'a> HtmlWriter<'a> {
    /// Handles one event of the parser. `place` is its range in the source.
    fn handle(&mut self, event: Event<'a>, place: Range<usize>) {
        match event {
            Event::Start(tag) => self.start(tag, place),
            Event::End(end) => self.end(end),
            Event::Text(text) => self.text(&text, place),
            Event::Code(_) => self.marked(event, place),
            Event::Html(text) | Event::InlineHtml(text) => {
                let depth = self.depth();
                for piece in text.split_inclusive('>') {
                    let Some((before, picture)) = embedded_picture(piece) else {
                        self.events.extend(self.tags.read(piece, depth));
                        continue;
                    };
                    self.events.extend(self.tags.read(before, depth));
                    self.events.push(Event::Start(image(picture.media_type(), &picture.bytes)));
                    self.events.push(Event::End(TagEnd::Image));
                }
            }
            Event::FootnoteReference(label) => {
                self.events.push(Event::FootnoteReference(footnote(&label)));
            }
            event => self.events.push(event),
        }
    }

    /// Returns the number of Markdown elements around the current position.
    fn depth(&self) -> usize {
        let is_bare = self.open.last().is_some_and(|open| open.role == ElementRole::Transparent);
        self.open.len() - usize::from(is_bare)
    }

    /// Whether the current position is inside an element with one of these roles.
    fn is_in(&self, roles: &[ElementRole]) -> bool {
        // A link or code holds only inline elements, which are seldom nested deeply.
        self.open.iter().rev().take(20).any(|open| roles.contains(&open.role))
    }

    /// Opens a Markdown element, in a safe form, and remembers how to close it.
    fn start(&mut self, tag: Tag<'a>, place: Range<usize>) {
        let pair = |tag: Tag<'a>| (vec![Event::End(tag.to_end())], vec![Event::Start(tag)]);
        let (role, (closing, opening)) = match tag {
            Tag::Image { dest_url, link_type, .. } => match self.picture_at(&dest_url) {
                Some(picture) => {
                    (ElementRole::Link, pair(image(picture.media_type(), &picture.bytes)))
                }
                // Any other picture would need the network, so it becomes a link.
                None => self.link(link_type, &dest_url),
            },
            Tag::Link { dest_url, link_type, .. } => self.link(link_type, &dest_url),
            Tag::HtmlBlock if stands_alone(&self.source[place]) => {
                (ElementRole::Transparent, Default::default())
            }
            Tag::HtmlBlock => (ElementRole::Other, pair(Tag::Paragraph)),
            Tag::CodeBlock(CodeBlockKind::Fenced(ref language))
                if language.trim().eq_ignore_ascii_case("mermaid") =>
            {
                (ElementRole::Diagram, pair(tag))
            }
            Tag::CodeBlock(_) => (ElementRole::Code, pair(tag)),
            Tag::FootnoteDefinition(label) => {
                (ElementRole::Other, pair(Tag::FootnoteDefinition(footnote(&label))))
            }
            // pulldown-cmark would align by a style attribute, which the content policy forbids.
            Tag::Table(columns) => {
                self.columns = columns;
                self.column = 0;
                (ElementRole::Other, pair(Tag::Table(Vec::new())))
            }
            Tag::TableCell => {
                let (mut closing, mut opening) = pair(tag);
                if let Some(class) = self.next_alignment() {
                    opening.push(html(format!("<div class=\"{class}\">")));
                    closing.insert(0, html("</div>"));
                }
                (ElementRole::Other, (closing, opening))
            }
            tag => (ElementRole::Other, pair(tag)),
        };
        self.open.push(OpenElement { at: self.events.len(), closing, role });
        self.events.extend(opening);
    }

    /// Returns the picture that an address embeds, or that the ledger has under it.
    fn picture_at(&self, address: &str) -> Option<Picture> {
        Picture::from_data_url(address)
            .map_or_else(|| self.resolver.picture_at(address), Result::ok)
    }

    /// Returns a link's role, its closing events and its opening events. A link to where we allow
    /// none becomes text, followed by its target in brackets.
    fn link(
        &self,
        kind: LinkType,
        target: &str,
    ) -> (ElementRole, (Vec<Event<'a>>, Vec<Event<'a>>)) {
        match address(kind, target, self.resolver).filter(|_| !self.is_in(&[ElementRole::Link])) {
            Some(address) => {
                (ElementRole::Link, (vec![Event::End(TagEnd::Link)], vec![link_to(address)]))
            }
            None => {
                let target = if is_data_url(target) { "embedded data" } else { target };
                (ElementRole::Other, (vec![Event::Text(format!(" ({target})").into())], Vec::new()))
            }
        }
    }

    /// Moves on to the next cell of a table, and returns the CSS class for its alignment.
    fn next_alignment(&mut self) -> Option<&'static str> {
        let alignment = self.columns.get(self.column % self.columns.len().max(1));
        self.column += 1;
        match alignment? {
            Alignment::Center => Some("center"),
            Alignment::Right => Some("right"),
            Alignment::Left | Alignment::None => None,
        }
    }

    /// Closes the innermost element, with any HTML tags that were left open in it.
    fn end(&mut self, end: TagEnd) {
        self.events.extend(self.tags.close(self.open.len()));
        let Some(OpenElement { at, closing, role }) = self.open.pop() else { return };
        self.events.extend(closing);
        match end {
            TagEnd::Heading(level) => self.name_heading(at, level as usize),
            TagEnd::FootnoteDefinition => self.footnotes.extend(self.events.drain(at..)),
            _ if role == ElementRole::Diagram => self.draw_diagram(at),
            _ => {}
        }
    }

    /// Returns the plain text of the events from position `at` on.
    fn text_since(&self, at: usize) -> String {
        let texts = self.events[at..].iter().filter_map(|event| match event {
            Event::Text(text) | Event::Code(text) => Some(text.as_ref()),
            _ => None,
        });
        texts.collect()
    }

    /// Gives the heading that starts at `at` a unique anchor, and adds it to the table of contents.
    fn name_heading(&mut self, at: usize, level: usize) {
        let text = self.text_since(at);
        let earlier = self.anchors.entry(anchor(&text)).or_default();
        let anchor = match *earlier {
            0 => anchor(&text),
            number => format!("{}-{number}", anchor(&text)),
        };
        *earlier += 1;
        if let Event::Start(Tag::Heading { id, .. }) = &mut self.events[at] {
            *id = Some(anchor.clone().into());
        }
        self.headings.push(TocEntry { anchor, level, text });
    }

    /// Puts a drawing before the Mermaid code block that starts at `at`. The code stays under the
    /// picture, where it can be checked and commented on.
    fn draw_diagram(&mut self, at: usize) {
        let Some(svg) = self.resolver.diagram(&self.text_since(at)) else { return };
        let picture = [
            html("<figure class=\"diagram\">"),
            Event::Start(image("image/svg+xml", svg.as_bytes())),
            Event::Text("A diagram, whose code follows".into()),
            Event::End(TagEnd::Image),
            html("<details><summary>Mermaid code</summary>"),
        ];
        self.events.splice(at..at, picture);
        self.events.push(html("</details></figure>"));
    }

    /// Adds plain text, with links on its web addresses and IDs, and marks on its quoted words.
    fn text(&mut self, text: &str, place: Range<usize>) {
        let pieces = match self.is_in(&[ElementRole::Link, ElementRole::Code, ElementRole::Diagram])
        {
            true => vec![(0..text.len(), None)],
            false => split_at_links(text, self.resolver),
        };
        for (piece, address) in pieces {
            let closing = address.is_some().then_some(Event::End(TagEnd::Link));
            self.events.extend(address.map(link_to));
            if *text == self.source[place.clone()] {
                self.cut_at_quotations(place.start + piece.start..place.start + piece.end);
            } else {
                // The text had an escape, so we cannot tell where in the source its words are.
                self.marked(Event::Text(text[piece].to_owned().into()), place.clone());
            }
            self.events.extend(closing);
        }
    }

    /// Adds the source text in `place`, split wherever a quotation starts or ends, so that each
    /// part can be marked by itself.
    fn cut_at_quotations(&mut self, place: Range<usize>) {
        let ends = self.quoted.iter().flat_map(|(_, quoted)| [quoted.start, quoted.end]);
        let mut cuts: Vec<usize> = ends.filter(|at| place.contains(at)).collect();
        cuts.extend([place.start, place.end]);
        cuts.sort_unstable();
        cuts.dedup();
        for pair in cuts.windows(2) {
            let part = pair[0]..pair[1];
            self.marked(Event::Text(self.source[part.clone()].into()), part);
        }
    }

    /// Adds an event, inside a `<mark>` if any comment quotes the source at `place`.
    fn marked(&mut self, event: Event<'a>, place: Range<usize>) {
        let overlaps = |quoted: &Range<usize>| quoted.start < place.end && place.start < quoted.end;
        let about_it = self.quoted.iter().filter(|(_, quoted)| overlaps(quoted));
        match joined(about_it.map(|(number, _)| number), " ").as_str() {
            "" => self.events.push(event),
            numbers => {
                let opening = html(format!("<mark data-entries=\"{numbers}\">"));
                self.events.extend([opening, event, html("</mark>")]);
            }
        }
    }
}

/// Makes an image tag that holds its bytes in a data URL. As an image, an SVG runs no script,
/// whereas a file beside the page could be opened by itself.
fn image(media_type: &str, bytes: &[u8]) -> Tag<'static> {
    let address = format!("data:{media_type};base64,{}", BASE64_STANDARD.encode(bytes));
    let title = CowStr::Borrowed("");
    let id = CowStr::Borrowed("");
    Tag::Image { link_type: LinkType::Inline, dest_url: address.into(), title, id }
}

/// Returns a footnote's label with a prefix, so that it cannot clash with an ID that the page uses.
fn footnote(label: &str) -> CowStr<'static> {
    format!("footnote-{}", label.to_lowercase()).into()
}
