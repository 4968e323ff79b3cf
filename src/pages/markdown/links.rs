//! Finds the links in a text, and decides where each may lead.

use std::ops::Range;

use linkify::{LinkFinder, LinkKind};
use percent_encoding::percent_decode_str;
use pulldown_cmark::{CowStr, Event, LinkType, Tag};

use crate::model::Id;
use crate::model::picture::Picture;
use crate::plan::outline;

/// Resolves what a text refers to: other artifacts, pictures and diagrams.
pub trait LinkResolver {
    /// Returns the address of an artifact's page, if there is one.
    fn page_of(&self, named: IdReference) -> Option<String>;

    /// Returns the picture that an address stands for, if the ledger has it.
    fn picture_at(&self, _link: &str) -> Option<Picture> {
        None
    }

    /// Draws a Mermaid diagram as SVG, if it can be drawn.
    fn diagram(&self, _mermaid: &str) -> Option<String> {
        None
    }
}

/// An ID that a text refers to.
pub enum IdReference<'i> {
    /// An ID as the author wrote it. In an imported record it may be an old number.
    AsWritten(&'i Id),
    /// An ID from the path of a file in this ledger, which is always the present number.
    Here(&'i Id),
}

/// Makes the event that opens a link.
pub fn link_to(address: String) -> Event<'static> {
    let title = CowStr::Borrowed("");
    let id = CowStr::Borrowed("");
    Event::Start(Tag::Link { link_type: LinkType::Inline, dest_url: address.into(), title, id })
}

fn is_on_the_web(target: &str) -> bool {
    let lower = target.to_lowercase();
    ["https://", "http://", "mailto:"].iter().any(|scheme| lower.starts_with(scheme))
}

/// Returns the address that a Markdown link gets in the page. Returns `None` unless it leads to the
/// web, to mail, to a heading or to an artifact.
pub fn address(link_type: LinkType, target: &str, resolver: &dyn LinkResolver) -> Option<String> {
    if link_type == LinkType::Email {
        return Some(format!("mailto:{target}"));
    }
    if is_on_the_web(target) {
        return Some(target.to_owned());
    }
    let (file, heading) = target.split_once('#').unwrap_or((target, ""));
    let heading = percent_decode_str(heading).decode_utf8_lossy();
    let section = if heading.is_empty() { String::new() } else { format!("#{}", anchor(&heading)) };
    if file.is_empty() {
        return Some(section);
    }
    let id = named_by(file.rsplit('/').next()?)?;
    let named = if is_working_file(file, &id) {
        IdReference::Here(&id)
    } else {
        IdReference::AsWritten(&id)
    };
    Some(resolver.page_of(named)? + &section)
}

/// Whether a relative link leads from one working file to the file of `id`.
fn is_working_file(file: &str, id: &Id) -> bool {
    let Id::Numbered(kind, _) = id else { return false };
    file.starts_with(&format!("../{}/{}-", kind.folder(), id.to_string().to_lowercase()))
}

/// Returns the ID that a file's name starts with. A bare number stands for an ADR, since imported
/// records link to each other by names such as `0007-queues.md` or `0007-queues.html`.
fn named_by(file: &str) -> Option<Id> {
    let stem = || file.split_once(".md").or(file.split_once(".htm")).map(|(stem, _)| stem);
    Id::leading(file).or_else(|| Id::leading(&format!("ADR-{}", stem()?)))
}

/// Returns a heading's anchor as GitHub makes it, with a prefix so that it cannot clash with an ID
/// that the page uses.
pub fn anchor(heading: &str) -> String {
    let mut name = heading.trim().to_lowercase().replace(' ', "-");
    name.retain(|c| c.is_alphanumeric() || "-_".contains(c));
    format!("section-{name}")
}

/// Splits plain text into ranges. A range that is a web address or an artifact's ID comes with the
/// address to link it to.
pub fn split_at_links(
    text: &str,
    resolver: &dyn LinkResolver,
) -> Vec<(Range<usize>, Option<String>)> {
    let mut finder = LinkFinder::new();
    let addresses = finder.url_must_have_scheme(false).links(text).filter_map(|link| {
        let address = match link.as_str() {
            mail if *link.kind() == LinkKind::Email => format!("mailto:{mail}"),
            host if host.starts_with("www.") => format!("http://{host}"),
            address => address.to_owned(),
        };
        is_on_the_web(&address).then(|| (link.start()..link.end(), address))
    });
    let artifacts = outline::mentions_with_ranges(text)
        .filter_map(|(place, id)| Some((place, resolver.page_of(IdReference::AsWritten(&id))?)));
    let mut links: Vec<_> = addresses.chain(artifacts).collect();
    links.sort_by_key(|(place, _)| place.start);

    let mut pieces = Vec::new();
    let mut done = 0;
    for (place, address) in links {
        if place.start >= done {
            pieces.push((done..place.start, None));
            done = place.end;
            pieces.push((place, Some(address)));
        }
    }
    pieces.push((done..text.len(), None));
    pieces
}
