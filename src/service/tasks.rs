//! The sizer's state: which of its tasks are due to be sized, and what is then published.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use super::metrics::Metrics;
use super::shard::{Entry, Shard};
use crate::advice::controls::{Controls, Kind};
use crate::advice::damping::{Cause, Damper, Published};
use crate::advice::update::Update;
use crate::advice::waste::Waste;
use crate::advice::{Advisor, Assessment};
use crate::config::Config;
use crate::kafka::partition_of;
use crate::policy::Trail;
use crate::records::sample::{Sample, Stage};
use crate::records::task::{System, TaskKey};
use crate::runtime::clock;
use crate::window::{Arrival, Jobs, eviction};

/// A message for the updates topic. Without an update, a tombstone.
pub struct Publication {
    pub key: TaskKey,
    pub update: Option<Update>,
    pub number: u64,
}

pub struct Tasks {
    pub shards: BTreeMap<i32, Shard>,
    pub controls: Controls,
    pub advisor: Advisor,
    damper: Damper,
    metrics: Arc<Metrics>,
    num_partitions: i32,
    /// The tasks of the current pass that are still to be evaluated.
    due: VecDeque<(i32, TaskKey)>,
    last_number: u64,
}

impl Tasks {
    pub fn new(config: &Config, num_partitions: i32, metrics: Arc<Metrics>) -> Self {
        let advisor = Advisor::new(config);
        let damper = Damper {
            share: config.publish.damping,
            ttl_s: advisor.ttl_s,
            memory_step_mb: config.policy.pool().memory_step_mb,
        };
        // Random, so that no other replica's numbers are mistaken for ours.
        let last_number = u64::from(rand::random::<u32>()) << 31;
        Self {
            shards: BTreeMap::new(),
            controls: Controls::default(),
            advisor,
            damper,
            metrics,
            num_partitions,
            due: VecDeque::new(),
            last_number,
        }
    }

    pub fn drop_shard(&mut self, partition: i32) {
        self.due.retain(|(of, _)| *of != partition);
        for entry in self
            .shards
            .remove(&partition)
            .iter_mut()
            .flat_map(|shard| shard.entries.values_mut())
            .filter(|entry| entry.has_window())
        {
            self.metrics.tasks.dec();
            self.metrics.samples.sub(entry.window.num_samples() as i64);
        }
    }

    /// Returns `false` if the key is not a task's.
    pub fn observe(&mut self, partition: i32, offset: i64, key: &str, sample: Sample, timestamp_ms: i64) -> bool {
        let Some(shard) = self.shards.get_mut(&partition) else {
            return true;
        };
        let is_news = offset >= shard.counted_until;
        let Some((entry, queue)) = shard.entry(key) else {
            return false;
        };
        let (num_before, is_new_task) = (entry.window.num_samples(), !entry.has_window());
        let arrival = entry.window.insert(sample, &self.advisor.limits);
        self.metrics.samples.add(entry.window.num_samples() as i64 - num_before as i64);
        self.metrics.saw_record_of(sample.end_s);
        if arrival != Arrival::Repeated {
            entry.pace.saw(&sample, num_before, entry.published.as_ref().map(|published| &published.sizes));
            entry.enqueue_at_its_pace(queue);
        }
        if is_news && arrival != Arrival::Repeated && entry.changed_ms == 0 {
            entry.changed_ms = timestamp_ms;
        }
        if is_news
            && arrival == Arrival::New
            && sample.stage != Stage::Running
            && !key.starts_with(<&str>::from(System::Family))
        {
            self.metrics.count_tuned(&sample);
        }
        if is_new_task {
            self.metrics.tasks.inc();
            self.evict_if_full();
        }
        true
    }

    /// Takes note of a message on the updates topic. `number` is its writer's own count.
    pub fn follow(&mut self, key: &str, payload: Option<&[u8]>, number: Option<u64>) {
        let Some((entry, queue)) =
            self.shards.get_mut(&partition_of(key, self.num_partitions)).and_then(|shard| shard.entry(key))
        else {
            return;
        };
        entry.published = payload.map(Published::from_json);
        let is_ours = entry.awaited != 0 && number == Some(entry.awaited);
        entry.awaited = 0;
        // Anyone else's write, such as a former owner's late one, may need repair.
        if !is_ours || payload.is_none() {
            entry.enqueue(queue);
        }
    }

    pub fn enqueue_all(&mut self) {
        for Shard { entries, queue, .. } in self.shards.values_mut() {
            entries.values_mut().for_each(|entry| entry.enqueue(queue));
        }
    }

    /// Finds what the passing of time alone has made due: renewals, expiries and dead tasks.
    pub fn sweep(&mut self, now_s: i64) {
        let is_any_frozen =
            self.controls.iter().any(|control| matches!(control.kind, Kind::Freeze { .. }) && !control.lifted);
        let kept_s = self.advisor.limits.max_age.map_or(i64::MAX, |age| (age.as_secs() as i64).max(self.advisor.ttl_s));
        for Shard { entries, queue, .. } in self.shards.values_mut().filter(|shard| shard.replay_until.is_none()) {
            for entry in entries.values_mut() {
                let clock_s = i64::from(entry.window.clock_s());
                if entry.has_window() && now_s - clock_s > kept_s {
                    entry.forget_window(&self.metrics, queue);
                }
                let is_due = |published: &Published| {
                    let own_expiry_s = clock_s + self.advisor.ttl_s;
                    let can_renew = is_any_frozen || own_expiry_s > published.expires_s;
                    // A freeze that has been lifted may have left a later expiry than the records give.
                    let has_expired = published.expires_s <= now_s || (!is_any_frozen && own_expiry_s <= now_s);
                    has_expired || (can_renew && self.damper.is_half_spent(published, now_s))
                };
                if entry.published.as_ref().is_some_and(is_due) {
                    entry.enqueue(queue);
                }
            }
        }
    }

