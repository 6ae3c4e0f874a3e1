//! Replays history through the service's own engine.

mod agent;
mod collector;
pub mod effects;
mod history;
pub mod pool;
mod replay;
pub mod score;

use std::io::Write;
use std::sync::Arc;

use anyhow::Result;
use rayon::prelude::*;
use serde::Serialize;

pub use self::collector::Collector;
use self::history::{History, TaskHistory};
use self::pool::PoolScore;
use self::replay::Replay;
use self::score::{MemoryScore, Tally, WallScore};
use crate::engine::settings::EngineSettings;
use crate::engine::{Delivery, Engine};
use crate::model::resource::{PerResource, Resource};
use crate::model::sample::Sample;
use crate::model::task::TaskKey;
use crate::model::words::as_spreadsheet_text;
use crate::plan::job::{Job, Overrun};
use crate::plan::{Note, Plan, Rules};
use crate::window::watermark::Tick;

/// What a job was given when it started. Where it is empty, the job ran as requested.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Decision {
    wall_min: Option<u32>,
    /// One amount, unless the job is retried.
    ladder_mb: Vec<u32>,
    is_retried: bool,
    /// Why the advice on memory was not followed.
    memory_note: Option<Note>,
}

static AS_REQUESTED: Decision =
    Decision { wall_min: None, ladder_mb: Vec::new(), is_retried: false, memory_note: None };

impl Decision {
    fn of(plan: &Plan, job: &Job) -> Self {
        Self {
            wall_min: plan.wall.map(|wall| wall.request.first),
            ladder_mb: plan.memory.as_ref().map(|memory| memory.attempts_mb(job.memory.mb)).unwrap_or_default(),
            is_retried: job.memory.overrun != Overrun::Final,
            // Memory that was never requested is not scored, so nothing is withheld from it.
            memory_note: plan.notes[Resource::Memory].filter(|_| plan.memory.is_none() && job.memory.mb.is_some()),
        }
    }
}

/// A backtest shows what an agent would do that is switched on: for time and memory, for every task, and for limits
/// whose kill is final. The operator's other rules hold.
pub fn rules_when_switched_on(rules: &Rules) -> Rules {
    let edits = PerResource::from_fn(|resource| matches!(resource, Resource::WallTime | Resource::Memory));
    Rules { edits, canary_percent: 100, lower_final_limits: true, ..rules.clone() }
}

/// One task's jobs, and what each was given.
pub struct Decided<'h> {
    key: &'h TaskKey,
    history: &'h TaskHistory,
    /// In the order in which the jobs started. Empty where every job ran as requested.
    decisions: Vec<Arc<Decision>>,
    /// 0 under a policy that has no such aim.
    max_overrun_share: f64,
}

impl<'h> Decided<'h> {
    fn as_requested(key: &'h TaskKey, history: &'h TaskHistory) -> Self {
        Self { key, history, decisions: Vec::new(), max_overrun_share: 0.0 }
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
    #[serde(skip_serializing_if = "Option::is_none")]
    pub overrun_aim_pct: Option<f64>,
    pub memory: Option<MemoryScore>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pool: Option<PoolScore>,
}

impl History {
    /// By task. Without settings, every job runs as it was requested.
    pub fn replay(&self, settings: Option<&EngineSettings>, is_retried: bool) -> Vec<Decided<'_>> {
        let replay_group = |group: Vec<(_, _)>| {
            let mut decided: Vec<Decided> =
                group.iter().map(|&(key, history)| Decided::as_requested(key, history)).collect();
            if let Some(settings) = settings {
                Replay::new(self, &group, settings, is_retried).decide_all(&mut decided);
                for task in &mut decided {
                    task.max_overrun_share = settings.policies.for_task(task.key).overrun_aim().unwrap_or(0.0);
                }
            }
            decided
        };
        let mut decided: Vec<Decided> = self.groups().into_par_iter().flat_map_iter(replay_group).collect();
        decided.sort_unstable_by_key(|task| task.key);
        decided
    }

    /// An engine with the task and its kin, as they stand at the end of the history.
    pub fn engine_with(&self, key: &TaskKey, settings: &EngineSettings) -> Engine {
        let mut engine = Engine::whole(settings);
        for &(source, slot_start_s) in self.ticks.keys() {
            engine.observe_tick(Engine::ONLY_SHARD, Tick { source, slot_start_s });
        }
        let is_wanted = |filed: &TaskKey| filed == key || self.tasks[key].kin.contains(filed);
        for (member, task) in
            self.tasks.iter().filter(|(member, task)| is_wanted(member) || task.kin.iter().any(is_wanted))
        {
            for record in task.records.iter() {
                let filings = record.filings(member, None, &task.kin).filter(|(filed, _)| is_wanted(filed));
                engine.observe_job(&record, filings, Delivery::Replayed);
            }
        }
        engine
    }
}

pub fn tally<'a>(tasks: impl IntoIterator<Item = &'a Decided<'a>>) -> Tally {
    let mut tally = Tally::default();
    for task in tasks {
        let num_tuned_before = tally.num_tuned;
        task.jobs().for_each(|(job, decision)| tally.add(&job, decision));
        tally.allowed_overruns += task.max_overrun_share * (tally.num_tuned - num_tuned_before) as f64;
    }
    tally
}

pub fn score(policy: &'static str, tally: &Tally, pool: Option<PoolScore>) -> Row {
    Row { policy, wall: tally.wall(), overrun_aim_pct: tally.overrun_aim_pct(), memory: tally.memory(), pool }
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
