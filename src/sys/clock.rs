//! The clock, which is passed to everything that needs one.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use chrono::{DateTime, Utc};

/// A source of time. Tests replace it to control what time it is.
pub trait Clock: Send + Sync {
    /// Returns the current time in seconds since the Unix epoch.
    fn unix_time(&self) -> i64;
    /// Returns the current time in milliseconds since the Unix epoch, which puts waiting writers in
    /// order. Unlike `unix_time`, a test's clock file does not freeze it.
    fn unix_millis(&self) -> i64;
    /// Returns the monotonic time since some fixed moment, for deadlines.
    fn uptime(&self) -> Duration;
    fn sleep(&self, duration: Duration);
}

/// The operating system's clock.
pub struct SystemClock {
    started: Instant,
    /// A file that holds the time of day, so that a test can let a claim expire without waiting.
    file: Option<PathBuf>,
}

impl SystemClock {
    /// Creates the clock. If `FORGEPLAN_CLOCK_FILE` is set, `unix_time` reads the time from that
    /// file.
    pub fn from_env() -> Self {
        Self {
            started: Instant::now(),
            file: std::env::var_os("FORGEPLAN_CLOCK_FILE").map(PathBuf::from),
        }
    }
}

impl Clock for SystemClock {
    fn unix_time(&self) -> i64 {
        let text = self.file.as_ref().and_then(|file| std::fs::read_to_string(file).ok());
        let fixed = text.and_then(|text| text.trim().parse::<DateTime<Utc>>().ok());
        fixed.unwrap_or_else(Utc::now).timestamp()
    }

    fn unix_millis(&self) -> i64 {
        Utc::now().timestamp_millis()
    }

    fn uptime(&self) -> Duration {
        self.started.elapsed()
    }

    fn sleep(&self, duration: Duration) {
        std::thread::sleep(duration);
    }
}
