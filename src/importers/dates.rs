//! Reads a date in the ways that people write one in a record.

use chrono::{Month, NaiveDate};

use crate::model::{Day, Time};

/// Reads the time or the date at the start of a text, and ignores any words after it. A date that
/// could mean two days, such as `03/04/2021`, is not read.
pub fn time_in(text: &str) -> Option<Time> {
    let words: Vec<&str> = text.split_whitespace().take(8).collect();
    let standard = (1..=words.len().min(5)).rev().find_map(|length| {
        let start = words[..length].join(" ");
        let start = start.trim_matches(|c: char| !c.is_alphanumeric());
        start.parse().ok().or_else(|| start.parse().ok().map(Day::start))
    });
    standard.or_else(|| loosely_written(&words.join(" ")))
}

/// Whether a word has the shape of a date in digits, whichever day it means.
pub fn is_date(word: &str) -> bool {
    let parts: Vec<&str> = word.split(['-', '/', '.']).collect();
    parts.len() == 3 && parts.iter().all(|part| part.parse::<u16>().is_ok())
}

/// One of the three parts of a date.
#[derive(Clone, Copy)]
enum Part {
    Year(i32),
    MonthName(u32),
    /// A day or a month.
    Number(u32),
}

/// Reads a date from its three parts, whatever stands between them, as in `Tue, 5th of Sept. 2023`
/// or `2023年9月5日`.
fn loosely_written(text: &str) -> Option<Time> {
    use Part::{MonthName, Number, Year};
    let is_time_of_day = |word: &&str| word.contains(':') && word.starts_with(char::is_numeric);
    let words = text.split_whitespace().filter(|word| !is_time_of_day(word));
    let pieces = words.flat_map(|word| word.split(|c: char| !c.is_ascii_alphanumeric()));
    let parts: Vec<Part> = pieces.flat_map(parts_in).take(3).collect();
    let (year, month, day) = match parts[..] {
        [Year(year), MonthName(month) | Number(month), Number(day)]
        | [MonthName(month), Number(day), Year(year)]
        | [Number(day), MonthName(month), Year(year)] => (year, month, day),
        [Number(one), Number(other), Year(year)] if one == other || one.max(other) > 12 => {
            (year, one.min(other), one.max(other))
        }
        _ => return None,
    };
    NaiveDate::from_ymd_opt(year, month, day)?.to_string().parse().ok().map(Day::start)
}

/// Returns the parts of a date that a run of letters and digits holds.
fn parts_in(piece: &str) -> Vec<Part> {
    let lower = piece.to_lowercase();
    let digits = ["st", "nd", "rd", "th"].iter().find_map(|ending| lower.strip_suffix(ending));
    match digits.unwrap_or(&lower).parse::<u32>() {
        Ok(packed) if piece.len() == 8 => vec![
            Part::Year((packed / 10_000) as i32),
            Part::Number(packed / 100 % 100),
            Part::Number(packed % 100),
        ],
        Ok(year @ 1970..=9999) => vec![Part::Year(year as i32)],
        Ok(number) => vec![Part::Number(number)],
        Err(_) => {
            let month = if lower == "sept" { Ok(Month::September) } else { lower.parse() };
            Vec::from_iter(month.map(|month: Month| Part::MonthName(month.number_from_month())))
        }
    }
}
