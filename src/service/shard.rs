//! The tasks of one partition, and the queue of those that are to be sized.

use foldhash::HashMap;

use super::metrics::Metrics;
use super::pace::Pace;
use crate::advice::damping::Published;
use crate::advice::waste::Waste;
use crate::records::task::TaskKey;
use crate::window::Window;

pub struct Entry {
    pub key: TaskKey,
    pub window: Window,
    pub waste: Waste,
    /// Only ever set from the topic itself, so it is true whoever wrote last.
    pub published: Option<Published>,
    /// The number of an update of ours that has not come back yet, or 0.
    pub awaited: u64,
    /// The timestamp of the first observation since the last evaluation, or 0.
    pub changed_ms: i64,
    pub is_queued: bool,
    pub pace: Pace,
}

/// One partition of the observation topic.
#[derive(Default)]
pub struct Shard {
    pub entries: HashMap<TaskKey, Box<Entry>>,
    pub queue: Vec<TaskKey>,
    pub next_offset: i64,
    /// Where the partition ended when it was assigned. `None` once the replay is over.
    pub replay_until: Option<i64>,
    /// Earlier observations were counted in some owner's metrics already.
    pub counted_until: i64,
}

impl Shard {
    pub fn replaying(until: i64, counted_until: i64) -> Self {
        Self { replay_until: Some(until), counted_until, ..Self::default() }
    }

    /// `None` if the key is not a task's.
    pub fn entry(&mut self, key: &str) -> Option<(&mut Entry, &mut Vec<TaskKey>)> {
        if !self.entries.contains_key(key) {
            let key: TaskKey = key.parse().ok()?;
            let entry = Entry {
                key: key.clone(),
                window: Window::default(),
                waste: Waste::default(),
                published: None,
                awaited: 0,
                changed_ms: 0,
                is_queued: false,
                pace: Pace::default(),
            };
            self.entries.insert(key, Box::new(entry));
        }
        Some((self.entries.get_mut(key)?, &mut self.queue))
    }
}

impl Entry {
    pub fn enqueue(&mut self, queue: &mut Vec<TaskKey>) {
        self.pace.hurry();
        self.enqueue_at_its_pace(queue);
    }

    pub fn enqueue_at_its_pace(&mut self, queue: &mut Vec<TaskKey>) {
        if !std::mem::replace(&mut self.is_queued, true) {
            queue.push(self.key.clone());
        }
    }

    pub fn forget_window(&mut self, metrics: &Metrics, queue: &mut Vec<TaskKey>) {
        metrics.tasks.dec();
        metrics.samples.sub(std::mem::take(&mut self.window).num_samples() as i64);
        self.enqueue(queue);
    }

    pub fn has_window(&self) -> bool {
        self.window.clock_s() > 0
    }
}
