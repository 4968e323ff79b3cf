//! Where a text's links lead.

use std::ops::Range;

use linkify::{LinkFinder, LinkKind};
use percent_encoding::percent_decode_str;
use pulldown_cmark::{CowStr, Event, LinkType, Tag};

use crate::model::Id;
use crate::model::picture::Picture;
use crate::plan::outline;

/// What a text may refer to.
pub trait Surroundings {
    /// The address of an artifact, if it has one.
    fn page_of(&self, named: Named) -> Option<String>;

    fn picture_at(&self, _link: &str) -> Option<Picture> {
        None
    }

    /// As SVG. None if it cannot be drawn.
    fn diagram(&self, _mermaid: &str) -> Option<String> {
        None
    }
}

/// An ID in a text.
pub enum Named<'i> {
    /// It may be the number that an imported record once had.
    AsWritten(&'i Id),
    /// By the path of its file in this ledger.
    Here(&'i Id),
}

pub fn link_to(address: String) -> Event<'static> {
    let title = CowStr::Borrowed("");
    let id = CowStr::Borrowed("");
    Event::Start(Tag::Link { link_type: LinkType::Inline, dest_url: address.into(), title, id })
}

fn is_on_the_web(target: &str) -> bool {
    let lower = target.to_lowercase();
    ["https://", "http://", "mailto:"].iter().any(|scheme| lower.starts_with(scheme))
}

/// Where a link may lead, if anywhere.
pub fn address(link_type: LinkType, target: &str, around: &dyn Surroundings) -> Option<String> {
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
    let named = if is_working_file(file, &id) { Named::Here(&id) } else { Named::AsWritten(&id) };
    Some(around.page_of(named)? + &section)
}

fn is_working_file(file: &str, id: &Id) -> bool {
    let Id::Numbered(kind, _) = id else { return false };
    file.starts_with(&format!("../{}/{}-", kind.folder(), id.to_string().to_lowercase()))
}

/// Imported records link to each other by names such as `0007-queues.md`.
fn named_by(file: &str) -> Option<Id> {
    Id::leading(file).or_else(|| Id::leading(&format!("ADR-{}", file.split_once(".md")?.0)))
}

/// The name that GitHub gives a heading. The prefix keeps it from taking one that the page uses.
pub fn anchor(heading: &str) -> String {
    let mut name = heading.trim().to_lowercase().replace(' ', "-");
    name.retain(|c| c.is_alphanumeric() || "-_".contains(c));
    format!("section-{name}")
}

/// Cuts plain text into pieces. Those that are a web address or an ID come with where they lead.
pub fn pieces(text: &str, around: &dyn Surroundings) -> Vec<(Range<usize>, Option<String>)> {
    let mut finder = LinkFinder::new();
    let addresses = finder.url_must_have_scheme(false).links(text).filter_map(|link| {
        let address = match link.as_str() {
            mail if *link.kind() == LinkKind::Email => format!("mailto:{mail}"),
            host if host.starts_with("www.") => format!("http://{host}"),
            address => address.to_owned(),
        };
        is_on_the_web(&address).then(|| (link.start()..link.end(), address))
    });
    let artifacts = outline::mentions_in_place(text)
        .filter_map(|(place, id)| Some((place, around.page_of(Named::AsWritten(&id))?)));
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
