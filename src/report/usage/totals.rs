//! Sums over jobs.

use std::cmp::Ordering;

use strum::IntoEnumIterator;

use crate::model::resource::{PerResource, Resource};
use crate::model::sample::{Outcome, Sample};

const MB_PER_GB: f64 = 1024.0;

#[derive(Clone, Copy, Debug, Default)]
pub struct Totals {
    /// Those that have ended.
    pub num_jobs: usize,
    pub num_failed: usize,
    pub num_killed: PerResource<usize>,
    /// Still in the queue, and not in `num_jobs`.
    pub num_held: usize,
    /// Ended jobs that were stopped at a limit on the way, and ran again.
    pub num_retried: usize,
    /// A job whose record gives no cores counts as one.
    pub core_hours: f64,
    pub resources: PerResource<Reservation>,
    /// When the first and the last job ended.
    pub period_s: Option<(u32, u32)>,
}

/// Over the jobs whose records give both the request and the use. Memory and disk are in GB-hours,
/// cores in core-hours, and wall time in hours.
#[derive(Clone, Copy, Debug, Default)]
pub struct Reservation {
    pub num_jobs: usize,
    pub reserved: f64,
    pub used: f64,
    /// A job that uses more than it reserved does not make up for one that uses less.
    pub unused: f64,
}

impl Totals {
    pub fn of_ended(job: &Sample) -> Self {
        let hours = job.wall_s.get().map(|wall_s| wall_s / 3600.0);
        let mut totals = Self {
            num_jobs: 1,
            num_retried: usize::from(job.num_lost_attempts > 0),
            core_hours: hours.unwrap_or(0.0) * f64::from(job.cores.get().unwrap_or(1)),
            resources: PerResource::from_fn(|resource| Reservation::of(job, resource).unwrap_or_default()),
            period_s: Some((job.end_s, job.end_s)),
            ..Self::default()
        };
        totals.count_of(job.outcome).into_iter().for_each(|count| *count += 1);
        totals
    }

    pub fn count_of(&mut self, outcome: Outcome) -> Option<&mut usize> {
        match Resource::iter().find(|resource| resource.entry().kill == Some(outcome)) {
            Some(resource) => Some(&mut self.num_killed[resource]),
            None => (outcome == Outcome::Failed).then_some(&mut self.num_failed),
        }
    }

    pub fn sum<'t>(parts: impl Iterator<Item = &'t Self>) -> Self {
        let mut sum = Self::default();
        parts.for_each(|part| sum.merge(part));
        sum
    }

    pub fn merge(&mut self, other: &Self) {
        self.num_jobs += other.num_jobs;
        self.num_failed += other.num_failed;
        self.num_held += other.num_held;
        self.num_retried += other.num_retried;
        self.core_hours += other.core_hours;
        for resource in Resource::iter() {
            self.num_killed[resource] += other.num_killed[resource];
            let (own, other) = (&mut self.resources[resource], other.resources[resource]);
            own.num_jobs += other.num_jobs;
            own.reserved += other.reserved;
            own.used += other.used;
            own.unused += other.unused;
        }
        let periods = self.period_s.into_iter().chain(other.period_s);
        self.period_s = periods.reduce(|(first_s, last_s), (other_first_s, other_last_s)| {
            (first_s.min(other_first_s), last_s.max(other_last_s))
        });
    }

    pub fn num_all_killed(&self) -> usize {
        Resource::iter().map(|resource| self.num_killed[resource]).sum()
    }

    pub fn num_stopped(&self) -> usize {
        self.num_all_killed() + self.num_held + self.num_retried
    }

    /// `None` if no job's record gives both the request and the use.
    pub fn measured(&self, resource: Resource) -> Option<Reservation> {
        Some(self.resources[resource]).filter(|reservation| reservation.num_jobs > 0)
    }

    /// The resource that rows are ranked by.
    pub fn main_resource(&self) -> Option<Resource> {
        Self::RANKED_BY.into_iter().find(|resource| self.measured(*resource).is_some())
    }

    const RANKED_BY: [Resource; 4] = [Resource::Memory, Resource::Cores, Resource::WallTime, Resource::Disk];

    pub fn worse_first(&self, other: &Self) -> Ordering {
        let by_unused = Self::RANKED_BY
            .map(|resource| other.resources[resource].unused.total_cmp(&self.resources[resource].unused));
        by_unused.into_iter().fold(Ordering::Equal, Ordering::then).then(other.core_hours.total_cmp(&self.core_hours))
    }
}

impl Reservation {
    fn of(job: &Sample, resource: Resource) -> Option<Self> {
        let (entry, hours) = (resource.entry(), job.wall_s.get()? / 3600.0);
        let scale = match resource {
            Resource::WallTime => 1.0 / 60.0,
            Resource::Cores => hours,
            Resource::Memory | Resource::Disk => hours / MB_PER_GB,
        };
        let (reserved, used) = (scale * (entry.granted)(job).or((entry.requested)(job))?, scale * (entry.used)(job)?);
        Some(Self { num_jobs: 1, reserved, used, unused: (reserved - used).max(0.0) })
    }
}

/// The unit of a [`Reservation`].
pub fn unit_of(resource: Resource) -> &'static str {
    match resource {
        Resource::WallTime => "hours",
        Resource::Cores => "core-hours",
        Resource::Memory | Resource::Disk => "GB-hours",
    }
}
