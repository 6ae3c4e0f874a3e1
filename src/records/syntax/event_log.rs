//! The lines of HTCondor's job event log.
//!
//! This file depends on nothing else in the crate, so that the fuzz target can include it.

/// `005 (398.001.000) 2026-02-11 10:19:22 Job terminated.`
#[derive(Debug, PartialEq, Eq)]
pub struct Heading<'a> {
    pub code: u16,
    pub cluster: u64,
    pub process: u64,
    /// With no year in older releases: `02/11`.
    pub date: &'a str,
    pub time: &'a str,
    pub text: &'a str,
}

pub fn heading(line: &str) -> Option<Heading<'_>> {
    let (code, rest) =
        line.trim_start_matches('\u{feff}').trim().split_once(" (").filter(|(code, _)| code.len() == 3)?;
    let (id, rest) = rest.split_once(") ")?;
    let mut id = id.split('.');
    let (date, rest) = rest.split_once([' ', 'T'])?;
    let (time, text) = rest.split_once(' ').unwrap_or((rest, ""));
    // The events of a whole cluster have the process -1.
    let (cluster, process) = (id.next()?.parse().ok()?, id.next()?.parse::<i64>().ok()? as u64);
    Some(Heading { code: code.parse().ok()?, cluster, process, date, time, text })
}

/// A row of the table of resources. A cell is empty where nothing was measured.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct TableRow {
    pub usage: Option<f64>,
    pub request: Option<f64>,
    pub allocated: Option<f64>,
}

/// From `Memory (MB) : 32 1 6000`, for the name `Memory`. Columns shift from event to event, so they are counted.
pub fn amounts(line: &str, name: &str, has_allocated_column: bool) -> Option<TableRow> {
    let (label, cells) = line.split_once(':')?;
    if label.split_whitespace().next() != Some(name) {
        return None;
    }
    let mut numbers: Vec<f64> = cells.split_whitespace().map_while(|cell| cell.parse().ok()).collect();
    let allocated = if has_allocated_column && numbers.len() > 1 { numbers.pop() } else { None };
    let request = numbers.pop();
    Some(TableRow { usage: numbers.pop(), request, allocated })
}

/// The figure of a line such as `29  -  MemoryUsage of job (MB)`.
pub fn labelled<'a>(line: &'a str, label: &str) -> Option<&'a str> {
    line.rsplit_once(" - ").filter(|(_, found)| found.trim_start().starts_with(label)).map(|(figure, _)| figure.trim())
}

/// The sum of `Usr 0 00:02:23, Sys 0 00:00:44`.
pub fn cpu_s(figure: &str) -> Option<f64> {
    let seconds = |part: &str| {
        let numbers = part.trim().split([' ', ':']).skip(1).map(|number| number.parse::<u32>().ok().map(f64::from));
        let [days, hours, minutes, seconds] = numbers.collect::<Option<Vec<_>>>()?.try_into().ok()?;
        Some(((days * 24.0 + hours) * 60.0 + minutes) * 60.0 + seconds)
    };
    figure.split(',').map(seconds).sum()
}

/// The whole number that follows `words`, as in `(return value 3)` or `Code 21 Subcode 102`.
pub fn number_after(line: &str, words: &str) -> Option<i64> {
    line.split_once(words)?.1.split([' ', ')']).next()?.parse().ok()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::testing::seeded())]

        #[test]
        fn a_heading_reads_back(code in 0..50_u16, cluster in 0..1_u64 << 31, process in 0..99_999_u64, date in "02/11 |2026-02-11[ T]") {
            let line = format!("{code:03} ({cluster:03}.{process:03}.000) {date}10:19:22 Job (was) held.");
            let expected = Heading { code, cluster, process, date: &date[..date.len() - 1], time: "10:19:22", text: "Job (was) held." };
            prop_assert_eq!(heading(&line), Some(expected));
        }

        #[test]
        fn an_empty_usage_shifts_no_column(usage in proptest::option::of(0..1_u32 << 30), request in 1..1_u32 << 30, allocated in 1..1_u32 << 30) {
            let cell = usage.map_or(String::new(), |usage| usage.to_string());
            let line = format!("\t   Disk (KB)            : {cell:>8} {request:>8} {allocated:>9} \"GPU-1\"");
            let expected = TableRow { usage: usage.map(f64::from), request: Some(request.into()), allocated: Some(allocated.into()) };
            prop_assert_eq!(amounts(&line, "Disk", true), Some(expected));
        }
    }
}
