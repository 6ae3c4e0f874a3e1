//! Notices when a source has changed its unit in the middle of a task.

use crate::model::sample::Sample;
use crate::model::values::Measure;

/// Fewer jobs than this on one side are outliers, which the quantiles deal with.
const MIN_JOBS_A_SIDE: usize = 3;

pub struct Shift {
    what: &'static str,
    measure: fn(&Sample) -> Measure,
    /// Half of the smallest factor between two units: 60 for time, 1,000 for memory.
    min_factor: f64,
}

pub const WALL_TIME: Shift = Shift { what: "wall time", measure: |sample| sample.wall_s, min_factor: 30.0 };
pub const MEMORY: Shift = Shift { what: "memory", measure: |sample| sample.used_mb, min_factor: 500.0 };

impl Shift {
    /// If a run of jobs at either end of `samples` is far smaller than the rest, removes it, which
    /// errs on the safe side, and returns a warning.
    pub fn remove_from(&self, samples: &mut Vec<&Sample>) -> Option<String> {
        let values = || samples.iter().filter_map(|sample| (self.measure)(sample).get());
        if let Some((count, factor)) = self.small_run(values().rev()) {
            samples.truncate(samples.len() - count);
            return Some(self.warning("fell", factor, count));
        }
        let (count, factor) = self.small_run(values())?;
        samples.drain(..count);
        Some(self.warning("rose", factor, count))
    }

    /// The leading run that ends in a jump which the next few values all keep to.
    fn small_run(&self, mut values: impl Iterator<Item = f64> + Clone) -> Option<(usize, f64)> {
        let (mut count, mut sum, mut largest) = (0, 0.0, 0.0_f64);
        while let Some(value) = values.next() {
            if count >= MIN_JOBS_A_SIDE && value >= self.min_factor * largest {
                let next: Vec<f64> = values.clone().take(4 * MIN_JOBS_A_SIDE).chain([value]).collect();
                if next.len() >= MIN_JOBS_A_SIDE && next.iter().all(|value| *value >= self.min_factor * largest) {
                    return Some((count, (next.iter().sum::<f64>() / next.len() as f64) / (sum / count as f64)));
                }
            }
            (count, sum, largest) = (count + 1, sum + value, largest.max(value));
        }
        None
    }

    fn warning(&self, verb: &str, factor: f64, count: usize) -> String {
        format!(
            "unit shift? {} {verb} about {factor:.0} times at once; the {count} smaller readings are left out",
            self.what
        )
    }
}
