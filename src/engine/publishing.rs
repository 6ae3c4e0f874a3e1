//! Which tasks are due to be sized, and what is then published.
//!
//! The owner reads back everything that is published, by anyone, and hands it to
//! [`Engine::read_back`]. A task is not sized again before its last publication has come back.

use super::Engine;
use super::advisor::{Advisor, Assessment, TaskInputs};
use super::damping::{Cause, Damper, Published};
use super::facts::Fact;
use super::freeze::FrozenTask;
use super::shard::{Ages, TaskState};
use super::summary::Summary;
use crate::model::task::TaskKey;
use crate::model::update::Update;
use crate::policy::Trail;

#[derive(Debug)]
pub struct Publication {
    pub key: TaskKey,
    /// `None` withdraws the task's advice.
    pub update: Option<Update>,
    /// Lets the engine know its own publication when it is read back.
    pub number: u64,
}

impl Engine {
    /// Takes note of what now stands published for a task. `number` is its writer's own count.
    pub fn read_back(&mut self, key: &str, update_json: Option<&[u8]>, number: Option<u64>) {
        let id = self.shard_of(key);
        let Some((task, queue)) = self.shards.get_mut(&id).and_then(|shard| shard.task_or_new(key)) else { return };
        task.published = update_json.map(|json| Box::new(Published::from_json(json)));
        let awaited_number = task.awaited_number.take();
        let is_ours = awaited_number.is_some() && number == awaited_number;
        // Anyone else's write, such as a former owner's late one, may need repair.
        if !is_ours || update_json.is_none() {
            task.enqueue(queue);
        }
    }

    /// Finds what the passing of time alone has made due: renewals, expiries and dead tasks.
    pub fn check_ages(&mut self, now_s: i64) {
        self.forget_dead_tasks(now_s);
        let (damper, is_any_frozen) = (self.damper, self.controls.has_any_freeze());
        let stored_since_s = self.advisor.stored_since_s(now_s);
        let is_due = |task: &TaskState| {
            let Some(published) = &task.published else { return false };
            let Ages { fresh_until_s, expires_s, oldest_end_s } = task.ages;
            let has_lost_jobs = oldest_end_s.is_some_and(|end_s| i64::from(end_s) < stored_since_s);
            // A freeze that has been lifted may have left a later expiry than the records give.
            let has_expired = published.expires_s <= now_s || (!is_any_frozen && expires_s <= now_s);
            has_expired
                || has_lost_jobs
                || damper.is_worth_renewing(published, fresh_until_s, expires_s, now_s)
                || (is_any_frozen && damper.is_half_spent(published, now_s))
        };
        for shard in self.shards.values_mut().filter(|shard| shard.is_replayed) {
            shard.enqueue_where(is_due);
        }
    }

    /// Makes every changed task of the replayed shards due, unless a pass is still under way.
    pub fn start_pass(&mut self, now_s: i64) {
        if self.has_due() {
            return;
        }
        self.enqueue_pinned(now_s);
        for (id, shard) in self.shards.iter_mut().filter(|(_, shard)| shard.is_replayed) {
            shard.enqueue_those_whose_watermark_has_come();
            self.due.extend(std::mem::take(&mut shard.queue).into_iter().map(|key| (*id, key)));
        }
    }

    pub fn has_due(&self) -> bool {
        !self.due.is_empty()
    }

