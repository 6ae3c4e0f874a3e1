//! A history of jobs, held whole, so that it can be replayed in the order of time.

use std::collections::BTreeMap;

use foldhash::HashMap;

use crate::model::sample::{Sample, Stage};
use crate::model::task::TaskKey;
use crate::model::values::NameHash;
use crate::records::Observation;
use crate::window::list::SampleList;
use crate::window::watermark::Tick;

#[derive(Default)]
pub struct History {
    pub(super) tasks: BTreeMap<TaskKey, TaskHistory>,
    /// For each source and slot, when the first job ended in it.
    pub(super) ticks: BTreeMap<(NameHash, u32), u32>,
    pub(super) num_records: usize,
}

#[derive(Default)]
pub(super) struct TaskHistory {
    /// Every record, snapshots and superseded ones too.
    pub records: SampleList,
    /// The jobs that have ended or are held, by the hashes of their ids.
    jobs: HashMap<u64, JobEntry>,
    /// Their ids, one after the other.
    ids: String,
    /// Of the task's first record.
    pub family: Option<TaskKey>,
    pub kin: Vec<TaskKey>,
}

#[derive(Clone, Copy)]
struct JobEntry {
    /// The index of the record that stands.
    standing: u32,
    id_start: u32,
    id_end: u32,
}

impl History {
    /// Returns whether the job was there already.
    pub fn add(&mut self, observation: &Observation) -> bool {
        let sample = observation.sample;
        self.num_records += 1;
        if let Some(tick) = Tick::of(&sample) {
            let first_end_s = self.ticks.entry((tick.source, tick.slot_start_s)).or_insert(sample.end_s);
            *first_end_s = sample.end_s.min(*first_end_s);
        }
        let task = self.tasks.entry(observation.key.clone()).or_default();
        if task.kin.is_empty() {
            task.kin.clone_from(&observation.kin);
        }
        if task.family.is_none() {
            task.family.clone_from(&observation.family);
        }
        task.add(sample, &observation.job_id)
    }

    /// Tasks that share a family, directly or through other tasks. No group bears on another's advice.
    pub(super) fn groups(&self) -> Vec<Vec<(&TaskKey, &TaskHistory)>> {
        // Each task points to an earlier one of its group, or to itself.
        let mut earlier: Vec<usize> = (0..self.tasks.len()).collect();
        let first_of = |earlier: &[usize], mut index: usize| {
            while earlier[index] != index {
                index = earlier[index];
            }
            index
        };
        let mut first_members: HashMap<&TaskKey, usize> = HashMap::default();
        for (index, task) in self.tasks.values().enumerate() {
            for family in task.families() {
                let member = *first_members.entry(family).or_insert(index);
                let (own, other) = (first_of(&earlier, index), first_of(&earlier, member));
                earlier[own.max(other)] = own.min(other);
            }
        }
        let mut groups: BTreeMap<usize, Vec<_>> = BTreeMap::new();
        for (index, task) in self.tasks.iter().enumerate() {
            groups.entry(first_of(&earlier, index)).or_default().push(task);
        }
        groups.into_values().collect()
    }
}

impl TaskHistory {
    fn add(&mut self, sample: Sample, id: &str) -> bool {
        let index = self.records.push(&sample);
        if sample.stage == Stage::Running {
            return false;
        }
        if let Some(job) = self.jobs.get_mut(&sample.job) {
            if sample.precedence(&self.records.get(job.standing)).is_gt() {
                job.standing = index;
            }
            return true;
        }
        let id_start = self.ids.len() as u32;
        self.ids.push_str(id);
        self.jobs.insert(sample.job, JobEntry { standing: index, id_start, id_end: self.ids.len() as u32 });
        false
    }

    pub fn families(&self) -> impl Iterator<Item = &TaskKey> {
        self.family.iter().chain(&self.kin)
    }

    pub fn id_of(&self, job: &Sample) -> &str {
        self.id_at(&self.jobs[&job.job])
    }

    /// The index of each job's standing record, in the order in which the jobs started.
    pub fn jobs_by_start(&self) -> Vec<u32> {
        let start_and_id = |job: &JobEntry| (self.records.get(job.standing).start_s, self.id_at(job));
        let mut jobs: Vec<_> = self.jobs.values().map(|job| (start_and_id(job), job.standing)).collect();
        jobs.sort_unstable();
        jobs.iter().map(|(_, index)| *index).collect()
    }

    fn id_at(&self, job: &JobEntry) -> &str {
        &self.ids[job.id_start as usize..job.id_end as usize]
    }
}
