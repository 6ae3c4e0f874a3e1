//! What the engine holds, and what it publishes.

use anyhow::Result;
use prometheus::{Histogram, HistogramOpts, IntCounter, IntCounterVec, IntGauge};
use strum::IntoEnumIterator;

use super::account::AccountMetrics;
use super::gpus::GpuMetrics;
use super::label_values;
use crate::engine::Engine;
use crate::engine::damping::Cause;
use crate::engine::facts::Fact;
use crate::model::sizes::Requested;
use crate::policy::Abstention;
use crate::policy::settings::Policies;
use crate::runtime::metrics::{Catalogue, opts};

pub struct SizingMetrics {
    tasks: IntGauge,
    samples: IntGauge,
    evictions: IntCounter,
    updates: IntCounterVec,
    abstentions: IntCounterVec,
    warnings: IntCounter,
    latency: Histogram,
    account: AccountMetrics,
    gpus: GpuMetrics,
}

impl SizingMetrics {
    pub fn new(all: &Catalogue, policies: &Policies) -> Result<Self> {
        let latency = opts("record_to_update_seconds", "From a record's Kafka timestamp to the update that it caused.");
        let latency = HistogramOpts::from(latency).buckets(vec![0.1, 0.25, 0.5, 1.0, 1.5, 2.0, 5.0, 15.0, 60.0, 300.0]);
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
                &[
                    ("resource", Requested::default().resources().map(Into::into).collect()),
                    ("reason", label_values::<Abstention>()),
                ],
            )?,
            warnings: all.counter(
                "warnings_total",
                "Evaluations that found stuck jobs, a shift of unit, reused ids or idle GPUs.",
            )?,
            latency: all.add(Histogram::with_opts(latency)?)?,
            account: AccountMetrics::new(all, policies.highest_retry_share())?,
            gpus: GpuMetrics::new(all)?,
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
            Fact::RunEnded { job, was_seen_killed } => {
                self.account.count(job, *was_seen_killed);
                self.gpus.count(job);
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
}
