//! No text makes the parsers of durations, sizes and event logs panic, and none gives an impossible amount.
#![no_main]

#[path = "../../src/records/syntax/event_log.rs"]
mod event_log;
#[path = "../../src/records/syntax/units.rs"]
mod units;

use units::TwoParts;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    for line in String::from_utf8_lossy(bytes).lines() {
        let durations = [TwoParts::MinutesAndSeconds, TwoParts::HoursAndMinutes, TwoParts::Unknown]
            .map(|two_parts| units::duration_s(line, two_parts).ok());
        let others = [units::size_mb(line), units::decimal(line), event_log::cpu_s(line)];
        assert!(durations.into_iter().chain(others).flatten().all(|amount| amount >= 0.0));
        // What needs no help to be read does not change with it.
        assert!(durations[2].is_none() || (durations[0] == durations[2] && durations[1] == durations[2]));

        if let Some(heading) = event_log::heading(line) {
            assert!(heading.code < 1000 && line.contains(heading.date) && line.contains(heading.text));
        }
        if let Some(amounts) = event_log::amounts(line, "Memory", true) {
            assert!(amounts.usage.is_none() || amounts.request.is_some());
        }
        event_log::labelled(line, "MemoryUsage");
        event_log::number_after(line, "Code ");
    }
});
