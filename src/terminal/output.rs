//! Text on its way out. Whatever is put here is made printable first.

use std::fmt::Display;

use super::screen::Screen;
use super::styled::{Styled, Tone};
use super::table::Overflow;
use super::{diff, markdown, table};
use crate::ledger::Scope;
use crate::model::Time;
use crate::model::text::{list, printable};
use crate::plan::outline;

#[derive(Default)]
pub struct TextOutput {
    pub text: String,
    pub scope: Option<Scope>,
    /// It may be piped into a file or a program, so the next step goes to stderr.
    pub is_document: bool,
    /// None unless a person reads it. Programs rely on the shape of the text without one.
    pub screen: Option<Screen>,
}

pub trait Render {
    fn render(&self, page: &mut TextOutput);

    /// Where ForgePlan 0.31's `--json` printed a bare array, scripts expect one.
    fn bare_json(&self) -> Option<String> {
        None
    }
}

/// `renders!(Type, |value, page| …)` is `impl Render` without the ceremony.
macro_rules! renders {
    ($type:ty, |$value:pat_param, $page:ident| $body:expr) => {
        impl Render for $type {
            fn render(&self, $page: &mut TextOutput) {
                let $value = self;
                $body
            }
        }
    };
}
pub(crate) use renders;

/// Adds one formatted line to a page.
macro_rules! say {
    ($page:expr, $($format:tt)+) => { $page.line(format_args!($($format)+)) };
}
pub(crate) use say;

impl TextOutput {
    pub fn on(screen: Option<Screen>) -> Self {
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

    /// At a terminal, the line is cut to fit.
    pub fn fitted(&mut self, line: Styled) {
        self.line(self.screen.map(|screen| line.cut(screen.width)).unwrap_or(line));
    }

    /// At a terminal, the text wraps, and stays to the right of its lead.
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

    /// The result of a write, which also says where it went.
    pub fn wrote(&mut self, line: impl Display) {
        let place = match self.scope.take() {
            Some(Scope::Local) => " (local)",
            Some(Scope::Shared) => " (shared)",
            None => "",
        };
        self.line(Styled::from(line) + Tone::Faint.on(place));
    }

    pub fn block(&mut self, text: &str) {
        self.text.extend([printable(text).trim_end(), "\n"]);
    }

    pub fn markdown(&mut self, text: &str) {
        match self.screen {
            Some(screen) => self.lines(markdown::lines(text, screen.width)),
            None => self.block(text),
        }
    }

    /// An artifact's body, between blank lines.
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

    pub fn diff(&mut self, text: &str, is_by_word: bool) {
        match self.screen {
            Some(_) if is_by_word => self.lines(diff::by_word(text)),
            Some(_) => self.lines(diff::by_line(text)),
            None => self.block(text),
        }
    }

    /// A labelled list, unless it is empty.
    pub fn items(&mut self, label: &str, items: impl IntoIterator<Item = impl Display>) {
        let items = list(items);
        if !items.is_empty() {
            self.hanging(Tone::Faint.on(format_args!("{label}: ")), items);
        }
    }

    /// Aligned columns under their headings, or `otherwise` if there are no rows.
    pub fn table<const N: usize>(
        &mut self,
        headings: [&str; N],
        rows: impl IntoIterator<Item = [impl Into<Styled>; N]>,
        otherwise: &str,
    ) {
        self.columns(&headings, rows, otherwise, Overflow::Wrap);
    }

    /// A table to run one's eye down: each row keeps to one line.
    pub fn listing<const N: usize>(
        &mut self,
        headings: [&str; N],
        rows: impl IntoIterator<Item = [impl Into<Styled>; N]>,
        otherwise: &str,
    ) {
        self.columns(&headings, rows, otherwise, Overflow::Cut);
    }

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

    /// Local at a terminal, and otherwise in UTC.
    pub fn time(&self, time: Time) -> String {
        self.screen.map_or_else(|| time.to_string(), |screen| screen.time(time))
    }

    /// An age at a terminal, and otherwise a date.
    pub fn day(&self, time: Time) -> String {
        self.screen.map_or_else(|| time.day().to_string(), |screen| screen.age(time))
    }

    /// A sentence of ours that may have times in it.
    pub fn localized(&self, message: &str) -> String {
        self.screen.map_or_else(|| message.to_owned(), |screen| screen.localized(message))
    }
}

/// A value that may be absent, as a table's cell.
pub fn cell(value: &Option<impl Display>) -> String {
    value.as_ref().map(ToString::to_string).unwrap_or_default()
}
