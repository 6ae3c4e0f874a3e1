//! How much more memory a job needs for each further core.

use crate::model::resource::Resource;
use crate::model::rounding::ceil_u32;
use crate::policy::evidence::{Claim, Evidence, KILL_RAISE};
use crate::policy::steps::{mean, medians_by_cores, static_slope_mb};
use crate::policy::{Task, Trail};

/// A core count with fewer jobs than this has no say in the slope.
const MIN_JOBS_A_COUNT: usize = 5;

#[derive(Clone, Copy)]
pub struct Slope {
    pub per_core_mb: u32,
    /// If not, it is a rule of thumb.
    pub is_measured: bool,
}

impl Slope {
    pub fn fit(task: &Task, peaks: &[&Evidence], trail: &mut Trail) -> Option<Self> {
        let slope = match measured_mb(task, peaks) {
            Some(per_core_mb) => Self { per_core_mb, is_measured: true },
            None => {
                let largest_mb = || peaks.iter().map(|peak| peak.amount).reduce(f64::max).map(ceil_u32);
                let memory_mb = task.requested.memory_mb.or_else(largest_mb)?;
                Self { per_core_mb: static_slope_mb(memory_mb, task.at_cores?), is_measured: false }
            }
        };
        let how = if slope.is_measured { "measured across core counts" } else { "by Unified's formula" };
        trail.note(Resource::Memory, format_args!("{} MB a core, {how}", slope.per_core_mb));
        Some(slope)
    }

    /// What the job would have needed on the task's cores. A rule of thumb takes no memory away, and adds it only
    /// up to the request: it may keep that from being lowered, and only a measured need may raise it.
    #[inline]
    pub fn restate<'j>(&self, evidence: Evidence<'j>, task: &Task) -> Evidence<'j> {
        let (Some(at), Some(own)) = (task.at_cores, evidence.job.cores()) else { return evidence };
        let restated_mb = evidence.amount + f64::from(self.per_core_mb) * (f64::from(at) - f64::from(own));
        if self.is_measured {
            return Evidence { amount: restated_mb.max(1.0), ..evidence };
        }
        // A kill is raised by a step later on.
        let step = if evidence.claim == Claim::MoreThan { KILL_RAISE } else { 1.0 };
        let most_mb = task.requested.memory_mb.map_or(f64::MAX, |requested_mb| f64::from(requested_mb) / step);
        Evidence { amount: restated_mb.min(most_mb).max(evidence.amount), ..evidence }
    }
}

/// The least-squares slope of the median peak against cores.
fn measured_mb(task: &Task, peaks: &[&Evidence]) -> Option<u32> {
    let first_cores = peaks.first()?.job.cores();
    if peaks.iter().all(|peak| peak.job.cores() == first_cores) {
        return None;
    }
    let values = peaks.iter().filter_map(|peak| Some((peak.job.cores()?, peak.amount)));
    let medians = medians_by_cores(values, task.config.needs(MIN_JOBS_A_COUNT));
    if medians.len() < 2 {
        return None;
    }
    let mean_cores = mean(medians.iter().map(|median| median.cores.into()))?;
    let (mut covariance, mut variance) = (0.0, 0.0);
    for median in &medians {
        let deviation = f64::from(median.cores) - mean_cores;
        covariance += deviation * median.value;
        variance += deviation * deviation;
    }
    let step_mb = task.config.memory_step_mb;
    Some(((covariance / variance / f64::from(step_mb)).round() as u32).saturating_mul(step_mb))
}
