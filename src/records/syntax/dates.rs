//! Points in time as people and programs write them. One without a zone is in UTC.

use chrono::format::{Parsed, StrftimeItems, parse_and_remainder};
use chrono::{DateTime, Local, NaiveDate, NaiveDateTime, NaiveTime, TimeZone};
use serde::{Deserialize, Serialize};

/// How to read 01/02/2026.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum DateOrder {
    #[default]
    Auto,
    DayFirst,
    MonthFirst,
}

#[derive(Debug, PartialEq, Eq)]
pub enum DateError {
    Unreadable,
    /// Day and month could be either way round.
    Ambiguous,
}

pub const ORDER_REMEDY: &str = "set records.date_order to \"day-first\" or \"month-first\"";

/// In each list two-digit years come first, because `%Y` would read "26" as the year 26.
const PLAIN_DATES: &[&str] = &[
    "%Y-%m-%d",
    "%Y/%m/%d",
    "%d.%m.%y",
    "%d.%m.%Y",
    "%Y.%m.%d",
    "%d-%b-%y",
    "%d-%b-%Y",
    "%d %B %Y",
    "%B %d, %Y",
    "%B %d %Y",
    "%A, %B %d, %Y",
    "%Y%m%d",
];
const DAY_FIRST: &[&str] = &["%d/%m/%y", "%d/%m/%Y", "%d-%m-%Y"];
const MONTH_FIRST: &[&str] = &["%m/%d/%y", "%m/%d/%Y", "%m-%d-%Y"];
const TIMES: &[&str] = &["%I:%M:%S%.f %p", "%I:%M %p", "%H:%M:%S%.f", "%H:%M", "%H%M%S"];

/// No epoch time in seconds is this large, and none in milliseconds is smaller.
const MILLISECONDS_FROM: f64 = 1e11;

pub fn number_to_epoch_s(number: f64) -> f64 {
    if number >= MILLISECONDS_FROM { number / 1000.0 } else { number }
}

pub fn to_epoch_s(text: &str, order: DateOrder) -> Result<f64, DateError> {
    let text = text.trim();
    if let Ok(number) = text.parse() {
        return Ok(number_to_epoch_s(number));
    }
    if let Some(epoch_s) = with_dates(text, PLAIN_DATES).or_else(|| whole_formats(text)) {
        return Ok(epoch_s);
    }
    let (day_first, month_first) = (with_dates(text, DAY_FIRST), with_dates(text, MONTH_FIRST));
    match order {
        DateOrder::DayFirst => day_first,
        DateOrder::MonthFirst => month_first,
        DateOrder::Auto if day_first.zip(month_first).is_some_and(|(a, b)| a != b) => {
            return Err(DateError::Ambiguous);
        }
        DateOrder::Auto => day_first.or(month_first),
    }
    .ok_or(DateError::Unreadable)
}

/// As [`to_epoch_s`], for programs that write the local time. One without a zone is in this machine's.
pub fn local_to_epoch_s(text: &str, order: DateOrder) -> Result<f64, DateError> {
    let usual = ["%Y-%m-%dT%H:%M:%S%.f", "%Y-%m-%d %H:%M:%S%.f"]
        .iter()
        .find_map(|format| NaiveDateTime::parse_from_str(text, format).ok());
    let as_utc = match usual {
        Some(time) => time,
        None => {
            let epoch_s = to_epoch_s(text, order)?;
            // Only a time without a zone can be given one.
            let is_zoneless = to_epoch_s(&format!("{text} +0000"), order).is_ok();
            match DateTime::from_timestamp_millis((epoch_s * 1000.0) as i64) {
                Some(time) if is_zoneless => time.naive_utc(),
                _ => return Ok(epoch_s),
            }
        }
    };
    // The hour that a change of the clocks skips is only met in files from another zone.
    let offset =
        Local.offset_from_local_datetime(&as_utc).earliest().unwrap_or_else(|| Local.offset_from_utc_datetime(&as_utc));
    Ok(as_utc.and_utc().timestamp_millis() as f64 / 1000.0 - f64::from(offset.local_minus_utc()))
}

/// The order that a date such as 25/12/2026 gives away.
pub fn evident_order(text: &str) -> Option<DateOrder> {
    match (with_dates(text, DAY_FIRST), with_dates(text, MONTH_FIRST)) {
        (Some(_), None) => Some(DateOrder::DayFirst),
        (None, Some(_)) => Some(DateOrder::MonthFirst),
        _ => None,
    }
}

fn whole_formats(text: &str) -> Option<f64> {
    let mail = DateTime::parse_from_rfc2822(text).map(|time| time.timestamp());
    let ctime = || NaiveDateTime::parse_from_str(text, "%c").map(|time| time.and_utc().timestamp());
    mail.or_else(|_| ctime()).ok().map(|epoch_s| epoch_s as f64)
}

fn with_dates(text: &str, formats: &[&str]) -> Option<f64> {
    formats.iter().find_map(|format| {
        let (date, rest) = NaiveDate::parse_and_remainder(text, format).ok()?;
        if rest.starts_with(|c: char| c.is_ascii_digit()) || chrono::Datelike::year(&date) < 1000 {
            return None;
        }
        let (time, offset_s) = time_and_offset(rest.trim_start_matches(['T', ',', ' ']))?;
        Some(date.and_time(time).and_utc().timestamp_millis() as f64 / 1000.0 - f64::from(offset_s))
    })
}

fn time_and_offset(text: &str) -> Option<(NaiveTime, i32)> {
    if text.is_empty() {
        return Some((NaiveTime::MIN, 0));
    }
    TIMES.iter().find_map(|format| {
        let (time, zone) = NaiveTime::parse_and_remainder(text, format).ok()?;
        let zone = zone.trim().trim_start_matches("UTC").trim_start_matches("GMT");
        if zone.is_empty() {
            return Some((time, 0));
        }
        let mut parsed = Parsed::new();
        let rest = parse_and_remainder(&mut parsed, zone, StrftimeItems::new("%#z")).ok()?;
        rest.is_empty().then_some((time, parsed.offset()?))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_of_one_moment_reads_the_same() {
        let spellings = [
            "1797775500",
            "1797775500000",
            "2026-12-20T14:05:00Z",
            "2026-12-20 14:05:00",
            "2026-12-20 14:05",
            "2026-12-20T15:05:00.000+01:00",
            "2026-12-20 09:05:00 -0500",
            "2026/12/20 14:05:00 UTC",
            "20.12.2026 14:05",
            "20.12.26 14:05",
            "20/12/2026 14:05:00",
            "12/20/2026 2:05 PM",
            "12/20/26 14:05",
            "20-Dec-2026 14:05",
            "20 December 2026 14:05",
            "Dec 20, 2026, 2:05:00 PM",
            "20261220T140500Z",
            "Sun, 20 Dec 2026 14:05:00 GMT",
            "Sun Dec 20 14:05:00 2026",
            "20-12-2026 14:05",
        ];
        for text in spellings {
            assert_eq!(to_epoch_s(text, DateOrder::Auto), Ok(1_797_775_500.0), "{text}");
        }
    }

    #[test]
    fn a_date_that_reads_two_ways_is_not_guessed() {
        assert_eq!(to_epoch_s("01/02/2026", DateOrder::Auto), Err(DateError::Ambiguous));
        assert_eq!(to_epoch_s("01/02/2026", DateOrder::MonthFirst), to_epoch_s("2026-01-02", DateOrder::Auto));
        assert_eq!(to_epoch_s("2026-12-20 14:05 CET", DateOrder::Auto), Err(DateError::Unreadable));
    }
}
