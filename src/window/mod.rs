//! One task's distinct recent jobs.
//!
//! A window is a function of the *set* of samples put into it. Each of its three parts keeps the
//! best few under a fixed ordering, so neither order nor repeats can change what is left.

mod block;
pub mod eviction;
pub mod histogram;
mod newest;
mod reserve;
mod running;
pub mod settings;
mod view;

use self::newest::Newest;

use self::reserve::Reserve;
use self::running::Running;
pub use self::view::{Filter, Jobs};
use crate::model::sample::{Sample, Stage};
use crate::window::settings::WindowConfig;

#[derive(Clone, Debug, Default)]
pub struct Window {
    newest: Newest,
    /// Boxed, because most tasks never need either part.
    extras: Option<Box<Extras>>,
    clock_s: u32,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
struct Extras {
    reserve: Reserve,
    running: Running,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Arrival {
    New,
    /// Replaces an earlier record of the same job.
    Revised,
    /// Changes nothing.
    Repeated,
}

fn keep_better(held: &mut Sample, other: Sample) -> Arrival {
    if other.precedence(held).is_le() {
        return Arrival::Repeated;
    }
    *held = other;
    Arrival::Revised
}

impl Window {
    pub fn insert(&mut self, sample: Sample, limits: &WindowConfig) -> Arrival {
        self.clock_s = self.clock_s.max(sample.end_s);
        let arrival = match sample.stage {
            Stage::Running => self.extras.get_or_insert_default().running.insert(sample, limits.max_running),
            Stage::Held | Stage::Finished | Stage::Verdict => self.insert_finished(sample, limits.max_jobs),
        };
        if let Some(max_age) = limits.max_age {
            self.drop_before(u64::from(self.clock_s).saturating_sub(max_age.as_secs()) as u32);
        }
        arrival
    }

    /// The task's clock: the time of its newest record.
    pub fn clock_s(&self) -> u32 {
        self.clock_s
    }

    /// Whether no record was ever put in.
    pub fn is_empty(&self) -> bool {
        self.clock_s == 0
    }

    pub fn num_samples(&self) -> usize {
        self.newest.len() + self.extras.as_ref().map_or(0, |extras| extras.reserve.len() + extras.running.len())
    }

    fn insert_finished(&mut self, sample: Sample, max_jobs: usize) -> Arrival {
        if self.newest.len() == max_jobs && self.newest.is_before_all(&sample) {
            return self.extras.get_or_insert_default().reserve.offer(sample, max_jobs);
        }
        let arrival = self.newest.insert(sample);
        if self.newest.len() > max_jobs
            && let Some(oldest) = self.newest.pop_oldest()
        {
            self.extras.get_or_insert_default().reserve.offer(oldest, max_jobs);
        }
        arrival
    }

    fn drop_before(&mut self, cutoff_s: u32) {
        while self.newest.oldest_end_s().is_some_and(|end_s| end_s < cutoff_s) {
            self.newest.pop_oldest();
        }
        if let Some(extras) = &mut self.extras {
            extras.reserve.drop_before(cutoff_s);
            extras.running.drop_before(cutoff_s);
        }
    }
}
