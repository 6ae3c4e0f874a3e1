//! One owner's waiting jobs, by what they ask for. A search costs the number of different requests, not of jobs.

use std::collections::{BTreeMap, BTreeSet};

use foldhash::HashMap;

use crate::plan::pool::USUAL_SLOT_STEP_MB;

/// Jobs are numbered in the order of their submission.
pub(super) type JobNumber = u32;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Request {
    pub cores: u32,
    pub memory_mb: u32,
    /// 0 if the job states no time, or if machines do not end.
    pub wall_s: u32,
    /// Its memory is lowered, so it keeps off claims that are far larger.
    pub is_lowered: bool,
}

impl Request {
    /// The agent writes the same bound into a lowered job's requirements.
    pub fn refuses(self, slot_mb: u32) -> bool {
        self.is_lowered && u64::from(slot_mb) >= u64::from(self.memory_mb) * 5 / 4 + u64::from(USUAL_SLOT_STEP_MB)
    }

    pub fn with_time_for(self, run_s: u32) -> Self {
        Self { wall_s: self.wall_s.max(run_s), ..self }
    }

    /// Whether it finds no room wherever `other` finds none.
    pub fn needs_all_of(self, other: Self) -> bool {
        self.cores >= other.cores && self.memory_mb >= other.memory_mb && self.wall_s >= other.wall_s
    }
}

#[derive(Default)]
pub(super) struct Queue {
    by_request: HashMap<Request, BTreeSet<JobNumber>>,
    oldest_of_each_request: BTreeMap<JobNumber, Request>,
}

impl Queue {
    pub fn is_empty(&self) -> bool {
        self.by_request.is_empty()
    }

    /// The oldest job of each request, oldest first, from `first` on.
    pub fn candidates(&self, first: JobNumber) -> impl Iterator<Item = (JobNumber, Request)> {
        self.oldest_of_each_request.range(first..).map(|(job, request)| (*job, *request))
    }

    pub fn insert(&mut self, job: JobNumber, request: Request) {
        self.change(request, |jobs| jobs.insert(job));
    }

    pub fn remove(&mut self, job: JobNumber, request: Request) {
        self.change(request, |jobs| jobs.remove(&job));
    }

    fn change(&mut self, request: Request, change: impl FnOnce(&mut BTreeSet<JobNumber>) -> bool) {
        let jobs = self.by_request.entry(request).or_default();
        if let Some(oldest) = jobs.first() {
            self.oldest_of_each_request.remove(oldest);
        }
        change(jobs);
        match jobs.first() {
            Some(oldest) => _ = self.oldest_of_each_request.insert(*oldest, request),
            None => _ = self.by_request.remove(&request),
        }
    }
}
