//! The agent's Prometheus metrics. No label holds a task or a user.

use anyhow::Result;
use prometheus::{Counter, Gauge, IntCounter, IntCounterVec, IntGauge, IntGaugeVec};
use strum::IntoEnumIterator;

use super::advice::KnownAdvice;
use super::findings::Findings;
use super::scheduler::Purpose;
use crate::model::resource::Resource;
use crate::plan::Note;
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
    held_back: IntGaugeVec,
    tasks: IntGauge,
    unreadable: IntGauge,
    caught_up: IntGauge,
}

impl Metrics {
    pub fn new() -> Result<Self> {
        let all = Catalogue::new()?;
        let noted = opts("agent_jobs_left_alone", "Idle jobs that did not get all of their advice, at the last sweep.");
        let held_back =
            opts("agent_memory_held_back_bytes", "The memory that the advice would take off those jobs' requests.");
        let by_reason = |opts| {
            let gauges = IntGaugeVec::new(opts, &["reason"])?;
            Note::iter().for_each(|note| gauges.with_label_values(&[<&str>::from(note)]).set(0));
            all.add(gauges)
        };
        let limits = [Resource::Memory, Resource::Disk, Resource::WallTime];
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
                &[("resource", limits.map(Into::into).to_vec())],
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
            noted: by_reason(noted)?,
            held_back: by_reason(held_back)?,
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

    pub fn describe(&self, advice: &KnownAdvice, findings: &Findings, now_s: i64) {
        self.tasks.set(advice.in_force(now_s).count() as i64);
        self.unreadable.set(advice.num_refused as i64);
        self.caught_up.set(advice.is_complete.into());
        self.idle.set(findings.num_idle as i64);
        self.planned.set(findings.num_planned() as i64);
        self.held.set(findings.num_left_on_hold as i64);
        self.largest_slot.set(i64::from(findings.largest_slot_mb.unwrap_or(0)) << 20);
        for note in Note::iter() {
            let (reason, left_alone) = ([<&str>::from(note)], findings.left_alone(note));
            self.noted.with_label_values(&reason).set(left_alone.num_jobs as i64);
            self.held_back.with_label_values(&reason).set((left_alone.held_back_mb << 20) as i64);
        }
    }
}
