//! Tells a person what is taking time.

/// A display of what a command is waiting for or working on. The default methods show nothing.
pub trait Progress: Send + Sync {
    /// Shows that the command is waiting for something.
    fn waiting(&self, _for_what: &str) {}
    /// Shows that `done` of a task's `total` steps are finished.
    fn advanced(&self, _task: &str, _done: u64, _total: u64) {}
    /// Removes the display, as is needed before a prompt.
    fn clear(&self) {}
}

/// A `Progress` that shows nothing.
pub struct Silent;

impl Progress for Silent {}
