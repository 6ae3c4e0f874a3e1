//! Jobs that wait to be filed under their kin.
//!
//! A family gets the jobs of many tasks, and keeps few. While a backlog is read, most would be
//! stored only to be pushed out by the rest of the same second's. A job that a window of the batch
//! alone drops, the family's own window would drop too, so leaving it out changes no result.

use std::cmp::Reverse;

use foldhash::HashMap;

use super::flat::Place;
use super::reserve::Reserve;
use super::settings::MAX_JOBS_OF_KIN;
use crate::model::sample::Sample;
use crate::model::task::TaskKey;

/// About 3 MB.
const MAX_JOBS: usize = 20_000;
/// A family is thinned when it has this many windows of jobs.
const WINDOWS_BEFORE_THINNING: usize = 4;

#[derive(Default)]
pub struct KinBatch {
    families: HashMap<TaskKey, Family>,
    num_jobs: usize,
}

#[derive(Default)]
struct Family {
    /// The newest as of the last thinning, and all that came since.
    jobs: Vec<Sample>,
    reserve: Reserve,
}

impl KinBatch {
    pub fn add(&mut self, key: &TaskKey, job: Sample) {
        self.num_jobs += 1;
        let Some(family) = self.families.get_mut(key) else {
            self.families.insert(key.clone(), Family { jobs: vec![job], ..Family::default() });
            return;
        };
        family.jobs.push(job);
        if family.jobs.len().is_multiple_of(WINDOWS_BEFORE_THINNING * MAX_JOBS_OF_KIN) {
            self.num_jobs -= family.len();
            family.thin();
            self.num_jobs += family.len();
        }
    }

    pub fn is_full(&self) -> bool {
        self.num_jobs >= MAX_JOBS
    }

    /// Each family, with those of its jobs that it could keep under any settings.
    pub fn into_families(self) -> impl Iterator<Item = (TaskKey, Vec<Sample>)> {
        self.families.into_iter().map(|(key, mut family)| {
            family.thin();
            family.jobs.extend(family.reserve.iter());
            (key, family.jobs)
        })
    }
}

impl Family {
    fn len(&self) -> usize {
        self.jobs.len() + self.reserve.len()
    }

    /// Offers the reserve every job that has a whole window of others after it.
    fn thin(&mut self) {
        let max_jobs = MAX_JOBS_OF_KIN;
        if self.jobs.len() <= max_jobs {
            return;
        }
        let mut places: Vec<_> = self.jobs.iter().map(|job| Reverse(Place::of(job).rank())).collect();
        places.sort_unstable();
        // Records of one run share a place in a window.
        places.dedup();
        let Some(&Reverse(oldest_kept)) = places.get(max_jobs - 1) else { return };
        self.jobs.retain(|job| {
            let is_kept = Place::of(job).rank() >= oldest_kept;
            if !is_kept {
                self.reserve.offer(job, max_jobs);
            }
            is_kept
        });
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::model::sample::Stage;
    use crate::window::settings::WindowConfig;
    use crate::window::{Filter, Window};

    fn worth_keeping(jobs: &[Sample]) -> Vec<Sample> {
        let (mut batch, key) = (KinBatch::default(), "family/far/generic/ann".parse().unwrap());
        jobs.iter().for_each(|job| batch.add(&key, *job));
        batch.into_families().flat_map(|(_, jobs)| jobs).collect()
    }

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
            let thinned: Vec<Sample> = jobs.chunks(4500).flat_map(worth_keeping).collect();
            prop_assert!(thinned.len() < jobs.len() / 2);

            let limits = WindowConfig { max_jobs, ..WindowConfig::default() }.of_kin();
            let kept = |jobs: Vec<Sample>| {
                let mut window = Window::default();
                jobs.into_iter().for_each(|job| _ = window.insert(&job, &limits));
                let kept = window.jobs(&limits, &Filter::default());
                (kept.finished, kept.reserve)
            };
            prop_assert_eq!(kept(thinned), kept(jobs));
        }
    }
}
