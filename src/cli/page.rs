//! Text on its way to a terminal. Whatever is put here is made printable first.

use std::fmt::Display;

use console::{Alignment, measure_text_width, pad_str, style};

use crate::ledger::Scope;
use crate::model::text::{one_line, printable};

#[derive(Default)]
pub struct Page {
    pub text: String,
    pub scope: Option<Scope>,
    /// It may be piped into a file or a program, so the next step goes to stderr.
    pub is_document: bool,
}

/// Adds one formatted line to a page.
macro_rules! say {
    ($page:expr, $($format:tt)+) => { $page.line(format_args!($($format)+)) };
}
pub(super) use say;

impl Page {
    pub fn line(&mut self, line: impl Display) {
        self.text.extend([one_line(&line.to_string()).trim_end(), "\n"]);
    }

    pub fn heading(&mut self, line: impl Display) {
        self.text += &format!("{}\n", style(one_line(&line.to_string())).bold());
    }

    /// The result of a write, which also says where it went.
    pub fn wrote(&mut self, line: impl Display) {
        match self.scope.take() {
            Some(Scope::Local) => say!(self, "{line} (local)"),
            Some(Scope::Shared) => say!(self, "{line} (shared)"),
            None => self.line(line),
        }
    }

    pub fn block(&mut self, text: &str) {
        self.text.extend([printable(text).trim_end(), "\n"]);
    }

    /// A labelled list on one line, unless it is empty.
    pub fn items(&mut self, label: &str, items: impl IntoIterator<Item = impl Display>) {
        let items = crate::model::text::list(items);
        if !items.is_empty() {
            say!(self, "{label}: {items}");
        }
    }

    /// Aligned columns under their headings, or `otherwise` if there are no rows.
    pub fn table<const N: usize>(
        &mut self,
        headings: [&str; N],
        rows: impl IntoIterator<Item = [String; N]>,
        otherwise: &str,
    ) {
        let rows: Vec<[String; N]> =
            rows.into_iter().map(|row| row.map(|cell| one_line(&cell))).collect();
        if rows.is_empty() {
            return self.line(otherwise);
        }
        let headings = headings.map(String::from);
        let width = |column: usize| {
            rows.iter()
                .chain([&headings])
                .map(|row| measure_text_width(&row[column]))
                .max()
                .unwrap_or(0)
        };
        let widths: Vec<usize> =
            (0..N).map(|column| if column + 1 < N { width(column) + 2 } else { 0 }).collect();
        let aligned = |row: &[String; N]| -> String {
            row.iter()
                .zip(&widths)
                .map(|(cell, width)| pad_str(cell, *width, Alignment::Left, None))
                .collect()
        };
        self.heading(aligned(&headings).trim_end());
        for row in &rows {
            self.line(aligned(row));
        }
    }
}

/// A value that may be absent, as a table's cell.
pub fn cell(value: &Option<impl Display>) -> String {
    value.as_ref().map(ToString::to_string).unwrap_or_default()
}
