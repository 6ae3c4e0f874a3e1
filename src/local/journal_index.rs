//! Which runs the journal holds. The engine cannot say: its windows let old jobs go.

use std::hash::BuildHasher;

use foldhash::HashSet;

use crate::records::Observation;

#[derive(Default)]
pub struct JournalIndex {
    /// When each run ended, and a hash of its task, its job and its stage. Two runs are mistaken for
    /// each other only if they ended in the same second, and then once in four billion times.
    runs: HashSet<(u32, u32)>,
    /// A full journal has let the jobs before this time go. To add them again would push newer ones out.
    pub starts_at_s: u32,
}

impl JournalIndex {
    pub fn lacks(&self, run: &Observation) -> bool {
        run.sample.end_s >= self.starts_at_s && !self.runs.contains(&self.entry(run))
    }

    pub fn insert(&mut self, run: &Observation) {
        self.runs.insert(self.entry(run));
    }

    /// For runs that are too old to be read again.
    pub fn forget_before(&mut self, cutoff_s: i64) {
        self.runs.retain(|(end_s, _)| i64::from(*end_s) >= cutoff_s);
    }

    fn entry(&self, run: &Observation) -> (u32, u32) {
        let sample = &run.sample;
        (sample.end_s, self.runs.hasher().hash_one((&run.key, sample.job, sample.stage as u8)) as u32)
    }
}
