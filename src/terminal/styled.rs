//! One line of text with colours, which can be cut and wrapped without breaking an escape sequence.

use std::fmt::Display;
use std::ops::{Add, Range};

use console::{Style, measure_text_width, truncate_str};
use textwrap::{Options, WordSplitter};

use crate::model::text::one_line;
use crate::model::work::State;
use crate::model::{MaybeKnown, Status};

/// The meaning of a piece of text, which decides its colour.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Tone {
    Plain,
    Strong,
    Faint,
    /// An ID, or code.
    Name,
    Good,
    Fresh,
    Busy,
    Caution,
    Bad,
}

impl Tone {
    /// Returns a text in this tone.
    pub fn on(self, text: impl Display) -> Styled {
        Styled::new(text, self.style())
    }

    /// Returns the colour and weight that stand for this tone.
    pub fn style(self) -> Style {
        let plain = Style::new();
        match self {
            Self::Plain => plain,
            Self::Strong => plain.bold(),
            Self::Faint => plain.dim(),
            Self::Name => plain.cyan(),
            Self::Good => plain.green(),
            Self::Fresh => plain.blue().bright(),
            Self::Busy => plain.magenta(),
            Self::Caution => plain.yellow(),
            Self::Bad => plain.red(),
        }
    }

    /// Returns the tone in which a state of work is shown.
    pub fn for_state(state: State) -> Self {
        match state {
            State::Done => Self::Good,
            State::Ready | State::Open | State::Proposed => Self::Fresh,
            State::Claimed | State::Review => Self::Busy,
            State::Blocked => Self::Caution,
            State::Held => Self::Bad,
        }
    }

    /// Returns the tone in which a status is shown.
    pub fn for_status(status: Option<Status>) -> Self {
        match status {
            Some(Status::Active) => Self::Good,
            Some(Status::Stale) => Self::Caution,
            Some(Status::Superseded | Status::Deprecated) => Self::Faint,
            Some(Status::Draft) | None => Self::Plain,
        }
    }
}

/// One line of printable text, with the styles of its parts.
#[derive(Clone, Default)]
pub struct Styled {
    text: String,
    /// The byte ranges that have a style. They are in order, and do not overlap.
    runs: Vec<(Range<usize>, Style)>,
}

impl Styled {
    /// Makes a line in one style. Line breaks and control characters in the text are replaced.
    pub fn new(text: impl Display, style: Style) -> Self {
        let text = one_line(&text.to_string());
        let has_run = style != Style::new() && !text.is_empty();
        Self { runs: Vec::from_iter(has_run.then_some((0..text.len(), style))), text }
    }

    pub fn plain(&self) -> &str {
        &self.text
    }

    pub fn is_empty(&self) -> bool {
        self.text.is_empty()
    }

    pub fn width(&self) -> usize {
        if self.text.is_ascii() { self.text.len() } else { measure_text_width(&self.text) }
    }

    /// Appends more text, with its styles.
    pub fn push(&mut self, more: impl Into<Self>) {
        let more = more.into();
        let start = self.text.len();
        let moved = |(run, style): (Range<usize>, _)| (start + run.start..start + run.end, style);
        self.runs.extend(more.runs.into_iter().map(moved));
        self.text += &more.text;
    }

    pub fn padded(self, width: usize) -> Self {
        let missing = width.saturating_sub(self.width());
        self + " ".repeat(missing)
    }

    /// Shortens the line to `width` columns, with an ellipsis in place of what does not fit.
    pub fn cut(&self, width: usize) -> Self {
        if self.width() <= width {
            return self.clone();
        }
        let kept = truncate_str(&self.text, width.saturating_sub(1), "");
        self.slice(0..kept.trim_end().len()) + "…"
    }

    /// Wraps the text into lines of at most `width` columns. There is always at least one.
    pub fn wrapped(&self, width: usize) -> Vec<Self> {
        let options = Options::new(width.max(2)).word_splitter(WordSplitter::NoHyphenation);
        let mut lines = Vec::new();
        let mut end = 0;
        for line in textwrap::wrap(&self.text, options) {
            let start = end + self.text[end..].find(&*line).unwrap_or(0);
            end = start + line.len();
            lines.push(self.slice(start..end));
        }
        lines
    }

    /// Returns a byte range of the line, with its styles.
    fn slice(&self, part: Range<usize>) -> Self {
        let first = self.runs.partition_point(|(run, _)| run.end <= part.start);
        let inside = self.runs[first..].iter().take_while(|(run, _)| run.start < part.end);
        let place = |at: usize| at.clamp(part.start, part.end) - part.start;
        let runs = inside.map(|(run, style)| (place(run.start)..place(run.end), style.clone()));
        Self { runs: runs.collect(), text: self.text.get(part).unwrap_or_default().to_owned() }
    }

    /// Returns the line with escape sequences for stdout, or without any if colour is off.
    pub fn painted(&self) -> String {
        self.paint(Style::for_stdout)
    }

    pub fn painted_for_stderr(&self) -> String {
        self.paint(Style::for_stderr)
    }

    /// Returns the line with escape sequences, and without spaces at its end. `for_stream` says
    /// whose colour setting applies.
    fn paint(&self, for_stream: fn(Style) -> Style) -> String {
        let line = self.slice(0..self.text.trim_end().len());
        let mut painted = String::new();
        let mut at = 0;
        for (run, style) in &line.runs {
            painted += &line.text[at..run.start];
            painted += &for_stream(style.clone()).apply_to(&line.text[run.clone()]).to_string();
            at = run.end;
        }
        painted + &line.text[at..]
    }

    /// Joins the parts that are not empty, with a dot between them.
    pub fn dotted(parts: impl IntoIterator<Item = Self>) -> Self {
        let parts = parts.into_iter().filter(|part| !part.is_empty());
        parts.reduce(|line, part| line + Tone::Faint.on(" · ") + part).unwrap_or_default()
    }
}

impl<T: Display> From<T> for Styled {
    fn from(text: T) -> Self {
        Tone::Plain.on(text)
    }
}

impl<T: Into<Styled>> Add<T> for Styled {
    type Output = Self;

    fn add(mut self, more: T) -> Self {
        self.push(more);
        self
    }
}

/// Returns an artifact's status in its colour. A rejection or an amendment is named as such.
pub fn status(status: &MaybeKnown<Status>, is_rejected: bool, is_amended: bool) -> Styled {
    match (is_rejected, is_amended) {
        (true, _) => Tone::Bad.on("rejected"),
        (_, true) if status.is_terminal() => {
            Tone::Caution.on(format_args!("{status}, and amended"))
        }
        (_, true) => Tone::Caution.on("amended"),
        _ => Tone::for_status(status.known()).on(status),
    }
}

/// Returns a state of work in its colour, or nothing if there is no state.
pub fn state(state: Option<State>) -> Styled {
    state.map(|state| Tone::for_state(state).on(state)).unwrap_or_default()
}
