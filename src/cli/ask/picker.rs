//! Lets a person choose from a list that narrows as they type.

use std::cmp::Reverse;
use std::str::FromStr;

use console::Key;
use nucleo_matcher::pattern::{AtomKind, CaseMatching, Normalization, Pattern};
use nucleo_matcher::{Config, Matcher, Utf32String};

use super::inline::{Question, cancelled};
use crate::model::{Id, Result};
use crate::terminal::{Styled, Tone};

const MOST_ROWS: usize = 11;
const CTRL_N: char = '\u{e}';
const CTRL_P: char = '\u{10}';

/// One entry of a list to pick from.
pub struct Choice<T> {
    value: T,
    name: String,
    about: String,
    /// The name and the description together, as the fuzzy matcher needs them.
    searched: Utf32String,
}

impl<T: ToString> Choice<T> {
    pub fn new(value: T, about: &str) -> Self {
        let name = value.to_string();
        Self { searched: format!("{name} {about}").into(), value, name, about: about.into() }
    }
}

/// Asks the person to pick one of the choices, and returns its value.
pub fn pick<T: Clone>(prompt: &str, choices: &[Choice<T>]) -> Result<T> {
    pick_from_top(prompt, choices, MOST_ROWS)
}

/// Asks as `pick` does, but shows only `height` of the choices at a time.
pub fn pick_from_top<T: Clone>(prompt: &str, choices: &[Choice<T>], height: usize) -> Result<T> {
    Picker { prompt, choices, height, may_skip: false, read_typed: |_| None }
        .run()?
        .ok_or_else(cancelled)
}

/// Asks the person to pick one of the choices, or none by pressing Enter alone.
pub fn pick_or_skip<T: Clone>(prompt: &str, choices: &[Choice<T>]) -> Result<Option<T>> {
    Picker { prompt, choices, height: MOST_ROWS, may_skip: true, read_typed: |_| None }.run()
}

/// Asks as `pick_or_skip` does, but also takes what is typed, if it is not among the choices.
pub fn pick_or_type<T: Clone + ToString + FromStr>(
    prompt: &str,
    choices: &[Choice<T>],
) -> Result<Option<T>> {
    let read_typed = |text: &str| Some(Choice::new(text.parse().ok()?, "as typed"));
    Picker { prompt, choices, height: MOST_ROWS, may_skip: true, read_typed }.run()
}

/// One question that is answered from a list.
struct Picker<'p, T> {
    prompt: &'p str,
    choices: &'p [Choice<T>],
    /// The most rows to show.
    height: usize,
    /// Whether the first row is "none" while nothing is typed.
    may_skip: bool,
    /// Makes a last choice out of the typed text, if that is allowed.
    read_typed: fn(&str) -> Option<Choice<T>>,
}

impl<T: Clone> Picker<'_, T> {
    /// Runs the picker until Enter or a cancellation.
    fn run(&self) -> Result<Option<T>> {
        let mut question = Question::open(self.prompt)?;
        let mut matcher = Matcher::new(Config::DEFAULT);
        loop {
            let query = question.typing.text();
            let offers_none = self.may_skip && query.trim().is_empty();
            let typed = (self.read_typed)(query.trim())
                .filter(|typed| self.choices.iter().all(|choice| choice.name != typed.name));
            let mut found: Vec<Option<&Choice<T>>> =
                if offers_none { vec![None] } else { Vec::new() };
            found.extend(
                matching(self.choices, query.trim(), &mut matcher)
                    .into_iter()
                    .chain(&typed)
                    .map(Some),
            );
            let mut at = 0;
            while question.typing.text() == query {
                let height = question.room().0.saturating_sub(1).clamp(1, self.height);
                match question.next_key(&rows(&found, at, height))? {
                    _ if found.is_empty() => {}
                    Key::ArrowDown | Key::Tab | Key::Char(CTRL_N) => at = (at + 1) % found.len(),
                    Key::ArrowUp | Key::BackTab | Key::Char(CTRL_P) => {
                        at = (at + found.len() - 1) % found.len();
                    }
                    Key::Enter => {
                        question.answered(found[at].map_or("none", |choice| &choice.name));
                        return Ok(found[at].map(|choice| choice.value.clone()));
                    }
                    _ => {}
                }
            }
        }
    }
}

/// Returns the choices that match the query, the best first: a whole name, then the start of one,
/// then the closest fuzzy match.
fn matching<'c, T>(
    choices: &'c [Choice<T>],
    query: &str,
    matcher: &mut Matcher,
) -> Vec<&'c Choice<T>> {
    let pattern = Pattern::new(query, CaseMatching::Ignore, Normalization::Smart, AtomKind::Fuzzy);
    let spelled_out = query.parse::<Id>().map_or(query.to_owned(), |id| id.to_string());
    let mut ranked = Vec::new();
    for choice in choices {
        let is_named = choice.name.eq_ignore_ascii_case(&spelled_out);
        let start = choice.name.get(..query.len());
        let is_prefix = start.is_some_and(|start| start.eq_ignore_ascii_case(query));
        let score = pattern.score(choice.searched.slice(..), matcher);
        if is_named || score.is_some() {
            ranked.push(((is_named, is_prefix, score), choice));
        }
    }
    ranked.sort_by_key(|(rank, _)| Reverse(*rank));
    ranked.into_iter().map(|(_, choice)| choice).collect()
}

/// Returns up to `height` rows of the list, scrolled so that the `chosen` one shows, and a last
/// line if there are more or none. A None in `found` is the row "none".
fn rows<T>(found: &[Option<&Choice<T>>], chosen: usize, height: usize) -> Vec<Styled> {
    let first = (chosen + 1).saturating_sub(height);
    let shown = found.iter().enumerate().skip(first).take(height);
    let name_width = shown.clone().filter_map(|(_, choice)| Some((*choice)?.name.len())).max();
    let row = |(at, choice): (usize, &Option<&Choice<T>>)| {
        let (name, about) = choice.map_or(("none", ""), |choice| (&choice.name, &choice.about));
        let (mark, tone) = if at == chosen { ("❯ ", Tone::Strong) } else { ("  ", Tone::Plain) };
        Tone::Good.on(mark)
            + Tone::Name.on(name).padded(name_width.unwrap_or(0) + 2)
            + tone.on(about)
    };
    let mut rows: Vec<Styled> = shown.map(row).collect();
    match found.len() {
        0 => rows.push(Tone::Bad.on("  Nothing matches.")),
        all if all > height => rows
            .push(Tone::Faint.on(format!("  {} more; scroll, or type to find one", all - height))),
        _ => {}
    }
    rows
}
