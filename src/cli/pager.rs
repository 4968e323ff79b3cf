//! Output that goes through a pager once it is longer than the screen.

use std::io::Write;
use std::process::{Child, Command, Stdio};

use console::measure_text_width;

use super::modes::Taken;
use crate::sys::signals::IgnoringInterrupts;
use crate::terminal::Screen;

/// Gives the pager's command, if there is one. It is asked only if the output turns out long.
type Finder<'f> = &'f dyn Fn() -> Option<Command>;

pub struct Pager<'f> {
    route: Route<'f>,
    /// Writes to stdout, and is false once nobody reads any more.
    print: fn(&str) -> bool,
}

enum Route<'f> {
    Direct,
    Undecided {
        held: String,
        rows: usize,
        screen: Screen,
        find: Finder<'f>,
    },
    /// Ctrl-C is the pager's. If we died of it, the pager and the shell would share the keys.
    Paged {
        pager: Child,
        _patience: IgnoringInterrupts,
        _terminal: Taken,
    },
}

impl<'f> Pager<'f> {
    pub fn new(screen: Option<Screen>, find: Finder<'f>, print: fn(&str) -> bool) -> Self {
        let undecided = |screen| Route::Undecided { held: String::new(), rows: 0, screen, find };
        Self { route: screen.map_or(Route::Direct, undecided), print }
    }

    /// False once nobody reads any more.
    pub fn write(&mut self, text: &str) -> bool {
        match &mut self.route {
            Route::Direct => (self.print)(text),
            Route::Paged { pager, .. } => {
                pager.stdin.as_mut().is_some_and(|pipe| pipe.write_all(text.as_bytes()).is_ok())
            }
            Route::Undecided { held, rows, screen, find } => {
                let rows_of = |line| measure_text_width(line).div_ceil(screen.width.max(1)).max(1);
                *rows += text.lines().take(screen.height).map(rows_of).sum::<usize>();
                *held += text;
                if *rows < screen.height {
                    return true;
                }
                let held = std::mem::take(held);
                self.route = match find().and_then(start) {
                    Some(pager) => Route::Paged {
                        pager,
                        _terminal: Taken::as_it_is(),
                        _patience: IgnoringInterrupts::begin(),
                    },
                    None => Route::Direct,
                };
                self.write(&held)
            }
        }
    }
}

/// With the defaults that git gives `less` and `lv`, so that they show colour.
fn start(mut pager: Command) -> Option<Child> {
    for (name, default) in [("LESS", "FRX"), ("LV", "-c")] {
        pager.env(name, std::env::var_os(name).unwrap_or(default.into()));
    }
    pager.stdin(Stdio::piped()).spawn().ok()
}

impl Drop for Pager<'_> {
    fn drop(&mut self) {
        match &mut self.route {
            Route::Direct => {}
            Route::Undecided { held, .. } => _ = (self.print)(held),
            Route::Paged { pager, .. } => _ = pager.wait(),
        }
    }
}
