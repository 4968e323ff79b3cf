//! Runs programs in process groups, so that what we start never outlives us by accident.

use std::io::{self, IsTerminal, Read, Write};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::time::{Duration, Instant};

use nix::sys::signal::{SigSet, Signal, kill, killpg, raise};
use nix::unistd::{Pid, getpgrp, setsid, tcgetpgrp, tcsetpgrp};
use signal_hook::consts::SIGINT;

use super::descendants::Descendants;

/// Starts a program that may outlive us, and does not wait for it.
pub fn spawn_detached(command: &mut Command) -> io::Result<()> {
    command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
    let mut child = command.process_group(0).spawn()?;
    std::thread::spawn(move || child.wait());
    Ok(())
}

/// Returns a channel of the lines that our parent writes to our stdin, and kills this process as
/// soon as stdin closes. A dead parent may be started again, and its new children would then do our
/// work beside us.
pub fn lines_from_parent() -> Receiver<String> {
    let (sender, lines) = mpsc::channel();
    std::thread::spawn(move || {
        io::stdin().lines().map_while(Result::ok).for_each(|line| _ = sender.send(line));
        let _ = raise(Signal::SIGKILL);
    });
    lines
}

/// Detaches this process from the terminal, so that its Ctrl-C does not reach us. A child of ours
/// that asks for a passphrase then fails, where in the background it would be suspended for good.
pub fn leave_terminal() {
    let _ = setsid();
}

pub fn send_signal(child: &Child, signal: i32) {
    let _ = Signal::try_from(signal).map(|signal| kill(Pid::from_raw(child.id() as i32), signal));
}

/// Returns an exit status as a shell reports it: the exit code, or 128 plus the signal's number.
pub fn exit_code(status: ExitStatus) -> u8 {
    status.code().or(status.signal().map(|signal| 128 + signal)).unwrap_or(1) as u8
}

/// The shell script that leads a `ProcessGroup`. It answers each line on its stdin with 1 if it has
/// seen a Ctrl-C, and else 0. When stdin closes, it waits `$1` seconds and stops the group. A
/// Ctrl-C also interrupts its `read`, which `woke` tells apart from the end of the input.
const WATCHDOG: &str = r#"
    trap '' HUP QUIT TERM TSTP USR1 USR2
    seen=0; trap 'seen=1 woke=1' INT
    while woke=; if read _; then echo $seen; else [ "$woke" ]; fi; do :; done
    sleep "$1"; kill -TERM 0; sleep 1; kill -KILL 0
"#;

/// A process group that ends if we do, even by SIGKILL. Its leader is a watchdog that waits on
/// a pipe from us, and stops the group when the pipe closes.
pub struct ProcessGroup {
    watchdog: Child,
    /// Whether we have made the group the terminal's foreground group.
    has_terminal: bool,
    /// The descendants of the command that `spawn_and_follow` started, in the group or not.
    descendants: Option<Descendants>,
}

impl ProcessGroup {
    /// Creates a group that has only its watchdog. If we die, the group has `seconds_to_finish`
    /// before it is stopped.
    pub fn new(seconds_to_finish: u8) -> io::Result<Self> {
        let mut command = Command::new("/bin/sh");
        command
            .args(["-c", WATCHDOG, "sh", &seconds_to_finish.to_string()])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null());
        Ok(Self {
            watchdog: command.process_group(0).spawn()?,
            has_terminal: false,
            descendants: None,
        })
    }

    fn id(&self) -> Pid {
        Pid::from_raw(self.watchdog.id() as i32)
    }

    /// Starts a command in this group.
    pub fn spawn(&self, command: &mut Command) -> io::Result<Child> {
        command.process_group(self.id().as_raw()).spawn()
    }

    /// Starts a command in this group, and tracks its descendants, so that they are signalled and
    /// stopped with the group even if they leave it.
    pub fn spawn_and_follow(&mut self, command: &mut Command) -> io::Result<Child> {
        self.descendants = Some(Descendants::track(command)?);
        self.spawn(command)
    }

    /// Makes this the terminal's foreground group until it is dropped, so that it can read the
    /// terminal. Does nothing unless we are in the foreground ourselves.
    pub fn take_terminal(&mut self) {
        let is_in_foreground = io::stdin().is_terminal() && tcgetpgrp(io::stdin()) == Ok(getpgrp());
        self.has_terminal = is_in_foreground && set_foreground(self.id());
    }

    /// Resumes the group if it has the terminal. A Ctrl-Z would otherwise leave the terminal with a
    /// group that is suspended.
    pub fn resume_if_foreground(&self) {
        if self.has_terminal {
            let _ = killpg(self.id(), Signal::SIGCONT);
        }
    }

    /// Returns the exit code for a Ctrl-C, if the group has received one. It asks the watchdog,
    /// since the terminal signals the foreground group and not us.
    pub fn interruption(&mut self) -> Option<u8> {
        let mut answer = [0; 2];
        self.watchdog.stdin.as_mut()?.write_all(b"\n").ok()?;
        self.watchdog.stdout.as_mut()?.read_exact(&mut answer).ok()?;
        (answer[0] == b'1').then_some(128 + SIGINT as u8)
    }

    /// Sends a signal to the group, and to the tracked descendants that have left it.
    pub fn forward(&mut self, signal: i32) {
        let Ok(signal) = Signal::try_from(signal) else { return };
        let group = self.id();
        // The descendants come first, since one may be found only through a parent that is about to
        // end.
        if let Some(descendants) = &mut self.descendants {
            descendants.signal_outside(group, signal);
        }
        let _ = killpg(group, signal);
    }

    /// Stops the group with SIGTERM, so that git can remove its lock files. SIGKILL follows once
    /// `has_ended` returns true or `grace` has passed.
    pub fn stop(&mut self, grace: Duration, mut has_ended: impl FnMut() -> bool) {
        self.forward(Signal::SIGTERM as i32);
        let started = Instant::now();
        while !has_ended() && started.elapsed() < grace {
            std::thread::sleep(Duration::from_millis(5));
        }
        let _ = killpg(self.id(), Signal::SIGKILL);
        let left = grace.saturating_sub(started.elapsed());
        if let Some(descendants) = &mut self.descendants {
            descendants.kill_after(left);
        }
    }
}

impl Drop for ProcessGroup {
    /// Takes the terminal back, and kills only the watchdog: a credential cache or an SSH master
    /// may stay.
    fn drop(&mut self) {
        if self.has_terminal {
            set_foreground(getpgrp());
        }
        let _ = self.watchdog.kill();
        let _ = self.watchdog.wait();
    }
}

/// Makes `group` the terminal's foreground group, and returns whether that worked. SIGTTOU is
/// blocked meanwhile, since it would stop a background process that does this.
fn set_foreground(group: Pid) -> bool {
    let stop = SigSet::from(Signal::SIGTTOU);
    let _ = stop.thread_block();
    let done = tcsetpgrp(io::stdin(), group).is_ok();
    let _ = stop.thread_unblock();
    done
}
