//! Snapshots of the running and the held jobs.

use std::sync::mpsc::SyncSender;
use std::time::{Duration, Instant};

use crate::apply::htcondor::schedd::Tools;
use crate::records::Reader;
use crate::records::sources::htcondor::SNAPSHOT_CONSTRAINT;
use crate::runtime::stop::Stop;

/// The pause after a query is at least this many times as long as the query, which so takes under
/// 2% of the schedd's time.
const PAUSE_PER_QUERY: u32 = 50;
/// A query that was slow for a passing reason must not end the snapshots for hours.
const MAX_STRETCHED_PAUSE: Duration = Duration::from_mins(15);

pub struct QueueWatch<'r> {
    tools: Tools,
    reader: &'r Reader,
    interval: Duration,
    last_query: Duration,
}

impl<'r> QueueWatch<'r> {
    pub fn new(tools: Tools, reader: &'r Reader, interval: Duration) -> Self {
        Self { tools, reader, interval, last_query: Duration::ZERO }
    }

    /// The jobs as JSON. A schedd that is restarting is no reason to stop.
    pub fn snapshot(&mut self) -> Option<String> {
        let start = Instant::now();
        let json = self.tools.query(SNAPSHOT_CONSTRAINT, self.reader.job_ad_attributes());
        self.last_query = if json.is_ok() { start.elapsed() } else { Duration::ZERO };
        json.inspect_err(|error| tracing::warn!("no snapshot of the queue this time: {error:#}")).ok()
    }

    pub fn run(&mut self, snapshots: &SyncSender<String>, stop: &Stop) {
        while stop.sleep(self.interval.max((self.last_query * PAUSE_PER_QUERY).min(MAX_STRETCHED_PAUSE))) {
            if self.snapshot().is_some_and(|json| snapshots.send(json).is_err()) {
                return;
            }
        }
    }
}
