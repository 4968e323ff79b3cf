//! Times, days and lengths of time, and how they are parsed and shown.

use std::str::FromStr;

use chrono::{DateTime, NaiveDate, NaiveDateTime, SecondsFormat, Utc};
use derive_more::Display;

use super::text::quoted;
use super::{Error, Result};
use crate::sys::Clock;

pub const MINUTE: i64 = 60;
pub const HOUR: i64 = 60 * MINUTE;
pub const DAY: i64 = 24 * HOUR;
/// How far apart the clocks of two agents are assumed to be, at most.
pub const ASSUMED_SKEW: i64 = MINUTE;
/// How far ahead a time must be before it counts as wrong, not skewed.
pub const INTOLERABLE_SKEW: i64 = 5 * MINUTE;

/// A point in time, in UTC and in whole seconds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Display)]
#[display("{}", _0.to_rfc3339_opts(SecondsFormat::Secs, true))]
pub struct Time(DateTime<Utc>);

impl Time {
    pub fn now(clock: &dyn Clock) -> Self {
        Self::from_unix(clock.unix_time())
    }

    /// Converts Unix seconds to a time. It clamps to the years 1970 to 9999, so that RFC 3339 can
    /// write the result and arithmetic never overflows.
    pub fn from_unix(seconds: i64) -> Self {
        const END_OF_9999: i64 = 253_402_300_799;
        Self(DateTime::from_timestamp(seconds.clamp(0, END_OF_9999), 0).unwrap_or_default())
    }

    pub fn unix(self) -> i64 {
        self.0.timestamp()
    }

    pub fn plus(self, seconds: i64) -> Self {
        Self::from_unix(self.unix().saturating_add(seconds))
    }

    /// Returns the seconds from `earlier` to this time, which may be negative.
    pub fn since(self, earlier: Self) -> i64 {
        self.unix() - earlier.unix()
    }

    pub fn day(self) -> Day {
        Day(self.0.date_naive())
    }
}

impl FromStr for Time {
    type Err = Error;

    /// Parses an RFC 3339 time. A time without a zone is taken as UTC.
    fn from_str(text: &str) -> Result<Self> {
        let text = text.trim();
        // The strict parser is tried first, since it is many times faster than the lenient one.
        let exact = DateTime::parse_from_rfc3339(text).ok().map(|time| time.to_utc());
        let zoned = exact.or_else(|| text.parse().ok());
        let naive = || {
            let text = text.replacen(' ', "T", 1);
            ["%Y-%m-%dT%H:%M:%S%.f", "%Y-%m-%dT%H:%M"]
                .iter()
                .find_map(|format| NaiveDateTime::parse_from_str(&text, format).ok())
                .map(|time| time.and_utc())
        };
        zoned.or_else(naive).map(|time| Self::from_unix(time.timestamp())).ok_or_else(|| {
            Error::invalid(format!("{} is not a time; write 2026-04-26T10:00:00Z", quoted(text)))
        })
    }
}

as_text!(Time);

/// A calendar day in UTC.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Display)]
pub struct Day(NaiveDate);

impl Day {
    pub fn start(self) -> Time {
        Time::from_unix(self.0.and_time(chrono::NaiveTime::MIN).and_utc().timestamp())
    }

    pub fn days_since(self, earlier: Self) -> i64 {
        (self.0 - earlier.0).num_days()
    }
}

impl FromStr for Day {
    type Err = Error;

    /// Parses a date in any common spelling that is unambiguous. `01/02/2026` is ambiguous, so it
    /// is refused.
    fn from_str(text: &str) -> Result<Self> {
        const SPELLINGS: [&str; 8] = [
            "%Y-%m-%d",
            "%Y/%m/%d",
            "%Y.%m.%d",
            "%d.%m.%Y",
            "%d %B %Y",
            "%d-%b-%Y",
            "%B %d, %Y",
            "%B %d %Y",
        ];
        let text = text.trim();
        let slashed =
            ["%d/%m/%Y", "%m/%d/%Y"].map(|format| NaiveDate::parse_from_str(text, format).ok());
        let unambiguous = match slashed {
            [Some(day_first), Some(month_first)] if day_first != month_first => None,
            [day_first, month_first] => day_first.or(month_first),
        };
        (SPELLINGS.iter().filter_map(|format| NaiveDate::parse_from_str(text, format).ok()))
            .chain(unambiguous)
            .find(|date| (1970..=9999).contains(&chrono::Datelike::year(date)))
            .map(Self)
            .or_else(|| text.parse().ok().map(Time::day))
            .ok_or_else(|| {
                Error::invalid(format!(
                    "{} is not a date, or could mean two; write year-month-day, as in 2026-04-26",
                    quoted(text)
                ))
            })
    }
}

