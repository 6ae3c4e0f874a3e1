//! Durations and sizes that carry their own units.
//!
//! This file depends on nothing else in the crate, so that the fuzz target can include it.

const MAX_DURATION_BYTES: usize = 100;
/// Enough for 115 days in milliseconds.
const MAX_DIGITS: usize = 10;

/// How to read `12:34`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TwoParts {
    MinutesAndSeconds,
    HoursAndMinutes,
    Unknown,
}

#[derive(Debug, PartialEq, Eq)]
pub enum DurationError {
    Unreadable,
    Ambiguous,
}

/// `1h 50m 3s`, `943ms`, `PT1H30M`, `02:03:04`, `1-02:03:04`, `1+02:03:04` or `1 day, 2:03:04`.
pub fn duration_s(text: &str, two_parts: TwoParts) -> Result<f64, DurationError> {
    // A duration never counts months, so `M` is minutes too.
    let text = with_decimal_point(text.trim()).to_ascii_lowercase();
    if text.contains(':') {
        return clock_s(&text, two_parts);
    }
    let iso = text.strip_prefix('p').and_then(|rest| rest.split_once('t')).filter(|(days, _)| !days.contains('m'));
    let words = iso.map_or(text.clone(), |(days, time)| format!("{days}{time}"));
    // humantime panics on a sum that carries past 2^64 seconds. No sum of numbers this short comes near it.
    if words.len() > MAX_DURATION_BYTES || words.split(|c: char| c.is_ascii_alphabetic()).any(has_too_many_digits) {
        return Err(DurationError::Unreadable);
    }
    humantime::parse_duration(&words).map(|duration| duration.as_secs_f64()).map_err(|_| DurationError::Unreadable)
}

/// humantime reads `1 000s` as one number.
fn has_too_many_digits(number: &str) -> bool {
    number.split('.').next().is_some_and(|whole| whole.bytes().filter(u8::is_ascii_digit).count() > MAX_DIGITS)
}

fn clock_s(text: &str, two_parts: TwoParts) -> Result<f64, DurationError> {
    let number = |part: &str| unsigned(part.trim()).ok_or(DurationError::Unreadable);
    let with_days = ["days,", "day,", "days", "day", "-", "+"].iter().find_map(|mark| text.split_once(mark));
    let (days, clock) = match with_days {
        Some((days, clock)) => (Some(number(days)?), clock),
        None => (None, text),
    };
    let parts = clock.split(':').map(number).collect::<Result<Vec<f64>, _>>()?;
    if parts[1..].iter().any(|part| *part >= 60.0) {
        return Err(DurationError::Unreadable);
    }
    let clock_s = match parts[..] {
        [hours, minutes, seconds] => hours * 3600.0 + minutes * 60.0 + seconds,
        [hours, minutes] if days.is_some() => hours * 3600.0 + minutes * 60.0,
        [minutes, seconds] if clock.contains('.') || two_parts == TwoParts::MinutesAndSeconds => {
            minutes * 60.0 + seconds
        }
        [hours, minutes] if two_parts == TwoParts::HoursAndMinutes => hours * 3600.0 + minutes * 60.0,
        [_, _] => return Err(DurationError::Ambiguous),
        _ => return Err(DurationError::Unreadable),
    };
    Ok(days.unwrap_or(0.0) * 86_400.0 + clock_s)
}

/// `231092K`, `1.8 GB` or `512Mi`. Each unit is 1,024 of the last, as in every batch system.
pub fn size_mb(text: &str) -> Option<f64> {
    let text = with_decimal_point(text.trim()).to_ascii_lowercase();
    let (number, unit) = text.split_at(text.find(|c: char| c.is_ascii_alphabetic())?);
    let power = match unit.split_at_checked(1)? {
        ("b", "" | "yte" | "ytes") => 0,
        (prefix, "" | "b" | "i" | "ib") => "kmgtp".find(prefix)? as i32 + 1,
        _ => return None,
    };
    Some(unsigned(number.trim())? * 1024_f64.powi(power - 2)).filter(|mb| mb.is_finite())
}

