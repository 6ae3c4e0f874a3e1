//! What one pass over the queue found: the edits to make, and what is left alone and why.

use std::collections::{BTreeMap, BTreeSet};

use super::edit::Edit;
use super::queue::JobId;
use crate::apply::rules::Note;
use crate::model::resource::PerResource;

#[derive(Debug, Default)]
pub struct Findings {
    /// The jobs of each edit, by the name of their task.
    pub edits: BTreeMap<Edit, BTreeMap<String, Vec<JobId>>>,
    pub tasks: BTreeMap<String, TaskFindings>,
    /// What the edits take off the jobs' requests, in each resource's unit. A raise counts against it.
    pub freed: PerResource<i64>,
    pub num_jobs: usize,
    pub num_idle: usize,
    /// Jobs that are running, and so keep what they were given.
    pub num_running: usize,
    /// Edited or rescued jobs that are on hold at a limit, and that no rescue can help.
    pub num_left_on_hold: usize,
    pub highest_cluster: u32,
    /// The attributes that policies read, in lower case. If one was not fetched, plan again.
    pub policy_attributes: BTreeSet<String>,
}

#[derive(Debug, Default)]
pub struct TaskFindings {
    /// With the number of jobs that each is true of.
    pub notes: BTreeMap<Note, usize>,
    /// The update's reasons for the values that its jobs get.
    pub evidence: BTreeSet<String>,
    /// Why jobs get nothing where no note says so, with their number.
    pub unadvised: BTreeMap<String, usize>,
}

impl Findings {
    pub fn num_planned(&self) -> usize {
        self.edits.values().flat_map(|tasks| tasks.values()).map(Vec::len).sum()
    }

    pub fn num_noted(&self, note: Note) -> usize {
        self.tasks.values().filter_map(|task| task.notes.get(&note)).sum()
    }
}
