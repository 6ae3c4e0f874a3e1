//! CRAB's time tuner, as its wiki described it in 2018.

use crate::model::rounding::ceil_u32;
use crate::model::sample::Mark;
use crate::model::sizes::WallTime;
use crate::policy::steps::quantile;
use crate::policy::{Abstention, Part, Task};

const MIN_JOBS: usize = 20;

pub fn wall_time(task: &Task) -> Part<WallTime> {
    if task.jobs.finished.last().is_some_and(|sample| sample.has(Mark::AutoSplit)) {
        return Part::withheld(Abstention::AutomaticSplitting, "CRAB's automatic splitting sets its own times");
    }
    let mut walls_s: Vec<f64> = task.jobs.successes().filter_map(|sample| sample.wall_s()).collect();
    let (num_jobs, needed) = (walls_s.len(), task.config.needs(MIN_JOBS));
    let Some(p95_s) = quantile(&mut walls_s, 950).filter(|_| num_jobs >= needed) else {
        return Part::too_few(num_jobs, needed, "successes with a wall time");
    };
    let minutes = ceil_u32(p95_s / 60.0).min(task.requested.wall_minutes.unwrap_or(u32::MAX));
    Part::given(task.wall_time(minutes), format!("p95 of {num_jobs} successes, at most the request"))
}
