//! What one listing of the queue found: the edits to make, and what is left alone and why.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use strum::IntoEnumIterator;

use super::scheduler::{Edit, JobId};
use crate::model::resource::{PerResource, Resource};
use crate::model::task::TaskKey;
use crate::plan::Note;

#[derive(Debug, Default)]
pub struct Findings {
    /// The jobs of each edit, by the name of their task.
    pub edits: BTreeMap<Edit, BTreeMap<String, Vec<JobId>>>,
    pub tasks: BTreeMap<String, TaskFindings>,
    /// What the edits take off the jobs' requests, in each resource's unit. A raise counts against it.
    pub freed: PerResource<i64>,
    /// The clusters that make their jobs one by one, and whose jobs get an edit.
    pub factories: BTreeSet<u32>,
    pub num_jobs: usize,
    pub num_idle: usize,
    /// Edited jobs that are idle again, and may need another slot than they had.
    pub num_back: usize,
    /// Jobs that are running, and so keep what they were given.
    pub num_running: usize,
    /// Edited or rescued jobs that are on hold at a limit, and that no rescue can help.
    pub num_left_on_hold: usize,
    /// The most memory that a job is raised to.
    pub largest_slot_mb: Option<u32>,
    /// What the scheduler took to answer.
    pub query_time: Duration,
    /// That of the advice which all this was worked out from.
    pub num_retractions: u64,
}

#[derive(Debug, Default)]
pub struct TaskFindings {
    pub notes: BTreeMap<Note, LeftAlone>,
    /// For each edit, the update's reasons for its values.
    pub evidence: BTreeMap<Edit, BTreeSet<String>>,
    /// Why jobs get nothing where no note says so, with their number.
    pub unadvised: BTreeMap<String, usize>,
}

/// The jobs that one note is true of.
#[derive(Clone, Copy, Debug, Default)]
pub struct LeftAlone {
    pub num_jobs: usize,
    /// The memory that the advice would take off their requests.
    pub held_back_mb: u64,
}

/// What becomes of one job.
#[derive(Default)]
pub struct Verdict {
    pub edit: Option<Edit>,
    /// With the memory that each holds back.
    pub notes: BTreeMap<Note, u32>,
    pub evidence: Vec<String>,
    pub why_unadvised: Option<String>,
    pub freed: PerResource<i64>,
}

impl Findings {
    /// `verdict` holds for each of `jobs`.
    pub fn add(&mut self, jobs: &[JobId], task: Option<&TaskKey>, verdict: Verdict) {
        let num_jobs = jobs.len();
        let name = task.map_or("(no task)".into(), TaskKey::to_string);
        self.num_jobs += num_jobs;

        let task: &mut TaskFindings = self.tasks.entry(name.clone()).or_default();
        for (note, held_back_mb) in verdict.notes {
            let left_alone = task.notes.entry(note).or_default();
            left_alone.num_jobs += num_jobs;
            left_alone.held_back_mb += u64::from(held_back_mb) * num_jobs as u64;
        }
        if let Some(why) = verdict.why_unadvised {
            *task.unadvised.entry(why).or_default() += num_jobs;
        }
        if let Some(edit) = verdict.edit {
            task.evidence.entry(edit.clone()).or_default().extend(verdict.evidence);
            Resource::iter().for_each(|resource| self.freed[resource] += verdict.freed[resource] * num_jobs as i64);
            self.edits.entry(edit).or_default().entry(name).or_default().extend(jobs);
        }
    }

    pub fn num_planned(&self) -> usize {
        self.edits.values().flat_map(|tasks| tasks.values()).map(Vec::len).sum()
    }

    /// Over all tasks.
    pub fn left_alone(&self, note: Note) -> LeftAlone {
        let of_tasks = || self.tasks.values().filter_map(|task| task.notes.get(&note));
        LeftAlone {
            num_jobs: of_tasks().map(|of_task| of_task.num_jobs).sum(),
            held_back_mb: of_tasks().map(|of_task| of_task.held_back_mb).sum(),
        }
    }
}
