//! A few evicted jobs from each start hour.
//!
//! When more jobs run at once than a window holds, all of its newest started too recently to be
//! settled. These, chosen by hash and so without regard to their length, are old enough.

use std::collections::BTreeMap;

use super::{Arrival, keep_better};
use crate::model::sample::Sample;

const HOUR_S: u32 = 3600;
/// Twice the 36 hours in which a job of a day, the longest that is tuned, settles.
const MAX_HOURS: usize = 72;
const MAX_JOBS_PER_HOUR: usize = 64;

#[derive(Clone, Debug, Default)]
pub struct Reserve {
    by_start_hour: BTreeMap<u32, Vec<Sample>>,
}

impl Reserve {
    pub fn offer(&mut self, sample: Sample, max_jobs: usize) -> Arrival {
        let rank = |sample: &Sample| (sample.job, sample.end_s, sample.start_s);
        let room = (max_jobs / 4).clamp(1, MAX_JOBS_PER_HOUR);
        let kept = self.by_start_hour.entry(sample.start_s / HOUR_S).or_default();
        match kept.binary_search_by_key(&rank(&sample), rank) {
            Ok(index) => return keep_better(&mut kept[index], sample),
            Err(index) if index < room => {
                kept.truncate(room - 1);
                kept.insert(index, sample);
            }
            Err(_) => {}
        }
        if self.by_start_hour.len() > MAX_HOURS {
            self.by_start_hour.pop_first();
        }
        Arrival::New
    }

    /// Whole hours go: whether a job in the last one was offered depends on the order of arrival.
    pub fn drop_before(&mut self, cutoff_s: u32) {
        while self.by_start_hour.first_key_value().is_some_and(|(hour, _)| hour * HOUR_S < cutoff_s) {
            self.by_start_hour.pop_first();
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = &Sample> {
        self.by_start_hour.values().flatten()
    }

    pub fn len(&self) -> usize {
        self.by_start_hour.values().map(Vec::len).sum()
    }
}
