//! One task's distinct recent jobs.
//!
//! A window is a function of the *set* of samples put into it. Each of its three parts keeps the
//! best few under a fixed ordering, so neither order nor repeats can change what is left.

pub mod eviction;
pub mod histogram;
mod reserve;
mod running;

mod view;

use std::collections::VecDeque;

use self::reserve::Reserve;
use self::running::Running;
pub use self::view::{Filter, Jobs};
use crate::config::WindowConfig;
use crate::records::sample::{Sample, Stage};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Window {
    /// The newest finished jobs, ordered by [`place`].
    newest: VecDeque<Sample>,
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

/// Records of one job that disagree on its times take a place each, and [`Window::jobs`] picks
/// between them. Were one to displace the other here, it would matter which was evicted first.
fn place(sample: &Sample) -> (u32, u32, u64) {
    (sample.end_s, sample.start_s, sample.job)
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
            Stage::Finished | Stage::Verdict => self.insert_finished(sample, limits.max_jobs),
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

    pub fn num_samples(&self) -> usize {
        self.newest.len() + self.extras.as_ref().map_or(0, |extras| extras.reserve.len() + extras.running.len())
    }

    fn insert_finished(&mut self, sample: Sample, max_jobs: usize) -> Arrival {
        let index = match self.find(&sample) {
            Ok(index) => return keep_better(&mut self.newest[index], sample),
            Err(index) => index,
        };
        let len = self.newest.len();
        if len == max_jobs && index == 0 {
            return self.extras.get_or_insert_default().reserve.offer(sample, max_jobs);
        }
        if len == self.newest.capacity() {
            // Doubling would waste half of the memory of a million small tasks.
            self.newest.reserve_exact((len / 8).max(len.min(4)).clamp(1, max_jobs + 1 - len));
        }
        self.newest.insert(index, sample);
        if let Some(oldest) = self.newest.pop_front_if(|_| len == max_jobs) {
            self.extras.get_or_insert_default().reserve.offer(oldest, max_jobs);
        }
        Arrival::New
    }

    /// Jobs arrive nearly in order, and a binary search of a cold window misses the cache at each
    /// step, so the last few places are tried first.
    fn find(&self, sample: &Sample) -> Result<usize, usize> {
        const NUM_NEAR: usize = 8;
        let mut near = self.newest.iter().enumerate().rev().take(NUM_NEAR);
        match near.find(|(_, held)| place(held) <= place(sample)) {
            Some((index, held)) if place(held) == place(sample) => Ok(index),
            Some((index, _)) => Err(index + 1),
            None => self.newest.binary_search_by_key(&place(sample), place),
        }
    }

    fn drop_before(&mut self, cutoff_s: u32) {
        while self.newest.pop_front_if(|oldest| oldest.end_s < cutoff_s).is_some() {}
        if let Some(extras) = &mut self.extras {
            extras.reserve.drop_before(cutoff_s);
            extras.running.drop_before(cutoff_s);
        }
    }
}
