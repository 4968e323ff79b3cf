//! Shows waits at a terminal. A wait that ends quickly is never shown.

use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};

use crate::model::text::one_line;
use crate::sys::Progress;

/// How long a wait must last before it is shown.
const SHOW_AFTER: Duration = Duration::from_millis(250);

/// A progress display on stderr. It keeps the current bar, with the message that it shows.
#[derive(Default)]
pub struct Spinner(Mutex<Option<(ProgressBar, String)>>);

impl Spinner {
    /// Shows `message` in the style `template`, and lets `update` change the bar. A new bar stays
    /// hidden for a moment, in case the wait is short.
    fn show(&self, message: &str, template: &str, update: impl FnOnce(&ProgressBar)) {
        let mut state = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let (bar, shown) = state.get_or_insert_with(|| {
            let bar = ProgressBar::hidden();
            let weak_bar = bar.downgrade();
            std::thread::spawn(move || {
                std::thread::sleep(SHOW_AFTER);
                if let Some(bar) = weak_bar.upgrade().filter(|bar| !bar.is_finished()) {
                    bar.set_draw_target(ProgressDrawTarget::stderr());
                    bar.enable_steady_tick(Duration::from_millis(100));
                }
            });
            (bar, String::new())
        });
        if shown != message {
            if let Ok(style) = ProgressStyle::with_template(template) {
                bar.set_style(style);
            }
            bar.set_message(one_line(message));
            message.clone_into(shown);
        }
        update(bar);
    }
}

impl Progress for Spinner {
    fn waiting(&self, for_what: &str) {
        self.show(for_what, "{spinner} waiting for {wide_msg} {elapsed}", |_| {});
    }

    fn advanced(&self, task: &str, done: u64, total: u64) {
        self.show(task, "{msg} {bar:30} {pos}/{len}", |bar| {
            bar.set_length(total);
            bar.set_position(done);
        });
    }

    fn clear(&self) {
        if let Some((bar, _)) = self.0.lock().unwrap_or_else(PoisonError::into_inner).take() {
            bar.finish_and_clear();
        }
    }
}
