//! A few evicted jobs from each start hour.
//!
//! When more jobs run at once than a window holds, all of its newest started too recently to be
//! settled. These, chosen by hash and so without regard to their length, are old enough.

use std::collections::BTreeMap;

use super::flat::Place;
use super::{Arrival, keep_better};
use crate::model::sample::Sample;

const HOUR_S: u32 = 3600;
/// Twice the 36 hours in which a job of a day, the longest that is tuned, settles.
const MAX_HOURS: usize = 72;
const MAX_JOBS_PER_HOUR: usize = 64;

#[derive(Clone, Debug, Default)]
pub struct Reserve {
    by_start_hour: BTreeMap<u32, Vec<Sample>>,
    len: usize,
}

impl Reserve {
    /// In a busy hour, that holds for nearly every job.
    pub fn has_no_room_for(&self, place: Place, max_jobs: usize) -> bool {
        let kept = self.by_start_hour.get(&(place.start_s / HOUR_S));
        kept.and_then(|kept| kept.get(room(max_jobs) - 1)).is_some_and(|last| rank(Place::of(last)) < rank(place))
    }

    pub fn offer(&mut self, sample: &Sample, max_jobs: usize) -> Arrival {
        let (place, room) = (Place::of(sample), room(max_jobs));
        if self.has_no_room_for(place, max_jobs) {
            return Arrival::New;
        }
        let kept = self.by_start_hour.entry(sample.start_s / HOUR_S).or_default();
        match kept.binary_search_by_key(&rank(place), |job| rank(Place::of(job))) {
            Ok(index) => return keep_better(&mut kept[index], sample),
            Err(index) => {
                self.len += usize::from(kept.len() < room);
                kept.truncate(room - 1);
                kept.insert(index, *sample);
            }
        }
        if self.by_start_hour.len() > MAX_HOURS {
            self.drop_first_hour();
        }
        Arrival::New
    }

    /// Whole hours go: whether a job in the last one was offered depends on the order of arrival.
    pub fn drop_before(&mut self, cutoff_s: u32) {
        while self.by_start_hour.first_key_value().is_some_and(|(hour, _)| hour * HOUR_S < cutoff_s) {
            self.drop_first_hour();
        }
    }

    fn drop_first_hour(&mut self) {
        self.len -= self.by_start_hour.pop_first().map_or(0, |(_, kept)| kept.len());
    }

    pub fn iter(&self) -> impl Iterator<Item = &Sample> {
        self.by_start_hour.values().flatten()
    }

    pub fn len(&self) -> usize {
        self.len
    }
}

/// For the jobs of one hour.
fn room(max_jobs: usize) -> usize {
    (max_jobs / 4).clamp(1, MAX_JOBS_PER_HOUR)
}

fn rank(place: Place) -> (u64, u32, u32) {
    (place.job, place.end_s, place.start_s)
}
