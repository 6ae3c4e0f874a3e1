//! The most that a task's successful jobs needed. Advice aims at nearly every job; a line that someone pastes has to
//! hold for all of them.

use serde::{Deserialize, Serialize};

use super::resource::Resource;
use super::rounding::{as_schedd_rounds_mb, ceil_u32};
use super::sample::{Mark, Outcome, Sample};
use super::segment::InputRange;
use super::sizes::Requested;

/// A job's start is rounded down and its end up, so they may be this much further apart than it ran.
const ROUNDING_S: f64 = 2.0;

/// Each amount may be another job's.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Needs {
    /// The time in its slot, which includes the staging of files.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub wall_s: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cpu_s: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub memory_mb: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub disk_mb: Option<u32>,
}

impl Needs {
    /// `None` unless the run succeeded, or went well until it was requeued.
    #[inline]
    pub fn of(job: &Sample) -> Option<Self> {
        if job.outcome != Outcome::Succeeded && !job.has(Mark::Requeued) {
            return None;
        }
        let span_s = f64::from(job.end_s.saturating_sub(job.start_s));
        let wall_s = job.wall_s().map(|wall_s| if span_s > wall_s + ROUNDING_S { span_s } else { wall_s });
        let mut memory_mb = job.enforced(Resource::Memory);
        if job.has(Mark::KillIsRounded) {
            // It succeeded, so the limit that it had was enough, however the schedd rounds.
            let granted_mb = job.granted(Resource::Memory).unwrap_or(f64::INFINITY);
            memory_mb = memory_mb.map(|mb| as_schedd_rounds_mb(mb).min(granted_mb).max(mb));
        }
        Some(Self {
            wall_s: wall_s.map(ceil_u32),
            cpu_s: job.cpu_s().map(ceil_u32),
            memory_mb: memory_mb.map(ceil_u32),
            disk_mb: job.enforced(Resource::Disk).map(ceil_u32),
        })
    }

    #[inline]
    pub fn to_array(self) -> [Option<u32>; 4] {
        [self.wall_s, self.cpu_s, self.memory_mb, self.disk_mb]
    }

    /// The larger of each.
    #[inline]
    pub fn and(self, other: Self) -> Self {
        Self {
            wall_s: self.wall_s.max(other.wall_s),
            cpu_s: self.cpu_s.max(other.cpu_s),
            memory_mb: self.memory_mb.max(other.memory_mb),
            disk_mb: self.disk_mb.max(other.disk_mb),
        }
    }
}

/// The most that any of some jobs asked for, and the most that any of their successes needed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Extent {
    pub requested: Requested,
    pub needed: Needs,
}

impl Extent {
    #[inline]
    pub fn add(&mut self, requested: &Requested, needed: Needs) {
        let most = &mut self.requested;
        most.wall_minutes = most.wall_minutes.max(requested.wall_minutes);
        most.cores = most.cores.max(requested.cores);
        most.memory_mb = most.memory_mb.max(requested.memory_mb);
        most.disk_mb = most.disk_mb.max(requested.disk_mb);
        self.needed = self.needed.and(needed);
    }
}

/// The successes that asked for no more than `requested`, and whose input is in the range. `None` stands for any.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Subset {
    pub requested: Option<Requested>,
    pub input_size: Option<InputRange>,
    pub needed: Needs,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Largest {
    /// Of all successes but those in `retries`.
    pub successes: Extent,
    /// Of the retries that asked for more than the task's usual job.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub retries: Option<Extent>,
    /// Those of `successes` that the update has values for, where they needed less.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub subsets: Vec<Subset>,
    /// The most that a job had, or was seen to use, when it was killed for memory.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub killed_at_mb: Option<u32>,
}

impl Largest {
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    /// What jobs with this input needed that asked for no more than `requested` or, without one, for anything.
    pub fn needed_by(&self, requested: Option<&Requested>, input_size: Option<f64>) -> Needs {
        let holds_them = |subset: &&Subset| {
            subset.requested.is_none_or(|most| requested.is_some_and(|requested| most.covers(requested)))
                && subset.input_size.is_none_or(|range| input_size.is_some_and(|size| range.contains(size)))
        };
        let least = |one: Needs, other: Needs| Needs {
            wall_s: one.wall_s.min(other.wall_s),
            cpu_s: one.cpu_s.min(other.cpu_s),
            memory_mb: one.memory_mb.min(other.memory_mb),
            disk_mb: one.disk_mb.min(other.disk_mb),
        };
        self.subsets.iter().filter(holds_them).map(|subset| subset.needed).fold(self.successes.needed, least)
    }
}
