//! The wall clock, which the core never reads, and work that recurs.

use std::time::{Duration, Instant, SystemTime};

pub fn now_ms() -> i64 {
    SystemTime::UNIX_EPOCH.elapsed().map_or(0, |since| since.as_millis() as i64)
}

pub fn now_s() -> i64 {
    now_ms() / 1000
}

/// Due at once, and then a period after each time that it was found due.
pub struct Timer {
    period: Duration,
    last: Option<Instant>,
}

impl Timer {
    pub fn every(period: Duration) -> Self {
        Self { period, last: None }
    }

    pub fn is_due(&mut self) -> bool {
        let is_due = self.last.is_none_or(|last| last.elapsed() >= self.period);
        if is_due {
            self.restart();
        }
        is_due
    }

    pub fn restart(&mut self) {
        self.last = Some(Instant::now());
    }
}

/// Notices when the wall clock is set back, which means that it has been ahead.
pub struct ClockWatch {
    started: Instant,
    /// The most that the wall clock has been ahead of the monotonic one.
    greatest_lead_ms: i64,
}

impl ClockWatch {
    /// A smaller step changes nothing that is measured in hours.
    const TOLERANCE_MS: i64 = 60_000;

    pub fn start() -> Self {
        Self { started: Instant::now(), greatest_lead_ms: now_ms() }
    }

    /// True once for each step.
    pub fn was_set_back(&mut self) -> bool {
        let lead_ms = now_ms() - self.started.elapsed().as_millis() as i64;
        let was_set_back = lead_ms < self.greatest_lead_ms - Self::TOLERANCE_MS;
        self.greatest_lead_ms = if was_set_back { lead_ms } else { self.greatest_lead_ms.max(lead_ms) };
        was_set_back
    }
}