as_text!(Day);

/// A length of time as people type it: `45m`, `2 hours`, `1h30m`, or a number of seconds.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct TimeSpan(i64);

impl std::fmt::Display for TimeSpan {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.pad(&format_span(self.0))
    }
}

impl TimeSpan {
    pub const HOUR: Self = Self(HOUR);
    pub const TEN_MINUTES: Self = Self(10 * MINUTE);

    pub fn duration(self) -> std::time::Duration {
        std::time::Duration::from_secs(self.0.unsigned_abs())
    }

    /// Parses a length of time, and refuses zero.
    pub fn at_least_a_second(text: &str) -> Result<Self> {
        let length: Self = text.parse()?;
        if length.0 > 0 {
            Ok(length)
        } else {
            Err(Error::invalid("the limit is at least a second"))
        }
    }

    /// Parses one or more numbers with units, such as `1h30m`, and returns their sum in seconds.
    fn parse_seconds(text: &str) -> Option<i64> {
        let (number, rest) = text.split_at(text.bytes().take_while(u8::is_ascii_digit).count());
        let (unit, rest) =
            rest.split_at(rest.find(|c: char| c.is_ascii_digit()).unwrap_or(rest.len()));
        let unit = match unit.trim() {
            "" | "s" | "sec" | "second" | "seconds" => 1,
            "m" | "min" | "minute" | "minutes" => MINUTE,
            "h" | "hour" | "hours" => HOUR,
            "d" | "day" | "days" => DAY,
            "w" | "week" | "weeks" => 7 * DAY,
            _ => return None,
        };
        // A later number needs a unit of its own, since nobody means seconds by the 30 in `1h30`.
        let rest = match rest {
            "" => 0,
            _ if rest.ends_with(char::is_alphabetic) && unit > 1 => Self::parse_seconds(rest)?,
            _ => return None,
        };
        (i64::from(number.parse::<u32>().ok()?) * unit).checked_add(rest)
    }
}

impl FromStr for TimeSpan {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let is_short = text.len() <= 40;
        let seconds =
            is_short.then(|| Self::parse_seconds(&text.trim().to_ascii_lowercase())).flatten();
        seconds.map(Self).ok_or_else(|| {
            Error::invalid(format!(
                "{} is not a length of time; write 90s, 45m or 2h",
                quoted(text)
            ))
        })
    }
}

/// A point in the past as a reviewer types it: a time, a date, or an age such as `2h`.
#[derive(Clone, Copy, Debug, Display)]
pub enum PastTime {
    At(Time),
    On(Day),
    #[display("{_0}s")]
    SecondsAgo(i64),
}

impl PastTime {
    /// Returns the time to use as a lower bound. For a date, that is the start of the day.
    pub fn earliest(self, now: Time) -> Time {
        match self {
            Self::At(time) => time,
            Self::On(day) => day.start(),
            Self::SecondsAgo(seconds) => now.plus(-seconds),
        }
    }

    /// Returns the time to use as an upper bound. For a date, that is the last second of the day.
    pub fn latest(self, now: Time) -> Time {
        match self {
            Self::On(day) => day.start().plus(DAY - 1),
            _ => self.earliest(now),
        }
    }
}

impl FromStr for PastTime {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let age = || {
            let length: TimeSpan =
                text.to_ascii_lowercase().trim().trim_end_matches("ago").parse().ok()?;
            let has_unit = text.contains(char::is_alphabetic);
            has_unit.then_some(Self::SecondsAgo(length.0))
        };
        let absolute = text.parse().map(Self::At).or_else(|_| text.parse().map(Self::On));
        absolute.ok().or_else(age).ok_or_else(|| {
            Error::invalid(format!(
                "{} is not a time; write a date (2026-04-26), RFC 3339 (2026-04-26T10:00:00Z) or \
                 an age (30m, 2h, 7d)",
                quoted(text)
            ))
        })
    }
}

as_text!(PastTime);

/// Formats a number of seconds in its two largest units, such as `2h 5m`. A negative number is
/// `0s`.
pub fn format_span(seconds: i64) -> String {
    let (large, large_unit, small, small_unit) = match seconds.max(0) {
        total if total < MINUTE => return format!("{total}s"),
        total if total < HOUR => (total / MINUTE, "m", total % MINUTE, "s"),
        total if total < DAY => (total / HOUR, "h", total % HOUR / MINUTE, "m"),
        total => (total / DAY, "d", total % DAY / HOUR, "h"),
    };
    match small {
        0 => format!("{large}{large_unit}"),
        _ => format!("{large}{large_unit} {small}{small_unit}"),
    }
}
