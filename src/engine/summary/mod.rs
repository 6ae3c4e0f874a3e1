//! What a list shows of a task. It is made when the task is sized, so a reader costs the engine a copy.

mod by_day;

pub use self::by_day::SumsByDay;
use super::controls::Effects;
use crate::model::kin::KinFamily;
use crate::model::request::{Basis, Request};
use crate::model::resource::{PerResource, Resource};
use crate::model::sample::{Sample, Stage};
use crate::model::task::TaskKey;
use crate::model::update::Update;
use crate::model::values::Measure;
use crate::window::Jobs;

/// The resources whose unused part is added up.
pub const SUMMED: [Resource; 3] = [Resource::Memory, Resource::WallTime, Resource::Disk];

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Summary {
    pub sums: Sums,
    pub num_held: u32,
    pub submitted: PerResource<Measure>,
    /// A [`Request`], without what is kept for want of advice.
    pub advised: PerResource<Measure>,
    /// The memory of a first attempt, where there are several.
    pub first_attempt_mb: Measure,
    pub is_frozen: bool,
    pub is_excluded: bool,
}

/// Over a task's ended jobs.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Sums {
    pub num_ended: u32,
    pub num_killed: PerResource<u32>,
    /// When the first and the last job ended.
    pub period_s: Option<(u32, u32)>,
    unused: PerResource<f32>,
    is_measured: PerResource<bool>,
}

/// A family of kin exists only to lend advice.
pub fn is_listed(key: &TaskKey) -> bool {
    KinFamily::of(key.as_str()).is_none()
}

impl Summary {
    /// `all_jobs` is for a task that has more jobs than its window holds.
    pub fn of(jobs: &Jobs, all_jobs: Option<Sums>, update: &Update, effects: &Effects) -> Self {
        let request = Request::of(update);
        let measure = |amount: Option<u32>| Measure::from(amount.map(f64::from));
        let advised = |resource| {
            let is_advised = |basis, value| basis != Basis::Kept || Some(value) != request.submitted.amount(resource);
            request.amounts[resource].filter(|amount| is_advised(amount.basis, amount.value)).map(|amount| amount.value)
        };
        Self {
            sums: all_jobs.unwrap_or_else(|| Sums::of(&jobs.finished)),
            num_held: jobs.finished.iter().filter(|job| job.stage == Stage::Held).count() as u32,
            submitted: PerResource::from_fn(|resource| measure(request.submitted.amount(resource))),
            advised: PerResource::from_fn(|resource| measure(advised(resource))),
            first_attempt_mb: measure(request.memory_attempts_mb.first().copied()),
            is_frozen: effects.frozen.is_some(),
            is_excluded: effects.excluded.is_some(),
        }
    }
}

impl Sums {
    fn of(jobs: &[Sample]) -> Self {
        let mut sums = Self::default();
        jobs.iter().filter(|job| job.stage > Stage::Held).for_each(|job| sums.add(job));
        sums
    }

    /// What successful jobs asked for and did not use: GB-hours, or hours of wall time. `None` if
    /// no record gives both.
    pub fn unused(&self, resource: Resource) -> Option<f32> {
        self.is_measured[resource].then_some(self.unused[resource])
    }

    fn add(&mut self, job: &Sample) {
        self.num_ended += 1;
        self.cover(job.end_s, job.end_s);
        for resource in SUMMED {
            self.num_killed[resource] += u32::from(resource.has_killed(job));
            if let Some(unused) = unused_by(job, resource) {
                self.unused[resource] += unused as f32;
                self.is_measured[resource] = true;
            }
        }
    }

    fn merge(&mut self, other: &Self) {
        self.num_ended += other.num_ended;
        other.period_s.inspect(|(first_s, last_s)| self.cover(*first_s, *last_s));
        for resource in SUMMED {
            self.num_killed[resource] += other.num_killed[resource];
            self.unused[resource] += other.unused[resource];
            self.is_measured[resource] |= other.is_measured[resource];
        }
    }

    fn cover(&mut self, first_s: u32, last_s: u32) {
        let (own_first_s, own_last_s) = self.period_s.unwrap_or((first_s, last_s));
        self.period_s = Some((own_first_s.min(first_s), own_last_s.max(last_s)));
    }
}

#[inline]
fn unused_by(job: &Sample, resource: Resource) -> Option<f64> {
    let (entry, wall_s) = (resource.entry(), job.wall_s.get().filter(|_| job.succeeded())?);
    let unused = ((entry.requested)(job)? - (entry.used)(job)?).max(0.0);
    Some(if resource == Resource::WallTime { unused / 60.0 } else { unused / 1024.0 * wall_s / 3600.0 })
}
