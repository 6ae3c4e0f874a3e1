//! The figures in an update that describe a task's jobs, and advise nothing.

use crate::account;
use crate::model::resource::Resource;
use crate::model::sample::{Outcome, Sample, Stage};
use crate::model::sizes::Requested;
use crate::model::update::{Figure, JobCounts, Percentiles, Spread};
use crate::model::values::Measure;
use crate::policy::evidence::StuckTest;
use crate::window::{Jobs, histogram};

pub fn job_counts(jobs: &Jobs, requested: &Requested) -> JobCounts {
    let (mut counts, stuck) = (JobCounts::default(), StuckTest::of(jobs));
    for sample in jobs.finished.iter().chain(&jobs.running) {
        match sample.outcome {
            Outcome::Running => counts.running += 1,
            Outcome::Succeeded => counts.succeeded += 1,
            Outcome::Failed => counts.failed += u32::from(sample.stage != Stage::Held && sample.is_last_run()),
            Outcome::DiskKilled => counts.disk_killed += 1,
            Outcome::TimeKilled => counts.time_killed += 1,
            Outcome::MemoryKilled => counts.memory_killed += 1,
        }
        let is_elsewhere = |resource: Resource| {
            let is_other = |amount: u32| !account::is_kill_at(sample, resource, amount.into());
            resource.has_killed(sample) && !stuck.is_stuck(sample) && requested.amount(resource).is_some_and(is_other)
        };
        match account::killed_at_our_limit(sample) {
            Some(Resource::Memory) => counts.tuned_memory_killed += 1,
            Some(Resource::Disk) => counts.tuned_disk_killed += 1,
            Some(Resource::WallTime) => counts.tuned_time_killed += 1,
            _ if is_elsewhere(Resource::Memory) => counts.memory_killed_elsewhere += 1,
            _ if is_elsewhere(Resource::WallTime) => counts.time_killed_elsewhere += 1,
            _ => {}
        }
        counts.stuck += u32::from(sample.outcome == Outcome::TimeKilled && stuck.is_stuck(sample));
        counts.held += u32::from(sample.stage == Stage::Held);
        counts.lost_attempts += u32::from(sample.num_lost_attempts);
    }
    counts
}

pub fn percentiles(jobs: &Jobs) -> Percentiles {
    let spread = |measure: fn(&Sample) -> Measure| {
        let values: Vec<f64> = jobs.successes().filter_map(|sample| measure(sample).get()).collect();
        let [p50, p95, p99, max] = histogram::percentiles(&values, [50, 95, 99, 100])?.map(Figure::new);
        Some(Spread { p50, p95, p99, max })
    };
    Percentiles {
        wall_s: spread(|sample| sample.amounts.time.used_s),
        memory_mb: spread(|sample| sample.amounts.memory.used),
    }
}
