//! What the engine holds, what it publishes, and the harm and the gain of its advice.

use anyhow::Result;
use prometheus::{Counter, Histogram, HistogramOpts, IntCounter, IntCounterVec, IntGauge};
use strum::IntoEnumIterator;

use super::label_values;
use crate::engine::Engine;
use crate::engine::damping::Cause;
use crate::engine::facts::Fact;
use crate::model::resource::Resource;
use crate::model::sample::{Mark, Sample, Stage};
use crate::policy::Abstention;
use crate::runtime::metrics::{Catalogue, opts};

const BYTES_PER_MB: f64 = 1_048_576.0;

pub struct SizingMetrics {
    tasks: IntGauge,
    samples: IntGauge,
    evictions: IntCounter,
    updates: IntCounterVec,
    abstentions: IntCounterVec,
    warnings: IntCounter,
    latency: Histogram,
    tuned: IntCounterVec,
    overruns: IntCounter,
    kills: IntCounterVec,
    holds: IntCounterVec,
    lost_attempts: IntCounter,
    rescues: IntCounter,
    wall_given_back: Counter,
    memory_given_back: Counter,
}

fn resources_that_kill() -> impl Iterator<Item = Resource> {
    Resource::iter().filter(|resource| resource.entry().kill.is_some())
}

fn tuned_resources(job: &Sample) -> impl Iterator<Item = Resource> {
    resources_that_kill().filter(|resource| (resource.entry().is_tuned)(job))
}

impl SizingMetrics {
    pub fn new(all: &Catalogue) -> Result<Self> {
        let latency = opts("record_to_update_seconds", "From a record's Kafka timestamp to the update that it caused.");
        let latency = HistogramOpts::from(latency).buckets(vec![0.1, 0.25, 0.5, 1.0, 1.5, 2.0, 5.0, 15.0, 60.0, 300.0]);
        let by_resource = [("resource", resources_that_kill().map(Into::into).collect())];
        let real_counter = |name, help| all.add(Counter::with_opts(opts(name, help))?);
        Ok(Self {
            tasks: all.gauge("tasks", "Tasks held.")?,
            samples: all.gauge("samples", "Jobs held, in all windows.")?,
            evictions: all.counter("tasks_evicted_total", "Tasks forgotten because of window.max_tasks.")?,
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
            latency: all.add(Histogram::with_opts(latency)?)?,
            tuned: all.counters("tuned_jobs_total", "Finished jobs that ran under advice.", &by_resource)?,
            overruns: all.counter("tuned_job_overruns_total", "Jobs that ran longer than the advised time.")?,
            kills: all.counters(
                "tuned_job_kills_total",
                "Jobs killed, held or rescued for a resource that was tuned.",
                &by_resource,
            )?,
            holds: all.counters(
                "tuned_job_holds_total",
                "Times that a job was seen held for a resource that was tuned.",
                &by_resource,
            )?,
            lost_attempts: all.counter(
                "tuned_job_lost_attempts_total",
                "Runs of tuned jobs that were stopped at a limit and tried again.",
            )?,
            rescues: all
                .counter("tuned_job_rescues_total", "Finished jobs that an agent had given their own request back.")?,
            wall_given_back: real_counter(
                "given_back_wall_seconds_total",
                "Requested less advised time, of jobs that fitted.",
            )?,
            memory_given_back: real_counter(
                "given_back_memory_byte_seconds_total",
                "Requested less advised memory, times wall time.",
            )?,
        })
    }

    /// Counts the engine's new facts, and reads its size.
    pub fn follow(&self, engine: &mut Engine, now_ms: i64) {
        self.take_facts(engine, now_ms).for_each(drop);
    }

    /// As [`SizingMetrics::follow`], for a caller that acts on the facts too.
    pub fn take_facts(&self, engine: &mut Engine, now_ms: i64) -> impl Iterator<Item = Fact> {
        self.tasks.set(engine.view().num_tasks() as i64);
        self.samples.set(engine.view().num_samples() as i64);
        engine.take_facts().inspect(move |fact| self.count(fact, now_ms))
    }

    pub fn num_updates(&self) -> u64 {
        Cause::iter().map(|cause| self.updates.with_label_values::<&str>(&[cause.into()]).get()).sum()
    }

    fn count(&self, fact: &Fact, now_ms: i64) {
        match fact {
            Fact::TunedRunEnded { job, was_seen_killed } => {
                self.count_kills(job, *was_seen_killed);
                if job.stage != Stage::Held {
                    self.count_ended(job);
                    self.count_gain(job);
                }
            }
            Fact::SnapshotObsolete { .. } => {}
            Fact::TasksEvicted(num_tasks) => self.evictions.inc_by(*num_tasks as u64),
            Fact::Abstained(resource, why) => {
                self.abstentions.with_label_values::<&str>(&[resource.into(), why.into()]).inc()
            }
            Fact::Warned => self.warnings.inc(),
            Fact::Published { cause, changed_at_ms } => {
                self.updates.with_label_values::<&str>(&[cause.into()]).inc();
                if let Some(changed_at_ms) = changed_at_ms {
                    self.latency.observe((now_ms - changed_at_ms).max(0) as f64 / 1000.0);
                }
            }
        }
    }

    /// A job counts once, whether it is seen on hold, after its rescue, or both.
    fn count_kills(&self, job: &Sample, was_seen_killed: bool) {
        for resource in tuned_resources(job) {
            let label: [&str; 1] = [resource.into()];
            let was_rescued = job.has(Mark::Rescued) && (resource.entry().lost_at)(job).is_some();
            if (resource.has_killed(job) || was_rescued) && !was_seen_killed {
                self.kills.with_label_values(&label).inc();
            }
            if resource.has_killed(job) && job.stage == Stage::Held {
                self.holds.with_label_values(&label).inc();
            }
        }
    }

    fn count_ended(&self, job: &Sample) {
        for resource in tuned_resources(job) {
            self.tuned.with_label_values::<&str>(&[resource.into()]).inc();
        }
        self.overruns.inc_by(job.overran_advice().into());
        self.lost_attempts.inc_by(job.num_lost_attempts.into());
        self.rescues.inc_by(job.has(Mark::Rescued).into());
    }

    fn count_gain(&self, job: &Sample) {
        if let (Some(requested_min), Some(advised_min)) = (job.requested_wall_min.get(), job.advised_wall_min.get())
            && !job.overran_advice()
        {
            self.wall_given_back.inc_by(60.0 * (requested_min - f64::from(advised_min)).max(0.0));
        }
        if let (Some(requested_mb), Some(granted_mb), Some(wall_s)) =
            (job.requested_mb.get(), job.granted_mb.get(), job.wall_s.get())
            && job.has(Mark::MemoryTuned)
            && job.succeeded()
        {
            self.memory_given_back.inc_by((requested_mb - granted_mb).max(0.0) * BYTES_PER_MB * wall_s);
        }
    }
}
