//! What one pass over the queue found: the edits to make, and what is left alone and why.

use std::collections::{BTreeMap, BTreeSet};

use strum::IntoEnumIterator;

use super::edit::{Edit, IDLE};
use super::identity::Identity;
use super::queue::{Alike, JobId};
use super::values::Values;
use crate::apply::rules::Note;
use crate::model::resource::{PerResource, Resource};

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

/// What becomes of one job.
#[derive(Default)]
pub struct Verdict {
    /// What it should have, beyond its originals.
    pub values: Values,
    /// The same in a few words.
    pub summary: String,
    pub edit: Option<Edit>,
    pub notes: BTreeSet<Note>,
    pub evidence: Vec<String>,
    pub why_unadvised: Option<String>,
    pub freed: PerResource<i64>,
    pub policy_attributes: BTreeSet<String>,
}

impl Findings {
    pub fn add(&mut self, alike: &Alike, identity: Option<&Identity>, verdict: Verdict) {
        let num_jobs = alike.jobs.len();
        let name = identity.map_or("(no task)".into(), |identity| identity.key.to_string());
        self.num_jobs += num_jobs;
        self.num_idle += if alike.ad.status() == IDLE { num_jobs } else { 0 };
        self.policy_attributes.extend(verdict.policy_attributes);

        let task: &mut TaskFindings = self.tasks.entry(name.clone()).or_default();
        for note in verdict.notes {
            *task.notes.entry(note).or_default() += num_jobs;
        }
        if let Some(why) = verdict.why_unadvised {
            *task.unadvised.entry(why).or_default() += num_jobs;
        }
        if let Some(edit) = verdict.edit {
            task.evidence.extend(verdict.evidence);
            Resource::iter().for_each(|resource| self.freed[resource] += verdict.freed[resource] * num_jobs as i64);
            self.edits.entry(edit).or_default().entry(name).or_default().extend(&alike.jobs);
        }
    }

    pub fn num_planned(&self) -> usize {
        self.edits.values().flat_map(|tasks| tasks.values()).map(Vec::len).sum()
    }

    pub fn num_noted(&self, note: Note) -> usize {
        self.tasks.values().filter_map(|task| task.notes.get(&note)).sum()
    }
}
