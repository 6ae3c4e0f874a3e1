//! Scores decisions against what the jobs really used. Timed successes are scored, and so are the
//! history's own memory kills.

use serde::Serialize;

use super::Decision;
use crate::model::sample::{Outcome, Sample};

const MB_S_PER_GB_HOUR: f64 = 1024.0 * 3600.0;

#[derive(Clone, Copy, Debug, Default)]
pub struct Tally {
    pub num_timed: usize,
    pub num_tuned: usize,
    pub num_overran: usize,
    /// How many of the tuned jobs their tasks' aims allow to overrun.
    pub allowed_overruns: f64,
    pub slack_min: f64,
    pub recovered_min: f64,
    pub num_with_peaks: usize,
    pub num_killed: usize,
    pub num_killed_in_history: usize,
    /// Those of them that would have got no more than what they were killed at.
    pub num_killed_again: usize,
    pub used_mb_s: f64,
    pub reserved_mb_s: f64,
    pub num_with_memory_advice: usize,
    /// Those of `num_killed` that their own request would have held.
    pub num_killed_by_advice: usize,
    pub worst_overrun: Option<Miss>,
    pub worst_kill: Option<Miss>,
}

/// A job that needed more than was advised.
#[derive(Clone, Copy, Debug)]
pub struct Miss {
    pub needed: f64,
    pub advised: f64,
}

impl Miss {
    fn or_worse(self, other: Option<Self>) -> Option<Self> {
        other.filter(|other| other.needed / other.advised >= self.needed / self.advised).or(Some(self))
    }
}

#[derive(Debug, Serialize)]
pub struct WallScore {
    pub jobs: usize,
    pub tuned_pct: f64,
    pub overrun_pct: f64,
    pub recovered_pct: f64,
}

/// The shares are `None` where no success was scored, and the history has only kills.
#[derive(Debug, Serialize)]
pub struct MemoryScore {
    pub jobs: usize,
    pub waste_gbh: f64,
    pub efficiency_pct: Option<f64>,
    /// Of the successes and the history's own kills together.
    pub killed_pct: Option<f64>,
    /// Of the successes alone.
    pub successes_killed_pct: Option<f64>,
    /// Jobs that the history itself killed for memory. What they needed is not known, so one that
    /// would have been given more is not counted as killed.
    pub killed_in_history: usize,
}

impl Tally {
    pub fn add(&mut self, job: &Sample, decision: &Decision) {
        if job.outcome == Outcome::MemoryKilled {
            let killed_at_mb = job.amounts.memory.granted.get().or(job.amounts.memory.used.get());
            let is_raised = decision.ladder_mb.first().is_some_and(|mb| Some(f64::from(*mb)) > killed_at_mb);
            self.num_killed_in_history += 1;
            self.num_killed_again += usize::from(!is_raised);
        }
        let Some(wall_s) = job.wall_s().filter(|_| job.succeeded()) else {
            return;
        };
        if let Some(requested_min) = job.amounts.time.requested_min.get() {
            self.num_timed += 1;
            self.slack_min += (requested_min - wall_s / 60.0).max(0.0);
            // An estimate above the request counts as the request, and an overrun gives nothing back.
            if let Some(estimate_min) = decision.wall_min.map(f64::from).filter(|minutes| *minutes < requested_min) {
                let has_overrun = wall_s / 60.0 > estimate_min;
                self.num_tuned += 1;
                self.num_overran += usize::from(has_overrun);
                if has_overrun {
                    self.worst_overrun =
                        Miss { needed: wall_s / 60.0, advised: estimate_min }.or_worse(self.worst_overrun);
                }
                self.recovered_min += if has_overrun { 0.0 } else { requested_min - estimate_min };
            }
        }
        if let Some((requested_mb, peak_mb)) = job.amounts.memory.requested.get().zip(job.amounts.memory.used.get()) {
            let attempts_mb = attempts_mb(&decision.ladder_mb, requested_mb, peak_mb);
            self.num_with_peaks += 1;
            self.num_killed += usize::from(attempts_mb.len() > 1);
            self.num_with_memory_advice += usize::from(!decision.ladder_mb.is_empty());
            if attempts_mb.len() > 1 && peak_mb <= requested_mb {
                self.num_killed_by_advice += 1;
                self.worst_kill = Miss { needed: peak_mb, advised: attempts_mb[0] }.or_worse(self.worst_kill);
            }
            self.used_mb_s += wall_s * peak_mb;
            self.reserved_mb_s += wall_s * attempts_mb.iter().sum::<f64>();
        }
    }

    pub fn wasted_gb_hours(&self) -> f64 {
        (self.reserved_mb_s - self.used_mb_s) / MB_S_PER_GB_HOUR
    }

    /// `None` unless jobs were tuned under a policy that has an aim.
    pub fn overrun_aim_pct(&self) -> Option<f64> {
        (self.allowed_overruns > 0.0).then(|| percent(self.allowed_overruns, self.num_tuned as f64))
    }

    pub fn recovered_hours(&self) -> f64 {
        self.recovered_min / 60.0
    }

    pub fn wall(&self) -> Option<WallScore> {
        (self.num_timed > 0).then(|| WallScore {
            jobs: self.num_timed,
            tuned_pct: percent(self.num_tuned as f64, self.num_timed as f64),
            overrun_pct: percent(self.num_overran as f64, self.num_tuned as f64),
            recovered_pct: percent(self.recovered_min, self.slack_min),
        })
    }

    pub fn memory(&self) -> Option<MemoryScore> {
        let num_scored = self.num_with_peaks + self.num_killed_in_history;
        let percent = |part, whole| (self.num_with_peaks > 0).then(|| percent(part, whole));
        (num_scored > 0).then(|| MemoryScore {
            jobs: self.num_with_peaks,
            waste_gbh: (100.0 * self.wasted_gb_hours()).round() / 100.0,
            efficiency_pct: percent(self.used_mb_s, self.reserved_mb_s),
            killed_in_history: self.num_killed_in_history,
            killed_pct: percent((self.num_killed + self.num_killed_again) as f64, num_scored as f64),
            successes_killed_pct: percent(self.num_killed as f64, self.num_with_peaks as f64),
        })
    }
}

/// The ladder, then the request, then doublings, until one is enough. Each is charged for the
/// job's whole wall time.
fn attempts_mb(ladder_mb: &[u32], requested_mb: f64, peak_mb: f64) -> Vec<f64> {
    let mut tried: Vec<f64> = Vec::new();
    for rung_mb in ladder_mb.iter().map(|mb| f64::from(*mb)).chain([requested_mb]) {
        if tried.last().is_none_or(|last_mb| *last_mb < rung_mb.min(peak_mb)) {
            tried.push(rung_mb);
        }
    }
    while let Some(&last_mb) = tried.last().filter(|last_mb| **last_mb < peak_mb) {
        tried.push(2.0 * last_mb.max(1.0));
    }
    tried
}

fn percent(part: f64, whole: f64) -> f64 {
    if whole > 0.0 { (10_000.0 * part / whole).round() / 100.0 } else { 0.0 }
}
