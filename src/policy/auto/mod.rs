//! The default policy. `docs/method.md` explains it.

mod cores;
mod ladder;
mod memory;
mod scaling;
mod shift;
mod survival;
mod wall;

use self::scaling::Scaling;
use super::steps::quantile_of;
use super::{Advice, Task, Trail};
use crate::model::sample::{Outcome, Sample};
use crate::model::words::counted;

/// A job is settled once a sibling this many times slower than the p99 would have finished too.
const SETTLING_FACTOR: f64 = 1.5;
/// A job that keeps less than this share of one core busy is waiting for something.
const STUCK_BELOW_CORES: f64 = 0.05;

pub fn advise(task: &Task, trail: &mut Trail) -> Advice {
    let mut warnings = Vec::new();
    let mut timed: Vec<&Sample> = task.jobs.successes().filter(|sample| sample.wall_s.get().is_some()).collect();
    let mut with_peaks: Vec<&Sample> = task.jobs.successes().filter(|sample| sample.used_mb.get().is_some()).collect();
    let wall_shift = shift::WALL_TIME.remove_from(&mut timed);
    let memory_shift = shift::MEMORY.remove_from(&mut with_peaks);

    let horizon_s =
        SETTLING_FACTOR * quantile_of(timed.iter().filter_map(|sample| sample.wall_s.get()), 990).unwrap_or(0.0);
    let settled = Settled { started_by_s: f64::from(task.jobs.clock_s) - horizon_s, horizon_s };
    let scaling = Scaling::fit(task, &timed, trail);
    let (mut wall_time, tail_minutes) = wall::advise(task, &timed, settled, &scaling, trail);
    let mut memory = memory::advise(task, &with_peaks, settled, trail);
    let cores = cores::advise(task, &scaling, tail_minutes, trail);

    let num_stuck = task.jobs.finished.iter().filter(|sample| is_stuck(sample)).count();
    let stuck = (num_stuck > 0)
        .then(|| format!("left out: {}, killed at the time limit while using no CPU", counted(num_stuck, "stuck job")));
    for (warning, is_of_memory) in [(stuck, false), (wall_shift, false), (memory_shift, true)] {
        if let Some(warning) = warning {
            let reason = if is_of_memory { &mut memory.reason } else { &mut wall_time.reason };
            reason.extend(["; ", &warning]);
            warnings.push(warning);
        }
    }
    Advice { wall_time, cores, memory, warnings }
}

/// Killed for time without having worked: more time would not have helped it.
pub fn is_stuck(sample: &Sample) -> bool {
    sample.outcome == Outcome::TimeKilled && sample.cores_burnt().is_some_and(|cores| cores < STUCK_BELOW_CORES)
}

/// The first jobs to finish are the short ones, so only jobs that started long enough ago are a
/// fair sample of their siblings.
#[derive(Clone, Copy)]
struct Settled {
    started_by_s: f64,
    horizon_s: f64,
}

impl Settled {
    fn contains(&self, sample: &Sample) -> bool {
        f64::from(sample.start_s) <= self.started_by_s
    }
}
