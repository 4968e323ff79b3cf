//! Runs a user's program: the agent's command, the set-up, the check, or the hook for an event.

use std::fmt;
use std::io::{self, PipeWriter, Read, Write};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::sync::Arc;
use std::sync::mpsc::{self, Sender};
use std::time::Duration;

use super::control::{RunControl, TICK};
use super::log::ProgramLog;
use super::member::Member;
use crate::git::delivery;
use crate::model::text::one_line;
use crate::model::time::TimeSpan;
use crate::model::{Error, ErrorCode, ErrorKind, Hint, Result};
use crate::operation::context::Context;
use crate::sys::process_group::{ProcessGroup, exit_code};

/// How long a program has to end by itself, once it is asked to.
pub const GRACE: Duration = Duration::from_secs(5);

/// A user's program that is ready to run.
pub struct Program<'p> {
    pub command: Command,
    pub time_limit: Option<TimeSpan>,
    pub output: ProgramOutput<'p>,
}

/// Where a program's output goes.
pub enum ProgramOutput<'p> {
    /// The program inherits this process's stdin, stdout and stderr, and there is no log.
    Inherited,
    /// The output is piped both to the screen and to a log. With `diverted`, the program's stdout
    /// goes to this process's stderr.
    Shown { log: &'p ProgramLog, diverted: bool },
    /// The output goes only to a log, and the program has no stdin.
    Logged(&'p ProgramLog),
    /// The program reads the file `input` on its stdin. Its output goes to a log, and line by line
    /// to a watcher.
    Watched { log: &'p ProgramLog, input: &'p Path, watcher: Arc<dyn OutputWatcher> },
}

/// One of a program's two streams of output.
#[derive(Clone, Copy)]
pub enum Stream {
    Stdout,
    Stderr,
}

/// A reader of a program's output that may decide to stop the program.
pub trait OutputWatcher: Send + Sync {
    fn read_line(&self, stream: Stream, line: &str);

    /// Whether the output so far shows that the program should be stopped.
    fn wants_to_stop(&self) -> bool;
}

/// How a program ended.
#[derive(Clone, Copy, PartialEq)]
pub enum Exit {
    Code(u8),
    /// The program was stopped at this time limit.
    TimedOut(TimeSpan),
    /// The run was told to stop, and should end with this exit code.
    Stopped(u8),
}

impl Exit {
    pub const SUCCESS: Self = Self::Code(0);

    pub fn code(self) -> u8 {
        match self {
            Self::Code(code) | Self::Stopped(code) => code,
            // This is the exit code that timeout(1) uses.
            Self::TimedOut(_) => 124,
        }
    }
}

/// Describes a failure, in words that follow "the command" or "the check".
impl fmt::Display for Exit {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Code(code) => write!(f, "failed with exit code {code}"),
            Self::TimedOut(limit) => write!(f, "was stopped at its time limit of {limit}"),
            Self::Stopped(_) => write!(f, "was interrupted"),
        }
    }
}

/// Returns a command that runs `line` with `sh -c` in `folder`.
pub fn shell(line: &str, folder: &Path) -> Command {
    let mut command = Command::new("sh");
    command.arg("-c").arg(line).current_dir(folder);
    command
}

/// Returns the check command: the value of `--check`, or else git's `forgeplan.check` setting. A
/// blank `--check` is an error.
pub fn check_command(cx: &Context, flag: Option<&String>) -> Result<Option<String>> {
    if flag.is_some_and(|line| line.trim().is_empty()) {
        return Err(
            Error::invalid("--check is blank").fix("give a command; `--check true` checks nothing")
        );
    }
    Ok(flag_or_setting(cx, flag, "forgeplan.check"))
}

/// Returns the command line that a flag gives, or else the one in the git setting `key`. A blank
/// one counts as none.
pub fn flag_or_setting(cx: &Context, flag: Option<&String>, key: &str) -> Option<String> {
    let configured = || cx.repo().config().get_untracked(key);
    flag.cloned().or_else(configured).filter(|line| !line.trim().is_empty())
}

/// Returns the error for landing without a check. `command_with_check` is the suggested fix.
pub fn missing_check_error(command_with_check: Hint) -> Error {
    Error::invalid(
        "landing needs a check, and none is given; use `--check true` to land without testing",
    )
    .fix(
        command_with_check
            .prose(" (or set it for this clone: git config forgeplan.check <command>)"),
    )
}

