//! Running someone's program: the agent's command, the check, or the hook for an event.

use std::fmt;
use std::io::{self, PipeWriter, Read, Write};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{self, Sender};
use std::time::Duration;

use super::control::{RunControl, TICK};
use super::log::Log;
use super::member::Member;
use crate::git::delivery;
use crate::model::text::one_line;
use crate::model::time::TimeSpan;
use crate::model::{Error, ErrorKind, Hint, Result};
use crate::operation::context::Context;
use crate::sys::group::{ProcessGroup, exit_code};

/// How long a program has to end by itself, once it is asked to.
pub const GRACE: Duration = Duration::from_secs(5);

pub struct Program<'p> {
    pub command: Command,
    pub time_limit: Option<TimeSpan>,
    pub output: Output<'p>,
}

pub enum Output<'p> {
    /// It has our stdin and our screen, and there is no log.
    Ours,
    /// The same through pipes, so that there is a log too. `diverted` keeps it off our stdout.
    Shown {
        log: &'p Log,
        diverted: bool,
    },
    Logged(&'p Log),
}

#[derive(Clone, Copy, PartialEq)]
pub enum Exit {
    Code(u8),
    Overran(TimeSpan),
    /// We were told to stop, and this is the exit code for that.
    Stopped(u8),
}

impl Exit {
    pub const SUCCESS: Self = Self::Code(0);

    pub fn code(self) -> u8 {
        match self {
            Self::Code(code) | Self::Stopped(code) => code,
            // As timeout(1) has it.
            Self::Overran(_) => 124,
        }
    }
}

/// What follows "the command" or "the check".
impl fmt::Display for Exit {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Code(code) => write!(f, "failed with exit code {code}"),
            Self::Overran(limit) => write!(f, "was stopped at its time limit of {limit}"),
            Self::Stopped(_) => write!(f, "was interrupted"),
        }
    }
}

pub fn shell(line: &str, folder: &Path) -> Command {
    let mut command = Command::new("sh");
    command.arg("-c").arg(line).current_dir(folder);
    command
}

/// The check that was given, or else the clone's own.
pub fn check_command(cx: &Context, given: Option<&String>) -> Result<Option<String>> {
    if given.is_some_and(|line| line.trim().is_empty()) {
        return Err(
            Error::invalid("--check is blank").fix("give a command; `--check true` checks nothing")
        );
    }
    let configured = || cx.repo().config().private("forgeplan.check");
    Ok(given.cloned().or_else(configured).filter(|line| !line.trim().is_empty()))
}

pub fn no_check(with_one: Hint) -> Error {
    Error::invalid(
        "nothing lands untested, and no check is given; `--check true` says that you mean it",
    )
    .fix(with_one.prose(" (or set it for this clone: git config forgeplan.check <command>)"))
}

/// A check runs at the top of another worktree, where a script that git lacks fails every attempt.
pub fn require_committed(cx: &Context, check: &str) -> Result<()> {
    let script = check.split_whitespace().next().and_then(|word| word.strip_prefix("./"));
    match script.filter(|script| cx.resolve(Path::new(script)).is_file()) {
        Some(script) if !delivery::is_committed(cx.repo(), script) => {
            let message = format!(
                "the check runs at the top of a new worktree, which has no {}",
                one_line(script)
            );
            Err(Error::invalid(message)
                .fix("commit the script and name it from the top, or give its absolute path"))
        }
        _ => Ok(()),
    }
}

pub fn cannot_start(program: &std::ffi::OsStr, error: io::Error) -> Error {
    let program = one_line(&program.to_string_lossy());
    Error::invalid(format!("could not start {program}: {error}"))
        .fix("check the name of the program, and that it may be run")
        .kind(ErrorKind::ProgramCannotStart)
        .with("program", &program)
        .caused_by(error)
}

impl Program<'_> {
    /// It is stopped as soon as `may_go_on` fails.
    pub fn run(
        mut self,
        control: &mut RunControl,
        may_go_on: impl Fn() -> Result<()>,
    ) -> Result<Exit> {
        let clock = &control.cx.store.clock;
        let started = clock.uptime();
        let name = self.command.get_program().to_owned();
        self.command.env("FORGEPLAN_SLOT", control.slot()?.to_string());
        // Some programs go by this variable, and would otherwise work in the person's checkout.
        if let Some(folder) = self.command.get_current_dir().and_then(|it| it.canonicalize().ok()) {
            self.command.env("PWD", folder);
        }
        let (copying, copied) = mpsc::channel();
        let (mut group, mut child) =
            self.start(copying).map_err(|error| cannot_start(&name, error))?;
        let result = loop {
            control.signals().into_iter().for_each(|signal| group.forward(signal));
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
                break Ok(Exit::Overran(limit));
            }
            // With no terminal, nobody could press Ctrl-C again for one that takes no notice.
            if let Some(code) =
                control.stopped().filter(|_| matches!(self.output, Output::Logged(_)))
            {
                break Ok(Exit::Stopped(code));
            }
            group.keep_awake();
            clock.sleep(TICK);
        };
        control.note_stop(group.interruption());
        // Whatever it left behind would be working without a claim.
        group.stop(GRACE, || !matches!(child.try_wait(), Ok(None)));
        let _ = child.wait();
        // A daemon that we could not find may keep the pipes open for good.
        let _ = copied.recv_timeout(Duration::from_secs(2));
        // One that tidies up and exits with 0 when it is told to stop has not finished the work.
        result.map(|exit| match (control.stopped(), exit) {
            (Some(code), Exit::SUCCESS) => Exit::Stopped(code),
            (Some(_), exit) => Exit::Stopped(exit.code()),
            (None, exit) => exit,
        })
    }

    /// Starts the program, and the threads that copy its output. They keep `copying` until they end.
    fn start(&mut self, copying: Sender<()>) -> io::Result<(ProcessGroup, Child)> {
        let command = &mut self.command;
        Member::hide_from(command);
        let mut group = ProcessGroup::new(0)?;
        match self.output {
            Output::Ours => group.take_terminal(),
            Output::Shown { log, diverted } => {
                group.take_terminal();
                let stdout = match diverted {
                    true => tee(io::stderr(), log, &copying)?,
                    false => tee(io::stdout(), log, &copying)?,
                };
                command.stdout(stdout).stderr(tee(io::stderr(), log, &copying)?);
            }
            Output::Logged(log) => {
                // One pipe keeps both streams in order.
                let pipe = tee(io::sink(), log, &copying)?;
                command.stdin(Stdio::null()).stdout(pipe.try_clone()?).stderr(pipe);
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
    log: &Log,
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
        drop(copying);
    })?;
    Ok(writer)
}
