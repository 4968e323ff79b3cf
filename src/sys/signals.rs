//! Catches, delays and blocks the signals that would end or suspend this process.

use std::io;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, Once, PoisonError};
use std::time::Duration;

use nix::sys::signal::{SigSet, SigmaskHow, Signal};
use signal_hook::consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGTSTP, SIGUSR1, SIGUSR2};

use super::deadline::Call;

/// A handler for the signals that would end us, so that we can pass them on or clean up first.
pub struct Signals(signal_hook::iterator::Signals);

impl Signals {
    /// Starts catching the signals. From then on, the caller decides when the process ends.
    pub fn catch() -> io::Result<Self> {
        IS_CAUGHT.store(true, Ordering::SeqCst);
        signal_hook::iterator::Signals::new([
            SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGTSTP,
        ])
        .map(Self)
    }

    /// Returns the signals that have arrived since the last call. Ctrl-Z is dropped: it would
    /// suspend us, and leave our command working with nobody renewing its claim.
    pub fn pending(&mut self) -> Vec<i32> {
        self.0.pending().filter(|signal| *signal != SIGTSTP).collect()
    }

    /// Whether the signal asks a program to end, as opposed to telling it something.
    pub fn means_stop(signal: i32) -> bool {
        ![SIGUSR1, SIGUSR2].contains(&signal)
    }
}

/// What must be done or waited for before a signal may end the process.
struct Shutdown {
    /// The function to run just before the process ends.
    cleanup: Option<fn()>,
    /// The calls that are in the middle of a write.
    writing: Vec<Arc<Call>>,
    /// The signal that has arrived, and has yet to take effect.
    signal: Option<i32>,
}

static SHUTDOWN: Mutex<Shutdown> =
    Mutex::new(Shutdown { cleanup: None, writing: Vec::new(), signal: None });
static IGNORES_INTERRUPTS: AtomicBool = AtomicBool::new(false);
/// Whether a `Signals` has been made, whose owner decides when we end.
static IS_CAUGHT: AtomicBool = AtomicBool::new(false);

/// Locks the shared `Shutdown` state.
fn shutdown() -> MutexGuard<'static, Shutdown> {
    SHUTDOWN.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Starts the thread that handles the signals that end a process, unless it runs already. Without
/// it a signal only has its usual effect, so a failure is not reported.
fn start_watcher() {
    static WATCHER: Once = Once::new();
    WATCHER.call_once(|| {
        let caught = signal_hook::iterator::Signals::new([SIGHUP, SIGINT, SIGQUIT, SIGTERM]);
        let Ok(mut signals) = caught else { return };
        std::thread::spawn(move || signals.forever().for_each(handle_signal));
    });
}

/// Handles a signal that would end us: cancels the writes in progress, waits until they have
/// finished and had time to report, and then ends the process.
fn handle_signal(signal: i32) {
    const TIME_TO_REPORT: Duration = Duration::from_secs(2);
    let is_ignored = signal == SIGINT && IGNORES_INTERRUPTS.load(Ordering::SeqCst);
    if is_ignored || IS_CAUGHT.load(Ordering::SeqCst) {
        return;
    }
    shutdown().signal = Some(signal);
    // Cancels the writes in progress, and returns whether there are any.
    let cancel_writes = || {
        let shutdown = shutdown();
        shutdown.writing.iter().for_each(|call| call.cancel());
        !shutdown.writing.is_empty()
    };
    while cancel_writes() {
        while cancel_writes() {
            std::thread::sleep(Duration::from_millis(20));
        }
        std::thread::sleep(TIME_TO_REPORT);
    }
    end_if_signalled();
}

/// Runs the cleanup and ends the process, if a signal has arrived and had to wait.
pub fn end_if_signalled() {
    let shutdown = shutdown();
    let Some(signal) = shutdown.signal else { return };
    if let Some(cleanup) = shutdown.cleanup {
        cleanup();
    }
    let _ = signal_hook::low_level::emulate_default_handler(signal);
}

/// Registers `cleanup` to run before Ctrl-C or a request to end takes its usual effect.
pub fn set_cleanup(cleanup: fn()) {
    shutdown().cleanup = Some(cleanup);
    start_watcher();
}

/// A guard under which Ctrl-C or a request to end first cancels a call. The process ends once the
/// call has had the time to withdraw its write, and to say what became of it.
pub struct CancelOnSignal(Arc<Call>);

impl CancelOnSignal {
    pub fn begin(call: &Arc<Call>) -> Self {
        start_watcher();
        shutdown().writing.push(call.clone());
        Self(call.clone())
    }
}

impl Drop for CancelOnSignal {
    fn drop(&mut self) {
        let writing = &mut shutdown().writing;
        if let Some(at) = writing.iter().position(|call| Arc::ptr_eq(call, &self.0)) {
            writing.swap_remove(at);
        }
    }
}

/// A guard under which this process ignores Ctrl-C.
pub struct IgnoringInterrupts(());

impl IgnoringInterrupts {
    /// Starts ignoring Ctrl-C. This works only in a process that has registered a cleanup, since
    /// that starts the thread that handles signals.
    pub fn begin() -> Self {
        IGNORES_INTERRUPTS.store(true, Ordering::SeqCst);
        Self(())
    }
}

impl Drop for IgnoringInterrupts {
    fn drop(&mut self) {
        IGNORES_INTERRUPTS.store(false, Ordering::SeqCst);
    }
}

/// Suspends our process group as Ctrl-Z does, for when that was read as a key. Returns when we are
/// continued.
pub fn suspend() {
    let _ = nix::sys::signal::killpg(nix::unistd::getpgrp(), Signal::SIGTSTP);
}

/// A guard that delays Ctrl-Z until it is dropped, for use while other processes wait on us. It
/// holds the signal mask to restore.
pub struct DelayingSuspension(Option<SigSet>);

impl DelayingSuspension {
    pub fn begin() -> Self {
        Self(SigSet::from(Signal::SIGTSTP).thread_swap_mask(SigmaskHow::SIG_BLOCK).ok())
    }
}

impl Drop for DelayingSuspension {
    fn drop(&mut self) {
        if let Some(before) = &self.0 {
            let _ = before.thread_set_mask();
        }
    }
}
