//! Builds the text that a command prints. Control characters are replaced in whatever is added.

use std::fmt::Display;

use super::screen::Screen;
use super::styled::{Styled, Tone};
use super::table::Overflow;
use super::{diff, markdown, table};
use crate::ledger::LedgerScope;
use crate::model::Time;
use crate::model::text::{list, printable};
use crate::plan::outline;

/// The text of a command's outcome, as it is being written.
#[derive(Default)]
pub struct TextOutput {
    pub text: String,
    /// Whether a write went to a local or a shared ledger. The first result line says so.
    pub scope: Option<LedgerScope>,
    /// Whether the text may be piped into a file or a program. If so, the next step goes to stderr.
    pub is_document: bool,
    /// The terminal, if a person reads the text. Without one, the text keeps a fixed shape that
    /// programs rely on.
    pub screen: Option<Screen>,
}

/// An outcome that can be shown as text.
pub trait Render {
    fn render(&self, out: &mut TextOutput);

    /// Returns JSON to print without the usual envelope. Scripts expect a bare array wherever
    /// ForgePlan 0.31's `--json` printed one.
    fn bare_json(&self) -> Option<String> {
        None
    }
}

/// Implements `Render` from a closure: `renders!(Type, |value, out| …)`.
macro_rules! renders {
    ($type:ty, |$value:pat_param, $out:ident| $body:expr) => {
        impl Render for $type {
            fn render(&self, $out: &mut TextOutput) {
                let $value = self;
                $body
            }
        }
    };
}
pub(crate) use renders;

/// Adds one formatted line to a `TextOutput`.
macro_rules! say {
    ($out:expr, $($format:tt)+) => { $out.line(format_args!($($format)+)) };
}
pub(crate) use say;

impl TextOutput {
    /// Starts an empty text for a terminal, or with `None` for a pipe.
    pub fn new(screen: Option<Screen>) -> Self {
        Self { screen, ..Self::default() }
    }

    pub fn line(&mut self, line: impl Into<Styled>) {
        self.text.extend([line.into().painted().as_str(), "\n"]);
    }

    fn lines(&mut self, lines: Vec<Styled>) {
        lines.into_iter().for_each(|line| self.line(line));
    }

    pub fn heading(&mut self, line: impl Display) {
        self.line(Tone::Strong.on(line));
    }

    /// Adds a line, which a terminal cuts to its width.
    pub fn fitted(&mut self, line: Styled) {
        self.line(self.screen.map(|screen| line.cut(screen.width)).unwrap_or(line));
    }

    /// Adds `lead` followed by `text`. At a terminal the text wraps with a hanging indent, so that
    /// it stays to the right of the lead.
    pub fn hanging(&mut self, lead: impl Into<Styled>, text: impl Into<Styled>) {
        let mut lead = lead.into();
        let text = text.into();
        let Some(screen) = self.screen else { return self.line(lead + text) };
        let mut indent = lead.width();
        if indent > screen.width / 2 && indent + text.width() > screen.width {
            indent = 4;
            self.line(std::mem::replace(&mut lead, " ".repeat(indent).into()));
        }
        for part in text.wrapped(screen.width.saturating_sub(indent)) {
            self.line(std::mem::replace(&mut lead, " ".repeat(indent).into()) + part);
        }
    }

    /// Adds the result line of a write, followed by "(local)" or "(shared)".
    pub fn wrote(&mut self, line: impl Display) {
        let place = match self.scope.take() {
            Some(LedgerScope::Local) => " (local)",
            Some(LedgerScope::Shared) => " (shared)",
            None => "",
        };
        self.line(Styled::from(line) + Tone::Faint.on(place));
    }

    /// Adds several lines as they are.
    pub fn block(&mut self, text: &str) {
        self.text.extend([printable(text).trim_end(), "\n"]);
    }

