//! An artifact's body, as GitHub would show it, with the words that comments are about marked.

use std::collections::HashMap;
use std::ops::Range;

use base64::prelude::{BASE64_STANDARD, Engine};
use pulldown_cmark::{
    Alignment, CodeBlockKind, CowStr, Event, LinkType, Options, Parser, Tag, TagEnd,
    TextMergeWithOffset,
};
use serde::Serialize;

use super::links::{Surroundings, address, anchor, link_to, pieces};
use super::tags::{OpenTags, stands_alone};
use crate::model::text::{joined, printable};
use crate::model::thread::Comment;
use crate::plan::outline::MARKDOWN;
use crate::plan::quote::Haystack;

const GITHUB: Options = MARKDOWN.union(Options::ENABLE_FOOTNOTES).union(Options::ENABLE_GFM);

#[derive(Serialize)]
pub struct Body {
    pub html: String,
    pub headings: Vec<Heading>,
}

#[derive(Serialize)]
pub struct Heading {
    anchor: String,
    level: usize,
    text: String,
}

/// Each of the `comments` that quotes it gets a `<mark>`, which has that comment's number.
pub fn body(markdown: &str, comments: &[&Comment], around: &dyn Surroundings) -> Body {
    let source = &printable(markdown);
    let haystack = Haystack::of(source);
    let place_of = |said: &&Comment| Some((said.number?, haystack.place_of(said)?));
    let mut writer = Writer {
        source,
        around,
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
    TextMergeWithOffset::new(parser).for_each(|(event, place)| writer.take(event, place));

    let Writer { mut events, mut tags, footnotes, headings, .. } = writer;
    events.extend(tags.close(0));
    events.extend(footnotes);
    let mut html = String::new();
    pulldown_cmark::html::push_html(&mut html, events.into_iter());
    Body { html, headings }
}

struct Writer<'a> {
    source: &'a str,
    around: &'a dyn Surroundings,
    /// The number of each comment, with where its words are in the source.
    quoted: Vec<(usize, Range<usize>)>,
    events: Vec<Event<'a>>,
    /// They go to the end.
    footnotes: Vec<Event<'a>>,
    open: Vec<Open<'a>>,
    tags: OpenTags,
    /// Those of the table that we are in.
    columns: Vec<Alignment>,
    column: usize,
    headings: Vec<Heading>,
    /// How often each has been given.
    anchors: HashMap<String, usize>,
}

/// An element of the Markdown that has started.
struct Open<'a> {
    /// Where it starts among the events.
    at: usize,
    closing: Vec<Event<'a>>,
    role: Role,
}

#[derive(Clone, Copy, PartialEq)]
enum Role {
    Link,
    Code,
    Diagram,
    /// It adds no element, so a tag that is opened in it may be closed in a later block.
    Transparent,
    Other,
}

fn html(tag: impl Into<String>) -> Event<'static> {
    Event::Html(tag.into().into())
}

impl<'a> Writer<'a> {
    fn take(&mut self, event: Event<'a>, place: Range<usize>) {
        match event {
            Event::Start(tag) => self.start(tag, place),
            Event::End(end) => self.end(end),
            Event::Text(text) => self.text(&text, place),
            Event::Code(_) => self.marked(event, place),
            Event::Html(text) | Event::InlineHtml(text) => {
                let depth = self.depth();
                self.events.extend(self.tags.read(&text, depth));
            }
            Event::FootnoteReference(label) => {
                self.events.push(Event::FootnoteReference(footnote(&label)));
            }
            event => self.events.push(event),
        }
    }

    fn depth(&self) -> usize {
        let is_bare = self.open.last().is_some_and(|open| open.role == Role::Transparent);
        self.open.len() - usize::from(is_bare)
    }

    fn is_in(&self, roles: &[Role]) -> bool {
        // Only what is inline lies inside a link or code, and that is seldom nested deeply.
        self.open.iter().rev().take(20).any(|open| roles.contains(&open.role))
    }

