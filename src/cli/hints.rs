//! The `Next:` and `Fix:` lines, where the command line knows better than an operation.

use super::help;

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