/// A plain number, with a decimal point or comma.
pub fn decimal(text: &str) -> Option<f64> {
    unsigned(&with_decimal_point(text.trim()))
}

fn unsigned(text: &str) -> Option<f64> {
    let is_plain = text.bytes().all(|byte| byte.is_ascii_digit() || b".eE+".contains(&byte));
    text.parse().ok().filter(|number: &f64| is_plain && number.is_finite())
}

/// A comma between a digit and one or two more cannot group thousands.
fn with_decimal_point(text: &str) -> String {
    let is_decimal = |(whole, rest): &(&str, &str)| {
        whole.ends_with(|c: char| c.is_ascii_digit())
            && (1..=2).contains(&rest.bytes().take_while(u8::is_ascii_digit).count())
    };
    text.rsplit_once(',').filter(is_decimal).map_or(text.to_owned(), |(whole, rest)| format!("{whole}.{rest}"))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn what_reads_two_ways_or_none_is_not_guessed() {
        assert_eq!(duration_s("12:34", TwoParts::Unknown), Err(DurationError::Ambiguous));
        assert_eq!(duration_s("12:34", TwoParts::HoursAndMinutes), Ok(45_240.0));
        assert_eq!(duration_s("12:34.5", TwoParts::Unknown), Ok(754.5));
        let overflowing =
            ["18446744073709551615s 1000000000ns", "1844674407 3709551615s 1000ms", "213503982334601d 7h 15s 1000ms"];
        for text in ["UNLIMITED", "1:99:00", "-1:00:00", "P1MT1H", "1:2:3:4", ":"].into_iter().chain(overflowing) {
            assert_eq!(duration_s(text, TwoParts::MinutesAndSeconds), Err(DurationError::Unreadable), "{text}");
        }
        for text in ["1,024 MB", "4Gn", "12", "G", "-1K", "1e3K", "1kg"] {
            assert_eq!(size_mb(text), None, "{text}");
        }
        assert_eq!((size_mb("1,5 GB"), duration_s("30,5s", TwoParts::Unknown)), (Some(1536.0), Ok(30.5)));
    }

    proptest! {
        #![proptest_config(crate::testing::seeded())]

        #[test]
        fn every_spelling_of_a_duration_reads_the_same(d in 0..400_u32, h in 0..24_u32, m in 0..60_u32, s in 0..60_u32) {
            let spellings = [
                format!("{d}-{h:02}:{m:02}:{s:02}"),
                format!("{d}+{h:02}:{m:02}:{s:02}"),
                format!("{}:{m:02}:{s:02}", 24 * d + h),
                format!("{d} days, {h}:{m:02}:{s:02}"),
                format!("{d}d {h}h {m}m {s}s"),
                format!("P{d}DT{h}H{m}M{s}S"),
            ];
            for text in spellings {
                prop_assert_eq!(duration_s(&text, TwoParts::Unknown), Ok(f64::from(((d * 24 + h) * 60 + m) * 60 + s)));
            }
        }

        #[test]
        fn every_spelling_of_a_size_reads_the_same(mb in 0..1_000_000_u64) {
            let gb = mb as f64 / 1024.0;
            for text in [format!("{} B", mb << 20), format!("{}K", mb << 10), format!("{mb}Mi"), format!("{gb} GB")] {
                prop_assert_eq!(size_mb(&text), Some(mb as f64));
            }
        }

        #[test]
        fn any_text_is_refused_or_gives_an_amount(text in "[0-9:.,+ dhmsKGBpté-]{0,12}") {
            let amounts = [duration_s(&text, TwoParts::MinutesAndSeconds).ok(), size_mb(&text), decimal(&text)];
            prop_assert!(amounts.into_iter().flatten().all(|amount| amount.is_finite() && amount >= 0.0));
        }
    }
}
