//! The sizing state machine. Observations, controls and the time go in; publications and facts to
//! count come out. It does no I/O and reads no clock.
//!
//! Tasks lie in shards, which a transport hands out: Kafka gives one for each partition, and a
//! command that reads files has just one.

pub mod advisor;
mod control_index;
pub mod controls;
pub mod damping;
pub mod facts;
mod freeze;
#[cfg(test)]
mod invariance;
mod largest;
mod pace;
mod publishing;
pub mod settings;
mod shard;
mod statistics;
pub mod summary;
#[cfg(test)]
mod tests;
pub mod view;

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use self::advisor::Advisor;
use self::controls::{Controls, Scope};
use self::damping::Damper;
use self::facts::Fact;
pub use self::publishing::Publication;
use self::settings::EngineSettings;
use self::shard::Shard;
use crate::model::control::Control;
use crate::model::kin::KeyKind;
use crate::model::sample::{Sample, Stage};
use crate::model::task::TaskKey;
use crate::window::watermark::Tick;
use crate::window::{Arrival, Insertion, eviction};

/// The limit on families of kin is this share of `window.max_tasks`, and no less than this.
const TASKS_A_KIN_FAMILY: usize = 10;
const MIN_KIN_FAMILIES: usize = 10_000;

pub type ShardId = i32;

/// Which shard each task belongs to.
#[derive(Clone, Copy)]
pub struct Placement {
    pub num_shards: i32,
    /// Takes `system/task` and the number of shards.
    pub shard_of: fn(&str, i32) -> ShardId,
}

/// Whether an observation is seen for the first time by any process.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Delivery {
    /// It is, so it yields facts to count.
    Fresh {
        written_at_ms: i64,
    },
    Replayed,
}

/// Why an observation was not taken in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Refusal {
    ShardNotOwned,
    NotATaskKey,
}

pub struct Engine {
    advisor: Arc<Advisor>,
    damper: Damper,
    controls: Controls,
    placement: Placement,
    shards: BTreeMap<ShardId, Shard>,
    /// The tasks of the current pass that are still to be evaluated.
    due: VecDeque<(ShardId, TaskKey)>,
    last_publication_number: u64,
    /// Those that have jobs.
    num_tasks: usize,
    num_kin_families: usize,
    num_samples: usize,
    facts: Vec<Fact>,
    /// Whether the jobs that a large task's window lets go still count in its summary.
    sums_all_jobs: bool,
}

impl Engine {
    /// The shard of an engine that is [`Engine::whole`].
    pub const ONLY_SHARD: ShardId = 0;

    /// An engine that owns no shard yet. It numbers its publications from `last_publication_number` on.
    pub fn sharded(settings: &EngineSettings, placement: Placement, last_publication_number: u64) -> Self {
        Self {
            advisor: Arc::new(Advisor::new(settings)),
            damper: Damper::new(settings),
            controls: Controls::default(),
            placement,
            shards: BTreeMap::new(),
            due: VecDeque::new(),
            last_publication_number,
            num_tasks: 0,
            num_kin_families: 0,
            num_samples: 0,
            facts: Vec::new(),
            sums_all_jobs: true,
        }
    }

    /// An engine that owns every task.
    pub fn whole(settings: &EngineSettings) -> Self {
        let mut engine = Self::sharded(settings, Placement { num_shards: 1, shard_of: |_, _| Self::ONLY_SHARD }, 0);
        engine.add_shard(Self::ONLY_SHARD);
        engine.finish_replay(Self::ONLY_SHARD);
        engine
    }

    /// For an owner that shows no list of tasks, and so need not remember jobs beyond their windows.
    pub fn without_sums(self) -> Self {
        Self { sums_all_jobs: false, ..self }
    }

    /// Starts a shard afresh. Nothing is published for it before [`Engine::finish_replay`].
    pub fn add_shard(&mut self, id: ShardId) {
        self.drop_shard(id);
        self.shards.insert(id, Shard::default());
    }

    pub fn finish_replay(&mut self, id: ShardId) {
        if let Some(shard) = self.shards.get_mut(&id) {
            shard.is_replayed = true;
        }
    }

    pub fn drop_shard(&mut self, id: ShardId) {
        self.due.retain(|(shard_id, _)| *shard_id != id);
        let Some(shard) = self.shards.remove(&id) else { return };
        for task in shard.tasks_with_jobs() {
            *self.count_of(task.kind) -= 1;
            self.num_samples -= task.window.num_samples();
        }
    }

