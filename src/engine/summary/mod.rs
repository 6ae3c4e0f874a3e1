//! What a list shows of a task. It is made when the task is sized, so a reader costs the engine a copy.

mod by_day;

use strum::IntoEnumIterator;

pub use self::by_day::SumsByDay;
use super::controls::Effects;
use crate::account::{self, Account, Reservation, Stops};
use crate::model::kin::KinFamily;
use crate::model::resource::{PerResource, Resource};
use crate::model::sample::{Mark, Sample, Stage};
use crate::model::task::TaskKey;
use crate::model::update::Update;
use crate::model::values::Measure;
use crate::plan::Rules;
use crate::plan::recommendation::{Basis, Recommendation};
use crate::window::Jobs;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Summary {
    pub sums: Sums,
    pub submitted: PerResource<Measure>,
    /// A [`Recommendation`], without what is kept for want of advice.
    pub advised: PerResource<Measure>,
    /// The memory of a first attempt, where there are several.
    pub first_attempt_mb: Measure,
    /// Whether jobs with another request or input have other advice.
    pub has_segments: bool,
    pub is_frozen: bool,
    pub is_excluded: bool,
}

/// Over a task's jobs that have ended or are held.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Sums {
    pub num_ended: u32,
    /// Those that were reserved, whether or not their use was measured.
    pub gpu_hours: f32,
    pub stops: Stops,
    pub account: Account,
    /// When the first and the last job ended.
    pub period_s: Option<(u32, u32)>,
    unused: PerResource<f64>,
    is_measured: PerResource<bool>,
}

/// A family of kin exists only to lend advice.
pub fn is_listed(key: &TaskKey) -> bool {
    KinFamily::of(key.as_str()).is_none()
}

/// Whether the task's newest job would have been killed at its time.
pub fn time_kills(jobs: &Jobs) -> bool {
    jobs.finished.last().is_some_and(|job| job.has(Mark::WallIsLimit))
}

impl Summary {
    /// `all_jobs` is for a task that has more jobs than its window holds.
    pub fn of(jobs: &Jobs, all_jobs: Option<Sums>, update: &Update, effects: &Effects, rules: &Rules) -> Self {
        let request = Recommendation::of_own_jobs(update, time_kills(jobs), rules);
        let measure = |amount: Option<u32>| Measure::from(amount.map(f64::from));
        let advised = |resource| {
            let is_advised = |basis, value| basis != Basis::Kept || Some(value) != request.submitted.amount(resource);
            request.amounts[resource].filter(|amount| is_advised(amount.basis, amount.value)).map(|amount| amount.value)
        };
        Self {
            sums: Sums::of(jobs, all_jobs),
            submitted: PerResource::from_fn(|resource| measure(request.submitted.amount(resource))),
            advised: PerResource::from_fn(|resource| measure(advised(resource))),
            first_attempt_mb: measure(request.memory_attempts_mb.first().copied()),
            has_segments: !update.segments.is_empty(),
            is_frozen: effects.frozen.is_some(),
            is_excluded: effects.excluded.is_some(),
        }
    }
}

impl Sums {
    /// `all_jobs` is for a task that has more jobs than its window holds. Held jobs are never in it.
    pub fn of(jobs: &Jobs, all_jobs: Option<Self>) -> Self {
        let mut sums = all_jobs.unwrap_or_default();
        for job in &jobs.finished {
            if job.stage == Stage::Held {
                sums.add_stops_and_edits(job);
            } else if all_jobs.is_none() {
                sums.add(job);
            }
        }
        sums
    }

    /// As in a [`Reservation`]. `None` if no record gives both the request and the use.
    pub fn unused(&self, resource: Resource) -> Option<f64> {
        self.is_measured[resource].then_some(self.unused[resource])
    }

    /// Those that have ended or are held.
    pub fn num_jobs(&self) -> usize {
        self.num_ended as usize + self.stops.num_held()
    }

    fn add(&mut self, job: &Sample) {
        self.num_ended += u32::from(job.is_last_run());
        self.add_stops_and_edits(job);
        self.cover(job.end_s, job.end_s);
        self.gpu_hours += job.gpu_hours().unwrap_or(0.0) as f32;
        for resource in Resource::iter() {
            if let Some(reservation) = Reservation::of(job, resource) {
                self.unused[resource] += reservation.unused;
                self.is_measured[resource] = true;
            }
        }
    }

    /// The conditions only save time: most jobs have neither.
    fn add_stops_and_edits(&mut self, job: &Sample) {
        if !job.succeeded() || job.num_lost_attempts > 0 {
            self.stops += Stops::of(job);
        }
        if account::is_edited(job) {
            self.account += Account::of(job);
        }
    }

    fn merge(&mut self, other: &Self) {
        self.num_ended += other.num_ended;
        self.gpu_hours += other.gpu_hours;
        self.stops += other.stops;
        self.account += other.account;
        other.period_s.inspect(|(first_s, last_s)| self.cover(*first_s, *last_s));
        for resource in Resource::iter() {
            self.unused[resource] += other.unused[resource];
            self.is_measured[resource] |= other.is_measured[resource];
        }
    }

    fn cover(&mut self, first_s: u32, last_s: u32) {
        let (own_first_s, own_last_s) = self.period_s.unwrap_or((first_s, last_s));
        self.period_s = Some((own_first_s.min(first_s), own_last_s.max(last_s)));
    }
}
