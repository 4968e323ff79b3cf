//! Runs the system's git. Every call goes through here, and is traced.

use std::io;
use std::path::Path;
use std::process::{Command, Output, Stdio};
use std::time::Instant;

use super::failure::GitFailure;
use super::url::redact;
use crate::model::text::{one_line, shorten};
use crate::model::{Error, ErrorCode, Result};
use crate::sys::Deadline;
use crate::sys::capture_output::{self, ProcessEnding, ProcessOutput};
use crate::sys::process_group::spawn_detached;

/// The oldest git that works: the first with `fetch --no-write-fetch-head` and `git maintenance`.
const OLDEST_VERSION: (u32, u32) = (2, 29);

/// Builds a command for the system's git, not yet aimed at a repository.
pub(super) fn command() -> Command {
    let mut command = Command::new("git");
    command.env_remove("GIT_INDEX_FILE").env_remove("GIT_PREFIX").stdin(Stdio::null());
    // Only `git config` reads `GIT_CONFIG`, so it would make git report settings that it does not
    // use.
    command.env_remove("GIT_CONFIG");
    // Some of git's messages are matched, so they must not be translated.
    command.env_remove("LANGUAGE").env_remove("LC_ALL").env("LC_MESSAGES", "C");
    command
}

/// Builds a git command that finds the repository from `folder`, as a user's git there would.
pub(super) fn command_in(folder: &Path) -> Command {
    let mut command = command();
    command.current_dir(folder).env_remove("GIT_DIR").env_remove("GIT_WORK_TREE");
    command
}

/// Runs a git command that may wait on a network or a person. See `capture_output::run`.
pub(super) fn run(
    command: &mut Command,
    deadline: Option<&Deadline>,
    keep: &mut dyn FnMut(&str) -> bool,
) -> Result<ProcessOutput> {
    let started = trace_start(command);
    let ran = capture_output::run(command, deadline, keep).map_err(cannot_start)?;
    tracing::debug!(
        "git ended after {:.1?}: {:?} {}",
        started.elapsed(),
        ran.ending,
        stderr_summary(&ran)
    );
    Ok(ran)
}

/// Runs a local git command that ends by itself, and returns its output even if it fails.
pub(super) fn output(command: &mut Command) -> Result<Output> {
    let started = trace_start(command);
    let output = command.output().map_err(cannot_start)?;
    tracing::debug!("git ended after {:.1?}: {}", started.elapsed(), output.status);
    Ok(output)
}

/// Adds a `-c` for each setting. They must come before git's subcommand.
pub(super) fn configure(command: &mut Command, settings: &[String]) {
    command.args(settings.iter().flat_map(|setting| ["-c", setting]));
}

/// Runs a local git command, and returns its stdout. If it fails, the error says what we were
/// `doing`, with git's messages.
pub(super) fn bytes(command: &mut Command, doing: &str) -> Result<Vec<u8>> {
    let output = output(command)?;
    if output.status.success() {
        return Ok(output.stdout);
    }
    let stderr = String::from_utf8_lossy(&output.stderr);
    let lines = Vec::from_iter(stderr.lines().map(str::trim).filter(|line| !line.is_empty()));
    // What failed comes last, after a hook's or a helper's own report.
    let failure =
        GitFailure::from_message(summarize(lines[lines.len().saturating_sub(8)..].iter().copied()));
    let message = format!("could not {doing}: {failure}");
    Err(Error::storage_failed(message).on_disk(failure.disk_fault()).caused_by(failure))
}

/// Runs a local git command, and returns its stdout as text. See `bytes`.
pub(super) fn stdout(command: &mut Command, doing: &str) -> Result<String> {
    Ok(String::from_utf8_lossy(&bytes(command, doing)?).into_owned())
}

/// Runs a local git command that ends each entry of its output with a NUL, and returns the entries.
pub(super) fn entries(command: &mut Command, doing: &str) -> Result<Vec<String>> {
    Ok(stdout(command, doing)?.split_terminator('\0').map(String::from).collect())
}