    pub fn observe(&mut self, id: ShardId, key: &str, sample: Sample, delivery: Delivery) -> Result<Arrival, Refusal> {
        let shard = self.shards.get_mut(&id).ok_or(Refusal::ShardNotOwned)?;
        // Nearly every task is known, and `task_or_new` would look it up twice.
        let (task, queue) = match shard.tasks.get_mut(key) {
            Some(task) => (&mut **task, &mut shard.queue),
            None => shard.task_or_new(key).ok_or(Refusal::NotATaskKey)?,
        };
        let (num_before, is_new_task) = (task.window.num_samples(), !task.has_jobs());
        let kind = task.kind;
        let (limits, is_family) = (self.advisor.limits_of(kind), kind != KeyKind::Task);
        if self.sums_all_jobs && !is_family {
            task.add_to_sums(&sample, limits);
        }
        let Insertion { arrival, obsolete_snapshot } = task.window.insert(&sample, limits);
        self.num_samples = self.num_samples + task.window.num_samples() - num_before;
        if arrival != Arrival::Repeated {
            task.pace.saw(&sample, num_before, task.published.as_ref().map(|published| &published.sizes));
            task.enqueue_at_its_pace(queue);
            if let Delivery::Fresh { written_at_ms } = delivery {
                task.changed_at_ms.get_or_insert(written_at_ms);
                if arrival == Arrival::New && sample.stage != Stage::Running && !is_family {
                    self.facts.push(Fact::of_ended_run(&sample, &task.window));
                }
            }
        }
        if let Some(snapshot) = obsolete_snapshot.filter(|_| delivery != Delivery::Replayed) {
            self.facts.push(Fact::SnapshotObsolete { key: task.key.clone(), snapshot });
        }
        if is_new_task {
            *self.count_of(kind) += 1;
            self.evict_if_full(key, kind);
        }
        Ok(arrival)
    }

    /// Returns whether it was news.
    pub fn observe_tick(&mut self, id: ShardId, tick: Tick) -> bool {
        let Some(shard) = self.shards.get_mut(&id).filter(|shard| shard.watermarks.is_news(tick)) else { return false };
        Arc::make_mut(&mut shard.watermarks).insert(tick);
        shard.has_new_ticks = true;
        true
    }

    /// For an engine that is [`Engine::whole`]: takes in a job's tick, and the job under each of its
    /// `filings`. Returns how it arrived under the first, which is its own task.
    pub fn observe_job<'k>(
        &mut self,
        job: &Sample,
        filings: impl Iterator<Item = (&'k TaskKey, Sample)>,
        delivery: Delivery,
    ) -> Arrival {
        if let Some(tick) = Tick::of(job) {
            self.observe_tick(Self::ONLY_SHARD, tick);
        }
        let mut first = None;
        for (key, sample) in filings {
            let arrival = self.observe(Self::ONLY_SHARD, key.as_str(), sample, delivery);
            first.get_or_insert(arrival.expect("the key is a task's, and the engine owns every task"));
        }
        first.unwrap_or(Arrival::New)
    }

    /// Takes in a control, or its reversal, in place of the earlier one with its key.
    pub fn set_control(&mut self, control: Control) {
        let scope = self.controls.insert(control);
        self.enqueue_within(&scope);
    }

    /// As [`Engine::set_control`] for each, in order, but with one look at each task for them all.
    pub fn set_controls(&mut self, controls: Vec<Control>) {
        if controls.is_empty() {
            return;
        }
        let mut changed = Controls::default();
        for control in controls {
            changed.insert(control.clone());
            self.controls.insert(control);
        }
        for shard in self.shards.values_mut() {
            shard.enqueue_where(|task| changed.bears_on(&task.key));
        }
    }

    pub fn remove_control(&mut self, control_key: &str) {
        if let Some(scope) = self.controls.remove(control_key) {
            self.enqueue_within(&scope);
        }
    }

    /// What has happened since the last call. Whoever gives fresh observations, or evaluates, must take them.
    pub fn take_facts(&mut self) -> impl Iterator<Item = Fact> {
        self.facts.drain(..)
    }

    fn shard_of(&self, key: &str) -> ShardId {
        (self.placement.shard_of)(key, self.placement.num_shards)
    }

    fn enqueue_within(&mut self, scope: &Scope) {
        for shard in self.shards.values_mut() {
            shard.enqueue_where(|task| scope.bears_on(&task.key));
        }
    }

    fn count_of(&mut self, kind: KeyKind) -> &mut usize {
        if kind.is_kin() { &mut self.num_kin_families } else { &mut self.num_tasks }
    }

    /// Families of kin have a limit of their own, so that they never push a task out.
    fn evict_if_full(&mut self, new_key: &str, kind: KeyKind) {
        let kin = kind.is_kin();
        let max_tasks = self.advisor.limits.max_tasks;
        let limit = if kin { (max_tasks / TASKS_A_KIN_FAMILY).max(MIN_KIN_FAMILIES) } else { max_tasks };
        if *self.count_of(kind) <= limit {
            return;
        }
        let windows = self.shards.iter().flat_map(|(id, shard)| {
            let alike = shard.tasks_with_jobs().filter(|task| task.kind.is_kin() == kin);
            alike.map(|task| ((*id, task.key.clone()), &task.window))
        });
        // Families are few among the tasks that are looked at, so a larger share of them goes at a time.
        let num_spare = if kin { limit / 4 } else { limit / 100 };
        let evicted = eviction::to_evict(windows, |(_, key)| key.as_str() == new_key, limit, num_spare);
        if !kin {
            self.facts.push(Fact::TasksEvicted(evicted.len()));
        }
        for (id, key) in evicted {
            self.forget_jobs(id, &key);
        }
        self.shards.values_mut().for_each(Shard::trim_queue);
    }

    pub fn forget_jobs(&mut self, id: ShardId, key: &TaskKey) {
        let Some(shard) = self.shards.get_mut(&id) else { return };
        if shard.tasks.get(key).is_some_and(|task| task.has_jobs()) {
            self.num_samples -= shard.forget_jobs(key);
            *self.count_of(KeyKind::of(key)) -= 1;
        }
    }
}
