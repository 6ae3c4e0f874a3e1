//! The metrics of the reading and sizing half. The agent's follow them on the same page.

use std::sync::Mutex;

use anyhow::Result;
use prometheus::{IntCounter, IntGauge};

use super::LocalSetup;
use crate::metrics::fleet;
use crate::metrics::{RecordMetrics, SizingMetrics};
use crate::runtime::clock;
use crate::runtime::metrics::Catalogue;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Readiness {
    Reading,
    NoControls,
    Ready,
}

pub struct Metrics {
    catalogue: Catalogue,
    pub records: RecordMetrics,
    pub sizing: SizingMetrics,
    readiness: Mutex<Readiness>,
    ready: IntGauge,
    pub advice_fresh_s: IntGauge,
    pub missing_paths: IntGauge,
    pub journal_bytes: IntGauge,
    pub failures: IntCounter,
    pub gaps: IntCounter,
}

impl Metrics {
    pub fn new(setup: &LocalSetup) -> Result<Self> {
        let all = Catalogue::without_process();
        fleet::describe_agent(&all, setup.local.mode, setup.apply.canary_percent)?;
        Ok(Self {
            records: RecordMetrics::new(&all, clock::now_s())?,
            sizing: SizingMetrics::new(&all, &setup.engine.policies)?,
            readiness: Mutex::new(Readiness::Reading),
            advice_fresh_s: fleet::advice_freshness(&all)?,
            missing_paths: fleet::missing_paths(&all)?,
            ready: all.gauge("ready", "1 when /readyz is true.")?,
            journal_bytes: all.gauge("local_journal_bytes", "The size of the job records in the state folder.")?,
            failures: all
                .counter("local_file_failures_total", "Failures to read the controls, or to write the state.")?,
            gaps: all
                .counter("feed_gaps_total", "Places in the history or the journal where records may have been lost.")?,
            catalogue: all,
        })
    }

    pub fn readiness(&self) -> Readiness {
        *self.readiness.lock().expect("nothing panics under this lock")
    }

    pub fn set_readiness(&self, readiness: Readiness) {
        *self.readiness.lock().expect("nothing panics under this lock") = readiness;
    }

    pub fn to_text(&self) -> String {
        self.ready.set((self.readiness() == Readiness::Ready).into());
        self.records.set_age(clock::now_s());
        self.catalogue.to_text()
    }
}
