//! The tasks of one shard, and the queue of those that are to be sized.

use std::sync::Arc;

use foldhash::HashMap;

use super::damping::Published;
use super::pace::Pace;
use super::summary::{Summary, SumsByDay, is_listed};
use crate::model::kin::KeyKind;
use crate::model::sample::Sample;
use crate::model::task::TaskKey;
use crate::window::settings::WindowConfig;
use crate::window::watermark::{AwaitedWatermark, Watermarks};
use crate::window::{Filter, Window};

pub struct TaskState {
    pub key: TaskKey,
    pub kind: KeyKind,
    pub window: Window,
    /// As of the last evaluation.
    pub summary: Summary,
    pub ages: Ages,
    /// Only once the task has more jobs than its window holds.
    pub sums_by_day: Option<Box<SumsByDay>>,
    /// Only ever set from what is read back, so it is true whoever wrote last.
    pub published: Option<Box<Published>>,
    /// The number of a publication of ours that has not been read back yet.
    pub awaited_number: Option<u64>,
    /// When the first fresh observation since the last evaluation was written.
    pub changed_at_ms: Option<i64>,
    /// The task is sized again when one of these is reached.
    pub awaited_watermarks: Box<[AwaitedWatermark]>,
    pub is_queued: bool,
    pub pace: Pace,
}

/// The times at which a task's update changes with no new record, as of its last evaluation.
#[derive(Clone, Copy, Default)]
pub struct Ages {
    pub fresh_until_s: i64,
    pub expires_s: i64,
    pub oldest_end_s: Option<u32>,
}

#[derive(Default)]
pub struct Shard {
    pub tasks: HashMap<TaskKey, Box<TaskState>>,
    pub queue: Vec<TaskKey>,
    pub is_replayed: bool,
    /// Each shard has its own, because a tick vouches only for what came before it in its shard.
    pub watermarks: Arc<Watermarks>,
    pub has_new_ticks: bool,
}

impl Shard {
    /// The task and the shard's queue. `None` if the key is not a task's.
    pub fn task_or_new(&mut self, key: &str) -> Option<(&mut TaskState, &mut Vec<TaskKey>)> {
        if !self.tasks.contains_key(key) {
            let key: TaskKey = key.parse().ok()?;
            self.tasks.insert(key.clone(), Box::new(TaskState::new(key)));
        }
        Some((self.tasks.get_mut(key)?, &mut self.queue))
    }

    pub fn tasks_with_jobs(&self) -> impl Iterator<Item = &TaskState> {
        self.tasks.values().map(Box::as_ref).filter(|task| task.has_jobs())
    }

    pub fn enqueue_where(&mut self, is_wanted: impl Fn(&TaskState) -> bool) {
        for task in self.tasks.values_mut().filter(|task| is_wanted(task)) {
            task.enqueue(&mut self.queue);
        }
    }

    pub fn enqueue_those_whose_watermark_has_come(&mut self) {
        if std::mem::take(&mut self.has_new_ticks) {
            let watermarks = self.watermarks.clone();
            self.enqueue_where(|task| task.awaited_watermarks.iter().any(|awaited| watermarks.has_reached(*awaited)));
        }
    }

    /// Returns how many samples went. The task itself stays until its advice has been withdrawn.
    pub fn forget_jobs(&mut self, key: &TaskKey) -> usize {
        let Some(task) = self.tasks.get_mut(key) else { return 0 };
        task.sums_by_day = None;
        let num_samples = std::mem::take(&mut task.window).num_samples();
        if task.published.is_none() && task.awaited_number.is_none() {
            self.tasks.remove(key);
        } else {
            task.enqueue(&mut self.queue);
        }
        num_samples
    }

    /// During a replay nothing empties the queue, so a flood of evicted tasks would stay in it.
    pub fn trim_queue(&mut self) {
        if self.queue.len() > 2 * self.tasks.len() {
            self.queue.retain(|key| self.tasks.contains_key(key));
        }
    }
}

impl TaskState {
    fn new(key: TaskKey) -> Self {
        Self {
            kind: KeyKind::of(&key),
            key,
            ages: Ages::default(),
            window: Window::default(),
            summary: Summary::default(),
            sums_by_day: None,
            published: None,
            awaited_number: None,
            changed_at_ms: None,
            awaited_watermarks: Box::default(),
            is_queued: false,
            pace: Pace::default(),
        }
    }

    /// The task is sized in the next pass.
    pub fn enqueue(&mut self, queue: &mut Vec<TaskKey>) {
        self.pace.hurry();
        self.enqueue_at_its_pace(queue);
    }

    pub fn enqueue_at_its_pace(&mut self, queue: &mut Vec<TaskKey>) {
        if !self.is_queued {
            self.is_queued = true;
            queue.push(self.key.clone());
        }
    }

    /// To be called before the window takes the sample in, and perhaps lets an older one go.
    pub fn add_to_sums(&mut self, sample: &Sample, limits: &WindowConfig) {
        if self.window.num_samples() >= limits.max_jobs && self.sums_by_day.is_none() && is_listed(&self.key) {
            let sums = self.sums_by_day.insert(Box::default());
            self.window.jobs(limits, &Filter::default()).finished.iter().for_each(|job| sums.add(job));
        }
        if let Some(sums) = &mut self.sums_by_day {
            sums.add(sample);
        }
    }

    pub fn has_jobs(&self) -> bool {
        !self.window.is_empty()
    }
}