    /// Evaluates the next task that is due. `now_s` is `None` where nothing expires.
    pub fn evaluate_next(&mut self, now_s: Option<i64>) -> Option<Publication> {
        let (id, key) = self.due.pop_front()?;
        let shard = self.shards.get_mut(&id)?;
        let task = shard.tasks.get_mut(&key)?;
        if task.awaited_number.is_some() || task.pace.sits_out() {
            shard.queue.push(key);
            return None;
        }
        task.is_queued = false;

        let effects = self.controls.effects(&key, now_s);
        let inputs =
            TaskInputs { key: &key, window: &task.window, effects: &effects, watermarks: &shard.watermarks, now_s };
        let Assessment { jobs, advice, mut update } = self.advisor.assess(inputs, &mut Trail::default());
        let cause = decide(&self.advisor, &self.damper, inputs, task.published.as_deref(), &mut update);
        task.ages = Ages {
            fresh_until_s: update.fresh_until_s(),
            expires_s: update.expires_at.timestamp(),
            oldest_end_s: jobs.finished.iter().chain(&jobs.reserve).map(|job| job.end_s).min(),
        };
        task.awaited_watermarks = advice.awaited.as_slice().into();
        let all_jobs = task.sums_by_day.as_mut().map(|sums| sums.total(jobs.clock_s, self.advisor.limits.max_age));
        task.summary = Summary::of(&jobs, all_jobs, &update, &effects, &self.advisor.rules);
        let changed_at_ms = task.changed_at_ms.take();
        if changed_at_ms.is_some() {
            self.facts.extend(advice.parts.abstentions().map(|(resource, why)| Fact::Abstained(resource, why)));
            self.facts.extend((!advice.warnings.is_empty()).then_some(Fact::Warned));
        }

        let Some(cause) = cause else {
            if !task.has_jobs() && task.published.is_none() {
                shard.tasks.remove(&key);
            }
            return None;
        };
        self.facts.push(Fact::Published { cause, changed_at_ms });
        self.last_publication_number += 1;
        let number = self.last_publication_number;
        task.awaited_number = Some(number);
        Some(Publication { key, update: (cause != Cause::Withdrawal).then_some(update), number })
    }

    fn forget_dead_tasks(&mut self, now_s: i64) {
        let Some(max_age) = self.advisor.limits.max_age else { return };
        let kept_s = (max_age.as_secs() as i64).max(self.damper.ttl_s);
        let mut dead = Vec::new();
        for (id, shard) in self.shards.iter().filter(|(_, shard)| shard.is_replayed) {
            let is_dead = |task: &&TaskState| now_s - i64::from(task.window.clock_s()) > kept_s;
            dead.extend(shard.tasks_with_jobs().filter(is_dead).map(|task| (*id, task.key.clone())));
        }
        for (id, key) in dead {
            self.forget_jobs(id, &key);
        }
    }

    /// Pins are few, and begin and end without any record.
    fn enqueue_pinned(&mut self, now_s: i64) {
        for control in self.controls.pins() {
            let Some(key) = control.pinned_task() else { continue };
            let id = self.shard_of(key.as_str());
            let Some(shard) = self.shards.get_mut(&id) else { continue };
            let published = shard.tasks.get(key).and_then(|task| task.published.as_ref());
            let is_published_as_pinned = published.is_some_and(|published| published.is_pinned());
            if (control.is_in_force(now_s) || is_published_as_pinned)
                && let Some((task, queue)) = shard.task_or_new(key.as_str())
            {
                task.enqueue(queue);
            }
        }
    }
}

/// Whether `update` is worth a message. For a frozen task it is rewritten to what is to stand.
pub(super) fn decide(
    advisor: &Advisor,
    damper: &Damper,
    inputs: TaskInputs,
    published: Option<&Published>,
    update: &mut Update,
) -> Option<Cause> {
    let effects = inputs.effects;
    // In an incident an operator freezes everything first, and must still be able to withdraw a task.
    let Some(freeze) = effects.frozen.as_ref().filter(|_| effects.excluded.is_none()) else {
        return damper.decide(published, update, inputs.now_s);
    };
    let before_freeze = || {
        let mut earlier = effects.clone();
        earlier.pin = None;
        earlier.filter.ended_after_s = Some(freeze.since_s.clamp(0, u32::MAX.into()) as u32);
        advisor.assess(TaskInputs { effects: &earlier, ..inputs }, &mut Trail::default()).update
    };
    FrozenTask { freeze, effects, published }.decide(update, before_freeze, damper, inputs.now_s?)
}
