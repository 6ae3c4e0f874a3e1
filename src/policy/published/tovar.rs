//! The first allocation of Tovar et al., IEEE TPDS 29(2), 2018, as Work Queue uses it.

use std::collections::BTreeMap;

use super::single;
use crate::model::rounding::round_up;
use crate::model::sizes::Space;
use crate::policy::{Part, Task};

const MIN_JOBS: usize = 25;

#[derive(Clone, Copy)]
pub enum Goal {
    MinimumWaste,
    MaximumThroughput,
}

pub fn memory(task: &Task, goal: Goal) -> Part<Space> {
    // For each bucket of peaks, the number of jobs and their time.
    let mut buckets: BTreeMap<u32, (f64, f64)> = BTreeMap::new();
    let (mut num_jobs, mut total_s, mut peak_mb) = (0.0, 0.0, 0.0_f64);
    for sample in task.jobs.successes() {
        let Some(used_mb) = sample.amounts.memory.used.get() else { continue };
        let time_s = f64::from(round_up(sample.wall_s().unwrap_or(0.0), task.config.tovar_time_step_s));
        let bucket = buckets.entry(round_up(used_mb, task.config.memory_step_mb)).or_default();
        *bucket = (bucket.0 + 1.0, bucket.1 + time_s);
        (num_jobs, total_s, peak_mb) = (num_jobs + 1.0, total_s + time_s, peak_mb.max(used_mb));
    }
    let needed = task.config.needs(MIN_JOBS);
    let Some(&largest_mb) = buckets.keys().next_back().filter(|_| num_jobs as usize >= needed) else {
        return Part::too_few(num_jobs as usize, needed, "successes with a memory peak");
    };

    // From the top down, so that a tie goes to the larger allocation.
    let (mut num_above, mut above_s) = (0.0, 0.0);
    let (mut first_mb, mut lowest_cost) = (largest_mb, f64::INFINITY);
    for (&bucket_mb, (count, time_s)) in buckets.iter().rev() {
        let (first, largest) = (f64::from(bucket_mb), f64::from(largest_mb));
        let cost = match goal {
            Goal::MinimumWaste => first * total_s + largest * above_s,
            Goal::MaximumThroughput => -(largest / first * (num_jobs - num_above) + num_above) / (total_s + above_s),
        };
        if cost < lowest_cost {
            (first_mb, lowest_cost) = (bucket_mb, cost);
        }
        (num_above, above_s) = (num_above + count, above_s + time_s);
    }
    let mut ladder_mb = vec![first_mb, largest_mb];
    ladder_mb.dedup();
    let reason = format!("the best first attempt for {num_jobs} jobs, then the largest peak");
    Part::given(Space { ladder_mb, ..single(task, largest_mb, peak_mb) }, reason)
}
