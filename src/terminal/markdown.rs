//! Renders Markdown as styled, wrapped lines for a terminal.

use console::Style;
use pulldown_cmark::{Event, HeadingLevel, Parser, Tag, TagEnd};

use super::styled::{Styled, Tone};
use super::table;
use super::table::Overflow;
use crate::plan::outline::MARKDOWN;

/// The greatest width of a line. Longer lines are hard to read.
const WIDEST: usize = 100;
/// The number of nested lists and quotes after which the text is indented no further.
const DEEPEST: usize = 8;

/// Renders Markdown as lines of at most `width` columns.
pub fn lines(markdown: &str, width: usize) -> Vec<Styled> {
    let mut writer = LineWriter { width: width.min(WIDEST), ..LineWriter::default() };
    Parser::new_ext(markdown, MARKDOWN).for_each(|event| writer.handle(event));
    writer.end_text();
    writer.lines
}

/// What stands to the left of a list item or a quote: a marker on its first line, and a prefix on
/// the rest.
struct Margin {
    first: Option<Styled>,
    rest: Styled,
}

/// Turns the Markdown parser's events into lines.
#[derive(Default)]
struct LineWriter {
    width: usize,
    lines: Vec<Styled>,
    /// Whether a blank line is due before the next line.
    wants_gap: bool,
    /// The paragraph, heading or cell that is being read.
    text: Styled,
    styles: Vec<Style>,
    margins: Vec<Margin>,
    /// The next number of each open list, or `None` for a list with bullets.
    numbers: Vec<Option<u64>>,
    /// The target of each open link.
    targets: Vec<String>,
    rows: Vec<Vec<Styled>>,
    is_in_code: bool,
}

impl LineWriter {
    /// Handles one event of the parser.
    fn handle(&mut self, event: Event) {
        match event {
            Event::Start(tag) => self.start(tag),
            Event::End(tag) => self.end(tag),
            Event::Text(code) if self.is_in_code => {
                for line in code.lines() {
                    self.put(Tone::Name.on(format_args!("    {}", line.replace('\t', "    "))));
                }
            }
            Event::Code(code) if console::colors_enabled() => self.text.push(Tone::Name.on(code)),
            Event::Code(code) => self.text.push(format_args!("`{code}`")),
            Event::Text(text) | Event::InlineHtml(text) => {
                self.text.push(Styled::new(text, self.style()));
            }
            Event::Html(line) => self.put(Tone::Faint.on(line)),
            Event::SoftBreak => self.text.push(" "),
            Event::HardBreak => self.end_text(),
            Event::TaskListMarker(true) => self.text.push(Tone::Good.on("[x] ")),
            Event::TaskListMarker(false) => self.text.push("[ ] "),
            Event::Rule => {
                self.end_block();
                self.put_rule(self.room());
                self.end_block();
            }
            _ => {}
        }
    }

