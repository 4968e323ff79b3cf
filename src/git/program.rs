//! Running the system's git. Every call goes through here, and is traced.

use std::io;
use std::process::{Command, Output, Stdio};
use std::time::Instant;

use super::failure::Failure;
use super::url::redact;
use crate::model::text::{one_line, shorten};
use crate::model::{Error, ErrorCode, Result};
use crate::sys::Deadline;
use crate::sys::group::spawn_detached;
use crate::sys::process::{self, Ending, Ran};

/// The first with `fetch --no-write-fetch-head` and `git maintenance`.
const OLDEST_VERSION: (u32, u32) = (2, 29);

/// The system's git, not yet aimed at a repository.
pub(super) fn command() -> Command {
    let mut command = Command::new("git");
    command.env_remove("GIT_INDEX_FILE").env_remove("GIT_PREFIX").stdin(Stdio::null());
    // Only `git config` reads this one, so it would make git report settings that it does not use.
    command.env_remove("GIT_CONFIG");
    // Some of git's words are looked for, so they must not be translated.
    command.env_remove("LANGUAGE").env_remove("LC_ALL").env("LC_MESSAGES", "C");
    command
}

/// For a call that may wait on a network or a person. See `process::run`.
pub(super) fn run(
    command: &mut Command,
    deadline: Option<&Deadline>,
    keep: &mut dyn FnMut(&str) -> bool,
) -> Result<Ran> {
    let started = trace_start(command);
    let ran = process::run(command, deadline, keep).map_err(cannot_start)?;
    tracing::debug!("git ended after {:.1?}: {:?} {}", started.elapsed(), ran.ending, words(&ran));
    Ok(ran)
}

/// For a local call that ends by itself.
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

/// Returns what a local call prints. If it fails, the error says what we were `doing`, in git's words.
pub(super) fn bytes(command: &mut Command, doing: &str) -> Result<Vec<u8>> {
    let output = output(command)?;
    if output.status.success() {
        return Ok(output.stdout);
    }
    let said = String::from_utf8_lossy(&output.stderr);
    let lines = Vec::from_iter(said.lines().map(str::trim).filter(|line| !line.is_empty()));
    // What failed comes last, after a hook's or a helper's own report.
    let failure = Failure::of(gist(lines[lines.len().saturating_sub(8)..].iter().copied()));
    let message = format!("could not {doing}: {failure}");
    Err(Error::storage_failed(message).on_disk(failure.disk_fault()).caused_by(failure))
}

/// Like `bytes`, as text.
pub(super) fn stdout(command: &mut Command, doing: &str) -> Result<String> {
    Ok(String::from_utf8_lossy(&bytes(command, doing)?).into_owned())
}

/// The first line of what a local call said against us.
pub(super) fn complaint(output: &Output) -> String {
    let said = String::from_utf8_lossy(&output.stderr);
    one_line(said.lines().next().unwrap_or_default().trim_start_matches("fatal: "))
}

fn trace_start(command: &Command) -> Instant {
    tracing::debug!("git {}", {
        let arguments = command.get_args().map(|argument| redact(&argument.to_string_lossy()));
        one_line(&shell_words::join(arguments))
    });
    Instant::now()
}

fn cannot_start(error: io::Error) -> Error {
    let message = format!("could not start git: {error}");
    Error::new(ErrorCode::UnsupportedRepository, message, install_git()).caused_by(error)
}

fn install_git() -> String {
    format!("install git {}.{} or newer", OLDEST_VERSION.0, OLDEST_VERSION.1)
}

/// What git and the remote said, on one line, without git's boilerplate.
pub(super) fn words(ran: &Ran) -> String {
    let timed_out = (ran.ending == Ending::TimedOut).then_some("no answer before the deadline");
    gist(ran.stderr.iter().map(String::as_str).chain(timed_out))
}

fn gist<'l>(lines: impl Iterator<Item = &'l str>) -> String {
    const NOISE: [&str; 6] = [
        "hint:",
        "To ",
        "error: failed to push some",
        "Please make sure",
        "and the repository",
        "Everything up",
    ];
    let mut said = Vec::new();
    for line in lines.map(str::trim) {
        let is_noise = NOISE.iter().any(|noise| line.starts_with(noise));
        let line = line.trim_start_matches("fatal:").trim_start_matches("remote:").trim();
        if !is_noise && !line.is_empty() {
            said.push(line);
        }
    }
    shorten(&one_line(&redact(&said.join("; "))), 600)
}

/// git reports most failures only in words. They are matched in this folder and nowhere else.
pub(super) fn said(ran: &Ran, phrases: &[&str]) -> bool {
    ran.stderr.iter().any(|line| phrases.iter().any(|phrase| line.contains(phrase)))
}

/// What `git version` prints, or why that git will not do.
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

/// Starts a call that may outlive us.
pub(super) fn start_detached(command: &mut Command) {
    trace_start(command);
    let _ = spawn_detached(command);
}
