//! Every hint that a test provokes must be a command that the parser takes.

use clap::error::ErrorKind;
use serde_json::Value;

pub fn check(stdout: &str, stderr: &str) {
    let mut hints = Vec::new();
    gather(&serde_json::from_str(stdout).unwrap_or_default(), &mut hints);
    for line in stdout.lines().chain(stderr.lines()).map(str::trim_start) {
        hints.extend(line.strip_prefix("Next: ").or(line.strip_prefix("Fix: ")).map(String::from));
    }
    for hint in hints {
        assert_eq!(fault_in(&hint), None, "{hint}");
    }
}

fn gather(value: &Value, hints: &mut Vec<String>) {
    value.as_array().into_iter().flatten().for_each(|item| gather(item, hints));
    for (key, value) in value.as_object().into_iter().flatten() {
        match value.as_str() {
            Some(hint) if key == "fix" || key.ends_with("next_action") => hints.push(hint.into()),
            _ => gather(value, hints),
        }
    }
}

/// A command is the whole hint or one of two around `&&`, or follows a colon at its end, or stands between backticks.
pub fn fault_in(hint: &str) -> Option<String> {
    let at_end = hint.rfind(": forgeplan ").map(|colon| &hint[colon + 2..]);
    let second = hint.find(" && forgeplan ").map(|and| &hint[and + 4..]);
    let lines: Vec<&str> = match hint.starts_with("forgeplan ") {
        true => hint.split(" && forgeplan ").next().into_iter().chain(second).collect(),
        false => hint.split('`').skip(1).step_by(2).chain(at_end).collect(),
    };
    lines.into_iter().filter(|line| line.starts_with("forgeplan ")).find_map(|line| {
        let Ok(words) = shell_words::split(line) else { return Some("it is misquoted".into()) };
        let error = forgeplan::parser().try_get_matches_from(words).err()?;
        let is_a_blank = error.kind() == ErrorKind::ValueValidation && line.contains("\"<");
        (!is_a_blank && error.kind() != ErrorKind::DisplayHelp).then(|| error.to_string())
    })
}
