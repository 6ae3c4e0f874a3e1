//! All that a reader, such as a page or a command, can learn from an engine.

use std::sync::Arc;

use super::advisor::{Advisor, Assessment, TaskInputs};
use super::controls::Effects;
use super::shard::Shard;
use super::summary::{Summary, is_listed};
use super::{Engine, ShardId};
use crate::model::task::TaskKey;
use crate::policy::Trail;
use crate::window::watermark::{AwaitedWatermark, Watermarks};
use crate::window::{Jobs, Window};

#[derive(Clone, Copy)]
pub struct EngineView<'e>(&'e Engine);

/// What is known about a task without sizing it.
pub struct TaskSummary<'e> {
    pub key: &'e TaskKey,
    /// As of the task's last evaluation.
    pub summary: &'e Summary,
}

pub enum Lookup {
    Found(Box<TaskCopy>),
    NoSuchTask,
    /// The task's shard is another engine's, or is still being replayed.
    NotOwned,
}

/// A copy of one task. Making it is cheap, and sizing it takes none of the engine's time.
pub struct TaskCopy {
    pub key: TaskKey,
    pub effects: Effects,
    window: Window,
    watermarks: Arc<Watermarks>,
    advisor: Arc<Advisor>,
    now_s: Option<i64>,
}

impl Engine {
    pub fn view(&self) -> EngineView<'_> {
        EngineView(self)
    }
}

impl<'e> EngineView<'e> {
    /// `now_s` is `None` where nothing expires.
    pub fn task(self, key: &TaskKey, now_s: Option<i64>) -> Lookup {
        let engine = self.0;
        let shard = engine.shards.get(&engine.shard_of(key.as_str()));
        let Some(shard) = shard.filter(|shard| shard.is_replayed) else { return Lookup::NotOwned };
        let effects = engine.controls.effects(key, now_s);
        let window = match shard.tasks.get(key) {
            Some(task) => task.window.clone(),
            None if effects.pin.is_some() => Window::default(),
            None => return Lookup::NoSuchTask,
        };
        let (watermarks, advisor) = (shard.watermarks.clone(), engine.advisor.clone());
        Lookup::Found(Box::new(TaskCopy { key: key.clone(), effects, window, watermarks, advisor, now_s }))
    }

    /// Whether the watermark that a task's advice waits for has come.
    pub fn has_reached(self, key: &TaskKey, awaited: AwaitedWatermark) -> bool {
        let shard = self.0.shards.get(&self.0.shard_of(key.as_str()));
        shard.is_some_and(|shard| shard.watermarks.has_reached(awaited))
    }

    /// The tasks that have jobs, in the replayed shards, in no order.
    pub fn tasks(self) -> impl Iterator<Item = TaskSummary<'e>> {
        let replayed = self.0.shards.values().filter(|shard| shard.is_replayed);
        replayed.flat_map(summaries)
    }

    /// `None` unless the shard is replayed.
    pub fn tasks_of(self, id: ShardId) -> Option<impl Iterator<Item = TaskSummary<'e>>> {
        self.0.shards.get(&id).filter(|shard| shard.is_replayed).map(summaries)
    }

    pub fn replayed_shards(self) -> impl Iterator<Item = ShardId> {
        self.0.shards.iter().filter(|(_, shard)| shard.is_replayed).map(|(id, _)| *id)
    }

    pub fn num_tasks(self) -> usize {
        self.0.num_tasks
    }

    pub fn num_samples(self) -> usize {
        self.0.num_samples
    }

    /// Whether every change so far has been evaluated.
    pub fn is_idle(self) -> bool {
        !self.0.has_due() && self.0.shards.values().all(|shard| shard.queue.is_empty() && shard.is_replayed)
    }
}

fn summaries(shard: &Shard) -> impl Iterator<Item = TaskSummary<'_>> {
    shard.tasks_with_jobs().map(|task| TaskSummary { key: &task.key, summary: &task.summary })
}

impl TaskSummary<'_> {
    pub fn is_listed(&self) -> bool {
        is_listed(self.key)
    }
}

impl Lookup {
    pub fn found(self) -> Option<TaskCopy> {
        match self {
            Self::Found(task) => Some(*task),
            Self::NoSuchTask | Self::NotOwned => None,
        }
    }
}

impl TaskCopy {
    /// The current, undamped advice.
    pub fn assess(&self, trail: &mut Trail) -> Assessment {
        let Self { key, window, effects, watermarks, now_s, .. } = self;
        self.advisor.assess(TaskInputs { key, window, effects, watermarks, now_s: *now_s }, trail)
    }

    /// Those that no operator has left out.
    pub fn jobs(&self) -> Jobs {
        self.window.jobs(self.advisor.limits_of(self.key.as_str()), &self.effects.filter)
    }
}
