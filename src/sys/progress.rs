//! Telling a person what is taking time.

/// By default, nobody is told.
pub trait Progress: Send + Sync {
    fn waiting(&self, _for_what: &str) {}
    fn advanced(&self, _task: &str, _done: u64, _total: u64) {}
    fn clear(&self) {}
}

pub struct Silent;

impl Progress for Silent {}
