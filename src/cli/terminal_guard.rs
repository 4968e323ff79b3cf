//! Changes the terminal's modes, and restores them however the process ends.

use std::io;
use std::sync::Once;
use std::sync::atomic::{AtomicBool, Ordering};

use ratatui::crossterm::cursor::Show;
use ratatui::crossterm::event::{DisableBracketedPaste, EnableBracketedPaste};
use ratatui::crossterm::execute;
use ratatui::crossterm::terminal::{
    EnterAlternateScreen, LeaveAlternateScreen, disable_raw_mode, enable_raw_mode,
};

use crate::sys::signals;

static IS_GUARDED: AtomicBool = AtomicBool::new(false);
static IS_FULL_SCREEN: AtomicBool = AtomicBool::new(false);

/// A guard that restores the terminal when it is dropped, at a fatal signal, and at a panic.
pub struct TerminalGuard(());

impl TerminalGuard {
    /// Creates a guard without changing any mode, for code that only hides the cursor. The first
    /// call installs the hooks for signals and panics.
    pub fn new() -> Self {
        static HOOKS: Once = Once::new();
        HOOKS.call_once(|| {
            signals::set_cleanup(|| {
                // We are about to end, and no other thread may draw meanwhile.
                if IS_FULL_SCREEN.load(Ordering::SeqCst) {
                    std::mem::forget(io::stdout().lock());
                }
                restore_terminal();
            });
            let report = std::panic::take_hook();
            std::panic::set_hook(Box::new(move |panic| {
                restore_terminal();
                report(panic);
            }));
        });
        IS_GUARDED.store(true, Ordering::SeqCst);
        Self(())
    }

    /// Puts the terminal in raw mode, in which each key arrives at once and is not echoed.
    pub fn raw() -> io::Result<Self> {
        let guard = Self::new();
        enable_raw_mode().map(|()| guard)
    }

    /// Switches to raw mode and the alternate screen. It also turns on bracketed paste, so that no
    /// pasted text is taken for commands.
    pub fn full_screen() -> io::Result<Self> {
        let guard = Self::raw()?;
        IS_FULL_SCREEN.store(true, Ordering::SeqCst);
        execute!(io::stdout(), EnterAlternateScreen, EnableBracketedPaste).map(|()| guard)
    }
}

impl Drop for TerminalGuard {
    fn drop(&mut self) {
        restore_terminal();
    }
}

/// Restores the terminal: leaves the alternate screen and raw mode, and shows the cursor.
fn restore_terminal() {
    if IS_FULL_SCREEN.swap(false, Ordering::SeqCst) {
        let _ = execute!(io::stdout(), DisableBracketedPaste, LeaveAlternateScreen, Show);
    } else if IS_GUARDED.load(Ordering::SeqCst) {
        let _ = execute!(io::stderr(), Show);
    }
    IS_GUARDED.store(false, Ordering::SeqCst);
    let _ = disable_raw_mode();
}
