//! What `feed --follow` has sent, and what it could not.

use anyhow::Result;
use prometheus::{IntCounter, IntGauge};

use super::fleet;
use crate::runtime::metrics::Catalogue;

#[derive(Clone)]
pub struct FeedMetrics {
    pub sent: IntCounter,
    pub rejected: IntCounter,
    pub gaps: IntCounter,
    pub snapshot_failures: IntCounter,
    pub missing_paths: IntGauge,
    pub caught_up_s: IntGauge,
}

impl FeedMetrics {
    pub fn new(all: &Catalogue, takes_snapshots: bool, now_s: i64) -> Result<Self> {
        fleet::describe_feed(all, takes_snapshots)?;
        let metrics = Self {
            sent: all.counter("feed_records_sent_total", "Records handed to Kafka.")?,
            rejected: all.counter("feed_records_rejected_total", "Bad records in the followed files.")?,
            gaps: all.counter("feed_gaps_total", "Places in the followed files where records may have been lost.")?,
            snapshot_failures: all.counter("feed_snapshot_failures_total", "Calls of condor_q that failed or hung.")?,
            missing_paths: fleet::missing_paths(all)?,
            caught_up_s: all.gauge(
                "feed_caught_up_timestamp_seconds",
                "When Kafka last had all that was read, or when the feed started.",
            )?,
        };
        metrics.caught_up_s.set(now_s);
        Ok(metrics)
    }

    pub fn readiness(&self, now_s: i64) -> Result<(), &'static str> {
        if self.missing_paths.get() > 0 {
            return Err("a followed path does not exist, or cannot be read");
        }
        fleet::check_contact(&self.caught_up_s, now_s)
    }
}
