//! Runs the system's git under a deadline that also ends its children.

use std::collections::VecDeque;
use std::io::{BufRead, BufReader, Read};
use std::process::{Command, Stdio};
use std::sync::mpsc::{self, Sender};
use std::thread;
use std::time::{Duration, Instant};

use super::transport::redact;
use crate::model::text::{one_line, shorten};
use crate::model::{Code, Error, Result};
use crate::sys::group::ProcessGroup;

const LINES_KEPT: usize = 12;
const MAX_LINE_BYTES: usize = 16 << 10;
/// How long git may outlive us. A remote on disk is served by git's own child, and a signal that
/// comes just as it makes its lock file leaves that file in every writer's way.
const SECONDS_TO_FINISH: u8 = 2;

#[derive(Default)]
pub struct Ran {
    pub succeeded: bool,
    pub timed_out: bool,
    pub stdout: String,
    pub stderr: VecDeque<String>,
}

impl Ran {
    /// What git and the remote said, on one line, without git's boilerplate.
    pub fn words(&self) -> String {
        const NOISE: [&str; 6] = [
            "hint:",
            "To ",
            "error: failed to push some",
            "Please make sure",
            "and the repository",
            "Everything up",
        ];
        let said = (self.stderr.iter().map(|line| line.trim()))
            .filter(|line| !NOISE.iter().any(|noise| line.starts_with(noise)))
            .map(|line| line.trim_start_matches("fatal:").trim_start_matches("remote:").trim())
            .filter(|line| !line.is_empty())
            .chain(self.timed_out.then_some("no answer before the deadline"));
        shorten(&one_line(&redact(&said.collect::<Vec<_>>().join("; "))), 600)
    }

    pub fn said(&self, phrases: &[&str]) -> bool {
        self.stderr.iter().any(|line| phrases.iter().any(|phrase| line.contains(phrase)))
    }
}

enum Heard {
    Stdout(String),
    Stderr(String),
    Exit(bool),
}

/// `keep` sees each line of stderr as it comes, and says whether it is worth reporting.
/// With no limit a person is answering prompts, so git stays in the terminal's process group.
pub fn run(
    command: &mut Command,
    limit: Option<Duration>,
    keep: &mut dyn FnMut(&str) -> bool,
) -> Result<Ran> {
    let cannot_start = |error| {
        Error::new(
            Code::UnsupportedRepository,
            format!("could not start git: {error}"),
            "install git 2.29 or newer",
        )
    };
    command.stdout(Stdio::piped()).stderr(Stdio::piped());
    let group =
        limit.map(|_| ProcessGroup::new(SECONDS_TO_FINISH)).transpose().map_err(cannot_start)?;
    let mut child = match &group {
        Some(group) => group.spawn(command),
        None => command.spawn(),
    }
    .map_err(cannot_start)?;

    let (sender, heard) = mpsc::channel();
    listen(child.stdout.take(), Heard::Stdout, sender.clone());
    listen(child.stderr.take(), Heard::Stderr, sender.clone());
    thread::spawn(move || {
        sender.send(Heard::Exit(child.wait().is_ok_and(|status| status.success())))
    });

    let mut ran = Ran::default();
    // Returns true once git has ended.
    let mut note = |ran: &mut Ran, event: Heard| {
        match event {
            Heard::Stdout(line) => ran.stdout.extend([&line, "\n"]),
            Heard::Stderr(line) if !line.trim().is_empty() && keep(&line) => {
                ran.stderr.drain(..ran.stderr.len().saturating_sub(LINES_KEPT));
                ran.stderr.push_back(line);
            }
            Heard::Stderr(_) => {}
            Heard::Exit(succeeded) => {
                ran.succeeded = succeeded;
                return true;
            }
        }
        false
    };
    let listen_for = |time: Duration| {
        let (start, heard) = (Instant::now(), &heard);
        std::iter::from_fn(move || heard.recv_timeout(time.checked_sub(start.elapsed())?).ok())
    };

    let ended = listen_for(limit.unwrap_or(Duration::MAX)).any(|event| note(&mut ran, event));
    if let Some(group) = group.filter(|_| !ended) {
        ran.timed_out = true;
        group.stop(Duration::from_millis(500), || {
            heard.try_iter().any(|event| note(&mut ran, event))
        });
    }
    // A helper that git left running, such as an SSH master, may hold the pipes open for good.
    listen_for(Duration::from_secs(1)).for_each(|event| _ = note(&mut ran, event));
    Ok(ran)
}

/// Sends each line, be it ended by a newline or, as progress is, by a carriage return.
fn listen(
    pipe: Option<impl Read + Send + 'static>,
    wrap: fn(String) -> Heard,
    sender: Sender<Heard>,
) {
    let Some(mut pipe) = pipe.map(BufReader::new) else { return };
    thread::spawn(move || {
        let mut line = Vec::new();
        while let Ok(chunk @ [_, ..]) = pipe.fill_buf() {
            let end = chunk.iter().position(|byte| b"\r\n".contains(byte));
            if line.len() < MAX_LINE_BYTES {
                line.extend(&chunk[..end.unwrap_or(chunk.len())]);
            }
            let used = end.map_or(chunk.len(), |end| end + 1);
            pipe.consume(used);
            if end.is_some() {
                let _ = sender
                    .send(wrap(String::from_utf8_lossy(&std::mem::take(&mut line)).into_owned()));
            }
        }
        if !line.is_empty() {
            let _ = sender.send(wrap(String::from_utf8_lossy(&line).into_owned()));
        }
    });
}
