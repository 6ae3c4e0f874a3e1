//! Job records into the engine, and those that are news to it into the journal.

use std::collections::BTreeSet;

use crate::engine::{Delivery, Engine};
use crate::model::sample::Stage;
use crate::model::task::TaskKey;
use crate::records::reason::Unused;
use crate::records::{Observation, Reading};
use crate::runtime::logging::Throttle;
use crate::window::Arrival;

use super::journal::Journal;
use super::metrics::Metrics;
use crate::files::Origin;

/// A long history is written in pieces of this size.
const WRITE_BEYOND_BYTES: usize = 1 << 20;

pub struct Intake<'m> {
    pub engine: Engine,
    pub journal: Journal,
    /// The tasks that have had news since this was last emptied.
    pub changed: BTreeSet<TaskKey>,
    metrics: &'m Metrics,
    throttle: Throttle,
}

impl<'m> Intake<'m> {
    pub fn new(engine: Engine, journal: Journal, metrics: &'m Metrics) -> Self {
        Self { engine, journal, changed: BTreeSet::new(), metrics, throttle: Throttle::default() }
    }

    /// A record of the journal. A bad one is the line that a crash cut short.
    pub fn replay(&mut self, reading: &Reading) {
        if let Ok(observation) = &reading.result {
            self.metrics.records.saw_record_of(observation.sample.end_s);
            self.observe(observation, Delivery::Replayed);
        }
    }

    /// A record of the history or of the queue, and its projection.
    pub fn take(&mut self, origin: Origin, reading: &Reading, json: &str, delivery: Delivery) {
        self.metrics.records.count(reading);
        match &reading.result {
            Ok(observation) => {
                if self.observe(observation, delivery) && observation.sample.stage != Stage::Running {
                    self.keep(json);
                }
            }
            Err(Unused::Rejected(rejection)) if self.throttle.allows() => {
                tracing::warn!(file = %origin.path.display(), "bad record: {}", rejection.detail);
            }
            Err(_) => {}
        }
    }

    /// Returns whether it was news.
    fn observe(&mut self, observation: &Observation, delivery: Delivery) -> bool {
        let is_news =
            self.engine.observe_job(&observation.sample, observation.filings(), delivery) != Arrival::Repeated;
        if is_news {
            self.changed.insert(observation.key.clone());
        }
        is_news
    }

    fn keep(&mut self, json: &str) {
        let pieces_before = self.journal.num_waiting_bytes() / WRITE_BEYOND_BYTES;
        self.journal.add(json);
        if self.journal.num_waiting_bytes() / WRITE_BEYOND_BYTES > pieces_before {
            // If this fails, so does the write at the end of the turn, which reports it.
            drop(self.journal.write());
        }
    }
}
