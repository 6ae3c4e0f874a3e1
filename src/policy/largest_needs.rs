//! The most that any job of a task has shown that it needs. No borrowed value may be less.

use super::evidence::{Claim, Evidence, KILL_RAISE, WindowPart};
use super::settings::PolicyConfig;
use crate::model::resource::{PerResource, Resource};
use crate::model::rounding::{Bucket, round_up, space_step_mb, wall_step_minutes};
use crate::window::Jobs;

/// Each is rounded up as advice is, so that it changes seldom. One that any advice would cover is `None`.
pub fn of(jobs: &Jobs, evidence: &PerResource<Vec<Evidence>>, config: &PolicyConfig) -> PerResource<Option<u32>> {
    PerResource::from_fn(|resource| {
        let largest = || evidence[resource].iter().map(|it| need(it, resource)).reduce(f64::max);
        let (need, step) = match resource {
            Resource::WallTime => largest().map(|minutes| (minutes, wall_step_minutes(minutes)))?,
            Resource::Cores => (most_cores_kept_busy(jobs, config.min_efficiency)?.into(), 1),
            Resource::Memory | Resource::Disk => largest().map(|mb| (mb, space_step_mb(mb, config.memory_step_mb)))?,
            // Kin lend no GPUs.
            Resource::Gpus => return None,
        };
        Some(round_up(need, step)).filter(|rounded| *rounded > step)
    })
}

fn need(evidence: &Evidence, resource: Resource) -> f64 {
    match (evidence.claim, evidence.part, resource) {
        (Claim::MoreThan, ..) => KILL_RAISE * evidence.amount,
        // An age grows with every record of the task. Its bucket changes four times as it doubles.
        (_, WindowPart::Running, Resource::WallTime) => Bucket::of(evidence.amount as u32).next.into(),
        _ => evidence.amount,
    }
}

fn most_cores_kept_busy(jobs: &Jobs, min_efficiency: f64) -> Option<u16> {
    let all = jobs.finished.iter().chain(&jobs.running);
    let with_burn = all.filter_map(|job| job.cores().zip(job.cores_burnt()));
    with_burn.filter(|(cores, burnt)| *burnt >= min_efficiency * f64::from(*cores)).map(|(cores, _)| cores).max()
}
