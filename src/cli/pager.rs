//! Sends output through a pager once it is longer than the screen.

use std::io::Write;
use std::process::{Child, Command, Stdio};

use console::measure_text_width;

use super::terminal_guard::TerminalGuard;
use crate::sys::signals::IgnoringInterrupts;
use crate::terminal::Screen;

/// A function that returns the pager's command, if there is one. It is called only if the output
/// turns out to be long.
type Finder<'f> = &'f dyn Fn() -> Option<Command>;

/// A writer to stdout that buffers up to one screenful, and starts a pager if more comes. Dropping
/// it prints the buffer, or waits for the pager.
pub struct Pager<'f> {
    route: OutputTarget<'f>,
    /// The function that writes to stdout. It returns false once nobody reads any more.
    print: fn(&str) -> bool,
}

/// Where the output goes.
enum OutputTarget<'f> {
    Direct,
    /// The output is buffered, since it may yet fit on the screen.
    Undecided {
        buffer: String,
        rows: usize,
        screen: Screen,
        find: Finder<'f>,
    },
    /// The output goes to a pager. Ctrl-C is ignored meanwhile: if this process died of it, the
    /// pager and the shell would both read the keys.
    Paged {
        pager: Child,
        _ignoring_interrupts: IgnoringInterrupts,
        _terminal: TerminalGuard,
    },
}

impl<'f> Pager<'f> {
    /// Creates a writer. Without a `screen`, it never pages.
    pub fn new(screen: Option<Screen>, find: Finder<'f>, print: fn(&str) -> bool) -> Self {
        let undecided =
            |screen| OutputTarget::Undecided { buffer: String::new(), rows: 0, screen, find };
        Self { route: screen.map_or(OutputTarget::Direct, undecided), print }
    }

    /// Writes or buffers the text. Returns false once nobody reads any more.
    pub fn write(&mut self, text: &str) -> bool {
        match &mut self.route {
            OutputTarget::Direct => (self.print)(text),
            OutputTarget::Paged { pager, .. } => {
                pager.stdin.as_mut().is_some_and(|pipe| pipe.write_all(text.as_bytes()).is_ok())
            }
            OutputTarget::Undecided { buffer, rows, screen, find } => {
                let rows_of = |line| measure_text_width(line).div_ceil(screen.width.max(1)).max(1);
                *rows += text.lines().take(screen.height).map(rows_of).sum::<usize>();
                *buffer += text;
                if *rows < screen.height {
                    return true;
                }
                let buffer = std::mem::take(buffer);
                self.route = match find().and_then(start) {
                    Some(pager) => OutputTarget::Paged {
                        pager,
                        _terminal: TerminalGuard::new(),
                        _ignoring_interrupts: IgnoringInterrupts::begin(),
                    },
                    None => OutputTarget::Direct,
                };
                self.write(&buffer)
            }
        }
    }
}

/// Starts the pager, with the defaults that git gives `less` and `lv`, so that they show colour.
fn start(mut pager: Command) -> Option<Child> {
    for (name, default) in [("LESS", "FRX"), ("LV", "-c")] {
        pager.env(name, std::env::var_os(name).unwrap_or(default.into()));
    }
    pager.stdin(Stdio::piped()).spawn().ok()
}

impl Drop for Pager<'_> {
    fn drop(&mut self) {
        match &mut self.route {
            OutputTarget::Direct => {}
            OutputTarget::Undecided { buffer, .. } => _ = (self.print)(buffer),
            OutputTarget::Paged { pager, .. } => _ = pager.wait(),
        }
    }
}