/// Fails if the check starts with a `./script` that exists here but is not committed. A check runs
/// at the root of another worktree, where such a script would fail every attempt.
pub fn require_committed(cx: &Context, check: &str) -> Result<()> {
    let script = check.split_whitespace().next().and_then(|word| word.strip_prefix("./"));
    match script.filter(|script| cx.resolve_path(Path::new(script)).is_file()) {
        Some(script) if !delivery::is_committed(cx.repo(), script) => {
            let message = format!(
                "it would run at the root of a new worktree, which has no {}",
                one_line(script)
            );
            Err(Error::invalid(message)
                .fix("commit the script and give its path from the repository's root, or give its absolute path"))
        }
        _ => Ok(()),
    }
}

/// Returns the error for a program that could not be started.
pub fn cannot_start(program: &std::ffi::OsStr, error: io::Error) -> Error {
    let program = one_line(&program.to_string_lossy());
    Error::invalid(format!("could not start {program}: {error}"))
        .fix("check the name of the program, and that it may be run")
        .kind(ErrorKind::ProgramCannotStart)
        .with("program", &program)
        .caused_by(error)
}

/// A program that has run with its output in a log, and how it ended.
pub struct LoggedRun {
    pub exit: Exit,
    pub log: ProgramLog,
}

/// Runs a command as `Program::run` does, with its output going only to the log `log_name`.
pub fn run_logged(
    command: Command,
    log_name: &str,
    time_limit: Option<TimeSpan>,
    control: &mut RunControl,
    may_go_on: impl Fn() -> Result<()>,
) -> Result<LoggedRun> {
    let log = ProgramLog::open(control.cx, log_name)?;
    let program = Program { command, time_limit, output: ProgramOutput::Logged(&log) };
    let exit = program.run(control, may_go_on)?;
    Ok(LoggedRun { exit, log })
}

impl LoggedRun {
    /// Returns why the program failed, with the end of its output, or None if it succeeded. `name`
    /// starts that text, as in "the check". A program that was interrupted is an error.
    pub fn failure(&self, name: &str) -> Result<Option<String>> {
        match self.exit {
            Exit::SUCCESS => Ok(None),
            Exit::Stopped(_) => Err(Error::new(ErrorCode::Cancelled, "interrupted", "")),
            exit => Ok(Some(self.log.explain(&format!("{name} {exit}")))),
        }
    }
}

