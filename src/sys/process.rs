//! Runs a program under a time limit that also ends its children.

use std::collections::VecDeque;
use std::io::{self, BufRead, BufReader, Read};
use std::process::{Command, Stdio};
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread;
use std::time::{Duration, Instant};

use super::deadline::Deadline;
use super::group::ProcessGroup;

const LINES_KEPT: usize = 13;
const MAX_LINE_BYTES: usize = 16 << 10;
/// How long the program may outlive us. A remote on disk is served by git's own child, and a
/// signal that comes just as it makes its lock file leaves that file in every writer's way.
const SECONDS_TO_FINISH: u8 = 2;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Ending {
    Succeeded,
    Failed,
    TimedOut,
}

pub struct Ran {
    pub ending: Ending,
    pub stdout: String,
    /// The last few lines that were worth keeping.
    pub stderr: VecDeque<String>,
}

impl Ran {
    pub fn succeeded(&self) -> bool {
        self.ending == Ending::Succeeded
    }
}

enum Message {
    Stdout(String),
    Stderr(String),
    Exit(Ending),
}

/// Gathers what the threads that watch the program send.
struct Collector<'a> {
    messages: Receiver<Message>,
    keep: &'a mut dyn FnMut(&str) -> bool,
    ran: Ran,
    has_exited: bool,
    has_spoken: bool,
}

/// `keep` sees each line of stderr as it comes, and says whether it is worth reporting.
/// With no deadline a person is answering prompts, so the program stays in the terminal's process
/// group.
pub fn run(
    command: &mut Command,
    deadline: Option<&Deadline>,
    keep: &mut dyn FnMut(&str) -> bool,
) -> io::Result<Ran> {
    command.stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut group = deadline.map(|_| ProcessGroup::new(SECONDS_TO_FINISH)).transpose()?;
    let mut child = match &group {
        Some(group) => group.spawn(command)?,
        None => command.spawn()?,
    };

    let (sender, messages) = mpsc::channel();
    send_lines(child.stdout.take(), Message::Stdout, sender.clone());
    send_lines(child.stderr.take(), Message::Stderr, sender.clone());
    thread::spawn(move || {
        let succeeded = child.wait().is_ok_and(|status| status.success());
        sender.send(Message::Exit(if succeeded { Ending::Succeeded } else { Ending::Failed }))
    });

    let ran = Ran { ending: Ending::TimedOut, stdout: String::new(), stderr: VecDeque::new() };
    let mut collector = Collector { messages, keep, ran, has_exited: false, has_spoken: false };
    let started = Instant::now();
    let is_over = |has_spoken: bool| {
        deadline.is_some_and(|deadline| {
            deadline.has_passed() || (!has_spoken && started.elapsed() > deadline.most_silence)
        })
    };
    // In short steps, since a deadline can be cancelled.
    while !collector.until_exit(Duration::from_millis(20)) && !is_over(collector.has_spoken) {}
    let timed_out = !collector.has_exited;
    if timed_out && let Some(group) = &mut group {
        group.stop(Duration::from_millis(500), || collector.until_exit(Duration::from_millis(1)));
    }
    // A helper that was left running, such as an SSH master, may hold the pipes open for good.
    collector.until_silence(Duration::from_secs(1));
    if timed_out && !collector.ran.succeeded() {
        collector.ran.ending = Ending::TimedOut;
    }
    Ok(collector.ran)
}

impl Collector<'_> {
    /// Returns whether the program has exited.
    fn until_exit(&mut self, limit: Duration) -> bool {
        let start = Instant::now();
        while !self.has_exited && self.receive(limit.checked_sub(start.elapsed())) {}
        self.has_exited
    }

    fn until_silence(&mut self, limit: Duration) {
        let start = Instant::now();
        while self.receive(limit.checked_sub(start.elapsed())) {}
    }

    /// False if nothing came in time, or nothing more can come.
    fn receive(&mut self, time_left: Option<Duration>) -> bool {
        let Some(time_left) = time_left else { return false };
        let Ok(message) = self.messages.recv_timeout(time_left) else { return false };
        self.has_spoken = true;
        match message {
            Message::Stdout(line) => self.ran.stdout.extend([&line, "\n"]),
            Message::Stderr(line) if line.trim().is_empty() || !(self.keep)(&line) => {}
            Message::Stderr(line) => {
                if self.ran.stderr.len() == LINES_KEPT {
                    self.ran.stderr.pop_front();
                }
                self.ran.stderr.push_back(line);
            }
            Message::Exit(ending) => {
                self.ran.ending = ending;
                self.has_exited = true;
            }
        }
        true
    }
}

/// Sends each line, be it ended by a newline or, as progress is, by a carriage return.
fn send_lines(
    pipe: Option<impl Read + Send + 'static>,
    wrap: fn(String) -> Message,
    sender: Sender<Message>,
) {
    let Some(mut pipe) = pipe.map(BufReader::new) else { return };
    let send = move |line: &[u8]| _ = sender.send(wrap(String::from_utf8_lossy(line).into_owned()));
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
                send(&line);
                line.clear();
            }
        }
        if !line.is_empty() {
            send(&line);
        }
    });
}
