//! Replays one group of related tasks through the engine, in a closed loop: each job is sized from
//! what had ended before it started, and the engine then sees what would have become of it.

use std::collections::BTreeSet;
use std::sync::Arc;

use foldhash::{HashMap, HashSet};

use super::agent::{Agent, as_it_would_have_run};
use super::history::{History, TaskHistory};
use super::{Decided, Decision};
use crate::engine::Engine;
use crate::engine::settings::EngineSettings;
use crate::model::sample::Stage;
use crate::model::task::TaskKey;
use crate::model::values::NameHash;
use crate::window::watermark::{SLOTS_KEPT, Tick};

/// A record of one of the group's tasks, with the time at which something happens to it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Event {
    time_s: u32,
    task: u32,
    index: u32,
}

pub(super) struct Replay<'h> {
    history: &'h History,
    group: &'h [(&'h TaskKey, &'h TaskHistory)],
    agent: Agent,
    retired: HashSet<u32>,
    sources: BTreeSet<NameHash>,
    /// What each job that has started and not ended was given, by its task and its hash.
    in_flight: HashMap<(u32, u64), Arc<Decision>>,
}

impl<'h> Replay<'h> {
    pub fn new(
        history: &'h History,
        group: &'h [(&'h TaskKey, &'h TaskHistory)],
        settings: &EngineSettings,
        is_retried: bool,
    ) -> Self {
        Self {
            history,
            group,
            agent: Agent::new(history, settings, is_retried),
            retired: HashSet::default(),
            sources: BTreeSet::new(),
            in_flight: HashMap::default(),
        }
    }

    /// `decided` holds the group's tasks in the same order.
    pub fn decide_all(mut self, decided: &mut [Decided]) {
        let mut starts = Vec::with_capacity(decided.iter().map(Decided::num_jobs).sum());
        let mut ends = Vec::with_capacity(decided.iter().map(|task| task.history.records.len()).sum());
        for (task, of_task) in (0..).zip(decided.iter_mut()) {
            of_task.decisions.reserve_exact(of_task.num_jobs());
            starts.extend((0..).zip(of_task.jobs()).map(|(index, (job, _))| Event {
                time_s: job.start_s,
                task,
                index,
            }));
            let records = (0..).zip(of_task.history.records.iter());
            ends.extend(records.map(|(index, record)| Event { time_s: record.end_s, task, index }));
        }
        starts.sort_unstable();
        ends.sort_unstable();

        let mut ends = ends.into_iter().peekable();
        for start in starts {
            while let Some(end) = ends.next_if(|end| end.time_s < start.time_s) {
                self.observe(end);
            }
            self.advance_watermarks(start.time_s);
            let of_task = &mut decided[start.task as usize];
            let job = of_task.job(start.index as usize);
            let (key, task) = self.group[start.task as usize];
            let decision = self.agent.decide(key, task, &job, |_, _| {});
            self.in_flight.insert((start.task, job.job), decision.clone());
            of_task.decisions.push(decision);
            if of_task.decisions.len() == of_task.num_jobs() {
                self.retire(start.task);
            }
        }
    }

    /// Once a task's last job has started, only its families need its records.
    fn retire(&mut self, task: u32) {
        let (key, _) = self.group[task as usize];
        self.retired.insert(task);
        self.agent.forget(key);
    }

    fn observe(&mut self, end: Event) {
        let (key, task) = self.group[end.task as usize];
        let record = &task.records.get(end.index);
        let decision = match record.stage {
            Stage::Running => self.in_flight.get(&(end.task, record.job)).cloned(),
            _ => self.in_flight.remove(&(end.task, record.job)),
        };
        let seen = decision.map_or(*record, |decision| as_it_would_have_run(record, &decision));
        self.sources.extend(seen.source);
        let is_retired = self.retired.contains(&end.task);
        self.agent.observe(seen.filings(key, task.family.as_ref(), &task.kin).skip(is_retired.into()));
    }

    /// The ticks come from every group's jobs.
    fn advance_watermarks(&mut self, now_s: u32) {
        for &source in &self.sources {
            let newest_first = self.history.ticks.range((source, 0)..=(source, now_s)).rev();
            for (&(_, slot_start_s), _) in newest_first.filter(|(_, first_s)| **first_s < now_s).take(SLOTS_KEPT) {
                if !self.agent.engine.observe_tick(Engine::ONLY_SHARD, Tick { source, slot_start_s }) {
                    break;
                }
            }
        }
    }
}