impl Program<'_> {
    /// Runs the program to its end, forwarding signals to it, and then stops any processes that it
    /// left behind. The program is stopped early at its time limit, or as soon as `may_go_on`
    /// returns an error, which is then the result.
    pub fn run(
        mut self,
        control: &mut RunControl,
        may_go_on: impl Fn() -> Result<()>,
    ) -> Result<Exit> {
        let clock = &control.cx.store.clock;
        let started = clock.uptime();
        let name = self.command.get_program().to_owned();
        self.command.env("FORGEPLAN_SLOT", control.slot()?.to_string());
        // Some programs trust `PWD`, and would otherwise work in the person's checkout.
        if let Some(folder) =
            self.command.get_current_dir().and_then(|folder| folder.canonicalize().ok())
        {
            self.command.env("PWD", folder);
        }
        let (copying, copied) = mpsc::channel();
        let (mut group, mut child) =
            self.start(copying).map_err(|error| cannot_start(&name, error))?;
        let result = loop {
            control.take_signals().into_iter().for_each(|signal| group.forward(signal));
            match child.try_wait() {
                Ok(None) => {}
                Ok(Some(status)) => break Ok(Exit::Code(exit_code(status))),
                Err(error) => break Err(Error::internal(error)),
            }
            if let Err(error) = may_go_on() {
                break Err(error);
            }
            if let Some(limit) =
                self.time_limit.filter(|limit| clock.uptime() - started >= limit.duration())
            {
                break Ok(Exit::TimedOut(limit));
            }
            // A program without a terminal may ignore the signal, and nobody could press Ctrl-C
            // again, so it is stopped here.
            if let Some(code) = control.stop_code().filter(|_| {
                matches!(self.output, ProgramOutput::Logged(_) | ProgramOutput::Watched { .. })
            }) {
                break Ok(Exit::Stopped(code));
            }
            if matches!(&self.output, ProgramOutput::Watched { watcher, .. } if watcher.wants_to_stop())
            {
                break Ok(Exit::Code(1));
            }
            group.resume_if_foreground();
            clock.sleep(TICK);
        };
        control.note_stop(group.interruption());
        // Any process that the program left behind would be working without a claim.
        group.stop(GRACE, || !matches!(child.try_wait(), Ok(None)));
        let _ = child.wait();
        // A daemon that we could not find may keep the pipes open for good.
        let _ = copied.recv_timeout(Duration::from_secs(2));
        // A program that cleans up and exits with 0 when it is told to stop has not finished the
        // work.
        result.map(|exit| match (control.stop_code(), exit) {
            (Some(code), Exit::SUCCESS) => Exit::Stopped(code),
            (Some(_), exit) => Exit::Stopped(exit.code()),
            (None, exit) => exit,
        })
    }

    /// Starts the program in a new process group, with the threads that copy its output. Each
    /// thread keeps a clone of `copying` until it ends, so the receiver learns when all output has
    /// been copied.
    fn start(&mut self, copying: Sender<()>) -> io::Result<(ProcessGroup, Child)> {
        let command = &mut self.command;
        Member::hide_from(command);
        let mut group = ProcessGroup::new(0)?;
        match self.output {
            ProgramOutput::Inherited => group.take_terminal(),
            ProgramOutput::Shown { log, diverted } => {
                group.take_terminal();
                let stdout = match diverted {
                    true => tee(io::stderr(), log, &copying)?,
                    false => tee(io::stdout(), log, &copying)?,
                };
                command.stdout(stdout).stderr(tee(io::stderr(), log, &copying)?);
            }
            ProgramOutput::Logged(log) => {
                // One pipe keeps both streams in order.
                let pipe = tee(io::sink(), log, &copying)?;
                command.stdin(Stdio::null()).stdout(pipe.try_clone()?).stderr(pipe);
            }
            ProgramOutput::Watched { log, input, ref watcher } => {
                let lines =
                    |stream| LineSplitter { stream, watcher: watcher.clone(), line: Vec::new() };
                command.stdin(std::fs::File::open(input)?);
                command.stdout(tee(lines(Stream::Stdout), log, &copying)?);
                command.stderr(tee(lines(Stream::Stderr), log, &copying)?);
            }
        }
        let child = group.spawn_and_follow(command);
        // The pipes reach their end only once we have closed our side too.
        command.stdout(Stdio::null()).stderr(Stdio::null());
        Ok((group, child?))
    }
}

/// Returns a pipe whose content a thread copies to the screen and to the log.
fn tee(
    mut screen: impl Write + Send + 'static,
    log: &ProgramLog,
    copying: &Sender<()>,
) -> io::Result<PipeWriter> {
    let (mut reader, writer) = io::pipe()?;
    let log = log.clone();
    let copying = copying.clone();
    std::thread::Builder::new().spawn(move || {
        let mut buffer = vec![0; 64 << 10];
        while let Ok(read @ 1..) = reader.read(&mut buffer) {
            let _ = log.append(&buffer[..read]);
            let _ = screen.write_all(&buffer[..read]).and_then(|()| screen.flush());
        }
        drop(screen);
        drop(copying);
    })?;
    Ok(writer)
}

/// A writer that splits one stream into lines, and hands them to a watcher.
struct LineSplitter {
    stream: Stream,
    watcher: Arc<dyn OutputWatcher>,
    /// The part of the current line that has come so far.
    line: Vec<u8>,
}

impl LineSplitter {
    fn end_line(&mut self) {
        self.watcher.read_line(self.stream, String::from_utf8_lossy(&self.line).trim_end());
        self.line.clear();
    }
}

impl Write for LineSplitter {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        const LONGEST_LINE: usize = 16 << 20;
        for piece in bytes.split_inclusive(|byte| *byte == b'\n') {
            if self.line.len() < LONGEST_LINE {
                self.line.extend(piece);
            }
            if piece.ends_with(b"\n") {
                self.end_line();
            }
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Drop for LineSplitter {
    fn drop(&mut self) {
        self.end_line();
    }
}
