//! The operating system, which today means Unix: files, locks, processes and the clock.

mod clock;
mod deadline;
pub mod files;
pub mod group;
pub mod host;
mod lock;
pub mod process;
mod progress;
pub mod signals;

pub use self::clock::{Clock, SystemClock};
pub use self::deadline::{Deadline, TimedOut};
pub use self::files::replace_file;
pub use self::lock::{FileLock, LockError};
pub use self::progress::{Progress, Silent};
