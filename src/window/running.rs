//! The latest snapshot of each job that was seen running and has not ended since.

use std::collections::BTreeMap;

use super::flat::Place;
use super::ordered::OrderedSamples;
use crate::model::sample::Sample;

#[derive(Clone, Debug, Default)]
pub struct Running {
    snapshots: OrderedSamples,
    times_by_job: BTreeMap<u64, Times>,
}

/// With its job, these give the place of a snapshot.
#[derive(Clone, Copy, Debug)]
struct Times {
    start_s: u32,
    seen_s: u32,
}

impl Times {
    fn place(self, job: u64) -> Place {
        Place { end_s: self.seen_s, start_s: self.start_s, job }
    }
}

impl Running {
    pub fn get(&self, job: u64) -> Option<Sample> {
        self.snapshots.get(self.times_by_job.get(&job)?.place(job))
    }

    /// Returns the snapshot that it replaces.
    pub fn insert(&mut self, snapshot: Sample) -> Option<Sample> {
        let times = Times { start_s: snapshot.start_s, seen_s: snapshot.end_s };
        let earlier = self.times_by_job.insert(snapshot.job, times);
        let replaced = earlier.and_then(|times| self.snapshots.remove(times.place(snapshot.job)));
        self.snapshots.insert(&snapshot);
        replaced
    }

    pub fn remove(&mut self, job: u64) -> Option<Sample> {
        self.snapshots.remove(self.times_by_job.remove(&job)?.place(job))
    }

    /// Drops the oldest snapshot for as long as `should_drop` says so. It is given the time of
    /// that snapshot, and how many there are.
    pub fn drop_oldest_while(&mut self, should_drop: impl Fn(u32, usize) -> bool) {
        while self.snapshots.oldest_end_s().is_some_and(|seen_s| should_drop(seen_s, self.len()))
            && let Some(oldest) = self.snapshots.pop_oldest()
        {
            self.times_by_job.remove(&oldest.job);
        }
    }

    /// Oldest first.
    pub fn iter(&self) -> impl Iterator<Item = Sample> {
        self.snapshots.iter()
    }

    pub fn len(&self) -> usize {
        self.snapshots.len()
    }
}
