//! Stops all that a command has started, even what has left its process group, as `timeout` and
//! `setsid` do.
//!
//! The command gets an environment variable with a name of its own. Its descendants are the
//! processes that have inherited that, and their children.

use std::collections::HashSet;
use std::ffi::{OsStr, OsString};
use std::io::{self, Read};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use nix::sys::signal::{Signal, kill};
use nix::unistd::{Pid, getpgid};
use sysinfo::{Process, ProcessRefreshKind, ProcessStatus, ProcessesToUpdate, System, UpdateKind};

/// Holds the name of the mark that a watchdog is to look for.
const WATCHDOG_VARIABLE: &str = "FORGEPLAN_WATCHDOG";

const MARK_PREFIX: &str = "FORGEPLAN_MARK_";

/// Whether this process has inherited the mark of a command that `run` or `land` started.
pub fn has_mark() -> bool {
    std::env::vars_os().any(|(name, _)| is_mark(&name))
}

/// Like `has_mark`, but also asks the processes above this one, which takes longer. A coding agent
/// may start its tools with an empty environment.
pub fn descends_from_marked() -> bool {
    let Ok(mut system) = System::new() else { return has_mark() };
    let wanted = ProcessRefreshKind::nothing().without_tasks().with_environ(UpdateKind::Always);
    let mut next = sysinfo::get_current_pid().ok();
    while let Some(pid) = next.filter(|pid| system.process(*pid).is_none()) {
        system.refresh_processes_specifics(ProcessesToUpdate::Some(&[pid]), false, wanted);
        let Some(process) = system.process(pid) else { break };
        if process.environ().iter().any(|variable| is_mark(variable)) {
            return true;
        }
        next = process.parent();
    }
    has_mark()
}

fn is_mark(variable: &OsStr) -> bool {
    variable.as_encoded_bytes().starts_with(MARK_PREFIX.as_bytes())
}

/// The descendants of one command. They end if we do, even by SIGKILL.
pub struct Descendants {
    search: Search,
    /// This program once more. It waits on a pipe from us, and stops them when that closes.
    watchdog: Child,
}

impl Descendants {
    /// Marks a command that is about to start.
    pub fn of(command: &mut Command) -> io::Result<Self> {
        let mark = format!("{MARK_PREFIX}{:016X}", fastrand::u64(..));
        command.env(&mark, "1");
        let mut watchdog = Command::new(std::env::current_exe()?);
        watchdog.env(WATCHDOG_VARIABLE, &mark);
        watchdog.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
        Ok(Self { search: Search::new(&mark)?, watchdog: watchdog.process_group(0).spawn()? })
    }

    /// Sends a signal to those that are outside the process group.
    pub fn signal_outside(&mut self, group: Pid, signal: Signal) {
        let outside = self.search.run().into_iter().filter(|pid| getpgid(Some(*pid)) != Ok(group));
        outside.for_each(|pid| _ = kill(pid, signal));
    }

    /// Kills those that have not ended by themselves within `grace`.
    pub fn kill_after(&mut self, grace: Duration) {
        self.search.kill_after(grace);
    }
}

impl Drop for Descendants {
    fn drop(&mut self) {
        let _ = self.watchdog.kill();
        let _ = self.watchdog.wait();
    }
}

/// Does the watchdog's job if this process was started as one, and returns whether it was.
pub fn serve_as_watchdog() -> bool {
    let Ok(mark) = std::env::var(WATCHDOG_VARIABLE) else { return false };
    let _ = io::stdin().read_to_end(&mut Vec::new());
    if let Ok(mut search) = Search::new(&mark) {
        search.run().into_iter().for_each(|pid| _ = kill(pid, Signal::SIGTERM));
        search.kill_after(Duration::from_secs(1));
    }
    true
}

struct Search {
    /// The marking variable with its value, as it stands in an environment.
    mark: OsString,
    system: System,
    /// Those found so far. One without the mark could not be found again once its parent has ended.
    found: HashSet<sysinfo::Pid>,
}

impl Search {
    fn new(mark: &str) -> io::Result<Self> {
        let system = System::new().map_err(io::Error::other)?;
        Ok(Self { mark: format!("{mark}=1").into(), system, found: HashSet::new() })
    }

    /// Returns the descendants that are still running.
    fn run(&mut self) -> Vec<Pid> {
        let wanted = ProcessRefreshKind::nothing().without_tasks().with_environ(UpdateKind::Always);
        self.system.refresh_processes_specifics(ProcessesToUpdate::All, true, wanted);
        let is_known = |process: &Process| {
            self.found.contains(&process.pid()) || process.environ().contains(&self.mark)
        };
        let descends = |process: &&Process| {
            let parent = |child: &&Process| self.system.process(child.parent()?);
            // The list is not read in one instant, so it could hold a circle.
            std::iter::successors(Some(*process), parent).take(1000).any(is_known)
        };
        let all = self.system.processes().values();
        let running = all.filter(|process| process.status() != ProcessStatus::Zombie);
        self.found = running.filter(descends).map(Process::pid).collect();
        self.found.iter().map(|pid| Pid::from_raw(pid.as_u32() as i32)).collect()
    }

    fn kill_after(&mut self, grace: Duration) {
        // One may start another as it is killed, but one that we may not kill stays for good.
        const KILLING: Duration = Duration::from_secs(1);
        let asked = Instant::now();
        while !self.found.is_empty() && asked.elapsed() < grace + KILLING {
            for pid in self.run().into_iter().filter(|_| asked.elapsed() >= grace) {
                let _ = kill(pid, Signal::SIGKILL);
            }
            std::thread::sleep(Duration::from_millis(10));
        }
    }
}
