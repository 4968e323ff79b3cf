//! The signals that would end us.

use std::io;
use std::sync::atomic::{AtomicBool, Ordering};

use nix::sys::signal::{SigSet, SigmaskHow, Signal};
use signal_hook::consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGTSTP, SIGUSR1, SIGUSR2};

/// The signals that would end us, caught so that we can pass them on or tidy up first.
pub struct Signals(signal_hook::iterator::Signals);

impl Signals {
    pub fn catch() -> io::Result<Self> {
        signal_hook::iterator::Signals::new([
            SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGTSTP,
        ])
        .map(Self)
    }

    /// Ctrl-Z is dropped: it would suspend us, and leave our command working with nobody renewing.
    pub fn pending(&mut self) -> Vec<i32> {
        self.0.pending().filter(|signal| *signal != SIGTSTP).collect()
    }

    /// Whether the signal asks a program to end, as opposed to telling it something.
    pub fn means_stop(signal: i32) -> bool {
        ![SIGUSR1, SIGUSR2].contains(&signal)
    }
}

static IGNORES_INTERRUPTS: AtomicBool = AtomicBool::new(false);

/// Runs `tidy` before Ctrl-C or a request to end takes its usual effect.
pub fn before_ending(tidy: fn()) -> io::Result<()> {
    let mut signals = signal_hook::iterator::Signals::new([SIGHUP, SIGINT, SIGQUIT, SIGTERM])?;
    std::thread::spawn(move || {
        for signal in signals.forever() {
            if signal != SIGINT || !IGNORES_INTERRUPTS.load(Ordering::SeqCst) {
                tidy();
                let _ = signal_hook::low_level::emulate_default_handler(signal);
            }
        }
    });
    Ok(())
}

/// Ctrl-C does nothing to us until this is dropped.
pub struct IgnoringInterrupts(());

impl IgnoringInterrupts {
    /// Only for a process that has called `before_ending`.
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

/// Does what Ctrl-Z does, for when it came as a key. Returns when we are continued.
pub fn suspend() {
    let _ = nix::sys::signal::killpg(nix::unistd::getpgrp(), Signal::SIGTSTP);
}

/// Holds Ctrl-Z back until it is dropped, for while others wait on us.
pub struct NoSuspending(Option<SigSet>);

impl NoSuspending {
    pub fn begin() -> Self {
        Self(SigSet::from(Signal::SIGTSTP).thread_swap_mask(SigmaskHow::SIG_BLOCK).ok())
    }
}

impl Drop for NoSuspending {
    fn drop(&mut self) {
        if let Some(before) = &self.0 {
            let _ = before.thread_set_mask();
        }
    }
}
