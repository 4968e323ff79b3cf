//! Knows a terminal's size, and formats times for the person who sits at it.

use chrono::{DateTime, Local};
use console::Term;

use crate::model::Time;
use crate::model::time::{DAY, HOUR, MINUTE};
use crate::sys::SystemClock;

/// A terminal's size, and the present time.
#[derive(Clone, Copy)]
pub struct Screen {
    pub width: usize,
    pub height: usize,
    pub now: Time,
}

fn local(time: Time) -> DateTime<Local> {
    DateTime::from_timestamp(time.unix(), 0).unwrap_or_default().into()
}

impl Screen {
    /// Measures a terminal. Returns `None` for a pipe or a file.
    pub fn measure(term: &Term) -> Option<Self> {
        term.is_term().then(|| {
            let (height, width) = term.size();
            let now = Time::now(&SystemClock::from_env());
            Self { width: width.into(), height: height.into(), now }
        })
    }

    /// Formats a time in the local zone, with its date unless that is today.
    pub fn time(self, time: Time) -> String {
        let is_today = local(time).date_naive() == local(self.now).date_naive();
        if is_today { local(time).format("%H:%M").to_string() } else { Self::date_and_time(time) }
    }

    pub fn date_and_time(time: Time) -> String {
        local(time).format("%Y-%m-%d %H:%M").to_string()
    }

    /// Says how long ago a time was, such as "3h ago". After a month it gives the date instead.
    pub fn age(self, time: Time) -> String {
        // An imported date is kept as midnight in UTC, which in the west is the day before.
        let is_only_a_date = time == time.day().start();
        match self.now.since(time) {
            _ if is_only_a_date => time.day().to_string(),
            seconds if seconds.abs() < MINUTE => "just now".into(),
            seconds @ MINUTE..HOUR => format!("{}m ago", seconds / MINUTE),
            seconds @ HOUR..DAY => format!("{}h ago", seconds / HOUR),
            seconds if (DAY..30 * DAY).contains(&seconds) => format!("{}d ago", seconds / DAY),
            _ => local(time).date_naive().to_string(),
        }
    }

    /// Returns one of our messages with each UTC time in it changed to local time. A time in quotes
    /// is left alone.
    pub fn localized(self, message: &str) -> String {
        let localize = |word: &str| {
            let bare = word.trim_end_matches([' ', ',', ';', ':', '.', ')']);
            match bare.parse::<Time>() {
                Ok(time) if time.to_string() == bare => self.time(time) + &word[bare.len()..],
                _ => word.to_owned(),
            }
        };
        message.split_inclusive(' ').map(localize).collect()
    }
}
