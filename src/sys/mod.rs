//! The operating system, which today means Unix: files, locks, processes and the clock.

mod clock;
pub mod files;
pub mod group;
pub mod host;
mod progress;
pub mod signals;

pub use self::clock::{Clock, SystemClock};
pub use self::files::replace_file;
pub use self::progress::{Progress, Silent};
