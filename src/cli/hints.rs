//! Formats the lines beside a result, such as `Next:` and `Fix:`, for a person to read.

use std::path::Path;
use std::rc::Rc;

use textwrap::{Options, WordSeparator, WordSplitter};

use crate::model::hint::{Hint, HintPart, word_steps_with};
use crate::model::text::one_line;
use crate::terminal::Screen;

/// Makes every command in a hint include `-C` with this folder, if the caller named one.
pub fn keep_folder(folder: Option<&Path>) {
    let Some(Ok(folder)) = folder.map(std::path::absolute) else { return };
    let flag = format!("-C {}", shell_words::quote(&folder.to_string_lossy()));
    word_steps_with(Rc::new(move |step| step.shell_line(Some(&flag))));
}

/// Returns the text to print after `label`. At a terminal, prose gets local times and wraps between
/// words. A command at its end stays as it is, on one line, so that it can be copied.
pub fn format_after_label(label: &str, text: &Hint, screen: Option<Screen>) -> String {
    let whole = one_line(&text.to_string());
    let Some(screen) = screen else { return whole };
    let command = match text.parts().last() {
        Some(HintPart::Step(step)) => one_line(&step.to_string()),
        _ => String::new(),
    };
    let indent = " ".repeat(label.len() + 1);
    let width = screen.width.saturating_sub(indent.len()).max(1);
    let options = Options::new(width)
        .break_words(false)
        .word_separator(WordSeparator::AsciiSpace)
        .word_splitter(WordSplitter::NoHyphenation);
    let prose = screen.localized(whole.strip_suffix(&command).unwrap_or(&whole).trim_end());
    let mut lines: Vec<String> =
        textwrap::wrap(&prose, options).into_iter().map(Into::into).collect();
    match lines.last_mut() {
        _ if command.is_empty() => {}
        _ if prose.is_empty() => return command,
        Some(last) if last.len() + command.len() < width => *last += &format!(" {command}"),
        _ => lines.push(command),
    }
    lines.join(&format!("\n{indent}"))
}
