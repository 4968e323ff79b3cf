//! The lines beside a result, such as `Next:` and `Fix:`, as a person should see them.

use textwrap::{Options, WordSeparator, WordSplitter};

use super::help;
use super::terminal::Screen;

/// Whether a next step only suggests another look around. That leads an agent on, but a person
/// who sees it after every command stops reading hints.
pub fn is_idle(next: &str) -> bool {
    const LOOKS: [&str; 14] = [
        "blocked", "claims", "config", "context", "drift", "get", "health", "list", "log", "next",
        "order", "score", "stale", "status",
    ];
    let command = next.strip_prefix("forgeplan ").and_then(|rest| rest.split(' ').next());
    command.is_some_and(|command| LOOKS.contains(&command))
}

pub fn help_for_this_command() -> String {
    match help::command_among(&Vec::from_iter(std::env::args_os().skip(1))) {
        Some(command) => format!("forgeplan {command} --help"),
        None => "forgeplan --help".into(),
    }
}

/// What follows a label. At a terminal, prose gets local times and wraps between words. A command at
/// its end stays as it is, on one line, so that it can be copied.
pub fn fitted(label: &str, text: &str, screen: Option<Screen>) -> String {
    let is_hint = ["Next:", "Fix:"].contains(&label);
    let Some(screen) = screen.filter(|_| !(is_hint && text.starts_with("forgeplan "))) else {
        return text.to_owned();
    };
    let (prose, command) = match text.find(": forgeplan ").filter(|_| is_hint) {
        Some(colon) => (&text[..=colon], &text[colon + 2..]),
        None => (text, ""),
    };
    let indent = " ".repeat(label.len() + 1);
    let width = screen.width.saturating_sub(indent.len()).max(1);
    let options = Options::new(width)
        .break_words(false)
        .word_separator(WordSeparator::AsciiSpace)
        .word_splitter(WordSplitter::NoHyphenation);
    let prose = screen.localized(prose);
    let mut lines: Vec<String> =
        textwrap::wrap(&prose, options).into_iter().map(Into::into).collect();
    match lines.last_mut() {
        _ if command.is_empty() => {}
        Some(last) if last.len() + command.len() < width => *last += &format!(" {command}"),
        _ => lines.push(command.into()),
    }
    lines.join(&format!("\n{indent}"))
}
