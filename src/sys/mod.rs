//! The operating system, which today means Unix: files, locks, processes and the clock.

mod access;
pub mod capture_output;
mod clock;
mod deadline;
pub mod descendants;
pub mod files;
pub mod host;
mod lock;
pub mod process_group;
mod progress;
pub mod signals;
mod state;

pub use self::access::Access;
pub use self::clock::{Clock, SystemClock};
pub use self::deadline::{Call, Deadline, TimedOut};
pub use self::files::replace_file;
pub use self::lock::{FileLock, LockError, LockHolder};
pub use self::progress::{Progress, Silent};
pub use self::state::StateFolder;