    fn start(&mut self, tag: Tag<'a>, place: Range<usize>) {
        let pair = |tag: Tag<'a>| (vec![Event::End(tag.to_end())], vec![Event::Start(tag)]);
        let (role, (closing, opening)) = match tag {
            Tag::Image { dest_url, link_type, .. } => match self.around.picture_at(&dest_url) {
                Some(picture) => (Role::Link, pair(image(picture.media_type(), &picture.bytes))),
                // Any other would need the network, so it is a link.
                None => self.link(link_type, &dest_url),
            },
            Tag::Link { dest_url, link_type, .. } => self.link(link_type, &dest_url),
            Tag::HtmlBlock if stands_alone(&self.source[place]) => {
                (Role::Transparent, Default::default())
            }
            Tag::HtmlBlock => (Role::Other, pair(Tag::Paragraph)),
            Tag::CodeBlock(CodeBlockKind::Fenced(ref language))
                if language.trim().eq_ignore_ascii_case("mermaid") =>
            {
                (Role::Diagram, pair(tag))
            }
            Tag::CodeBlock(_) => (Role::Code, pair(tag)),
            Tag::FootnoteDefinition(label) => {
                (Role::Other, pair(Tag::FootnoteDefinition(footnote(&label))))
            }
            // pulldown-cmark would align by a style attribute, which the content policy forbids.
            Tag::Table(columns) => {
                self.columns = columns;
                self.column = 0;
                (Role::Other, pair(Tag::Table(Vec::new())))
            }
            Tag::TableCell => {
                let (mut closing, mut opening) = pair(tag);
                if let Some(class) = self.next_alignment() {
                    opening.push(html(format!("<div class=\"{class}\">")));
                    closing.insert(0, html("</div>"));
                }
                (Role::Other, (closing, opening))
            }
            tag => (Role::Other, pair(tag)),
        };
        self.open.push(Open { at: self.events.len(), closing, role });
        self.events.extend(opening);
    }

    /// Its role, what closes it, and what opens it.
    fn link(&self, kind: LinkType, target: &str) -> (Role, (Vec<Event<'a>>, Vec<Event<'a>>)) {
        match address(kind, target, self.around).filter(|_| !self.is_in(&[Role::Link])) {
            Some(address) => (Role::Link, (vec![Event::End(TagEnd::Link)], vec![link_to(address)])),
            None => (Role::Other, (vec![Event::Text(format!(" ({target})").into())], Vec::new())),
        }
    }

    fn next_alignment(&mut self) -> Option<&'static str> {
        let alignment = self.columns.get(self.column % self.columns.len().max(1));
        self.column += 1;
        match alignment? {
            Alignment::Center => Some("center"),
            Alignment::Right => Some("right"),
            Alignment::Left | Alignment::None => None,
        }
    }

    fn end(&mut self, end: TagEnd) {
        self.events.extend(self.tags.close(self.open.len()));
        let Some(Open { at, closing, role }) = self.open.pop() else { return };
        self.events.extend(closing);
        match end {
            TagEnd::Heading(level) => self.name_heading(at, level as usize),
            TagEnd::FootnoteDefinition => self.footnotes.extend(self.events.drain(at..)),
            _ if role == Role::Diagram => self.draw_diagram(at),
            _ => {}
        }
    }

    fn text_since(&self, at: usize) -> String {
        let texts = self.events[at..].iter().filter_map(|event| match event {
            Event::Text(text) | Event::Code(text) => Some(text.as_ref()),
            _ => None,
        });
        texts.collect()
    }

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
        self.headings.push(Heading { anchor, level, text });
    }

    /// The code stays under the picture, where it can be checked and commented on.
    fn draw_diagram(&mut self, at: usize) {
        let Some(svg) = self.around.diagram(&self.text_since(at)) else { return };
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

    fn text(&mut self, text: &str, place: Range<usize>) {
        let pieces = match self.is_in(&[Role::Link, Role::Code, Role::Diagram]) {
            true => vec![(0..text.len(), None)],
            false => pieces(text, self.around),
        };
        for (piece, address) in pieces {
            let closing = address.is_some().then_some(Event::End(TagEnd::Link));
            self.events.extend(address.map(link_to));
            if *text == self.source[place.clone()] {
                self.cut_at_quotations(place.start + piece.start..place.start + piece.end);
            } else {
                // It had an escape, so we cannot tell where in the source its words are.
                self.marked(Event::Text(text[piece].to_owned().into()), place.clone());
            }
            self.events.extend(closing);
        }
    }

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

/// As an image, an SVG runs no script. As a file beside the page, it could be opened by itself.
fn image(media_type: &str, bytes: &[u8]) -> Tag<'static> {
    let address = format!("data:{media_type};base64,{}", BASE64_STANDARD.encode(bytes));
    let title = CowStr::Borrowed("");
    let id = CowStr::Borrowed("");
    Tag::Image { link_type: LinkType::Inline, dest_url: address.into(), title, id }
}

/// The label becomes a name in the page, so it must not be one that the page uses.
fn footnote(label: &str) -> CowStr<'static> {
    format!("footnote-{}", label.to_lowercase()).into()
}
