//! Sums over jobs.

use std::cmp::Ordering;

use strum::IntoEnumIterator;

use crate::account::{Account, Reservation, Stops};
use crate::model::resource::{PerResource, Resource};
use crate::model::sample::{Outcome, Sample};

/// Jobs waste a resource if they leave this share of what they reserve unused.
const WASTEFUL_SHARE: f64 = 0.25;
/// A part with this share of what the whole leaves unused is worth naming.
const NOTABLE_SHARE: f64 = 0.1;

#[derive(Clone, Copy, Debug, Default)]
pub struct Totals {
    /// Those that have ended.
    pub num_jobs: usize,
    pub num_failed: usize,
    /// The jobs that are held are still in the queue, and not in `num_jobs`.
    pub stops: Stops,
    /// A job whose record gives no cores counts as one.
    pub core_hours: f64,
    /// Those that were reserved, whether or not their use was measured.
    pub gpu_hours: f64,
    pub resources: PerResource<Reservation>,
    pub account: Account,
    /// When the first and the last job ended.
    pub period_s: Option<(u32, u32)>,
}

impl Totals {
    pub fn of_ended(job: &Sample) -> Self {
        let hours = job.wall_s().map(|wall_s| wall_s / 3600.0);
        Self {
            num_jobs: job.is_last_run().into(),
            num_failed: usize::from(job.outcome == Outcome::Failed && job.is_last_run()),
            stops: Stops::of(job),
            core_hours: hours.unwrap_or(0.0) * f64::from(job.cores().unwrap_or(1)),
            gpu_hours: job.gpu_hours().unwrap_or(0.0),
            resources: PerResource::from_fn(|resource| Reservation::of(job, resource).unwrap_or_default()),
            account: Account::of(job),
            period_s: Some((job.end_s, job.end_s)),
        }
    }

    pub fn of_held(job: &Sample) -> Self {
        Self {
            stops: Stops::of(job),
            account: Account::of(job),
            period_s: Some((job.end_s, job.end_s)),
            ..Self::default()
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
        self.stops += other.stops;
        self.core_hours += other.core_hours;
        self.gpu_hours += other.gpu_hours;
        self.account += other.account;
        for resource in Resource::iter() {
            self.resources[resource] += other.resources[resource];
        }
        let periods = self.period_s.into_iter().chain(other.period_s);
        self.period_s = periods.reduce(|(first_s, last_s), (other_first_s, other_last_s)| {
            (first_s.min(other_first_s), last_s.max(other_last_s))
        });
    }

    /// `None` if no job's record gives both the request and the use.
    pub fn measured(&self, resource: Resource) -> Option<Reservation> {
        Some(self.resources[resource]).filter(|reservation| reservation.num_jobs > 0 || reservation.reserved > 0.0)
    }

    /// The resource that rows are ranked by.
    pub fn main_resource(&self) -> Option<Resource> {
        Self::RANKED_BY.into_iter().find(|resource| self.measured(*resource).is_some())
    }

    const RANKED_BY: [Resource; 5] =
        [Resource::Gpus, Resource::Memory, Resource::Cores, Resource::WallTime, Resource::Disk];

    pub fn worse_first(&self, other: &Self) -> Ordering {
        let by_unused = Self::RANKED_BY
            .map(|resource| other.resources[resource].unused.total_cmp(&self.resources[resource].unused));
        // Where the use of GPUs is not measured, those who hold most come first.
        let [by_idle_gpus, by_others @ ..] = by_unused;
        let by_gpus = by_idle_gpus.then(other.gpu_hours.total_cmp(&self.gpu_hours));
        by_others.into_iter().fold(by_gpus, Ordering::then).then(other.core_hours.total_cmp(&self.core_hours))
    }

    /// The resources that these jobs waste, in the order of the ranking. Unused time costs no CPU, so it counts only
    /// where nothing better is measured.
    pub fn wasted(&self) -> impl Iterator<Item = Resource> {
        Self::RANKED_BY.into_iter().filter(|resource| {
            let sums = self.resources[*resource];
            let counts = *resource != Resource::WallTime || self.main_resource() == Some(*resource);
            counts && sums.unused > 0.0 && sums.unused >= WASTEFUL_SHARE * sums.reserved
        })
    }

    pub fn is_notable_part(&self, whole: &Self, resource: Resource) -> bool {
        self.resources[resource].unused >= NOTABLE_SHARE * whole.resources[resource].unused
    }

    /// Of the `parts` of these totals, which are in the order of [`Totals::worse_first`], the indices of those that a
    /// reader must see: the first `num_first`, then up to `num_others` that lose most jobs, and as many that waste
    /// most of each resource. So idle cores are not hidden behind unused memory.
    pub fn leaders(&self, parts: &[&Self], num_first: usize, num_others: usize) -> Vec<usize> {
        let mut leaders: Vec<usize> = (0..parts.len().min(num_first)).collect();
        let mut add_most = |amount_of: &dyn Fn(&Self) -> f64| {
            let mut indices: Vec<usize> = (0..parts.len()).filter(|index| amount_of(parts[*index]) > 0.0).collect();
            indices.sort_by(|a, b| amount_of(parts[*b]).total_cmp(&amount_of(parts[*a])));
            indices.truncate(num_others);
            indices.retain(|index| !leaders.contains(index));
            leaders.extend(indices);
        };
        add_most(&|part| part.stops.num_all() as f64);
        for resource in Self::RANKED_BY {
            let is_notable =
                |part: &Self| part.is_notable_part(self, resource) && part.wasted().any(|it| it == resource);
            add_most(&|part| if is_notable(part) { part.resources[resource].unused } else { 0.0 });
        }
        leaders
    }
}
