//! What decides the requests of waiting jobs, from the jobs that have ended in the simulated pool.

use std::rc::Rc;
use std::sync::Arc;

use super::workload::{Job, Workload};
use crate::backtest::Decision;
use crate::backtest::agent::{Agent, as_it_would_have_run};
use crate::backtest::history::{History, TaskHistory};
use crate::engine::Engine;
use crate::engine::settings::EngineSettings;
use crate::model::sample::Sample;
use crate::model::task::TaskKey;
use crate::model::update::Update;
use crate::window::watermark::Tick;

pub(super) trait Sizer {
    /// For the batch's jobs that have yet to start. `None` if the last decision stands.
    fn decide(&mut self, batch: u32) -> Option<Arc<Decision>>;

    /// The job has ended, after a last run from `start_s`.
    fn learn(&mut self, job: Job, decision: &Decision, start_s: u64);
}

/// Leaves every request as it is.
pub(super) struct NoSizer;

impl Sizer for NoSizer {
    fn decide(&mut self, _: u32) -> Option<Arc<Decision>> {
        None
    }

    fn learn(&mut self, _: Job, _: &Decision, _: u64) {}
}

/// The service's own engine, and `plan::decide`.
pub(super) struct Advised<'h> {
    workload: &'h Workload,
    tasks: Vec<(&'h TaskKey, &'h TaskHistory)>,
    agent: Agent,
    /// For each batch, the updates that its last decision was made from.
    evidence: Vec<Vec<(TaskKey, Option<Rc<Update>>)>>,
    /// For each task and each batch, the jobs that have not ended.
    num_left_of_task: Vec<u32>,
    num_left_of_batch: Vec<u32>,
}

impl<'h> Advised<'h> {
    pub fn new(history: &'h History, workload: &'h Workload, settings: &EngineSettings, is_retried: bool) -> Self {
        let (mut num_left_of_task, mut num_left_of_batch) =
            (vec![0; history.tasks.len()], vec![0; workload.batches.len()]);
        for job in &workload.jobs {
            num_left_of_batch[job.batch as usize] += 1;
            num_left_of_task[workload.batches[job.batch as usize].task as usize] += 1;
        }
        Self {
            workload,
            tasks: history.tasks.iter().collect(),
            agent: Agent::new(history, settings, is_retried),
            evidence: vec![Vec::new(); workload.batches.len()],
            num_left_of_task,
            num_left_of_batch,
        }
    }
}

impl Sizer for Advised<'_> {
    fn decide(&mut self, batch: u32) -> Option<Arc<Decision>> {
        let (agent, evidence) = (&mut self.agent, &mut self.evidence[batch as usize]);
        let mut is_current = |(key, seen): &(TaskKey, Option<Rc<Update>>)| {
            agent.update_of(key).as_ref().map(Rc::as_ptr) == seen.as_ref().map(Rc::as_ptr)
        };
        if !evidence.is_empty() && evidence.iter().all(&mut is_current) {
            return None;
        }
        evidence.clear();
        let batch = self.workload.batches[batch as usize];
        let (key, task) = self.tasks[batch.task as usize];
        let note = |key: &TaskKey, update: &Option<Rc<Update>>| evidence.push((key.clone(), update.clone()));
        Some(agent.decide(key, task, &task.records.get(batch.record), note))
    }

    fn learn(&mut self, job: Job, decision: &Decision, start_s: u64) {
        let index = self.workload.batches[job.batch as usize].task as usize;
        let (key, task) = self.tasks[index];
        let start_s = u32::try_from(start_s).unwrap_or(u32::MAX).saturating_add(self.workload.first_submit_s);
        let run = Sample { start_s, end_s: start_s.saturating_add(job.run_s), ..task.records.get(job.record) };
        let seen = as_it_would_have_run(&run, decision);
        if let Some(tick) = Tick::of(&seen) {
            self.agent.engine.observe_tick(Engine::ONLY_SHARD, tick);
        }
        self.agent.observe(seen.filings(key, task.family.as_ref(), &task.kin));

        self.num_left_of_batch[job.batch as usize] -= 1;
        if self.num_left_of_batch[job.batch as usize] == 0 {
            self.evidence[job.batch as usize] = Vec::new();
        }
        self.num_left_of_task[index] -= 1;
        if self.num_left_of_task[index] == 0 {
            self.agent.forget(key);
        }
    }
}
