//! What a task's jobs used of one resource. The plot and the sentence beside it are both made from this.

use crate::model::resource::Resource;
use crate::model::rounding::ceil_u32;
use crate::model::sample::Sample;
use crate::policy::evidence::StuckTest;
use crate::report::wording::{amount, count};

#[derive(Default)]
pub struct Measured {
    /// Rising, and as the limit counts it.
    pub succeeded: Vec<f64>,
    /// For each job that was killed or held at this limit, the amount at which it was.
    pub stopped: Vec<f64>,
    /// The same for earlier attempts, after which a job ran again.
    pub lost: Vec<f64>,
}

impl Measured {
    pub fn of(resource: Resource, jobs: &[Sample], stuck: &StuckTest) -> Self {
        let mut succeeded: Vec<f64> =
            jobs.iter().filter(|job| job.succeeded()).filter_map(|job| job.enforced(resource)).collect();
        if Resource::SPACES.contains(&resource) {
            // In whole MB and rounded up, as the policy's reasons give a peak.
            succeeded.iter_mut().for_each(|mb| *mb = ceil_u32(*mb).into());
        }
        succeeded.sort_unstable_by(f64::total_cmp);
        let stopped_at = |job: &Sample| match resource.has_killed(job) && !stuck.is_stuck(job) {
            true => job.granted(resource).or(job.used(resource)).or(job.requested(resource)),
            false => None,
        };
        Self {
            succeeded,
            lost: jobs.iter().filter_map(|job| job.lost_at(resource)).collect(),
            stopped: jobs.iter().filter_map(stopped_at).collect(),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.succeeded.is_empty() && self.stopped.is_empty()
    }

    /// How many of the successes would have had enough with `amount`.
    pub fn num_within(&self, amount: u32) -> usize {
        self.succeeded.partition_point(|used| *used <= amount.into())
    }

    pub fn sentence(&self, resource: Resource) -> Option<String> {
        let verb = if resource == Resource::Cores { "kept busy" } else { "used" };
        let most = amount(resource, *self.succeeded.last()?);
        let median = amount(resource, self.succeeded[(self.succeeded.len() - 1) / 2]);
        Some(match self.succeeded.len() {
            1 => format!("The one job that succeeded {verb} {most}."),
            num_jobs => format!(
                "Of {} that succeeded, half {verb} at most {median}, and none over {most}.",
                count(num_jobs, "job")
            ),
        })
    }
}
