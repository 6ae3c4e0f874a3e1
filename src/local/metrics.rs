//! The metrics of the reading and sizing half. The agent's follow them on the same page.

use anyhow::Result;
use prometheus::{IntCounter, IntGauge};

use crate::metrics::{RecordMetrics, SizingMetrics};
use crate::runtime::clock;
use crate::runtime::metrics::Catalogue;

pub struct Metrics {
    catalogue: Catalogue,
    pub records: RecordMetrics,
    pub sizing: SizingMetrics,
    pub ready: IntGauge,
    pub journal_bytes: IntGauge,
    pub failures: IntCounter,
    pub gaps: IntCounter,
}

impl Metrics {
    pub fn new() -> Result<Self> {
        let all = Catalogue::without_process();
        Ok(Self {
            records: RecordMetrics::new(&all, clock::now_s())?,
            sizing: SizingMetrics::new(&all)?,
            ready: all.gauge("ready", "1 when /readyz is true.")?,
            journal_bytes: all.gauge("local_journal_bytes", "The size of the job records in the state folder.")?,
            failures: all
                .counter("local_file_failures_total", "Failures to read the controls, or to write the state.")?,
            gaps: all.counter("feed_gaps_total", "Places in the history where records may have been lost.")?,
            catalogue: all,
        })
    }

    pub fn to_text(&self) -> String {
        self.records.set_age(clock::now_s());
        self.catalogue.to_text()
    }
}
