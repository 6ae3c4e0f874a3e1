//! What advice did to each task, and which jobs could not be scored.

use std::collections::BTreeMap;

use super::score::Tally;
use super::{Decided, tally};
use crate::model::resource::{PerResource, Resource};
use crate::model::sample::{Sample, Stage};
use crate::model::task::TaskKey;
use crate::plan::Note;

/// A task, or all of them, as requested and as advised.
pub struct Effect {
    pub num_jobs: usize,
    pub before: Tally,
    pub after: Tally,
}

/// Every job of the history, by whether it can be scored.
#[derive(Default)]
pub struct Census {
    pub num_jobs: usize,
    /// When the first and the last job ended.
    pub period_s: Option<(u32, u32)>,
    pub num_killed: PerResource<usize>,
    /// Failed for another reason, or still held.
    pub num_failed: usize,
    /// Successes without a wall time.
    pub num_untimed: usize,
    /// Of the timed successes.
    pub num_without_request: PerResource<usize>,
    pub num_without_use: PerResource<usize>,
}

pub fn by_task(as_requested: &[Decided], as_advised: &[Decided]) -> Vec<(TaskKey, Effect)> {
    let effect = |(before, after): (&Decided, &Decided)| {
        (after.key.clone(), Effect { num_jobs: after.num_jobs(), before: tally([before]), after: tally([after]) })
    };
    as_requested.iter().zip(as_advised).map(effect).collect()
}

/// How many jobs kept their memory for each of the safety rules.
pub fn left_alone(as_advised: &[Decided]) -> BTreeMap<Note, usize> {
    let mut counts = BTreeMap::new();
    for note in as_advised.iter().flat_map(|task| &task.decisions).filter_map(|decision| decision.memory_note) {
        *counts.entry(note).or_default() += 1;
    }
    counts
}

impl Effect {
    pub fn of_all(as_requested: &[Decided], as_advised: &[Decided]) -> Self {
        let num_jobs = as_advised.iter().map(|task| task.num_jobs()).sum();
        Self { num_jobs, before: tally(as_requested), after: tally(as_advised) }
    }

    /// Negative for a loss.
    pub fn saved_gb_hours(&self) -> f64 {
        self.before.wasted_gb_hours() - self.after.wasted_gb_hours()
    }
}

impl Census {
    pub fn of(tasks: &[Decided]) -> Self {
        let mut census = Self::default();
        tasks.iter().flat_map(Decided::jobs).for_each(|(job, _)| census.add(&job));
        census
    }

    pub fn num_timed_successes(&self) -> usize {
        let num_killed: usize = [Resource::WallTime, Resource::Memory, Resource::Disk]
            .map(|resource| self.num_killed[resource])
            .iter()
            .sum();
        self.num_jobs - num_killed - self.num_failed - self.num_untimed
    }

    fn add(&mut self, job: &Sample) {
        self.num_jobs += 1;
        let (first_s, last_s) = self.period_s.unwrap_or((job.end_s, job.end_s));
        self.period_s = Some((first_s.min(job.end_s), last_s.max(job.end_s)));
        let resources = [Resource::WallTime, Resource::Memory, Resource::Disk];
        if let Some(resource) = resources.into_iter().find(|resource| resource.has_killed(job)) {
            self.num_killed[resource] += 1;
        } else if !job.succeeded() || job.stage == Stage::Held {
            self.num_failed += 1;
        } else if job.wall_s().is_none() {
            self.num_untimed += 1;
        } else {
            for resource in resources {
                self.num_without_request[resource] += usize::from(job.requested(resource).is_none());
                self.num_without_use[resource] += usize::from(job.used(resource).is_none());
            }
        }
    }
}
