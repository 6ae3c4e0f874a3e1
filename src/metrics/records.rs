//! What became of the records that were read.

use std::sync::atomic::{AtomicI64, Ordering};

use anyhow::Result;
use prometheus::{IntCounter, IntCounterVec, IntGauge};
use strum::IntoEnumIterator;

use super::label_values;
use crate::records::Reading;
use crate::records::reason::{Dropped, Fault, Skip, Unused};
use crate::records::sources::Source;
use crate::runtime::clock;
use crate::runtime::metrics::Catalogue;

/// A record from further ahead than this comes from a wrong clock, and says nothing of the input's age.
const MAX_CLOCK_ERROR_S: i64 = 300;

pub struct RecordMetrics {
    /// By source. Looking labels up for each record is slow.
    records: Vec<OutcomeCounters>,
    skips: IntCounterVec,
    rejections: IntCounterVec,
    dropped: IntCounterVec,
    newest_record_age: IntGauge,
    /// `i64::MIN` until a record has been seen.
    newest_record_s: AtomicI64,
    started_s: i64,
}

struct OutcomeCounters {
    used: IntCounter,
    skipped: IntCounter,
    rejected: IntCounter,
}

impl RecordMetrics {
    pub fn new(all: &Catalogue, now_s: i64) -> Result<Self> {
        let labels = [("source", label_values::<Source>()), ("outcome", vec!["used", "skipped", "rejected"])];
        let records = all.counters("records_total", "Input records.", &labels)?;
        let of_source = |source: Source| {
            let counter = |outcome| records.with_label_values(&[source.into(), outcome]);
            OutcomeCounters { used: counter("used"), skipped: counter("skipped"), rejected: counter("rejected") }
        };
        Ok(Self {
            records: Source::iter().map(of_source).collect(),
            skips: all.counters(
                "skips_total",
                "Sound records that sizing has no use for.",
                &[("reason", label_values::<Skip>())],
            )?,
            rejections: all.counters("rejections_total", "Bad records.", &[("reason", label_values::<Fault>())])?,
            dropped: all.counters(
                "measurements_dropped_total",
                "Absent or impossible values in records that were used.",
                &[("field", label_values::<Dropped>())],
            )?,
            newest_record_age: all.gauge(
                "newest_record_age_seconds",
                "Age of the newest record seen, or of the process if there is none.",
            )?,
            newest_record_s: AtomicI64::new(i64::MIN),
            started_s: now_s,
        })
    }

    pub fn count(&self, reading: &Reading) {
        let records = &self.records[reading.source as usize];
        match &reading.result {
            Ok(observation) => {
                self.saw_record_of(observation.sample.end_s);
                for dropped in &observation.dropped {
                    self.dropped.with_label_values::<&str>(&[dropped.into()]).inc();
                }
                records.used.inc();
            }
            Err(Unused::Skipped(skip)) => {
                self.skips.with_label_values::<&str>(&[skip.into()]).inc();
                records.skipped.inc();
            }
            Err(Unused::Rejected(rejection)) => {
                self.rejections.with_label_values::<&str>(&[rejection.fault.into()]).inc();
                records.rejected.inc();
            }
        }
    }

    /// For a record that has just come.
    pub fn saw_record_of(&self, time_s: u32) {
        self.saw_stored_record_of(time_s, clock::now_s);
    }

    /// `received_s` gives the time at which the record first came. Most records do not need it.
    pub fn saw_stored_record_of(&self, time_s: u32, received_s: impl FnOnce() -> i64) {
        let time_s = i64::from(time_s);
        if time_s <= self.newest_record_s.load(Ordering::Relaxed) {
            return;
        }
        let received_s = received_s();
        if time_s <= received_s + MAX_CLOCK_ERROR_S {
            self.newest_record_s.fetch_max(time_s.min(received_s), Ordering::Relaxed);
        }
    }

    pub fn num_records(&self) -> u64 {
        self.records.iter().map(|counters| counters.used.get() + counters.skipped.get() + counters.rejected.get()).sum()
    }

    /// To be called before each scrape.
    pub fn set_age(&self, now_s: i64) {
        // One that came while this machine's clock was ahead would hide stale input until its time came.
        let is_ahead = |newest_s: i64| (newest_s > now_s + MAX_CLOCK_ERROR_S).then_some(now_s);
        _ = self.newest_record_s.fetch_update(Ordering::Relaxed, Ordering::Relaxed, is_ahead);
        let newest_s = match self.newest_record_s.load(Ordering::Relaxed) {
            i64::MIN => self.started_s,
            newest_s => newest_s,
        };
        self.newest_record_age.set((now_s - newest_s).max(0));
    }
}