    /// Makes every changed task of the replayed partitions due, unless a pass is still under way.
    pub fn start_pass(&mut self, now_s: i64) {
        if !self.due.is_empty() {
            return;
        }
        // Pins are few, and begin and end without any record.
        for (key, is_in_force) in self.controls.pins(now_s) {
            let Some(shard) = self.shards.get_mut(&partition_of(key.as_str(), self.num_partitions)) else { continue };
            let is_published = shard
                .entries
                .get(key)
                .and_then(|entry| entry.published.as_ref())
                .is_some_and(|published| published.is_pinned);
            if (is_in_force || is_published)
                && let Some((entry, queue)) = shard.entry(key.as_str())
            {
                entry.enqueue(queue);
            }
        }
        for (partition, shard) in self.shards.iter_mut().filter(|(_, shard)| shard.replay_until.is_none()) {
            self.due.extend(std::mem::take(&mut shard.queue).into_iter().map(|key| (*partition, key)));
        }
    }

    pub fn has_due(&self) -> bool {
        !self.due.is_empty()
    }

    /// Whether every change so far has been evaluated.
    pub fn is_idle(&self) -> bool {
        self.due.is_empty() && self.shards.values().all(|shard| shard.queue.is_empty() && shard.replay_until.is_none())
    }

    /// Evaluates the next task that is due. `now_s` is `None` where nothing expires.
    pub fn evaluate_next(&mut self, now_s: Option<i64>) -> Option<Publication> {
        let (partition, key) = self.due.pop_front()?;
        let shard = self.shards.get_mut(&partition)?;
        let entry = shard.entries.get_mut(&key)?;
        if entry.awaited != 0 || entry.pace.sits_out() {
            shard.queue.push(key);
            return None;
        }
        entry.is_queued = false;

        let effects = self.controls.effects(&key, now_s.unwrap_or(0));
        let Assessment { jobs, advice, mut update } =
            self.advisor.assess(&key, &entry.window, &effects, now_s, &mut Trail::default());
        entry.waste = Waste::of(&jobs);
        let changed_ms = std::mem::take(&mut entry.changed_ms);
        if changed_ms > 0 {
            for (resource, why) in advice.abstentions() {
                self.metrics.abstentions.with_label_values::<&str>(&[resource.into(), why.into()]).inc();
            }
            self.metrics.warnings.inc_by((!advice.warnings.is_empty()).into());
        }

        // In an incident an operator freezes everything first, and must still be able to withdraw a task.
        let frozen = effects.frozen.filter(|_| effects.excluded.is_none());
        let Some(cause) = self.damper.decide(entry.published.as_ref(), &mut update, frozen, now_s) else {
            if !entry.has_window() && entry.published.is_none() {
                shard.entries.remove(&key);
            }
            return None;
        };
        self.metrics.updates.with_label_values::<&str>(&[cause.into()]).inc();
        if changed_ms > 0 {
            self.metrics.latency.observe((clock::now_ms() - changed_ms).max(0) as f64 / 1000.0);
        }
        self.last_number += 1;
        entry.awaited = self.last_number;
        Some(Publication { key, update: (cause != Cause::Withdrawal).then_some(update), number: self.last_number })
    }

    /// `None` if this replica does not own the task, or is still replaying its partition.
    pub fn owned(&self, key: &TaskKey) -> Option<Option<&Entry>> {
        let shard = self
            .shards
            .get(&partition_of(key.as_str(), self.num_partitions))
            .filter(|shard| shard.replay_until.is_none())?;
        Some(shard.entries.get(key).map(Box::as_ref))
    }

    pub fn entries(&self) -> impl Iterator<Item = &Entry> {
        self.shards
            .values()
            .flat_map(|shard| shard.entries.values())
            .map(Box::as_ref)
            .filter(|entry| entry.has_window())
    }

    /// Those that no operator has left out.
    pub fn jobs(&self, entry: &Entry) -> Jobs {
        entry.window.jobs(&self.advisor.limits, &self.controls.effects(&entry.key, clock::now_s()).filter)
    }

    /// The current, undamped advice.
    pub fn assess(&self, entry: &Entry, trail: &mut Trail) -> Assessment {
        let now_s = clock::now_s();
        self.advisor.assess(&entry.key, &entry.window, &self.controls.effects(&entry.key, now_s), Some(now_s), trail)
    }

    fn evict_if_full(&mut self) {
        let max_tasks = self.advisor.limits.max_tasks;
        if self.metrics.tasks.get() as usize <= max_tasks {
            return;
        }
        let held = self.shards.iter().flat_map(|(partition, shard)| {
            shard
                .entries
                .values()
                .filter(|entry| entry.has_window())
                .map(|entry| ((*partition, &entry.key), &entry.window))
        });
        let evicted: Vec<_> =
            eviction::to_evict(held, max_tasks).into_iter().map(|(partition, key)| (partition, key.clone())).collect();
        self.metrics.evictions.inc_by(evicted.len() as u64);
        for (partition, key) in evicted {
            let Shard { entries, queue, .. } = self.shards.get_mut(&partition).expect("the task was just found there");
            let entry = entries.get_mut(&key).expect("the task was just found there");
            entry.forget_window(&self.metrics, queue);
            if entry.published.is_none() && entry.awaited == 0 {
                entries.remove(&key);
            }
        }
        // During a replay nothing empties the queues, so a flood would stay in them.
        for Shard { entries, queue, .. } in
            self.shards.values_mut().filter(|shard| shard.queue.len() > 2 * shard.entries.len())
        {
            queue.retain(|key| entries.contains_key(key));
        }
    }
}
