//! Gathers records into a [`History`], and tells how much memory its replay will take.

use std::collections::BTreeMap;

use foldhash::HashMap;

use super::history::{History, TaskHistory};
use crate::model::sample::{Sample, Stage};
use crate::model::task::TaskKey;
use crate::model::values::NameHash;
use crate::records::Observation;
use crate::window::watermark::Tick;

/// The program itself, its threads, and the records that are being parsed.
const BASE_BYTES: u64 = 200 << 20;
/// Up to 50 in the history and as many in a window, 24 for its two events, and 20 for what it was given.
const BYTES_A_RECORD: u64 = 150;
/// Its names, its window, its latest update and its scores.
const BYTES_A_TASK: u64 = 3000;
/// In a forecast: 20 for the job and 16 to sort it, while what the replay gave it is still held.
const POOL_BYTES_A_RECORD: u64 = 40;

#[derive(Default)]
pub struct Collector {
    tasks: HashMap<TaskKey, CollectedTask>,
    ticks: BTreeMap<(NameHash, u32), u32>,
    num_records: usize,
    keeps_ids: bool,
    num_id_bytes: usize,
}

struct CollectedTask {
    history: TaskHistory,
    /// For the hash of each job that has ended or is held, the index of the record that stands.
    standing: HashMap<u64, u32>,
}

impl Collector {
    /// Only the file of decisions needs the jobs' ids, which are often larger than all the rest of a job.
    pub fn new(keeps_ids: bool) -> Self {
        Self { keeps_ids, ..Self::default() }
    }

    /// Returns whether the job was there already.
    pub fn add(&mut self, observation: &Observation) -> bool {
        let sample = &observation.sample;
        self.num_records += 1;
        if let Some(tick) = Tick::of(sample) {
            let first_end_s = self.ticks.entry((tick.source, tick.slot_start_s)).or_insert(sample.end_s);
            *first_end_s = sample.end_s.min(*first_end_s);
        }
        let task = self.tasks.entry(observation.key.clone()).or_insert_with(|| CollectedTask::new(observation));
        if task.history.family.is_none() {
            task.history.family.clone_from(&observation.family);
        }
        if self.keeps_ids {
            task.history.ids.push(&observation.job_id);
            self.num_id_bytes += observation.job_id.len() + size_of::<usize>();
        }
        task.add(sample)
    }

    pub fn num_records(&self) -> usize {
        self.num_records
    }

    /// The most memory that a backtest of the records so far takes.
    pub fn bytes_needed(&self, has_pool: bool) -> u64 {
        // The text of the ids grows by doubling.
        let id_bytes = 2 * self.num_id_bytes as u64;
        let bytes_a_record = BYTES_A_RECORD + if has_pool { POOL_BYTES_A_RECORD } else { 0 };
        BASE_BYTES + bytes_a_record * self.num_records as u64 + BYTES_A_TASK * self.tasks.len() as u64 + id_bytes
    }

    pub fn finish(self) -> History {
        let tasks = self.tasks.into_iter().map(|(key, task)| (key, task.finish())).collect();
        History { tasks, ticks: self.ticks, num_records: self.num_records }
    }
}

impl CollectedTask {
    fn new(first: &Observation) -> Self {
        let history = TaskHistory {
            kin: first.kin.to_vec(),
            account: (first.owner.clone(), first.group.clone()),
            ..TaskHistory::default()
        };
        Self { history, standing: HashMap::default() }
    }

    fn add(&mut self, sample: &Sample) -> bool {
        let index = self.history.records.push(sample);
        if sample.stage == Stage::Running {
            return false;
        }
        let standing = self.standing.entry(sample.job).or_insert(index);
        let is_repeat = *standing != index;
        if is_repeat && sample.precedence(&self.history.records.get(*standing)).is_gt() {
            *standing = index;
        }
        is_repeat
    }

    fn finish(self) -> TaskHistory {
        let Self { history, standing } = self;
        let (records, ids) = (&history.records, &history.ids);
        let mut jobs: Vec<_> =
            standing.into_iter().map(|(job, index)| (records.get(index).start_s, ids.of(index), job, index)).collect();
        jobs.sort_unstable();
        let jobs_by_start = jobs.iter().map(|(.., index)| *index).collect();
        TaskHistory { jobs_by_start, ..history }
    }
}
