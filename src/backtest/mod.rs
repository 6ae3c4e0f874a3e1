//! Replays history through the service's own engine.

mod collector;
pub mod effects;
mod history;
mod replay;
pub mod score;

use std::io::Write;
use std::sync::Arc;

use anyhow::Result;
use rayon::prelude::*;
use serde::Serialize;

pub use self::collector::Collector;
use self::history::{History, TaskHistory};
use self::replay::Replay;
use self::score::{MemoryScore, Tally, WallScore};
use crate::engine::settings::EngineSettings;
use crate::engine::view::TaskCopy;
use crate::engine::{Delivery, Engine};
use crate::model::sample::Sample;
use crate::model::sizes::{Requested, Sizes};
use crate::model::task::TaskKey;
use crate::model::words::as_spreadsheet_text;
use crate::window::watermark::Tick;

/// What a job was given when it started. Where it is empty, the job ran as requested.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Decision {
    wall_min: Option<u32>,
    /// One amount, unless the job is retried.
    ladder_mb: Vec<u32>,
    is_retried: bool,
}

static AS_REQUESTED: Decision = Decision { wall_min: None, ladder_mb: Vec::new(), is_retried: false };

impl Decision {
    fn of(sizes: Sizes, requested: Requested, may_lower: bool, is_retried: bool) -> Self {
        let is_allowed = |amount: u32, requested: Option<u32>| may_lower || requested.is_some_and(|own| amount > own);
        let wall_min = sizes.wall_time.map(|wall| wall.estimated_minutes);
        let memory = sizes.memory.unwrap_or_default();
        let is_retried = is_retried && may_lower;
        let single_mb = memory.request_mb.filter(|mb| is_allowed(*mb, requested.memory_mb));
        Self {
            wall_min: wall_min.filter(|minutes| is_allowed(*minutes, requested.wall_minutes)),
            ladder_mb: if is_retried { memory.ladder_mb } else { single_mb.into_iter().collect() },
            is_retried,
        }
    }
}

/// One task's jobs, and what each was given.
pub struct Decided<'h> {
    key: &'h TaskKey,
    history: &'h TaskHistory,
    /// In the order in which the jobs started. Empty where every job ran as requested.
    decisions: Vec<Arc<Decision>>,
}

impl<'h> Decided<'h> {
    fn as_requested(key: &'h TaskKey, history: &'h TaskHistory) -> Self {
        Self { key, history, decisions: Vec::new() }
    }

    fn num_jobs(&self) -> usize {
        self.history.jobs_by_start.len()
    }

    fn job(&self, index: usize) -> Sample {
        self.history.records.get(self.history.jobs_by_start[index])
    }

    fn jobs(&self) -> impl Iterator<Item = (Sample, &Decision)> {
        let decision = |index| self.decisions.get(index).map_or(&AS_REQUESTED, Arc::as_ref);
        (0..self.num_jobs()).map(move |index| (self.job(index), decision(index)))
    }
}

#[derive(Serialize)]
pub struct Row {
    pub policy: &'static str,
    pub wall: Option<WallScore>,
    pub memory: Option<MemoryScore>,
}

impl History {
    /// By task. Without settings, every job runs as it was requested.
    pub fn replay(&self, settings: Option<&EngineSettings>, is_retried: bool) -> Vec<Decided<'_>> {
        let replay_group = |group: Vec<(_, _)>| {
            let mut decided: Vec<Decided> =
                group.iter().map(|&(key, history)| Decided::as_requested(key, history)).collect();
            if let Some(settings) = settings {
                Replay::new(self, &group, settings, is_retried).decide_all(&mut decided);
            }
            decided
        };
        let mut decided: Vec<Decided> = self.groups().into_par_iter().flat_map_iter(replay_group).collect();
        decided.sort_unstable_by_key(|task| task.key);
        decided
    }

    /// The task as it stands at the end of the history.
    pub fn task(&self, key: &TaskKey, settings: &EngineSettings) -> TaskCopy {
        let mut engine = Engine::whole(settings);
        for &(source, slot_start_s) in self.ticks.keys() {
            engine.observe_tick(Engine::ONLY_SHARD, Tick { source, slot_start_s });
        }
        for record in self.tasks[key].records.iter() {
            engine.observe_job(&record, record.filings(key, None, &[]), Delivery::Replayed);
        }
        engine.view().task(key, None).found().expect("the task has been observed")
    }
}

pub fn tally<'a>(tasks: impl IntoIterator<Item = &'a Decided<'a>>) -> Tally {
    let mut tally = Tally::default();
    tasks.into_iter().flat_map(Decided::jobs).for_each(|(job, decision)| tally.add(&job, decision));
    tally
}

pub fn score(policy: &'static str, tally: &Tally) -> Row {
    Row { policy, wall: tally.wall(), memory: tally.memory() }
}

pub fn write_decisions(tasks: &[Decided], out: impl Write) -> Result<()> {
    let mut csv = csv::Writer::from_writer(out);
    csv.write_record(["job_id", "wall_min", "memory_mb"])?;
    for task in tasks {
        for (record_index, (_, decision)) in task.history.jobs_by_start.iter().zip(task.jobs()) {
            let ladder: Vec<String> = decision.ladder_mb.iter().map(u32::to_string).collect();
            let wall_min = decision.wall_min.map(|minutes| minutes.to_string()).unwrap_or_default();
            csv.write_record([as_spreadsheet_text(task.history.ids.of(*record_index)), wall_min, ladder.join(";")])?;
        }
    }
    Ok(csv.flush()?)
}
