//! Finding a comment's words in a text. Only the words count, so a quotation may be copied from a
//! rendered page, and it survives new line breaks and emphasis.

use std::ops::Range;

use pulldown_cmark::{Event, Options, Parser, TagEnd};

use super::outline::MARKDOWN;
use crate::model::text::{folded, joined, quoted, words};
use crate::model::thread::Comment;
use crate::model::{Error, Result};

const CONTEXT_WORDS: usize = 6;

pub struct Quote {
    /// As the text has it.
    pub text: String,
    pub follows: String,
    pub repeats: bool,
}

/// Each place where the text has these words.
fn places(text: &str, quotation: &str) -> Vec<Range<usize>> {
    let wanted: Vec<String> = words(quotation).map(folded).collect();
    let among = |all: Vec<&str>| -> Vec<Range<usize>> {
        let start = |word: &str| word.as_ptr() as usize - text.as_ptr() as usize;
        let plain: Vec<String> = all.iter().map(|word| folded(word)).collect();
        let runs = plain.windows(wanted.len().max(1)).enumerate().filter(|(_, run)| *run == wanted);
        let ends = runs.map(|(at, run)| (all[at], all[at + run.len() - 1]));
        ends.map(|(first, last)| start(first)..start(last) + last.len()).collect()
    };
    let mut found = among(words(text).collect());
    if found.is_empty() {
        found = among(words_on_the_page(text));
    }
    if !found.is_empty() || quotation.trim().is_empty() {
        return found;
    }
    // Some scripts have no spaces between words, and a person may select half of one.
    text.match_indices(quotation.trim()).map(|(at, found)| at..at + found.len()).collect()
}

/// Without the addresses of links, the numbers of lists, and comments.
fn words_on_the_page(text: &str) -> Vec<&str> {
    let events = Parser::new_ext(text, MARKDOWN | Options::ENABLE_FOOTNOTES).into_offset_iter();
    let shown = events.filter(|(event, _)| matches!(event, Event::Text(_) | Event::Code(_)));
    shown.flat_map(|(_, place)| words(&text[place])).collect()
}

/// A quotation as a page shows it, as far as a part of a text can tell.
pub fn plain(quotation: &str) -> String {
    let parts = Parser::new_ext(quotation, MARKDOWN).filter_map(|event| match event {
        Event::Text(text) | Event::Code(text) | Event::InlineHtml(text) => Some(text),
        Event::SoftBreak | Event::End(TagEnd::Paragraph | TagEnd::Item) => Some(" ".into()),
        _ => None,
    });
    joined(parts, "").trim().to_owned()
}

fn words_before(text: &str, at: usize) -> Vec<&str> {
    let near = text[..at].char_indices().rev().take(500).last().map_or(0, |(start, _)| start);
    let before: Vec<&str> = words(&text[near..at]).collect();
    before[before.len().saturating_sub(CONTEXT_WORDS)..].to_vec()
}

/// For a new comment. `follows` tells its words from the same words elsewhere.
pub fn take(text: &str, quotation: &str, follows: Option<&str>) -> Result<Quote> {
    let (shown, places) = (quoted(quotation), places(text, quotation));
    let place = match (&places[..], follows) {
        ([], _) => return Err(Error::invalid(format!("the text does not have the words {shown}"))),
        ([only], _) => only,
        ([first, ..], Some(follows)) => likeliest(text, &places, follows).unwrap_or(first),
        (several, None) => {
            let times = several.len();
            return Err(Error::invalid(format!(
                "the text has {shown} {times} times; quote more of it"
            )));
        }
    };
    Ok(Quote {
        text: text[place.clone()].into(),
        follows: joined(words_before(text, place.start), " "),
        repeats: places.len() > 1,
    })
}

/// Where a comment's words are now. None if it has none, or they have been changed.
pub fn of(comment: &Comment, text: &str) -> Option<Range<usize>> {
    const ENOUGH_WORDS: usize = 3;
    let follows = comment.quote_follows.as_deref().unwrap_or_default();
    let places = places(text, comment.quote.as_ref()?);
    let place = likeliest(text, &places, follows)?;
    let is_same = likeness(text, place, follows) >= words(follows).count().min(ENOUGH_WORDS);
    (is_same || !comment.quote_repeats).then(|| place.clone())
}

/// How many of the words before a place are those that end `follows`.
fn likeness(text: &str, place: &Range<usize>, follows: &str) -> usize {
    let (now, then) = (words_before(text, place.start), Vec::from_iter(words(follows)));
    now.iter().rev().zip(then.iter().rev()).take_while(|(now, then)| now == then).count()
}

fn likeliest<'p>(
    text: &str,
    places: &'p [Range<usize>],
    follows: &str,
) -> Option<&'p Range<usize>> {
    places.iter().take(1000).min_by_key(|place| std::cmp::Reverse(likeness(text, place, follows)))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::thread::Occasion;
    use crate::model::{Agent, Time};

    fn find(text: &str, quote: &Quote) -> Option<Range<usize>> {
        let mut said =
            Comment::new(Agent::from_prose("Ben"), Time::from_unix(0), Occasion::Comment, "");
        (said.quote, said.quote_follows) = (Some(quote.text.clone()), Some(quote.follows.clone()));
        said.quote_repeats = quote.repeats;
        of(&said, text)
    }

    #[test]
    fn a_quotation_follows_its_words_until_they_change() {
        let quote = take(
            "We keep **each session** in\none row. That is all.",
            "each session in one row",
            None,
        )
        .unwrap();
        let line_in =
            |text: &str| find(text, &quote).map(|place| text[..place.start].lines().count());
        assert_eq!(line_in("New.\nWe keep each session\nin one row."), Some(2));
        assert_eq!(
            line_in("Not each session in one row.\n\nWe keep each session in one row."),
            Some(3)
        );
        assert_eq!(line_in("We keep each session in two rows."), None);
        for (text, quotation) in [("a b a b", "a b"), ("a b", "c"), ("a b", " ")] {
            assert!(take(text, quotation, None).is_err());
        }
        assert_eq!(take("セッションは一行に保存する", "一行", None).unwrap().text, "一行");
    }

    #[test]
    fn words_that_are_selected_on_a_page_are_found_in_its_source() {
        let linked = take("See [the plan](https://a.invalid/b) first.", "plan first", None);
        assert_eq!(linked.unwrap().text, "plan](https://a.invalid/b) first");
        let second = take("Keep a row. Drop a row.", "a row", Some("row. Drop ")).unwrap();
        assert_eq!(second.follows, "Keep a row Drop");
        assert_eq!(find("Keep a row. Drop a row.", &second), Some(17..22));
        assert_eq!(find("Keep a row.", &second), None);
    }
}
