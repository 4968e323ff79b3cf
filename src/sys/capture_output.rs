//! Runs a program under a time limit that also ends its children.

use std::collections::VecDeque;
use std::io::{self, BufRead, BufReader, Read};
use std::process::{Command, Stdio};
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread;
use std::time::{Duration, Instant};

use super::deadline::Deadline;
use super::process_group::ProcessGroup;

/// How many of the last lines of stderr are kept.
const LINES_KEPT: usize = 13;
const MAX_LINE_BYTES: usize = 16 << 10;
/// How long the program may outlive us. A remote on disk is served by git's own child, and a signal
/// that comes just as that makes its lock file leaves the file in every writer's way.
const SECONDS_TO_FINISH: u8 = 2;

/// How a program's run ended.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ProcessEnding {
    Succeeded,
    Failed,
    TimedOut,
}

/// What a program printed, and how it ended.
pub struct ProcessOutput {
    pub ending: ProcessEnding,
    pub stdout: String,
    /// The last few lines of stderr that the caller chose to keep.
    pub stderr: VecDeque<String>,
}

impl ProcessOutput {
    pub fn succeeded(&self) -> bool {
        self.ending == ProcessEnding::Succeeded
    }
}

/// A line of the program's output, or its exit, as sent by a thread that watches it.
enum ProcessEvent {
    Stdout(String),
    Stderr(String),
    Exit(ProcessEnding),
}

/// The receiver that gathers a program's output and exit from the threads that watch it.
struct Collector<'a> {
    events: Receiver<ProcessEvent>,
    keep: &'a mut dyn FnMut(&str) -> bool,
    output: ProcessOutput,
    has_exited: bool,
    /// Whether anything has been received from the program.
    has_output: bool,
}

/// Runs a program to its end and collects its output. If the deadline passes, the program is
/// stopped with all its children.
///
/// `keep` sees each line of stderr as it comes, and says whether it is worth reporting. With no
/// deadline a person is answering prompts, so the program stays in the terminal's process group.
pub fn run(
    command: &mut Command,
    deadline: Option<&Deadline>,
    keep: &mut dyn FnMut(&str) -> bool,
) -> io::Result<ProcessOutput> {
    command.stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut group = deadline.map(|_| ProcessGroup::new(SECONDS_TO_FINISH)).transpose()?;
    let mut child = match &group {
        Some(group) => group.spawn(command)?,
        None => command.spawn()?,
    };

    let (sender, events) = mpsc::channel();
    send_lines(child.stdout.take(), ProcessEvent::Stdout, sender.clone());
    send_lines(child.stderr.take(), ProcessEvent::Stderr, sender.clone());
    thread::spawn(move || {
        let succeeded = child.wait().is_ok_and(|status| status.success());
        sender.send(ProcessEvent::Exit(if succeeded {
            ProcessEnding::Succeeded
        } else {
            ProcessEnding::Failed
        }))
    });

    let output = ProcessOutput {
        ending: ProcessEnding::TimedOut,
        stdout: String::new(),
        stderr: VecDeque::new(),
    };
    let mut collector = Collector { events, keep, output, has_exited: false, has_output: false };
    let started = Instant::now();
    let is_out_of_time = |has_output: bool| {
        deadline.is_some_and(|deadline| {
            deadline.has_passed()
                || (!has_output && started.elapsed() > deadline.first_output_timeout)
        })
    };
    // The wait is made in short steps, since a deadline can be cancelled.
    while !collector.collect_until_exit(Duration::from_millis(20))
        && !is_out_of_time(collector.has_output)
    {}
    let timed_out = !collector.has_exited;
    if timed_out && let Some(group) = &mut group {
        group.stop(Duration::from_millis(500), || {
            collector.collect_until_exit(Duration::from_millis(1))
        });
    }
    // A helper that was left running, such as an SSH master, may hold the pipes open for good.
    collector.collect_until_closed(Duration::from_secs(1));
    if timed_out && !collector.output.succeeded() {
        collector.output.ending = ProcessEnding::TimedOut;
    }
    Ok(collector.output)
}

impl Collector<'_> {
    /// Collects output until the program exits or `limit` has passed. Returns whether it has
    /// exited.
    fn collect_until_exit(&mut self, limit: Duration) -> bool {
        let start = Instant::now();
        while !self.has_exited && self.receive(limit.checked_sub(start.elapsed())) {}
        self.has_exited
    }

    /// Collects the remaining output until the pipes close or `limit` has passed.
    fn collect_until_closed(&mut self, limit: Duration) {
        let start = Instant::now();
        while self.receive(limit.checked_sub(start.elapsed())) {}
    }

    /// Waits for one event, and records it. Returns false if nothing came in time, or nothing more
    /// can come.
    fn receive(&mut self, time_left: Option<Duration>) -> bool {
        let Some(time_left) = time_left else { return false };
        let Ok(event) = self.events.recv_timeout(time_left) else { return false };
        self.has_output = true;
        match event {
            ProcessEvent::Stdout(line) => self.output.stdout.extend([&line, "\n"]),
            ProcessEvent::Stderr(line) if line.trim().is_empty() || !(self.keep)(&line) => {}
            ProcessEvent::Stderr(line) => {
                if self.output.stderr.len() == LINES_KEPT {
                    self.output.stderr.pop_front();
                }
                self.output.stderr.push_back(line);
            }
            ProcessEvent::Exit(ending) => {
                self.output.ending = ending;
                self.has_exited = true;
            }
        }
        true
    }
}

/// Starts a thread that sends each line of `pipe` to `sender`. A line ends with a newline or, as in
/// progress reports, a carriage return. Very long lines are cut.
fn send_lines(
    pipe: Option<impl Read + Send + 'static>,
    wrap: fn(String) -> ProcessEvent,
    sender: Sender<ProcessEvent>,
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
