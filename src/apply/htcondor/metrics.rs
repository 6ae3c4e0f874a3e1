//! The agent's Prometheus metrics. No label holds a task or a user.

use anyhow::Result;
use prometheus::{Counter, Gauge, IntCounter, IntCounterVec, IntGauge, IntGaugeVec};
use strum::IntoEnumIterator;

use super::edit::Purpose;
use super::findings::Findings;
use super::ledger::RESCUED;
use crate::apply::advice::KnownAdvice;
use crate::apply::pool::{Pool, Slot};
use crate::apply::rules::Note;
use crate::model::resource::Resource;
use crate::runtime::metrics::{Catalogue, opts};

pub struct Metrics {
    pub catalogue: Catalogue,
    pub sweeps: IntCounterVec,
    pub last_sweep: IntGauge,
    pub sweep_duration: Gauge,
    pub query_seconds: Counter,
    edited: IntCounter,
    restored: IntCounter,
    rescued: IntCounterVec,
    held: IntGauge,
    largest_slot: IntGauge,
    pub refused: IntCounter,
    pub missed: IntCounter,
    idle: IntGauge,
    planned: IntGauge,
    noted: IntGaugeVec,
    tasks: IntGauge,
    unreadable: IntGauge,
    caught_up: IntGauge,
}

impl Metrics {
    pub fn new() -> Result<Self> {
        let all = Catalogue::new()?;
        let noted = opts("agent_jobs_left_alone", "Idle jobs that did not get all of their advice, at the last sweep.");
        Ok(Self {
            sweeps: all.counters("agent_sweeps_total", "Sweeps of the queue.", &[("result", vec!["ok", "failed"])])?,
            last_sweep: all.gauge("agent_last_sweep_timestamp_seconds", "When the queue was last swept to the end.")?,
            sweep_duration: all.add(Gauge::with_opts(opts("agent_sweep_duration_seconds", "Of the last sweep."))?)?,
            edited: all
                .counter("agent_jobs_edited_total", "Jobs that were given advice or a tag, or had it renewed.")?,
            restored: all.counter("agent_jobs_restored_total", "Jobs that were given back their own requests.")?,
            rescued: all.counters(
                "agent_rescues_total",
                "Jobs that were held under a value of jobsizer's, given their own requests back and released.",
                &[("resource", RESCUED.map(|mark| mark.resource.into()).to_vec())],
            )?,
            held: all
                .gauge("agent_held_jobs", "Edited or rescued jobs on hold at a limit that is not jobsizer's doing.")?,
            largest_slot: all
                .gauge("agent_largest_slot_memory_bytes", "The most memory that a job is raised to; 0 if unknown.")?,
            query_seconds: all
                .add(Counter::with_opts(opts("agent_query_seconds_total", "Time spent reading the queue."))?)?,
            refused: all.counter("agent_edits_refused_total", "Jobs whose edit the schedd refused.")?,
            missed: all.counter("agent_edits_missed_total", "Jobs that started or changed before their edit.")?,
            idle: all.gauge("agent_idle_jobs", "Idle jobs at the last sweep.")?,
            planned: all.gauge("agent_jobs_planned", "Jobs that the last sweep found in need of an edit.")?,
            noted: all.add(IntGaugeVec::new(noted, &["reason"])?)?,
            tasks: all.gauge("agent_tasks", "Tasks with advice in force.")?,
            unreadable: all
                .gauge("agent_unreadable_updates", "Updates refused since their source was last read afresh.")?,
            caught_up: all.gauge("agent_caught_up", "1 if the last sweep had the whole of the advice.")?,
            catalogue: all,
        })
    }

    pub fn done(&self, purpose: Purpose) -> IntCounter {
        match purpose {
            Purpose::Rescue(resource) => self.rescued.with_label_values(&[<&str>::from(resource)]),
            Purpose::Restore => self.restored.clone(),
            Purpose::Advise => self.edited.clone(),
        }
    }

    pub fn describe(&self, advice: &KnownAdvice, findings: &Findings, pool: &Pool, now_s: i64) {
        self.tasks.set(advice.in_force(now_s).count() as i64);
        self.unreadable.set(advice.num_refused as i64);
        self.caught_up.set(advice.is_complete.into());
        self.idle.set(findings.num_idle as i64);
        self.planned.set(findings.num_planned() as i64);
        self.held.set(findings.num_left_on_hold as i64);
        self.largest_slot.set(i64::from(pool.most(Resource::Memory, Slot::default()).unwrap_or(0)) << 20);
        for note in Note::iter() {
            self.noted.with_label_values(&[<&str>::from(note)]).set(findings.num_noted(note) as i64);
        }
    }
}
