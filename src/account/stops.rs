//! Jobs that were killed, held or run again, at whoever's limit. Every page counts them with this.

use std::ops::AddAssign;

use strum::IntoEnumIterator;

use crate::model::resource::{PerResource, Resource};
use crate::model::sample::{Outcome, Sample, Stage};

/// Counts of jobs. A job is in at most one of the first three.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Stops {
    /// Jobs that have left the queue, by the limit that stopped their last run.
    pub killed: PerResource<u32>,
    /// Jobs that are on hold at a limit.
    pub held_at_limit: PerResource<u32>,
    pub held_otherwise: u32,
    /// Ended jobs that were stopped at a limit on the way, and ran again.
    pub retried: u32,
}

impl Stops {
    pub fn of(job: &Sample) -> Self {
        let is_retried = job.stage > Stage::Held && job.num_lost_attempts > 0;
        Self { retried: is_retried.into(), ..Self::of_last_run(job.stage, job.outcome) }
    }

    pub fn of_last_run(stage: Stage, outcome: Outcome) -> Self {
        let mut stops = Self::default();
        match (stage, Resource::iter().find(|resource| resource.entry().kill == Some(outcome))) {
            (Stage::Held, Some(resource)) => stops.held_at_limit[resource] = 1,
            (Stage::Held, None) => stops.held_otherwise = 1,
            (_, Some(resource)) => stops.killed[resource] = 1,
            (_, None) => {}
        }
        stops
    }

    pub fn sum<'j>(jobs: impl IntoIterator<Item = &'j Sample>) -> Self {
        let mut sum = Self::default();
        jobs.into_iter().for_each(|job| sum += Self::of(job));
        sum
    }

    pub fn num_held(&self) -> usize {
        total(&self.held_at_limit) + self.held_otherwise as usize
    }

    pub fn num_killed_or_held(&self) -> usize {
        total(&self.killed) + self.num_held()
    }

    /// What lists are ranked by. A job that ran again and was then killed counts twice.
    pub fn num_all(&self) -> usize {
        self.num_killed_or_held() + self.retried as usize
    }

    /// For a job that was added, and whose record a later one replaces.
    pub fn take_back(&mut self, other: &Self) {
        self.combine(other, u32::saturating_sub);
    }

    fn combine(&mut self, other: &Self, counts: impl Fn(u32, u32) -> u32) {
        for resource in Resource::iter() {
            self.killed[resource] = counts(self.killed[resource], other.killed[resource]);
            self.held_at_limit[resource] = counts(self.held_at_limit[resource], other.held_at_limit[resource]);
        }
        self.held_otherwise = counts(self.held_otherwise, other.held_otherwise);
        self.retried = counts(self.retried, other.retried);
    }
}

impl AddAssign for Stops {
    fn add_assign(&mut self, other: Self) {
        self.combine(&other, u32::saturating_add);
    }
}

fn total(counts: &PerResource<u32>) -> usize {
    Resource::iter().map(|resource| counts[resource] as usize).sum()
}

/// Whether a job that was killed for `resource` shows that a request of `amount` is too small. It does not if the job
/// asked for something else, or if its run was so much shorter or longer that another time limit must have ended it.
pub fn is_kill_at(job: &Sample, resource: Resource, amount: f64) -> bool {
    /// Requests that differ by less than this share are the same one.
    const SAME_REQUEST: f64 = 0.1;
    /// A job may be signalled a little before its limit, and limits are checked only now and then.
    const EARLY_SHARE: f64 = 0.8;
    const EARLY_MINUTES: f64 = 2.0;
    const LATE_SHARE: f64 = 1.5;
    const LATE_MINUTES: f64 = 15.0;

    // A request for disk often follows the input, and then no two are the same.
    let is_same_request = resource == Resource::Disk
        || job.requested(resource).is_none_or(|own| (own - amount).abs() <= (SAME_REQUEST * amount).max(1.0));
    let near_limit = EARLY_SHARE * amount - EARLY_MINUTES..=LATE_SHARE * amount + LATE_MINUTES;
    let has_met_it = resource != Resource::WallTime || job.used(resource).is_none_or(|run| near_limit.contains(&run));
    is_same_request && has_met_it
}
