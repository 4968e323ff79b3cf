//! Holds one conversation with a coding agent: starts its program for each turn, reads its events,
//! and adds up what it has used.

use std::ffi::OsString;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;
use std::{fs, io};

use super::log::{ProgramLog, masked};
use super::program::{Exit, OutputWatcher, ProgramOutput, Stream, cannot_start};
use crate::coding_agents::{Access, CodingAgent, Launch, TaskAccess, Transcript, TurnEnd};
use crate::model::text::{one_line, shorten};
use crate::model::usage::Usage;
use crate::model::{Error, ErrorCode, Result, Retry, Time};
use crate::operation::context::Context;
use crate::sys::files::remove_tree;
use crate::sys::{Deadline, capture_output, descendants, host};

/// The name of the script that runs a check whose line has shell operators. The agents' rules for
/// what may run cannot describe such a line.
const CHECK_SCRIPT: &str = "forgeplan-check";

/// One conversation with a coding agent, over any number of turns.
pub struct AgentSession<'s> {
    cx: &'s Context,
    pub agent: CodingAgent,
    /// The person's own arguments for the program.
    arguments: &'s [OsString],
    access: Access,
    /// A folder in the git directory for the prompt and the agent's settings. It is removed when
    /// the session is dropped.
    scratch: PathBuf,
    /// The program's ID for the conversation, once the model has answered in it.
    id: Option<String>,
    usage: Usage,
}

/// The result of one turn.
pub struct Turn {
    pub exit: Exit,
    pub end: TurnEnd,
    /// The last text that the model wrote.
    pub last_message: String,
    /// Whether the model answered at least once in this turn.
    pub has_progress: bool,
    /// When a usage limit lifts, if the program said so.
    pub resets_at: Option<Time>,
}

/// Fails unless the agent's program is installed.
pub fn require_installed(agent: CodingAgent) -> Result<()> {
    if host::may_start(agent.name().as_ref()) {
        return Ok(());
    }
    Err(cannot_start(agent.name().as_ref(), io::ErrorKind::NotFound.into())
        .fix(format!("install {agent}, or put it in the PATH")))
}

/// Returns the error for an agent that cannot work until a person acts.
pub fn unusable_error(agent: CodingAgent, cause: &str) -> Error {
    let message = format!("{agent} cannot work: {cause}");
    let fix = format!("check the key or the login of {agent}, and its credit; then run this again");
    Error::new(ErrorCode::ProviderFailed, message, fix).retry(Retry::Useless)
}

/// Returns the shell line with which an agent is to run `check`.
pub fn check_line(check: &str) -> &str {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || " ./_-:+@".contains(c);
    if check.chars().all(is_plain) { check.trim() } else { CHECK_SCRIPT }
}

impl<'s> AgentSession<'s> {
    /// Opens a session in which the agent can only read the checkout of `cx`.
    pub fn read_only(
        cx: &'s Context,
        agent: CodingAgent,
        arguments: &'s [OsString],
    ) -> Result<Self> {
        let name = format!("sessions/{}", uuid::Uuid::new_v4().simple());
        let scratch = cx.repo().worktree_state().path(&name);
        fs::create_dir_all(scratch.join("bin")).map_err(cannot_prepare)?;
        let access = Access::ReadOnly;
        Ok(Self { cx, agent, arguments, access, scratch, id: None, usage: Usage::default() })
    }

    /// Lets the agent edit the checkout, run `check` and use forgeplan and, with `allows_shell`,
    /// run any command.
    pub fn for_task(mut self, check: Option<&str>, allows_shell: bool) -> Result<Self> {
        let forgeplan = std::env::current_exe().map_err(cannot_prepare)?.display().to_string();
        // Gemini CLI switches git's settings off in its shell, and with them the credentials that
        // forgeplan needs for the remote.
        let overrides =
            ["GIT_CONFIG_COUNT", "GIT_CONFIG_GLOBAL", "GIT_CONFIG_SYSTEM", "GIT_CONFIG_NOSYSTEM"];
        let restore = overrides.map(|name| match std::env::var(name) {
            Ok(value) => format!("export {name}={}", shell_words::quote(&value)),
            Err(_) => format!("unset {name}"),
        });
        let start =
            format!("{}\nexec {} \"$@\"", restore.join("\n"), shell_words::quote(&forgeplan));
        self.write_script("forgeplan", &start)?;
        self.write_script(CHECK_SCRIPT, check.unwrap_or_default())?;
        let check = check.map(|check| check_line(check).to_owned());
        self.access = Access::Task(TaskAccess { forgeplan, check, allows_shell });
        Ok(self)
    }

    /// Puts a shell script into the folder that comes first in the agent's `PATH`.
    fn write_script(&self, name: &str, body: &str) -> Result<()> {
        let file = self.scratch.join("bin").join(name);
        fs::write(&file, format!("#!/bin/sh\n{body}\n"))
            .and_then(|()| fs::set_permissions(&file, fs::Permissions::from_mode(0o755)))
            .map_err(cannot_prepare)
    }

    /// Returns what all turns together have used.
    pub fn usage(&self) -> Usage {
        self.usage
    }

