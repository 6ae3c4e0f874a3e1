//! Replays history through the service's own engine.

pub mod effects;
pub mod score;

use std::collections::BTreeMap;
use std::io::Write;
use std::sync::Arc;

use anyhow::Result;
use foldhash::HashMap;
use rayon::prelude::*;
use serde::Serialize;

use self::score::{MemoryScore, Tally, WallScore};
use crate::engine::settings::EngineSettings;
use crate::engine::view::TaskCopy;
use crate::engine::{Delivery, Engine};
use crate::model::sample::{Sample, Stage};
use crate::model::task::TaskKey;
use crate::model::words::as_spreadsheet_text;
use crate::policy::Trail;
use crate::records::Observation;

/// The service works in passes and damps its output, so it is never fresher than this: a large
/// task is sized again each time that its window has taken in a 500th of its size.
const SAMPLES_PER_NEW_RECORD: usize = 500;

#[derive(Default)]
pub struct History(BTreeMap<TaskKey, TaskHistory>);

#[derive(Default)]
struct TaskHistory {
    /// Every record, snapshots and superseded ones too.
    records: Vec<Sample>,
    /// The id and the standing record of each finished job.
    jobs: HashMap<u64, (String, Sample)>,
}

/// The advice in force when a job started.
#[derive(Clone, Debug, Default)]
pub struct Decision {
    wall_min: Option<u32>,
    ladder_mb: Arc<[u32]>,
}

pub struct Decided<'h> {
    key: &'h TaskKey,
    jobs: Vec<(&'h str, &'h Sample, Decision)>,
}

#[derive(Serialize)]
pub struct Row {
    pub policy: &'static str,
    pub wall: Option<WallScore>,
    pub memory: Option<MemoryScore>,
}

impl History {
    /// Returns whether the job was there already.
    pub fn add(&mut self, observation: &Observation) -> bool {
        let (task, sample) = (self.0.entry(observation.key.clone()).or_default(), observation.sample);
        task.records.push(sample);
        if sample.stage == Stage::Running {
            return false;
        }
        let num_before = task.jobs.len();
        let (_, standing) = task.jobs.entry(sample.job).or_insert_with(|| (observation.job_id.clone(), sample));
        *standing = std::cmp::max_by(*standing, sample, Sample::precedence);
        task.jobs.len() == num_before
    }

    /// Without settings, every job runs as it was requested.
    pub fn replay(&self, settings: Option<&EngineSettings>, is_retried: bool) -> Vec<Decided<'_>> {
        self.0.par_iter().map(|(key, task)| task.replay(key, settings, is_retried)).collect()
    }

    /// The task as it stands at the end of the history.
    pub fn task(&self, key: &TaskKey, settings: &EngineSettings) -> TaskCopy {
        let mut engine = Engine::whole(settings);
        self.0[key].records.iter().for_each(|record| observe(&mut engine, key, record));
        copy_of(&engine, key)
    }
}

impl TaskHistory {
    fn replay<'h>(&'h self, key: &'h TaskKey, settings: Option<&EngineSettings>, is_retried: bool) -> Decided<'h> {
        let mut jobs: Vec<_> = self.jobs.values().map(|(id, job)| (id.as_str(), job, Decision::default())).collect();
        jobs.sort_unstable_by_key(|(id, job, _)| (job.start_s, *id));
        let Some(settings) = settings else {
            return Decided { key, jobs };
        };
        let mut records: Vec<&Sample> = self.records.iter().collect();
        records.sort_unstable();
        records.dedup();
        let mut records = records.into_iter().peekable();
        let (mut engine, mut in_force, mut num_new) = (Engine::whole(settings), Decision::default(), 0);
        for (_, job, decision) in &mut jobs {
            while let Some(record) = records.next_if(|record| record.end_s < job.start_s) {
                observe(&mut engine, key, record);
                num_new += 1;
            }
            if num_new * SAMPLES_PER_NEW_RECORD > engine.view().num_samples() {
                (in_force, num_new) = (decide(&copy_of(&engine, key), is_retried), 0);
            }
            *decision = in_force.clone();
        }
        Decided { key, jobs }
    }
}

fn observe(engine: &mut Engine, key: &TaskKey, record: &Sample) {
    engine.observe(Engine::ONLY_SHARD, key.as_str(), *record, Delivery::Replayed).expect("the engine owns every task");
}

fn copy_of(engine: &Engine, key: &TaskKey) -> TaskCopy {
    engine.view().task(key, None).found().expect("the task has been observed")
}

fn decide(task: &TaskCopy, is_retried: bool) -> Decision {
    let sizes = task.assess(&mut Trail::default()).update.sizes;
    let memory = sizes.memory.unwrap_or_default();
    let ladder_mb = if is_retried { memory.ladder_mb.into() } else { memory.request_mb.into_iter().collect() };
    Decision { wall_min: sizes.wall_time.map(|wall| wall.estimated_minutes), ladder_mb }
}

pub fn tally<'a>(tasks: impl IntoIterator<Item = &'a Decided<'a>>) -> Tally {
    let mut tally = Tally::default();
    tasks.into_iter().flat_map(|task| &task.jobs).for_each(|(_, job, decision)| tally.add(job, decision));
    tally
}

pub fn score(policy: &'static str, tally: &Tally) -> Row {
    Row { policy, wall: tally.wall(), memory: tally.memory() }
}

pub fn write_decisions(tasks: &[Decided], out: impl Write) -> Result<()> {
    let mut csv = csv::Writer::from_writer(out);
    csv.write_record(["job_id", "wall_min", "memory_mb"])?;
    for (id, _, decision) in tasks.iter().flat_map(|task| &task.jobs) {
        let ladder: Vec<String> = decision.ladder_mb.iter().map(u32::to_string).collect();
        let wall_min = decision.wall_min.map(|minutes| minutes.to_string()).unwrap_or_default();
        csv.write_record([as_spreadsheet_text(id), wall_min, ladder.join(";")])?;
    }
    Ok(csv.flush()?)
}
