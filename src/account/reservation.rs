//! What jobs kept from other jobs, and how much of it they used. `report` and the status page both add this up.

use std::ops::AddAssign;

use super::{HOUR_S, MB_PER_GB, reserved_after_edit};
use crate::model::resource::Resource;
use crate::model::sample::Sample;

/// Over the ended jobs whose records give both the request and the use, in [`Reservation::unit_of`] the resource.
#[derive(Clone, Copy, Debug, Default)]
pub struct Reservation {
    pub num_jobs: usize,
    pub reserved: f64,
    pub used: f64,
    /// A job that uses more than it reserved does not make up for one that uses less.
    pub unused: f64,
}

impl Reservation {
    /// Of the job's last run.
    #[inline]
    pub fn of(job: &Sample, resource: Resource) -> Option<Self> {
        let hours = job.wall_s()? / HOUR_S;
        let scale = match resource {
            Resource::WallTime => 1.0 / 60.0,
            Resource::Cores | Resource::Gpus => hours,
            Resource::Memory => hours * job.num_nodes() / MB_PER_GB,
            Resource::Disk => hours / MB_PER_GB,
        };
        let used = scale * job.used(resource)?;
        let reserved =
            scale * reserved_after_edit(job, resource).or(job.granted(resource)).or(job.requested(resource))?;
        // A job that outgrew its memory or disk had none to spare, whatever the last sample of it showed.
        let has_outgrown = Resource::SPACES.contains(&resource) && resource.has_killed(job);
        let used = if has_outgrown { used.max(reserved) } else { used };
        Some(Self { num_jobs: job.is_last_run().into(), reserved, used, unused: (reserved - used).max(0.0) })
    }

    pub fn unit_of(resource: Resource) -> &'static str {
        match resource {
            Resource::WallTime => "hours",
            Resource::Cores => "core-hours",
            Resource::Gpus => "GPU-hours",
            Resource::Memory | Resource::Disk => "GB-hours",
        }
    }
}

impl AddAssign for Reservation {
    fn add_assign(&mut self, other: Self) {
        self.num_jobs += other.num_jobs;
        self.reserved += other.reserved;
        self.used += other.used;
        self.unused += other.unused;
    }
}
