//! All that a reader, such as a page or a command, can learn from an engine.

use std::sync::Arc;

use super::advisor::{Advisor, Assessment, TaskInputs};
use super::controls::Effects;
use super::damping::{Damper, Published};
use super::shard::Shard;
use super::summary::{Summary, Sums, is_listed};
use super::{Engine, ShardId, publishing};
use crate::model::kin::KeyKind;
use crate::model::task::TaskKey;
use crate::model::update::Update;
use crate::plan::Rules;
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
    /// Only for a task that has more jobs than its window holds.
    all_jobs: Option<Sums>,
    watermarks: Arc<Watermarks>,
    advisor: Arc<Advisor>,
    now_s: Option<i64>,
    damper: Damper,
    /// Only while the task is frozen.
    published: Option<Box<Published>>,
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
        let by_day = shard.tasks.get(key).and_then(|task| task.sums_by_day.as_ref());
        let all_jobs = by_day.map(|sums| sums.peek_total(window.clock_s(), engine.advisor.limits.max_age));
        let (watermarks, advisor) = (shard.watermarks.clone(), engine.advisor.clone());
        let published = effects.frozen.as_ref().and_then(|_| shard.tasks.get(key)?.published.clone());
        let (key, damper) = (key.clone(), engine.damper);
        Lookup::Found(Box::new(TaskCopy {
            key,
            effects,
            window,
            all_jobs,
            watermarks,
            advisor,
            now_s,
            damper,
            published,
        }))
    }

    /// The task as it would be with only the jobs of `window`, in an engine that is [`Engine::whole`].
    pub fn task_with_jobs(self, key: &TaskKey, window: Window) -> TaskCopy {
        TaskCopy {
            key: key.clone(),
            effects: self.0.controls.effects(key, None),
            window,
            all_jobs: None,
            watermarks: self.0.shards[&Engine::ONLY_SHARD].watermarks.clone(),
            advisor: self.0.advisor.clone(),
            now_s: None,
            damper: self.0.damper,
            published: None,
        }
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
        self.advisor.assess(self.inputs(), trail)
    }

    /// The same, unless an operator has frozen what is published.
    pub fn update_to_follow(&self) -> Update {
        let mut update = self.assess(&mut Trail::default()).update;
        if self.effects.frozen.is_some() {
            publishing::decide(&self.advisor, &self.damper, self.inputs(), self.published.as_deref(), &mut update);
        }
        update
    }

    fn inputs(&self) -> TaskInputs<'_> {
        let Self { key, window, effects, watermarks, now_s, .. } = self;
        TaskInputs { key, window, effects, watermarks, now_s: *now_s }
    }

    pub fn rules(&self) -> &Rules {
        &self.advisor.rules
    }

    pub fn input_unit(&self) -> &str {
        &self.advisor.input_unit
    }

    /// What the list shows of the task, whose assessment had `jobs`.
    pub fn sums(&self, jobs: &Jobs) -> Sums {
        Sums::of(jobs, self.all_jobs)
    }

    /// Those that no operator has left out.
    pub fn jobs(&self) -> Jobs {
        self.window.jobs(self.advisor.limits_of(KeyKind::of(&self.key)), &self.effects.filter)
    }
}
