//! The service's Prometheus metrics. No label holds a task or a user.

use std::sync::atomic::{AtomicI64, Ordering};

use anyhow::Result;
use prometheus::core::Collector;

use prometheus::{Counter, Histogram, HistogramOpts, IntCounter, IntCounterVec, IntGauge, IntGaugeVec};
use strum::IntoEnumIterator;

use crate::advice::damping::Cause;
use crate::policy::{Abstention, Resource};
use crate::records::reason::{Dropped, Fault, Skip};
use crate::records::sample::{Mark, Outcome, Sample};
use crate::records::sources::Source;
use crate::runtime::clock;
use crate::runtime::metrics::{Catalogue, opts};

pub const OUTCOMES: [&str; 3] = ["used", "skipped", "rejected"];
const TUNED_RESOURCES: [&str; 2] = ["wall_time", "memory"];
const BYTES_PER_MB: f64 = 1_048_576.0;

fn label_values<E: IntoEnumIterator + Into<&'static str>>() -> Vec<&'static str> {
    E::iter().map(Into::into).collect()
}

pub struct Metrics {
    catalogue: Catalogue,
    pub records: IntCounterVec,
    pub skips: IntCounterVec,
    pub rejections: IntCounterVec,
    pub dropped: IntCounterVec,
    pub lag: IntGaugeVec,
    pub observations_written: IntCounter,
    pub observations_read: IntCounter,
    pub unreadable: IntCounter,
    pub tasks: IntGauge,
    pub samples: IntGauge,
    pub evictions: IntCounter,
    pub partitions: IntGauge,
    pub replay_partitions: IntGauge,
    pub replay_remaining: IntGauge,
    pub ready: IntGauge,
    pub updates: IntCounterVec,
    pub abstentions: IntCounterVec,
    pub warnings: IntCounter,
    pub latency: Histogram,
    tuned: IntCounterVec,
    overruns: IntCounter,
    kills: IntCounterVec,
    wall_given_back: Counter,
    memory_given_back: Counter,
    newest_record_age: IntGauge,
    newest_record_s: AtomicI64,
    started_s: i64,
}

impl Metrics {
    pub fn new() -> Result<Self> {
        let all = Catalogue::new()?;
        let latency_opts = HistogramOpts::from(opts(
            "record_to_update_seconds",
            "From a record's Kafka timestamp to the update that it caused.",
        ));
        let tuned_resources = [("resource", TUNED_RESOURCES.to_vec())];
        Ok(Self {
            records: all.counters(
                "records_total",
                "Input records.",
                &[("source", label_values::<Source>()), ("outcome", OUTCOMES.to_vec())],
            )?,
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
            lag: all.add(IntGaugeVec::new(
                opts("consumer_lag_records", "Records not yet read, in this replica's partitions."),
                &["role"],
            )?)?,
            observations_written: all.counter("observations_written_total", "Observations that the router wrote.")?,
            observations_read: all
                .counter("observations_read_total", "Observations that the sizer read, replays included.")?,
            unreadable: all.counter(
                "unreadable_messages_total",
                "Messages on the observation or controls topic that jobsizer did not write.",
            )?,
            tasks: all.gauge("tasks", "Tasks held.")?,
            samples: all.gauge("samples", "Jobs held, in all windows.")?,
            evictions: all.counter("tasks_evicted_total", "Tasks forgotten because of window.max_tasks.")?,
            partitions: all.gauge("partitions", "Observation partitions that this replica owns.")?,
            replay_partitions: all.gauge("replay_partitions", "Owned partitions that are still being replayed.")?,
            replay_remaining: all.gauge("replay_remaining_records", "Offsets still to replay.")?,
            ready: all.gauge("ready", "1 when /readyz is true.")?,
            updates: all.counters(
                "updates_total",
                "Messages written to the updates topic.",
                &[("cause", label_values::<Cause>())],
            )?,
            abstentions: all.counters(
                "abstentions_total",
                "Evaluations that left a part of the advice null.",
                &[("resource", label_values::<Resource>()), ("reason", label_values::<Abstention>())],
            )?,
            warnings: all.counter("warnings_total", "Evaluations that found stuck jobs or a shift of unit.")?,
            latency: all.add(Histogram::with_opts(
                latency_opts.buckets(vec![0.1, 0.25, 0.5, 1.0, 1.5, 2.0, 5.0, 15.0, 60.0, 300.0]),
            )?)?,
            tuned: all.counters("tuned_jobs_total", "Finished jobs that ran under advice.", &tuned_resources)?,
            overruns: all.counter("tuned_job_overruns_total", "Jobs that ran longer than the advised time.")?,
            kills: all.counters(
                "tuned_job_kills_total",
                "Jobs killed for a resource that was tuned.",
                &tuned_resources,
            )?,
            wall_given_back: all.add(Counter::with_opts(opts(
                "given_back_wall_seconds_total",
                "Requested less advised time, of jobs that fitted.",
            ))?)?,
            memory_given_back: all.add(Counter::with_opts(opts(
                "given_back_memory_byte_seconds_total",
                "Requested less advised memory, times wall time.",
            ))?)?,
            newest_record_age: all.gauge(
                "newest_record_age_seconds",
                "Age of the newest record seen, or of the process if there is none.",
            )?,
            newest_record_s: AtomicI64::new(0),
            started_s: clock::now_s(),
            catalogue: all,
        })
    }

    pub fn saw_record_of(&self, time_s: u32) {
        if i64::from(time_s) > self.newest_record_s.load(Ordering::Relaxed) {
            self.newest_record_s.fetch_max(time_s.into(), Ordering::Relaxed);
        }
    }

    /// Counts the harm and the gain of a finished job that ran under advice.
    pub fn count_tuned(&self, job: &Sample) {
        let [wall_time, memory] = TUNED_RESOURCES.map(|resource| [resource]);
        if job.advised_wall_min > 0 {
            self.tuned.with_label_values(&wall_time).inc();
            self.kills.with_label_values(&wall_time).inc_by((job.outcome == Outcome::TimeKilled).into());
            if job.overran_advice() {
                self.overruns.inc();
            } else if let Some(requested_min) = job.requested_wall_min.get() {
                self.wall_given_back.inc_by(60.0 * (requested_min - f64::from(job.advised_wall_min)).max(0.0));
            }
        }
        if job.has(Mark::MemoryTuned) {
            self.tuned.with_label_values(&memory).inc();
            self.kills.with_label_values(&memory).inc_by((job.outcome == Outcome::MemoryKilled).into());
            if let (true, Some(requested_mb), Some(granted_mb), Some(wall_s)) =
                (job.succeeded(), job.requested_mb.get(), job.granted_mb.get(), job.wall_s.get())
            {
                self.memory_given_back.inc_by((requested_mb - granted_mb).max(0.0) * BYTES_PER_MB * wall_s);
            }
        }
    }

    pub fn num_records(&self) -> u64 {
        total(&self.records)
    }

    pub fn num_updates(&self) -> u64 {
        total(&self.updates)
    }

    pub fn to_text(&self) -> String {
        let newest_s = Some(self.newest_record_s.load(Ordering::Relaxed)).filter(|time_s| *time_s > 0);
        self.newest_record_age.set((clock::now_s() - newest_s.unwrap_or(self.started_s)).max(0));
        self.catalogue.to_text()
    }
}

fn total(counters: &IntCounterVec) -> u64 {
    counters
        .collect()
        .iter()
        .flat_map(|family| family.get_metric())
        .map(|series| series.get_counter().get_value() as u64)
        .sum()
}
