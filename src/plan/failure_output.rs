//! Reads the output of a command or a check that has failed.

use std::collections::HashSet;

/// Whether a line says that something went wrong, and is not just a frame of a stack trace.
fn is_error_line(line: &str) -> bool {
    const WORDS: [&str; 8] =
        ["error", "fail", "panic", "exception", "not found", "not ok", "cannot", "no such"];
    let line = line.trim().to_lowercase();
    WORDS.iter().any(|word| line.contains(word))
        && !line.starts_with("at ")
        && !line.starts_with("file \"")
}

/// Returns the line that best says why a command failed: the last error line, or else the last line
/// that is not blank.
pub fn most_relevant_line(output: &str) -> Option<&str> {
    let mut lines = output.lines().map(str::trim).filter(|line| !line.is_empty()).rev();
    lines.clone().find(|line| is_error_line(line)).or(lines.next())
}

/// Whether `output` shows no error that `baseline` lacks. Digits are ignored, since times, ports
/// and line numbers differ from run to run.
pub fn is_same_failure(output: &str, baseline: &str) -> bool {
    let without_numbers = |line: &str| line.trim().replace(|c: char| c.is_ascii_digit(), "");
    let baseline_lines: HashSet<String> = baseline.lines().map(without_numbers).collect();
    let errors =
        output.lines().filter(|line| is_error_line(line)).chain(most_relevant_line(output));
    errors.map(without_numbers).all(|line| baseline_lines.contains(&line))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_telling_line_is_the_last_complaint() {
        for (output, expected) in [
            ("1 failing\n  Error: EADDRINUSE\n    at onError (net.js:83)\n", "Error: EADDRINUSE"),
            ("Traceback\n  File \"errors.py\"\nKeyError: 'x'", "KeyError: 'x'"),
            ("one\nexpected 2\n\n", "expected 2"),
        ] {
            assert_eq!(most_relevant_line(output), Some(expected));
        }
    }

    #[test]
    fn a_failure_is_alike_unless_it_has_a_complaint_of_its_own() {
        for (output, baseline, is_alike) in [
            ("sh: 1: mocha: not found", "sh: 1: mocha: not found", true),
            ("ok new\nFAIL old (31 ms)", "FAIL old (7 ms)", true),
            ("FAIL new\nFAIL old", "FAIL old", false),
            ("expected a", "expected b", false),
            ("", "", true),
        ] {
            assert_eq!(is_same_failure(output, baseline), is_alike, "{output}");
        }
    }
}
