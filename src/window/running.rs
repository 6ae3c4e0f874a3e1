//! The latest snapshot of each job that was seen running.
//!
//! A snapshot stays after its job has finished. Removing it would free a place, and which
//! snapshots survive the cap would then depend on the order of arrival.

use std::collections::BTreeSet;

use foldhash::HashMap;

use super::{Arrival, keep_better};
use crate::model::sample::Sample;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Running {
    by_job: HashMap<u64, Sample>,
    by_time_seen: BTreeSet<(u32, u64)>,
}

impl Running {
    pub fn insert(&mut self, sample: Sample, max_running: usize) -> Arrival {
        let arrival = match self.by_job.get_mut(&sample.job) {
            Some(held) => {
                let before = (held.end_s, held.job);
                if keep_better(held, sample) == Arrival::Repeated {
                    return Arrival::Repeated;
                }
                self.by_time_seen.remove(&before);
                Arrival::Revised
            }
            None => {
                self.by_job.insert(sample.job, sample);
                Arrival::New
            }
        };
        self.by_time_seen.insert((sample.end_s, sample.job));
        if self.len() > max_running {
            self.drop_oldest();
        }
        arrival
    }

    pub fn drop_before(&mut self, cutoff_s: u32) {
        while self.by_time_seen.first().is_some_and(|(seen_s, _)| *seen_s < cutoff_s) {
            self.drop_oldest();
        }
    }

    /// Oldest first.
    pub fn iter(&self) -> impl Iterator<Item = &Sample> {
        self.by_time_seen.iter().map(|(_, job)| &self.by_job[job])
    }

    pub fn len(&self) -> usize {
        self.by_job.len()
    }

    fn drop_oldest(&mut self) {
        if let Some((_, job)) = self.by_time_seen.pop_first() {
            self.by_job.remove(&job);
        }
    }
}
