//! A history of jobs, held whole, so that it can be replayed in the order of time.

use std::collections::BTreeMap;

use foldhash::HashMap;

use crate::model::task::TaskKey;
use crate::model::values::NameHash;
use crate::window::list::SampleList;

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
    pub ids: JobIds,
    /// For each job that has ended or is held, the index of the record that stands, in the order in
    /// which the jobs started.
    pub jobs_by_start: Vec<u32>,
    /// Of the first record that names one.
    pub family: Option<TaskKey>,
    pub kin: Vec<TaskKey>,
    /// The first record's owner and accounting group, by which a pool is shared out.
    pub account: (Option<String>, Option<String>),
}

/// The job's id of each of a task's records, or of none.
#[derive(Default)]
pub(super) struct JobIds {
    joined: String,
    ends: Vec<usize>,
}

impl History {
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
    pub fn families(&self) -> impl Iterator<Item = &TaskKey> {
        self.family.iter().chain(&self.kin)
    }
}

impl JobIds {
    pub fn push(&mut self, id: &str) {
        self.joined.push_str(id);
        self.ends.push(self.joined.len());
    }

    /// Empty where no ids were kept.
    pub fn of(&self, record_index: u32) -> &str {
        let index = record_index as usize;
        let Some(&end) = self.ends.get(index) else { return "" };
        let start = if index == 0 { 0 } else { self.ends[index - 1] };
        &self.joined[start..end]
    }
}
