//! Finds the words that a comment quotes in a text. Only the words are compared, so a quotation may
//! be copied from a rendered page, and it survives new line breaks and emphasis.

use std::cell::OnceCell;
use std::ops::Range;

use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};

use super::outline::MARKDOWN;
use crate::model::text::{folded, joined, quoted, words};
use crate::model::thread::Comment;
use crate::model::{Error, Result};

/// How many of the words before a quotation are stored with it.
const CONTEXT_WORDS: usize = 6;
/// How many of those words must be unchanged to tell that a quotation is in the same place.
const ENOUGH_WORDS: usize = 3;

/// A quotation that was found in a text, with the context needed to find it again.
pub struct Quote {
    /// The quoted words, exactly as the text has them.
    pub text: String,
    /// The few words before the quotation.
    pub follows: String,
    /// Whether the text has the quoted words more than once.
    pub repeats: bool,
}

/// A text in which any number of quotations are looked for.
pub struct Haystack<'t> {
    text: &'t str,
    in_source: OnceCell<Vec<Word<'t>>>,
    on_the_page: OnceCell<Vec<Word<'t>>>,
}

/// A word as the text has it, and its case-folded form.
type Word<'t> = (&'t str, String);

fn with_folded<'t>(words: impl IntoIterator<Item = &'t str>) -> Vec<Word<'t>> {
    words.into_iter().map(|word| (word, folded(word))).collect()
}

impl<'t> Haystack<'t> {
    pub fn new(text: &'t str) -> Self {
        Self { text, in_source: OnceCell::new(), on_the_page: OnceCell::new() }
    }

    /// Returns the byte range of each occurrence of a quotation. It looks among the words of the
    /// source, then among those of the rendered page, and last for the exact substring.
    fn find_all(&self, quotation: &str) -> Vec<Range<usize>> {
        let text = self.text;
        let wanted = Vec::from_iter(words(quotation).map(folded));
        let start = |word: &str| word.as_ptr() as usize - text.as_ptr() as usize;
        let among = |all: &[Word]| -> Vec<Range<usize>> {
            let runs = all.windows(wanted.len().max(1));
            let runs = runs.filter(|run| run.iter().map(|(_, folded)| folded).eq(&wanted));
            let ends = runs.map(|run| (run[0].0, run[run.len() - 1].0));
            ends.map(|(first, last)| start(first)..start(last) + last.len()).collect()
        };
        let mut found = among(self.in_source.get_or_init(|| with_folded(words(text))));
        if found.is_empty() {
            found = among(self.on_the_page.get_or_init(|| with_folded(rendered_words(text))));
        }
        // Signs count only where they tell places apart, as in `size < 5` and `size > 5`.
        let has_same_signs = |place: &Range<usize>| signs(&text[place.clone()]) == signs(quotation);
        if found.len() > 1 && found.iter().any(has_same_signs) {
            found.retain(has_same_signs);
        }
        if !found.is_empty() || quotation.trim().is_empty() {
            return found;
        }
        // Some scripts have no spaces between words, and a person may select half of one.
        text.match_indices(quotation.trim()).map(|(at, found)| at..at + found.len()).collect()
    }

    /// Returns the byte range at which the text has a comment's quotation. Returns None if the
    /// comment quotes nothing, or if the quoted words have been changed.
    pub fn locate(&self, comment: &Comment) -> Option<Range<usize>> {
        let follows = comment.quote_follows.as_deref().unwrap_or_default();
        let places = self.find_all(comment.quote.as_ref()?);
        let place = best_match(self.text, &places, follows)?;
        let needed = words(follows).count().min(ENOUGH_WORDS);
        let is_same = match comment.quote_repeats {
            true => matching_context(self.text, place, follows) >= needed,
            false => {
                is_distinctive(&self.text[place.clone()])
                    || has_similar_context(self.text, place, follows)
                    || has_same_lead_in(self.text, place, comment)
            }
        };
        is_same.then(|| place.clone())
    }
}

/// Returns the signs between the first and the last word of a text, without spaces and emphasis.
fn signs(text: &str) -> String {
    let inner = text.trim_matches(|c: char| !c.is_alphanumeric());
    inner.replace(|c: char| c.is_alphanumeric() || c.is_whitespace() || "*_`".contains(c), "")
}

/// Whether a quotation is so long that another sentence would hardly have its words by chance.
fn is_distinctive(quotation: &str) -> bool {
    words(quotation).count() >= 5 || quotation.len() >= 36
}

/// Whether at least half of the words of `follows` are still among those just before `place`.
fn has_similar_context(text: &str, place: &Range<usize>, follows: &str) -> bool {
    let actual = words_before(text, place.start);
    2 * words(follows).filter(|word| actual.contains(word)).count() >= words(follows).count()
}

/// Whether the sentence at `place` leads up to a comment's quotation as it did before, whatever has
/// happened to the sentences before it.
fn has_same_lead_in(text: &str, place: &Range<usize>, comment: &Comment) -> bool {
    let sentence = text[..place.start].rsplit(['.', '!', '?', '\n']).next().unwrap_or_default();
    let follows = comment.quote_follows.as_deref().unwrap_or_default();
    match words(sentence).count() {
        0 => comment.quote.as_deref() == Some(&text[place.clone()]),
        lead_in => matching_context(text, place, follows) >= lead_in.min(ENOUGH_WORDS),
    }
}

