//! Process groups, so that what we start never outlives us by accident.

use std::io::{self, IsTerminal, Read, Write};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::time::{Duration, Instant};

use nix::sys::signal::{SigSet, Signal, kill, killpg, raise};
use nix::unistd::{Pid, getpgrp, setsid, tcgetpgrp, tcsetpgrp};
use signal_hook::consts::SIGINT;

use super::descendants::Descendants;

/// Starts something that may outlive us, and does not wait for it.
pub fn spawn_detached(command: &mut Command) -> io::Result<()> {
    command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
    let mut child = command.process_group(0).spawn()?;
    std::thread::spawn(move || child.wait());
    Ok(())
}

/// The lines that our parent writes to our stdin. When it dies, so do we, at once: it may be
/// started again, and its new children would then do our work beside us.
pub fn lines_from_parent() -> Receiver<String> {
    let (sender, lines) = mpsc::channel();
    std::thread::spawn(move || {
        io::stdin().lines().map_while(Result::ok).for_each(|line| _ = sender.send(line));
        let _ = raise(Signal::SIGKILL);
    });
    lines
}

/// Leaves the terminal, so that its Ctrl-C does not reach us. A program of ours that asks for a
/// passphrase then fails, where in the background it would be suspended for good.
pub fn leave_terminal() {
    let _ = setsid();
}

pub fn send_signal(child: &Child, signal: i32) {
    let _ = Signal::try_from(signal).map(|signal| kill(Pid::from_raw(child.id() as i32), signal));
}

/// An exit status as a shell reports it.
pub fn exit_code(status: ExitStatus) -> u8 {
    status.code().or(status.signal().map(|signal| 128 + signal)).unwrap_or(1) as u8
}

/// Each line that we send asks whether it has seen a Ctrl-C, which also interrupts its `read`.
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
    has_terminal: bool,
    /// Those of the command that it was told to follow out of the group.
    descendants: Option<Descendants>,
}

impl ProcessGroup {
    /// If we die, the group has `seconds_to_finish` before it is stopped.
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

    pub fn spawn(&self, command: &mut Command) -> io::Result<Child> {
        command.process_group(self.id().as_raw()).spawn()
    }

    /// Like `spawn`, for a command whose descendants are to be signalled and stopped with the
    /// group even if they leave it.
    pub fn spawn_and_follow(&mut self, command: &mut Command) -> io::Result<Child> {
        self.descendants = Some(Descendants::of(command)?);
        self.spawn(command)
    }

    /// Lets the group read the terminal, if that is ours to give, until it is dropped.
    pub fn take_terminal(&mut self) {
        let ours = io::stdin().is_terminal() && tcgetpgrp(io::stdin()) == Ok(getpgrp());
        self.has_terminal = ours && set_foreground(self.id());
    }

    /// Undoes a Ctrl-Z, which would otherwise leave the terminal with a group that is asleep.
    pub fn keep_awake(&self) {
        if self.has_terminal {
            let _ = killpg(self.id(), Signal::SIGCONT);
        }
    }

    /// The exit code of a Ctrl-C, if the group has had one. The terminal tells the group and not
    /// us.
    pub fn interruption(&mut self) -> Option<u8> {
        let mut answer = [0; 2];
        self.watchdog.stdin.as_mut()?.write_all(b"\n").ok()?;
        self.watchdog.stdout.as_mut()?.read_exact(&mut answer).ok()?;
        (answer[0] == b'1').then_some(128 + SIGINT as u8)
    }

    pub fn forward(&mut self, signal: i32) {
        let (Ok(signal), group) = (Signal::try_from(signal), self.id()) else { return };
        // These come first, since one may be known only by a parent that is about to end.
        self.descendants.iter_mut().for_each(|all| all.signal_outside(group, signal));
        let _ = killpg(group, signal);
    }

    /// Asks first, so that git can remove its lock files, and then insists.
    pub fn stop(&mut self, grace: Duration, mut has_ended: impl FnMut() -> bool) {
        self.forward(Signal::SIGTERM as i32);
        let asked = Instant::now();
        while !has_ended() && asked.elapsed() < grace {
            std::thread::sleep(Duration::from_millis(5));
        }
        let _ = killpg(self.id(), Signal::SIGKILL);
        let left = grace.saturating_sub(asked.elapsed());
        self.descendants.iter_mut().for_each(|all| all.kill_after(left));
    }
}

impl Drop for ProcessGroup {
    /// Dismisses the watchdog alone: a credential cache or an SSH master may stay.
    fn drop(&mut self) {
        if self.has_terminal {
            set_foreground(getpgrp());
        }
        let _ = self.watchdog.kill();
        let _ = self.watchdog.wait();
    }
}

/// SIGTTOU is held back meanwhile, since it would stop a background process that does this.
fn set_foreground(group: Pid) -> bool {
    let stop = SigSet::from(Signal::SIGTTOU);
    let _ = stop.thread_block();
    let done = tcsetpgrp(io::stdin(), group).is_ok();
    let _ = stop.thread_unblock();
    done
}
