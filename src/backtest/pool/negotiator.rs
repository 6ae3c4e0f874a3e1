//! When waiting jobs are matched to free room. The intervals are HTCondor's defaults.

use crate::plan::pool::USUAL_CYCLE_DELAY_S;

/// `NEGOTIATOR_INTERVAL`: a cycle comes this long after the last.
pub const CYCLE_S: u64 = 60;

/// A cycle that could match nothing is skipped, and the later ones keep their times.
#[derive(Default)]
pub(super) struct Negotiator {
    last_cycle_s: Option<u64>,
    pub next_cycle_s: Option<u64>,
}

impl Negotiator {
    /// A schedd asks for a cycle when a job is submitted while no other waits, and the agent when it finds room.
    pub fn note_request(&mut self, at_s: u64) {
        let timed_s = self.next_timed_cycle_s(at_s);
        let rested_s = self.last_cycle_s.map_or(at_s, |_| (timed_s - CYCLE_S + USUAL_CYCLE_DELAY_S).max(at_s));
        self.hold_cycle_by(rested_s);
    }

    /// Something has changed that may let a waiting job match.
    pub fn note_change(&mut self, now_s: u64) {
        self.hold_cycle_by(self.next_timed_cycle_s(now_s));
    }

    /// Returns whether a cycle is due, and if so takes it as held.
    pub fn begins_cycle(&mut self, now_s: u64) -> bool {
        let is_due = self.next_cycle_s == Some(now_s);
        if is_due {
            *self = Self { last_cycle_s: Some(now_s), next_cycle_s: None };
        }
        is_due
    }

    fn next_timed_cycle_s(&self, now_s: u64) -> u64 {
        self.last_cycle_s.map_or(now_s, |last_s| last_s + (now_s - last_s).max(1).next_multiple_of(CYCLE_S))
    }

    fn hold_cycle_by(&mut self, time_s: u64) {
        self.next_cycle_s = Some(self.next_cycle_s.map_or(time_s, |next_s| next_s.min(time_s)));
    }
}