    /// Sends a prompt, and returns once the program has ended. `command` is the program with its
    /// variables, and `run` runs it.
    pub fn send(
        &mut self,
        prompt: &str,
        mut command: Command,
        log: &ProgramLog,
        run: impl FnOnce(Command, ProgramOutput) -> Result<Exit>,
    ) -> Result<Turn> {
        let input = self.scratch.join("prompt.md");
        fs::write(&input, prompt).map_err(cannot_prepare)?;
        self.configure(&mut command).map_err(cannot_prepare)?;
        let reader = Arc::new(EventReader { agent: self.agent, transcript: Mutex::default() });
        let exit =
            run(command, ProgramOutput::Watched { log, input: &input, watcher: reader.clone() });
        let mut transcript = std::mem::take(&mut *reader.transcript());
        self.add_usage(&transcript);
        if transcript.has_progress {
            self.id = transcript.session.take().or(self.id.take());
        }
        let exit = exit?;
        if !transcript.should_stop {
            self.agent.driver().read_exit_code(exit.code(), &mut transcript);
        }
        let end = self.judge_end(&mut transcript, exit, &log.path);
        let Transcript { last_message, has_progress, resets_at, .. } = transcript;
        Ok(Turn { exit, end, last_message, has_progress, resets_at })
    }

    fn configure(&self, command: &mut Command) -> io::Result<()> {
        let checkout =
            self.cx.repo().worktree().map_or(self.cx.resolve_path(".".as_ref()), Into::into);
        let folder = checkout.canonicalize()?;
        let path = std::env::var_os("PATH").unwrap_or_default();
        let folders = std::iter::once(self.scratch.join("bin")).chain(std::env::split_paths(&path));
        command.env("PATH", std::env::join_paths(folders).unwrap_or(path.clone()));
        command.current_dir(&folder);
        descendants::add_fixed_mark(command);
        let Self { scratch, access, arguments, .. } = self;
        let launch =
            Launch { folder: &folder, scratch, access, session: self.id.as_deref(), arguments };
        self.agent.driver().configure(command, &launch)
    }

    /// Adds a turn's usage. Some programs report the total of a session that they have resumed.
    fn add_usage(&mut self, transcript: &Transcript) {
        match transcript.session_total {
            Some(total) if self.id.is_some() => self.usage = self.usage.max(total),
            Some(total) => self.usage += total,
            None => self.usage += transcript.usage,
        }
    }

    /// Returns how a turn ended, with its cause on one line and fit to publish. A turn counts as
    /// answered only if the program said so, and then exited with 0.
    fn judge_end(&self, transcript: &mut Transcript, exit: Exit, log: &Path) -> TurnEnd {
        let tidy = |cause: String| shorten(&one_line(&masked(&cause)), 400);
        match (transcript.end.take(), exit) {
            (Some(TurnEnd::Unavailable(cause)), _) => TurnEnd::Unavailable(tidy(cause)),
            (Some(TurnEnd::Unusable(cause)), _) => TurnEnd::Unusable(tidy(cause)),
            (_, Exit::TimedOut(_) | Exit::Stopped(_)) => TurnEnd::Failed(format!("it {exit}")),
            (Some(TurnEnd::Failed(cause)), _) => TurnEnd::Failed(tidy(cause)),
            (Some(TurnEnd::Answered), Exit::SUCCESS) => TurnEnd::Answered,
            (Some(TurnEnd::Answered), _) => TurnEnd::Failed(format!("it {exit}")),
            (None, _) => TurnEnd::Failed(format!(
                "forgeplan does not understand its output (version {}, exit code {}), which is in \
                 that clone's .git/forgeplan/logs/{}",
                self.version(),
                exit.code(),
                log.file_name().unwrap_or_default().display(),
            )),
        }
    }

    /// Returns the first line that the program prints for `--version`.
    fn version(&self) -> String {
        let deadline = Deadline::after(Duration::from_secs(20), &*self.cx.store.clock);
        let mut command = Command::new(self.agent.name());
        command.arg("--version").stdin(Stdio::null());
        let output = capture_output::run(&mut command, Some(&deadline), &mut |_| false);
        let stdout = output.map(|output| output.stdout).unwrap_or_default();
        stdout.lines().next().map_or("unknown".into(), |line| shorten(&masked(line), 80))
    }
}

impl Drop for AgentSession<'_> {
    fn drop(&mut self) {
        let _ = remove_tree(&self.scratch);
    }
}

fn cannot_prepare(error: io::Error) -> Error {
    Error::storage("prepare the agent's session", error)
}

/// Passes each line of a program's output to its driver, as the line comes.
struct EventReader {
    agent: CodingAgent,
    transcript: Mutex<Transcript>,
}

impl EventReader {
    fn transcript(&self) -> MutexGuard<'_, Transcript> {
        self.transcript.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl OutputWatcher for EventReader {
    fn read_line(&self, stream: Stream, line: &str) {
        let driver = self.agent.driver();
        let mut transcript = self.transcript();
        // What a program says as it is being stopped must not replace the reason for the stop.
        let reason_to_stop = transcript.end.clone().filter(|_| transcript.should_stop);
        match (stream, serde_json::from_str(line)) {
            (Stream::Stdout, Ok(event)) => driver.read_event(&event, &mut transcript),
            (Stream::Stdout, Err(_)) => {}
            (Stream::Stderr, _) => driver.read_diagnostic(line, &mut transcript),
        }
        transcript.end = reason_to_stop.or(transcript.end.take());
    }

    fn wants_to_stop(&self) -> bool {
        self.transcript().should_stop
    }
}