/// Returns the words that a reader of the rendered text sees, which leaves out the addresses of
/// links, the numbers of lists, and comments.
fn rendered_words(text: &str) -> Vec<&str> {
    let events = Parser::new_ext(text, MARKDOWN | Options::ENABLE_FOOTNOTES).into_offset_iter();
    let shown = events.filter(|(event, _)| matches!(event, Event::Text(_) | Event::Code(_)));
    shown.flat_map(|(_, place)| words(&text[place])).collect()
}

/// Strips the Markdown from a quotation, as far as that can be done for a fragment of a text.
pub fn without_markup(quotation: &str) -> String {
    let parts = Parser::new_ext(quotation, MARKDOWN).filter_map(|event| match event {
        Event::Text(text) | Event::Code(text) | Event::InlineHtml(text) => Some(text),
        Event::SoftBreak
        | Event::Start(Tag::List(_))
        | Event::End(TagEnd::Paragraph | TagEnd::Item) => Some(" ".into()),
        _ => None,
    });
    // A quotation may start or end inside bold text or code.
    joined(parts, "").replace("**", "").replace('`', "").trim().to_owned()
}

/// Returns up to `CONTEXT_WORDS` words that precede a byte offset.
fn words_before(text: &str, at: usize) -> Vec<&str> {
    let near = text[..at].char_indices().rev().take(500).last().map_or(0, |(start, _)| start);
    let before: Vec<&str> = words(&text[near..at]).collect();
    before[before.len().saturating_sub(CONTEXT_WORDS)..].to_vec()
}

/// Finds the quotation of a new comment in a text. Fails if the words are missing, or if they occur
/// several times and there is no `follows`, the preceding words, to choose by.
pub fn find_quote(text: &str, quotation: &str, follows: Option<&str>) -> Result<Quote> {
    let shown = quoted(quotation);
    let places = Haystack::new(text).find_all(quotation);
    let place = match (&places[..], follows) {
        ([], _) => return Err(Error::invalid(format!("the text does not have the words {shown}"))),
        ([only], _) => only,
        ([first, ..], Some(follows)) => best_match(text, &places, follows).unwrap_or(first),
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

/// Counts how many of the words just before `place` match the last words of `follows`.
fn matching_context(text: &str, place: &Range<usize>, follows: &str) -> usize {
    let actual = words_before(text, place.start);
    let expected = Vec::from_iter(words(follows));
    actual
        .iter()
        .rev()
        .zip(expected.iter().rev())
        .take_while(|(actual, expected)| actual == expected)
        .count()
}

/// Returns the first of the places whose preceding words best match `follows`.
fn best_match<'p>(
    text: &str,
    places: &'p [Range<usize>],
    follows: &str,
) -> Option<&'p Range<usize>> {
    places
        .iter()
        .take(1000)
        .min_by_key(|place| std::cmp::Reverse(matching_context(text, place, follows)))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::thread::CommentKind;
    use crate::model::{Agent, Time};

    fn find(text: &str, quote: &Quote) -> Option<Range<usize>> {
        let mut comment =
            Comment::new(Agent::from_prose("Ben"), Time::from_unix(0), CommentKind::Comment, "");
        comment.quote = Some(quote.text.clone());
        comment.quote_follows = Some(quote.follows.clone());
        comment.quote_repeats = quote.repeats;
        Haystack::new(text).locate(&comment)
    }

    #[test]
    fn a_quotation_follows_its_words_until_they_change() {
        let quote = find_quote(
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
            assert!(find_quote(text, quotation, None).is_err());
        }
        assert_eq!(find_quote("セッションは一行に保存する", "一行", None).unwrap().text, "一行");
    }

    #[test]
    fn a_short_quotation_does_not_move_to_another_sentence() {
        let quote = find_quote("Back up the orders every night.", "every night", None).unwrap();
        for (text, is_found) in [
            ("Back up all of the orders every night.", true),
            ("Back up the invoices every night.", true),
            ("Back up the orders hourly. The letter still goes out to all every night.", false),
        ] {
            assert_eq!(find(text, &quote).is_some(), is_found, "{text}");
        }
    }

    #[test]
    fn a_short_quotation_stays_when_the_sentences_before_it_change() {
        let text = "We run three servers now.\n\nEach session is a row.";
        for (quotation, changed, is_found) in [
            ("is a row", "A fourth one is on its way.\n\nEach session is a row.", true),
            ("Each session", "A fourth one is on its way.\n\nEach session is a row.", true),
            ("is a row", "A fourth one is on its way.\n\nEach basket is a row.", false),
            ("Each session", "A cookie, and no table, now holds each session.", false),
        ] {
            let quote = find_quote(text, quotation, None).unwrap();
            assert_eq!(find(changed, &quote).is_some(), is_found, "{quotation} in {changed}");
        }
    }

    #[test]
    fn signs_tell_the_same_words_apart() {
        let text = "Keep it if size < 5, and drop it if size > 5.";
        assert_eq!(find_quote(text, "size > 5", None).unwrap().text, "size > 5");
        assert_eq!(find_quote(text, "`size<5`.", None).unwrap().text, "size < 5");
        assert!(find_quote(text, "size 5", None).is_err());
    }

    #[test]
    fn words_that_are_selected_on_a_page_are_found_in_its_source() {
        let linked = find_quote("See [the plan](https://a.invalid/b) first.", "plan first", None);
        assert_eq!(linked.unwrap().text, "plan](https://a.invalid/b) first");
        let second = find_quote("Keep a row. Drop a row.", "a row", Some("row. Drop ")).unwrap();
        assert_eq!(second.follows, "Keep a row Drop");
        assert_eq!(find("Keep a row. Drop a row.", &second), Some(17..22));
        assert_eq!(find("Keep a row.", &second), None);
    }
}
