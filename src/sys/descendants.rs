//! Finds and stops every process that a command has started, even one that has left its process
//! group, as `timeout` and `setsid` do.
//!
//! The command is marked with an environment variable of a unique name. Its descendants are the
//! processes that have inherited that mark, and their children.

use std::collections::HashSet;
use std::ffi::{OsStr, OsString};
use std::io::{self, Read};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use nix::sys::signal::{Signal, kill};
use nix::unistd::{Pid, getpgid};
use sysinfo::{Process, ProcessRefreshKind, ProcessStatus, ProcessesToUpdate, System, UpdateKind};

/// The environment variable that starts this program as a watchdog. Its value is the name of the
/// mark to look for.
const WATCHDOG_VARIABLE: &str = "FORGEPLAN_WATCHDOG";

const MARK_PREFIX: &str = "FORGEPLAN_MARK_";

/// Whether this process has inherited the mark of a command that `run` or `land` started.
pub fn has_mark() -> bool {
    std::env::vars_os().any(|(name, _)| is_mark(&name))
}

/// Whether this process or any of its ancestors has the mark of a command that `run` or `land`
/// started. This is slower than `has_mark`, but a coding agent may start its tools with an empty
/// environment.
pub fn descends_from_marked() -> bool {
    let is_marked = |process: &Process| process.environ().iter().any(|variable| is_mark(variable));
    has_mark() || find_ancestor(|process| is_marked(process).then_some(())).is_some()
}

/// Returns a text that identifies the ancestor which gave this process the variable `name`: the
/// nearest one that lacks it. Returns `None` if this process lacks it too.
pub fn process_that_set(name: &str) -> Option<String> {
    std::env::var_os(name)?;
    let start = format!("{name}=");
    find_ancestor(|process| {
        let mut variables = process.environ().iter();
        let has_it =
            variables.any(|variable| variable.as_encoded_bytes().starts_with(start.as_bytes()));
        (!has_it).then(|| format!("{} {}", process.pid(), process.start_time()))
    })
}

/// Returns the first result that `examine` gives for this process, its parent, and so on.
fn find_ancestor<T>(examine: impl Fn(&Process) -> Option<T>) -> Option<T> {
    let mut system = System::new().ok()?;
    let refresh_kind =
        ProcessRefreshKind::nothing().without_tasks().with_environ(UpdateKind::Always);
    let mut next = sysinfo::get_current_pid().ok();
    while let Some(pid) = next.filter(|pid| system.process(*pid).is_none()) {
        system.refresh_processes_specifics(ProcessesToUpdate::Some(&[pid]), false, refresh_kind);
        let process = system.process(pid)?;
        if let Some(found) = examine(process) {
            return Some(found);
        }
        next = process.parent();
    }
    None
}

/// Gives a command a mark whose name is known before it starts. A coding agent that passes its
/// tools only the variables that are named to it can then pass this one on.
pub fn add_fixed_mark(command: &mut Command) {
    command.env(format!("{MARK_PREFIX}AGENT"), "1");
}

/// Whether an environment variable is the mark of a command, going by the start of its name.
fn is_mark(variable: &OsStr) -> bool {
    variable.as_encoded_bytes().starts_with(MARK_PREFIX.as_bytes())
}

/// The processes that one command has started. They end if we do, even by SIGKILL.
pub struct Descendants {
    search: DescendantSearch,
    /// A second instance of this program. It waits on a pipe from us, and stops the descendants
    /// when the pipe closes.
    watchdog: Child,
}

impl Descendants {
    /// Marks a command that is about to start, and starts the watchdog for its descendants.
    pub fn track(command: &mut Command) -> io::Result<Self> {
        let mark = format!("{MARK_PREFIX}{:016X}", fastrand::u64(..));
        command.env(&mark, "1");
        let mut watchdog = Command::new(std::env::current_exe()?);
        watchdog.env(WATCHDOG_VARIABLE, &mark);
        watchdog.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
        Ok(Self {
            search: DescendantSearch::new(&mark)?,
            watchdog: watchdog.process_group(0).spawn()?,
        })
    }

    /// Sends a signal to the descendants that are outside the process group `group`.
    pub fn signal_outside(&mut self, group: Pid, signal: Signal) {
        let outside = self.search.run().into_iter().filter(|pid| getpgid(Some(*pid)) != Ok(group));
        outside.for_each(|pid| _ = kill(pid, signal));
    }

    /// Kills the descendants that have not ended by themselves within `grace`.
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
    if let Ok(mut search) = DescendantSearch::new(&mark) {
        search.run().into_iter().for_each(|pid| _ = kill(pid, Signal::SIGTERM));
        search.kill_after(Duration::from_secs(1));
    }
    true
}

/// A repeatable search of the system's processes for the descendants of one marked command.
struct DescendantSearch {
    /// The marking variable with its value, as it stands in an environment.
    mark: OsString,
    system: System,
    /// The descendants that the last search found. One without the mark could not otherwise be
    /// found again once its parent has ended.
    found: HashSet<sysinfo::Pid>,
}

impl DescendantSearch {
    fn new(mark: &str) -> io::Result<Self> {
        let system = System::new().map_err(io::Error::other)?;
        Ok(Self { mark: format!("{mark}=1").into(), system, found: HashSet::new() })
    }

    /// Searches again, and returns the descendants that are still running.
    fn run(&mut self) -> Vec<Pid> {
        let refresh_kind =
            ProcessRefreshKind::nothing().without_tasks().with_environ(UpdateKind::Always);
        self.system.refresh_processes_specifics(ProcessesToUpdate::All, true, refresh_kind);
        let is_found_or_marked = |process: &Process| {
            self.found.contains(&process.pid()) || process.environ().contains(&self.mark)
        };
        let descends = |process: &&Process| {
            let parent = |child: &&Process| self.system.process(child.parent()?);
            // The process list is not read in one instant, so the parents could form a cycle.
            std::iter::successors(Some(*process), parent).take(1000).any(is_found_or_marked)
        };
        let all = self.system.processes().values();
        let running = all.filter(|process| process.status() != ProcessStatus::Zombie);
        self.found = running.filter(descends).map(Process::pid).collect();
        self.found.iter().map(|pid| Pid::from_raw(pid.as_u32() as i32)).collect()
    }

    /// Waits up to `grace` for the descendants that the last search found to end, and then kills
    /// all that remain.
    fn kill_after(&mut self, grace: Duration) {
        // Killing is repeated, since a process may start another as it is killed. It has a time
        // limit, since a process that we may not kill never goes away.
        const TIME_TO_KILL: Duration = Duration::from_secs(1);
        let started = Instant::now();
        while !self.found.is_empty() && started.elapsed() < grace + TIME_TO_KILL {
            let running = self.run();
            if started.elapsed() >= grace {
                running.into_iter().for_each(|pid| _ = kill(pid, Signal::SIGKILL));
            }
            std::thread::sleep(Duration::from_millis(10));
        }
    }
}