    /// Opens a Markdown element: it starts a block, or pushes a style or a margin.
    fn start(&mut self, tag: Tag) {
        match tag {
            Tag::Heading { .. } | Tag::CodeBlock(_) | Tag::Table(_) | Tag::BlockQuote(_) => {
                self.end_block();
            }
            Tag::List(_) | Tag::HtmlBlock => self.end_text(),
            _ => {}
        }
        match tag {
            Tag::Heading { .. } | Tag::Strong => self.styles.push(self.style().bold()),
            Tag::Emphasis => self.styles.push(self.style().italic()),
            // Many terminals cannot strike text out, and it would then read as if it were still true.
            Tag::Strikethrough => self.text.push("~~"),
            Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. } => {
                self.styles.push(self.style().underlined());
                self.targets.push(dest_url.to_string());
            }
            Tag::CodeBlock(_) => self.is_in_code = true,
            Tag::BlockQuote(_) => {
                self.put_gap();
                self.margins.push(Margin { first: None, rest: Tone::Faint.on("│ ") });
            }
            Tag::List(first) => self.numbers.push(first),
            Tag::Item => self.start_item(),
            Tag::TableHead => {
                self.styles.push(self.style().bold());
                self.rows.push(Vec::new());
            }
            Tag::TableRow => self.rows.push(Vec::new()),
            _ => {}
        }
    }

    /// Starts a list item, with its number or bullet as the margin.
    fn start_item(&mut self) {
        let marker = match self.numbers.last_mut() {
            Some(Some(number)) => format!("{}. ", std::mem::replace(number, *number + 1)),
            _ => "• ".into(),
        };
        let rest = " ".repeat(marker.chars().count()).into();
        self.margins.push(Margin { first: Some(marker.into()), rest });
    }

    /// Closes a Markdown element, and writes out what it held.
    fn end(&mut self, tag: TagEnd) {
        match tag {
            TagEnd::Strong | TagEnd::Emphasis | TagEnd::TableHead => _ = self.styles.pop(),
            TagEnd::Strikethrough => self.text.push("~~"),
            TagEnd::Link | TagEnd::Image => {
                self.styles.pop();
                let target = self.targets.pop().unwrap_or_default();
                if !self.text.plain().ends_with(&target) {
                    self.text.push(Tone::Faint.on(format_args!(" ({target})")));
                }
            }
            TagEnd::Heading(level) => {
                let width = self.text.width().min(self.room());
                self.styles.pop();
                self.end_text();
                if level <= HeadingLevel::H2 {
                    self.put_rule(width);
                }
            }
            TagEnd::Item | TagEnd::BlockQuote(_) => {
                self.end_text();
                if self.margins.last().is_some_and(|margin| margin.first.is_some()) {
                    self.put(Styled::default());
                }
                self.margins.pop();
            }
            TagEnd::List(_) => {
                self.numbers.pop();
                self.wants_gap |= self.numbers.is_empty();
            }
            TagEnd::TableCell => {
                let cell = std::mem::take(&mut self.text);
                self.rows.last_mut().into_iter().for_each(|row| row.push(cell.clone()));
            }
            TagEnd::Table => self.put_table(),
            TagEnd::Paragraph | TagEnd::CodeBlock | TagEnd::HtmlBlock => {
                self.is_in_code = false;
                self.end_block();
            }
            _ => {}
        }
    }

    fn style(&self) -> Style {
        self.styles.last().cloned().unwrap_or_default()
    }

    /// Returns the number of columns that the margins leave for text.
    fn room(&self) -> usize {
        let taken: usize =
            self.margins.iter().take(DEEPEST).map(|margin| margin.rest.width()).sum();
        self.width.saturating_sub(taken).max(10)
    }

    /// Writes out the text that has been read so far.
    fn end_text(&mut self) {
        let text = std::mem::take(&mut self.text);
        if !text.is_empty() {
            self.put(text);
        }
    }

    /// Writes out the text so far, and asks for a blank line after it.
    fn end_block(&mut self) {
        self.end_text();
        self.wants_gap = true;
    }

    /// Writes out the table that has been read, in aligned columns.
    fn put_table(&mut self) {
        let rows = std::mem::take(&mut self.rows);
        let widths = table::widths(&rows, Some(self.room()));
        for row in rows {
            table::lines(&row, &widths, Overflow::Wrap).into_iter().for_each(|line| self.put(line));
        }
        self.wants_gap = true;
    }

    fn put_rule(&mut self, width: usize) {
        self.put(Tone::Faint.on("─".repeat(width)));
    }

    /// Writes a blank line, inside the current margins, if one is due.
    fn put_gap(&mut self) {
        if std::mem::take(&mut self.wants_gap) && !self.lines.is_empty() {
            let margins = self.margins.iter().take(DEEPEST);
            self.lines
                .push(margins.fold(Styled::default(), |line, margin| line + margin.rest.clone()));
        }
    }

    /// Wraps a text, and writes its lines inside the current margins.
    fn put(&mut self, text: Styled) {
        self.put_gap();
        for part in text.wrapped(self.room()) {
            let mut line = Styled::default();
            for margin in self.margins.iter_mut().take(DEEPEST) {
                line.push(margin.first.take().unwrap_or_else(|| margin.rest.clone()));
            }
            self.lines.push(line + part);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shown(markdown: &str, width: usize) -> Vec<String> {
        lines(markdown, width).iter().map(|line| line.plain().trim_end().to_owned()).collect()
    }

    #[test]
    fn blocks_nest_and_wrap_under_their_markers() {
        let markdown = "9. one two three four\n   - src/** and 2 * 3\n10.\n\n> a\n>\n> [b](c)";
        let expected = [
            "9. one two three",
            "   four",
            "   • src/** and 2 *",
            "     3",
            "10.",
            "",
            "│ a",
            "│",
            "│ b (c)",
        ];
        assert_eq!(shown(markdown, 20), expected);
    }

    #[test]
    fn an_entity_cannot_smuggle_an_escape_sequence() {
        assert_eq!(shown("a&#27;[2J", 20), ["a\u{fffd}[2J"]);
    }
}