    /// Adds Markdown: rendered at a terminal, and otherwise as it is.
    pub fn markdown(&mut self, text: &str) {
        match self.screen {
            Some(screen) => self.lines(markdown::lines(text, screen.width)),
            None => self.block(text),
        }
    }

    /// Adds an artifact's body between blank lines. A terminal shows it without its comments and
    /// without a heading that repeats the title.
    pub fn body(&mut self, body: &str, title: &str) {
        if self.screen.is_none() {
            self.block(&format!("\n{body}"));
            return self.line("");
        }
        let body = outline::for_reading(body, title);
        self.line("");
        if !body.trim().is_empty() {
            self.markdown(&body);
            self.line("");
        }
    }

    /// Adds a diff, in colour at a terminal.
    pub fn diff(&mut self, text: &str, is_by_word: bool) {
        match self.screen {
            Some(_) if is_by_word => self.lines(diff::by_word(text)),
            Some(_) => self.lines(diff::by_line(text)),
            None => self.block(text),
        }
    }

    /// Adds a line with a label and a list of items, unless the list is empty.
    pub fn items(&mut self, label: &str, items: impl IntoIterator<Item = impl Display>) {
        let items = list(items);
        if !items.is_empty() {
            self.hanging(Tone::Faint.on(format_args!("{label}: ")), items);
        }
    }

    /// Adds a table whose long cells wrap, or the line `otherwise` if there are no rows.
    pub fn table<const N: usize>(
        &mut self,
        headings: [&str; N],
        rows: impl IntoIterator<Item = [impl Into<Styled>; N]>,
        otherwise: &str,
    ) {
        self.columns(&headings, rows, otherwise, Overflow::Wrap);
    }

    /// Adds a table whose long cells are cut so that each row takes one line, or the line
    /// `otherwise` if there are no rows.
    pub fn listing<const N: usize>(
        &mut self,
        headings: [&str; N],
        rows: impl IntoIterator<Item = [impl Into<Styled>; N]>,
        otherwise: &str,
    ) {
        self.columns(&headings, rows, otherwise, Overflow::Cut);
    }

    /// Adds rows in aligned columns under their headings. At a terminal, a column that is empty in
    /// every row is left out.
    fn columns<const N: usize>(
        &mut self,
        headings: &[&str; N],
        rows: impl IntoIterator<Item = [impl Into<Styled>; N]>,
        otherwise: &str,
        overflow: Overflow,
    ) {
        let mut all = vec![Vec::from(headings.map(|heading| Tone::Strong.on(heading)))];
        all.extend(rows.into_iter().map(|row| Vec::from(row.map(Into::into))));
        if all.len() == 1 {
            return self.line(otherwise);
        }
        for column in (0..N).rev().filter(|_| self.screen.is_some()) {
            if all[1..].iter().all(|row| row[column].is_empty()) {
                all.iter_mut().for_each(|row| _ = row.remove(column));
            }
        }
        let widths = table::widths(&all, self.screen.map(|screen| screen.width));
        for row in &all {
            self.lines(table::lines(row, &widths, overflow));
        }
    }

    /// Formats a time: in local time at a terminal, and otherwise in UTC.
    pub fn time(&self, time: Time) -> String {
        self.screen.map_or_else(|| time.to_string(), |screen| screen.time(time))
    }

    /// Formats a time as an age at a terminal, and otherwise as a date.
    pub fn day(&self, time: Time) -> String {
        self.screen.map_or_else(|| time.day().to_string(), |screen| screen.age(time))
    }

    /// Returns one of our messages with its times in local time, if a person reads it.
    pub fn localized(&self, message: &str) -> String {
        self.screen.map_or_else(|| message.to_owned(), |screen| screen.localized(message))
    }
}

/// Formats an optional value as a table's cell, which is empty if there is no value.
pub fn cell(value: &Option<impl Display>) -> String {
    value.as_ref().map(ToString::to_string).unwrap_or_default()
}
