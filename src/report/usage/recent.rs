//! The jobs that were read lately, so that a second record of one is not counted as another job.

use foldhash::HashMap;

use crate::model::sample::{Outcome, Stage};

/// What a table of 2^19 entries holds. Two of them take 14 MB.
const JOBS_A_GENERATION: usize = 458_752;

/// How a job was counted.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Counted {
    pub stage: Stage,
    pub outcome: Outcome,
    pub is_at_our_limit: bool,
}

/// The keys are a job's hash as bytes, which need no padding.
#[derive(Default)]
pub struct RecentJobs {
    newer: HashMap<[u8; 8], Counted>,
    older: HashMap<[u8; 8], Counted>,
}

impl RecentJobs {
    pub fn get(&self, job: u64) -> Option<Counted> {
        let key = job.to_le_bytes();
        self.newer.get(&key).or_else(|| self.older.get(&key)).copied()
    }

    pub fn insert(&mut self, job: u64, counted: Counted) {
        if self.newer.len() == JOBS_A_GENERATION {
            std::mem::swap(&mut self.newer, &mut self.older);
            self.newer.clear();
            self.newer.reserve(JOBS_A_GENERATION);
        }
        self.newer.insert(job.to_le_bytes(), counted);
    }
}
