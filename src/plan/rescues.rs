//! The jobs that had to be rescued, and the amounts that they have shown to be too small.
//!
//! Advice rises only when the records of those jobs have gone round, which may take long or, with
//! Kafka down, for ever. Until then the agent must not feed the rest of the task to the same limit.

use std::collections::BTreeMap;

use crate::model::resource::{PerResource, Resource};
use crate::model::task::TaskKey;

/// Bounds on what is remembered.
const MAX_A_TASK: usize = 256;
const MAX_AGE_S: i64 = 7 * 86_400;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Rescue {
    /// Tells the jobs of one scheduler apart.
    pub job: u64,
    pub resource: Resource,
    /// The job needed more than this, in the resource's unit.
    pub too_small: u32,
    pub at_s: i64,
}

#[derive(Clone, Debug, Default)]
pub struct Rescues(BTreeMap<TaskKey, Vec<Rescue>>);

impl Rescues {
    /// A job counts once, however often it is seen.
    pub fn add(&mut self, task: &TaskKey, rescue: Rescue) {
        let rescues = self.0.entry(task.clone()).or_default();
        if rescues.iter().any(|known| known.job == rescue.job) {
            return;
        }
        rescues.insert(rescues.partition_point(|known| known.at_s <= rescue.at_s), rescue);
        if rescues.len() > MAX_A_TASK {
            rescues.remove(0);
        }
    }

    pub fn forget_old(&mut self, now_s: i64) {
        self.0.retain(|_, rescues| rescues.last().is_some_and(|newest| now_s - newest.at_s < MAX_AGE_S));
    }

    /// For each resource, the most that was too small for `num_jobs` of the task's jobs. Only rescues
    /// since `advice_as_of_s` count: advice that is newer has had the chance to learn from them.
    pub fn too_small(&self, task: &TaskKey, advice_as_of_s: i64, num_jobs: usize) -> PerResource<Option<u32>> {
        let Some(rescues) = self.0.get(task) else { return PerResource::default() };
        PerResource::from_fn(|resource| {
            let unanswered =
                rescues.iter().filter(|rescue| rescue.resource == resource && rescue.at_s >= advice_as_of_s);
            let mut amounts: Vec<u32> = unanswered.map(|rescue| rescue.too_small).collect();
            amounts.sort_unstable();
            amounts.into_iter().nth_back(num_jobs.saturating_sub(1))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_takes_a_few_distinct_jobs_that_the_advice_cannot_know_of() {
        let (task, mut rescues) = ("htcondor/t".parse().unwrap(), Rescues::default());
        let mut add = |job, too_small, at_s| {
            rescues.add(&task, Rescue { job, resource: Resource::Memory, too_small, at_s });
            [10, 11].map(|as_of_s| rescues.too_small(&task, as_of_s, 3)[Resource::Memory])
        };
        assert_eq!([add(1, 900, 10), add(2, 300, 20), add(2, 300, 20)], [[None; 2]; 3]);
        assert_eq!(add(3, 400, 20), [Some(300), None]);
        assert_eq!(add(4, 500, 20), [Some(400), Some(300)]);
    }
}
