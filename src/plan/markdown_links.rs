//! Finds and rewrites the addresses of the links and pictures in a Markdown text.

use std::ops::Range;

use percent_encoding::percent_decode_str;
use pulldown_cmark::{Event, LinkType, Parser, Tag};

use super::outline::MARKDOWN;
use crate::model::picture;

/// The address of one link or picture in a text.
pub struct LinkTarget {
    /// The address, with Markdown's escapes undone.
    pub address: String,
    pub is_picture: bool,
    /// The byte range of the address in the text.
    place: Range<usize>,
}

impl LinkTarget {
    /// Returns the percent-decoded path that the address names, or None if it is a URL or only an
    /// anchor.
    pub fn file(&self) -> Option<String> {
        let path = self.address.split(['#', '?']).next().filter(|path| !path.is_empty())?;
        let has_scheme = path.starts_with("//")
            || path.split('/').next().is_some_and(|first| first.contains(':'));
        (!has_scheme).then(|| percent_decode_str(path).decode_utf8_lossy().into_owned())
    }
}

/// Returns the addresses of a text's links and pictures, in order. A reference definition that
/// several links share is returned once.
pub fn targets(text: &str) -> Vec<LinkTarget> {
    let mut events = Parser::new_ext(text, MARKDOWN).into_offset_iter();
    let mut found = Vec::new();
    while let Some((event, span)) = events.next() {
        let (is_picture, link_type, address, label) = match event {
            Event::Start(Tag::Image { link_type, dest_url, id, .. }) => {
                (true, link_type, dest_url, id)
            }
            Event::Start(Tag::Link { link_type, dest_url, id, .. }) => {
                (false, link_type, dest_url, id)
            }
            _ => continue,
        };
        let (span, marker) = match (link_type, events.reference_definitions().get(&label)) {
            (LinkType::Inline, _) => (span, "]("),
            (_, Some(definition)) => (definition.span.clone(), "]:"),
            _ => continue,
        };
        let Some(start) = text[span.clone()].rfind(marker).map(|at| span.start + at) else {
            continue;
        };
        let Some(start) = text[start..span.end].find(&*address).map(|at| start + at) else {
            continue;
        };
        found.push(LinkTarget {
            place: start..start + address.len(),
            address: address.to_string(),
            is_picture,
        });
    }
    found.sort_by_key(|target| (target.place.start, !target.is_picture));
    found.dedup_by_key(|target| target.place.start);
    found
}

/// Returns the paths of the pictures that a text shows from files, as opposed to URLs.
pub fn pictures(text: &str) -> Vec<String> {
    if !text.contains("![") {
        return Vec::new();
    }
    targets(text).iter().filter(|target| target.is_picture).filter_map(LinkTarget::file).collect()
}

/// Returns the names of the ledger's pictures that a text shows.
pub fn stored_pictures(text: &str) -> Vec<String> {
    pictures(text).iter().filter_map(|file| picture::name_in_link(file).map(String::from)).collect()
}

/// Returns the text with each address replaced by what `new_address` returns for it, if anything.
/// Nothing else changes.
pub fn redirect(text: &str, mut new_address: impl FnMut(&LinkTarget) -> Option<String>) -> String {
    let mut changed = String::new();
    let mut copied_to = 0;
    for target in targets(text) {
        if let Some(address) = new_address(&target).filter(|_| target.place.start >= copied_to) {
            changed.extend([&text[copied_to..target.place.start], &address]);
            copied_to = target.place.end;
        }
    }
    changed + &text[copied_to..]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_address_of_a_real_picture_changes() {
        for (text, expected) in [
            ("![a.png](a.png \"a.png\") a.png", "![a.png](NEW \"a.png\") a.png"),
            ("[![x](a%2Epng)](b.md)", "[![x](NEW)](b.md)"),
            ("![x][one] ![y][one]\n\n[one]: <a.png>", "![x][one] ![y][one]\n\n[one]: <NEW>"),
            ("`![x](a.png)` ![x](https://h/a.png)", "`![x](a.png)` ![x](https://h/a.png)"),
        ] {
            let new = |target: &LinkTarget| (target.file()? == "a.png").then(|| "NEW".into());
            assert_eq!(redirect(text, new), expected);
        }
    }
}
