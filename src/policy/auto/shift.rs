//! Notices when a source has changed its unit in the middle of a task.

use crate::model::resource::Resource;
use crate::policy::evidence::{Evidence, WindowPart};

/// Fewer jobs than this on one side are outliers, which the quantiles deal with.
const MIN_JOBS_A_SIDE: usize = 10;

/// A run of values that are all far smaller than the ones after it.
struct SmallRun {
    num_jobs: usize,
    factor: f64,
}

/// Half of the smallest factor between two units: 60 for time, 1,000 for memory.
fn min_factor(resource: Resource) -> Option<f64> {
    match resource {
        Resource::WallTime => Some(30.0),
        Resource::Memory => Some(500.0),
        Resource::Cores | Resource::Disk | Resource::Gpus => None,
    }
}

/// If a run of successes at either end of the window is far smaller than the rest, removes it,
/// which errs on the safe side, and returns a warning.
pub fn remove_from(evidence: &mut Vec<Evidence>, resource: Resource) -> Option<String> {
    let min_factor = min_factor(resource)?;
    let is_success = |evidence: &Evidence| evidence.is_exact() && evidence.part == WindowPart::Ended;
    let values = || evidence.iter().filter(|evidence| is_success(evidence)).map(|evidence| evidence.amount);
    let (verb, first_removed, run) = match leading_small_run(values().rev(), min_factor) {
        Some(run) => ("fell", values().count() - run.num_jobs, run),
        None => ("rose", 0, leading_small_run(values(), min_factor)?),
    };
    let removed = first_removed..first_removed + run.num_jobs;
    let mut successes = 0..;
    evidence
        .retain(|evidence| !is_success(evidence) || !successes.next().is_some_and(|index| removed.contains(&index)));
    Some(format!(
        "unit shift? {} {verb} about {:.0} times at once; the {} smaller readings are left out",
        resource.entry().noun,
        run.factor,
        run.num_jobs
    ))
}

fn leading_small_run(mut values: impl Iterator<Item = f64> + Clone, min_factor: f64) -> Option<SmallRun> {
    let (mut num_jobs, mut sum, mut largest) = (0, 0.0, 0.0_f64);
    while let Some(value) = values.next() {
        if num_jobs >= MIN_JOBS_A_SIDE && value >= min_factor * largest {
            let after: Vec<f64> = values.clone().take(MIN_JOBS_A_SIDE - 1).chain([value]).collect();
            if after.len() == MIN_JOBS_A_SIDE && after.iter().all(|value| *value >= min_factor * largest) {
                let factor = (after.iter().sum::<f64>() / after.len() as f64) / (sum / num_jobs as f64);
                return Some(SmallRun { num_jobs, factor });
            }
        }
        (num_jobs, sum, largest) = (num_jobs + 1, sum + value, largest.max(value));
    }
    None
}
