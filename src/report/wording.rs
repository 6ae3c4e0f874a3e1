//! Numbers, dates and lists as a person reads them.

use thousands::Separable;

use crate::model::resource::Resource;
use crate::model::update::time_of;

/// "12,450", "36.4", "0.25": three digits or more, and no zero for what is merely small.
pub fn number(value: impl Into<f64>) -> String {
    let value: f64 = value.into();
    let decimals = match value.abs() {
        0.0 => return "0".into(),
        ..0.005 => return "<0.01".into(),
        ..1.0 => 2,
        ..100.0 => 1,
        _ => 0,
    };
    let scale = 10_f64.powi(decimals);
    ((value * scale).round() / scale).separate_with_commas()
}

pub fn whole(count: usize) -> String {
    count.separate_with_commas()
}

/// "1 job", "1,200 jobs".
pub fn count(count: usize, noun: &str) -> String {
    format!("{} {noun}{}", whole(count), if count == 1 { "" } else { "s" })
}

/// "1 core-hour", "0.5 core-hours". `units` is the plural.
pub fn measure(value: f64, units: &str) -> String {
    match number(value) {
        one if one == "1" => format!("1 {}", units.strip_suffix('s').unwrap_or(units)),
        other => format!("{other} {units}"),
    }
}

pub fn was_or_were(count: usize) -> &'static str {
    if count == 1 { "was" } else { "were" }
}

/// Rounding never turns "nearly all" into 100%.
pub fn percent(part: f64, all: f64) -> String {
    let percent = if all > 0.0 { 100.0 * part / all } else { 0.0 };
    match percent {
        99.5..100.0 => format!("{}%", number((10.0 * percent).floor() / 10.0)),
        10.0.. => format!("{}%", number(percent.round())),
        _ => format!("{}%", number(percent)),
    }
}

pub fn share(part: usize, all: usize) -> String {
    percent(part as f64, all as f64)
}

/// "2,000 MB", "1 core".
pub fn amount(resource: Resource, value: impl Into<f64>) -> String {
    measure(value.into(), resource.entry().unit)
}

/// "a", "a and b", "a, b and c".
pub fn listed(items: &[String]) -> String {
    match items {
        [all_but_last @ .., last] if !all_but_last.is_empty() => format!("{} and {last}", all_but_last.join(", ")),
        _ => items.concat(),
    }
}

/// "2,000, then 3,000, then 6,000 MB".
pub fn attempts(attempts_mb: &[u32]) -> String {
    format!("{} MB", attempts_mb.iter().map(|mb| number(*mb)).collect::<Vec<_>>().join(", then "))
}

/// In UTC, like every date in a report.
pub fn date(epoch_s: u32) -> String {
    time_of(epoch_s.into()).format("%-d %b %Y").to_string()
}

/// "on 3 May 2026", "from 3 May 2026 to 9 May 2026".
pub fn period(first_s: u32, last_s: u32) -> String {
    let (first, last) = (date(first_s), date(last_s));
    if first == last { format!("on {first}") } else { format!("from {first} to {last}") }
}

pub fn capitalised(text: &str) -> String {
    let mut chars = text.chars();
    chars.next().into_iter().flat_map(char::to_uppercase).chain(chars).collect()
}

/// A policy's reason or step, with separators in the numbers that stand as words of their own.
pub fn with_separators(text: &str) -> String {
    let separated = |word: &str| {
        let bare = word.trim_start_matches('(').trim_end_matches([',', ';', ':', '.', ')']);
        let is_number = bare.starts_with(|c: char| ('1'..='9').contains(&c))
            && bare.chars().all(|c| c.is_ascii_digit() || c == '.');
        if is_number { word.separate_with_commas() } else { word.to_owned() }
    };
    text.split(' ').map(separated).collect::<Vec<_>>().join(" ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rounding_hides_neither_a_little_nor_a_little_less_than_all() {
        assert_eq!(
            [0.0, 0.001, 0.25, 36.44, 12_449.6, -1500.0].map(number),
            ["0", "<0.01", "0.25", "36.4", "12,450", "-1,500"]
        );
        assert_eq!([0, 9, 3333, 9999, 10_000].map(|part| share(part, 10_000)), ["0%", "0.09%", "33%", "99.9%", "100%"]);
    }

    #[test]
    fn names_and_dates_get_no_separators() {
        let text = with_separators("12000 jobs of Run2026 (1500.5 min) on 2026-01-02: 3000, then 4000.");
        assert_eq!(text, "12,000 jobs of Run2026 (1,500.5 min) on 2026-01-02: 3,000, then 4,000.");
    }
}
