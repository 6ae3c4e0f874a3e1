//! Job records into the engine, and those that the journal lacks into the journal.

use std::collections::BTreeSet;

use crate::engine::{Delivery, Engine};
use crate::model::sample::Stage;
use crate::model::task::TaskKey;
use crate::records::reason::Unused;
use crate::records::{Observation, Reading};
use crate::runtime::logging::Throttle;
use crate::window::Arrival;

use super::journal::Journal;
use super::journal_index::JournalIndex;
use super::metrics::Metrics;
use crate::files::Origin;

/// A long history is written in pieces of this size.
const WRITE_BEYOND_BYTES: usize = 1 << 20;

pub struct Intake<'m> {
    pub engine: Engine,
    pub journal: Journal,
    pub index: JournalIndex,
    /// The tasks that have had news since this was last emptied.
    pub changed: BTreeSet<TaskKey>,
    metrics: &'m Metrics,
    throttle: Throttle,
}

impl<'m> Intake<'m> {
    pub fn new(engine: Engine, journal: Journal, metrics: &'m Metrics) -> Self {
        let (index, changed) = (JournalIndex::default(), BTreeSet::new());
        Self { engine, journal, index, changed, metrics, throttle: Throttle::default() }
    }

    /// A record of the journal.
    pub fn replay(&mut self, observation: &Observation) {
        self.metrics.records.saw_record_of(observation.sample.end_s);
        self.index.insert(observation);
        self.observe(observation, Delivery::Replayed);
    }

    /// A record of the history or of the queue, and its projection.
    pub fn take(&mut self, origin: Origin, reading: &Reading, json: &str, delivery: Delivery) {
        self.metrics.records.count(reading);
        match &reading.result {
            Ok(observation) => {
                let is_wanted = match self.observe(observation, delivery) {
                    // A job that is too old for its task's window arrives as new each time.
                    Arrival::New => self.index.lacks(observation),
                    Arrival::Revised => true,
                    Arrival::Repeated => false,
                };
                if is_wanted && observation.sample.stage != Stage::Running {
                    self.keep(observation, json);
                }
            }
            Err(Unused::Rejected(rejection)) if self.throttle.allows() => {
                tracing::warn!(file = %origin.path.display(), "bad record: {}", rejection.detail);
            }
            Err(_) => {}
        }
    }

    fn observe(&mut self, observation: &Observation, delivery: Delivery) -> Arrival {
        let arrival = self.engine.observe_job(&observation.sample, observation.filings(), delivery);
        if arrival != Arrival::Repeated {
            self.changed.insert(observation.key.clone());
        }
        arrival
    }

    fn keep(&mut self, observation: &Observation, json: &str) {
        let pieces_before = self.journal.num_waiting_bytes() / WRITE_BEYOND_BYTES;
        if self.journal.add(json) {
            self.index.insert(observation);
        }
        if self.journal.num_waiting_bytes() / WRITE_BEYOND_BYTES > pieces_before {
            // If this fails, so does the write at the end of the turn, which reports it.
            drop(self.journal.write());
        }
    }
}