/// Runs a `git status --porcelain -z --no-renames` command, and returns the paths that it lists.
pub(super) fn status_paths(command: &mut Command) -> Result<Vec<String>> {
    let listed = stdout(command, "ask git what has changed")?;
    // Each entry has two letters of status and a space before its path.
    Ok(listed.split_terminator('\0').filter_map(|entry| entry.get(3..)).map(String::from).collect())
}

/// Runs a local git command, and returns its trimmed stdout, or None if it fails.
pub(super) fn answer(command: &mut Command) -> Option<String> {
    let output = output(command).ok()?;
    output.status.success().then(|| String::from_utf8_lossy(&output.stdout).trim().to_owned())
}

/// Returns the first line of a command's stderr, without git's `fatal: `.
pub(super) fn first_error_line(output: &Output) -> String {
    let stderr = String::from_utf8_lossy(&output.stderr);
    one_line(stderr.lines().next().unwrap_or_default().trim_start_matches("fatal: "))
}

/// Logs a command with its credentials hidden, and returns the time at which it starts.
fn trace_start(command: &Command) -> Instant {
    tracing::debug!("git {}", {
        let arguments = command.get_args().map(|argument| redact(&argument.to_string_lossy()));
        one_line(&shell_words::join(arguments))
    });
    Instant::now()
}

/// Returns the error for a git that could not be started.
fn cannot_start(error: io::Error) -> Error {
    let message = format!("could not start git: {error}");
    Error::new(ErrorCode::UnsupportedRepository, message, install_git()).caused_by(error)
}

/// Returns the fix for a git that is missing or too old.
fn install_git() -> String {
    format!("install git {}.{} or newer", OLDEST_VERSION.0, OLDEST_VERSION.1)
}

/// Returns what git and the remote printed on stderr, on one line and without git's boilerplate.
pub(super) fn stderr_summary(ran: &ProcessOutput) -> String {
    let timed_out =
        (ran.ending == ProcessEnding::TimedOut).then_some("no answer before the deadline");
    summarize(ran.stderr.iter().map(String::as_str).chain(timed_out))
}

/// Returns the failure that the messages of a git command describe.
pub(super) fn failure(ran: &ProcessOutput) -> GitFailure {
    GitFailure::from_message(stderr_summary(ran))
}

/// Joins git's messages into one short line, without boilerplate or credentials.
fn summarize<'l>(lines: impl Iterator<Item = &'l str>) -> String {
    const NOISE: [&str; 6] = [
        "hint:",
        "To ",
        "error: failed to push some",
        "Please make sure",
        "and the repository",
        "Everything up",
    ];
    let mut kept = Vec::new();
    for line in lines.map(str::trim) {
        let is_noise = NOISE.iter().any(|noise| line.starts_with(noise));
        let line = line.trim_start_matches("fatal:").trim_start_matches("remote:").trim();
        if !is_noise && !line.is_empty() {
            kept.push(line);
        }
    }
    shorten(&one_line(&redact(&kept.join("; "))), 600)
}

/// Whether git's stderr contains any of the phrases. git reports most failures only in words, which
/// are matched in this folder and nowhere else.
pub(super) fn stderr_mentions(ran: &ProcessOutput, phrases: &[&str]) -> bool {
    ran.stderr.iter().any(|line| phrases.iter().any(|phrase| line.contains(phrase)))
}

/// Returns what `git version` prints. Fails if git does not run, or is too old.
pub fn version() -> Result<String> {
    let output = output(command().arg("version"))?;
    let text = String::from_utf8_lossy(&output.stdout).trim().to_owned();
    let mut numbers = text.split([' ', '.']).filter_map(|part| part.parse::<u32>().ok());
    match numbers.next().zip(numbers.next()) {
        Some(version) if version >= OLDEST_VERSION => Ok(text),
        Some(_) => Err(Error::invalid(format!("{text} is too old")).fix(install_git())),
        None => Err(Error::invalid("git does not run").fix(install_git())),
    }
}

/// Starts a git command that may outlive us, and does not wait for it.
pub(super) fn start_detached(command: &mut Command) {
    trace_start(command);
    let _ = spawn_detached(command);
}
