//! The latest snapshot of each job that was seen running and has not ended since.

use std::collections::{BTreeMap, BTreeSet};

use crate::model::sample::Sample;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Running {
    by_job: BTreeMap<u64, Sample>,
    /// The time of each snapshot, and its job.
    by_time_seen: BTreeSet<(u32, u64)>,
}

impl Running {
    pub fn get(&self, job: u64) -> Option<&Sample> {
        self.by_job.get(&job)
    }

    /// Returns the snapshot that it replaces.
    pub fn insert(&mut self, snapshot: Sample) -> Option<Sample> {
        let replaced = self.remove(snapshot.job);
        self.by_time_seen.insert((snapshot.end_s, snapshot.job));
        self.by_job.insert(snapshot.job, snapshot);
        replaced
    }

    pub fn remove(&mut self, job: u64) -> Option<Sample> {
        let snapshot = self.by_job.remove(&job)?;
        self.by_time_seen.remove(&(snapshot.end_s, job));
        Some(snapshot)
    }

    /// Drops the oldest snapshot for as long as `should_drop` says so. It is given the time of
    /// that snapshot, and how many there are.
    pub fn drop_oldest_while(&mut self, should_drop: impl Fn(u32, usize) -> bool) {
        while let Some(&(_, job)) = self.by_time_seen.first().filter(|(seen_s, _)| should_drop(*seen_s, self.len())) {
            self.remove(job);
        }
    }

    /// Oldest first.
    pub fn iter(&self) -> impl Iterator<Item = &Sample> {
        self.by_time_seen.iter().map(|(_, job)| &self.by_job[job])
    }

    pub fn len(&self) -> usize {
        self.by_job.len()
    }
}
