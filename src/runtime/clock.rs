//! The wall clock, which the core never reads, and work that recurs.

use std::time::{Duration, Instant};

pub fn now_ms() -> i64 {
    chrono::Utc::now().timestamp_millis()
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
