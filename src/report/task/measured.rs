//! What a task's jobs used of one resource. The plot and the sentence beside it are both made from this.

use crate::model::resource::Resource;
use crate::model::sample::Sample;
use crate::policy::evidence::StuckTest;
use crate::report::wording::{amount, count};
use crate::window::Jobs;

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
    pub fn of(resource: Resource, jobs: &Jobs) -> Self {
        let entry = resource.entry();
        let mut succeeded: Vec<f64> =
            jobs.successes().filter_map(|job| (entry.enforced)(job).or((entry.used)(job))).collect();
        succeeded.sort_unstable_by(f64::total_cmp);
        let stuck = StuckTest::of(jobs);
        let stopped_at = |job: &Sample| match resource.has_killed(job) && !stuck.is_stuck(job) {
            true => (entry.granted)(job).or((entry.used)(job)).or((entry.requested)(job)),
            false => None,
        };
        Self {
            succeeded,
            lost: jobs.finished.iter().filter_map(entry.lost_at).collect(),
            stopped: jobs.finished.iter().filter_map(stopped_at).collect(),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.succeeded.is_empty() && self.stopped.is_empty()
    }

    pub fn sentence(&self, resource: Resource) -> Option<String> {
        let most = amount(resource, *self.succeeded.last()?);
        let median = amount(resource, self.succeeded[(self.succeeded.len() - 1) / 2]);
        Some(match self.succeeded.len() {
            1 => format!("The one job that succeeded used {most}."),
            num_jobs => format!(
                "Of {} that succeeded, half used at most {median}, and none over {most}.",
                count(num_jobs, "job")
            ),
        })
    }
}
