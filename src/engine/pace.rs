//! How soon a changed task is sized again.
//!
//! Sizing costs time in proportion to a window, and one more ordinary job hardly moves a large
//! one. While such jobs keep coming, the task sits out a few passes. A job that the published
//! advice did not cover never waits.

use crate::model::resource::Resource;
use crate::model::sample::{Mark, Outcome, Sample};
use crate::model::sizes::Sizes;

const MIN_SAMPLES_TO_WAIT: usize = 100;
const MAX_PASSES_SAT_OUT: u8 = 9;

#[derive(Clone, Copy, Debug, Default)]
pub struct Pace {
    is_urgent: bool,
    is_busy: bool,
    num_passes_sat_out: u8,
}

impl Pace {
    pub fn hurry(&mut self) {
        self.is_urgent = true;
    }

    pub fn saw(&mut self, job: &Sample, num_samples: usize, published: Option<&Sizes>) {
        self.is_busy = true;
        self.is_urgent |= num_samples < MIN_SAMPLES_TO_WAIT || !published.is_some_and(|sizes| covers(sizes, job));
    }

    /// Called once a pass.
    pub fn sits_out(&mut self) -> bool {
        let sits_out = self.is_busy && !self.is_urgent && self.num_passes_sat_out < MAX_PASSES_SAT_OUT;
        *self = Self { num_passes_sat_out: if sits_out { self.num_passes_sat_out + 1 } else { 0 }, ..Self::default() };
        sits_out
    }
}

fn covers(sizes: &Sizes, job: &Sample) -> bool {
    let wall_s = sizes.wall_time.map(|wall| f64::from(wall.estimated_minutes) * 60.0);
    let memory_mb = sizes.memory.as_ref().and_then(|memory| memory.request_mb.or(memory.ladder_mb.first().copied()));
    let fits = |used: Option<f64>, advised: Option<f64>| advised.is_none() || used <= advised;
    !matches!(job.outcome, Outcome::TimeKilled | Outcome::MemoryKilled | Outcome::DiskKilled)
        && job.num_lost_attempts == 0
        && job.num_lost_tuned_starts == 0
        && !(job.outcome == Outcome::Failed && job.has(Mark::LastRunTuned))
        && !job.overran_advice()
        && fits(job.wall_s(), wall_s)
        && fits(job.enforced(Resource::Memory), memory_mb.map(f64::from))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::sizes::WallTime;
    use crate::model::values::Measure;

    /// The passes sat out by a task that gets `job` before each of the first `num_busy` ones.
    fn passes_sat_out(job: Sample, num_samples: usize, num_busy: usize) -> usize {
        let wall_time = Some(WallTime { estimated_minutes: 10, at_cores: None, cpu_work_hs06_s: None });
        let mut pace = Pace::default();
        let sits_out = |pass: &usize| {
            if *pass < num_busy {
                pace.saw(&job, num_samples, Some(&Sizes { wall_time, ..Sizes::default() }));
            }
            pace.sits_out()
        };
        (0..).take_while(sits_out).count()
    }

    #[test]
    fn only_ordinary_jobs_of_a_large_busy_task_wait_and_not_for_long() {
        let lasting = |wall_s| {
            let mut job = Sample::default();
            job.amounts.time.used_s = Measure::new(wall_s);
            job
        };
        assert_eq!(passes_sat_out(lasting(600.0), 5000, 100), 9);
        assert_eq!(passes_sat_out(lasting(600.0), 5000, 1), 1);
        assert_eq!(passes_sat_out(lasting(600.0), 50, 100), 0);
        assert_eq!(passes_sat_out(lasting(601.0), 5000, 100), 0);
        assert_eq!(passes_sat_out(Sample { outcome: Outcome::MemoryKilled, ..lasting(1.0) }, 5000, 100), 0);
    }
}
