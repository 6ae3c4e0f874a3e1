//! Jobs that wait to be filed under their kin.
//!
//! A family gets the jobs of many tasks, and keeps few. While a backlog is read, most would be
//! stored only to be pushed out by the rest of the same second's. A job that a window of the batch
//! alone drops, the family's own window would drop too, so leaving it out changes no result.

use std::cmp::Reverse;

use foldhash::HashMap;

use super::Window;
use super::flat::Place;
use super::settings::WindowConfig;
use crate::model::sample::Sample;
use crate::model::task::TaskKey;

/// About 2 MB.
const MAX_JOBS: usize = 20_000;

#[derive(Default)]
pub struct KinBatch {
    jobs_by_family: HashMap<TaskKey, Vec<Sample>>,
    num_jobs: usize,
}

impl KinBatch {
    pub fn add(&mut self, family: &TaskKey, job: Sample) {
        self.num_jobs += 1;
        match self.jobs_by_family.get_mut(family) {
            Some(jobs) => jobs.push(job),
            None => _ = self.jobs_by_family.insert(family.clone(), vec![job]),
        }
    }

    pub fn is_full(&self) -> bool {
        self.num_jobs >= MAX_JOBS
    }

    /// Each family, with those of its jobs that it could keep under any settings.
    pub fn into_families(self) -> impl Iterator<Item = (TaskKey, Vec<Sample>)> {
        self.jobs_by_family.into_iter().map(|(family, jobs)| (family, worth_keeping(jobs)))
    }
}

fn worth_keeping(mut jobs: Vec<Sample>) -> Vec<Sample> {
    let limits = WindowConfig::default().of_kin();
    if jobs.len() <= limits.max_jobs {
        return jobs;
    }
    // With the newest first, no job is put in only to be taken out again.
    jobs.sort_by_cached_key(|job| Reverse(Place::of(job)));
    let mut window = Window::default();
    for job in jobs {
        window.insert(job, &limits);
    }
    let reserve = window.extras.iter().flat_map(|extras| extras.reserve.iter().copied());
    reserve.chain(window.newest.iter()).collect()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::model::sample::Stage;
    use crate::window::Filter;

    proptest! {
        #![proptest_config(ProptestConfig { cases: 8, ..crate::testing::seeded() })]

        #[test]
        fn a_family_keeps_the_same_jobs_whether_or_not_its_batches_are_thinned(
            jobs in prop::collection::vec((0..6000_u64, 1..3_u32), 6000),
            max_jobs in prop::sample::select(&[50, 10_000]),
        ) {
            let job = |(job, wall_s): (u64, u32)| {
                let start_s = 1 + (job * 7919 % 10_000) as u32;
                Sample { job, start_s, end_s: start_s + wall_s, stage: Stage::Finished, ..Sample::default() }
            };
            let jobs: Vec<Sample> = jobs.into_iter().map(job).collect();
            let thinned: Vec<Sample> = jobs.chunks(3000).flat_map(|batch| worth_keeping(batch.to_vec())).collect();
            prop_assert!(thinned.len() < jobs.len() / 2);

            let limits = WindowConfig { max_jobs, ..WindowConfig::default() }.of_kin();
            let kept = |jobs: Vec<Sample>| {
                let mut window = Window::default();
                jobs.into_iter().for_each(|job| _ = window.insert(job, &limits));
                let kept = window.jobs(&limits, &Filter::default());
                (kept.finished, kept.reserve)
            };
            prop_assert_eq!(kept(thinned), kept(jobs));
        }
    }
}
