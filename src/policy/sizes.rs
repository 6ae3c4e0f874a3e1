//! The values that a policy advises, as they appear in an update.

use serde::{Deserialize, Serialize};

use super::steps::ceil_u32;
use crate::records::sample::{Mark, Sample};
use crate::window::Jobs;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Sizes {
    pub wall_time: Option<WallTime>,
    pub cores: Option<Cores>,
    pub memory: Option<Memory>,
}

impl Sizes {
    pub fn is_empty(&self) -> bool {
        self.wall_time.is_none() && self.cores.is_none() && self.memory.is_none()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct WallTime {
    pub estimated_minutes: u32,
    pub at_cores: Option<u16>,
    /// The estimate in seconds, times the HS06 of one core.
    pub cpu_work_hs06_s: Option<u64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Cores {
    pub min: u16,
    pub max: u16,
    pub serial_fraction: Option<f32>,
}

impl std::fmt::Display for Cores {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        if self.min == self.max { write!(f, "{}", self.min) } else { write!(f, "{} to {}", self.min, self.max) }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Memory {
    /// Safe where a kill is final. Includes the padding.
    pub request_mb: Option<u32>,
    pub padding_mb: Option<u32>,
    pub at_cores: Option<u16>,
    pub per_core_mb: Option<u32>,
    /// `false` if the slope is a rule of thumb, by which no memory should be taken away.
    pub per_core_measured: bool,
    pub ladder_mb: Vec<u32>,
}

/// The original request that the task's first attempts most recently ran under.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Requested {
    pub wall_minutes: Option<u32>,
    pub cores: Option<u16>,
    pub memory_mb: Option<u32>,
}

impl Requested {
    pub fn of(jobs: &Jobs) -> Self {
        let latest = |value: fn(&Sample) -> Option<f64>| {
            let stated = || jobs.finished.iter().chain(&jobs.running).filter(|sample| value(sample).is_some());
            match stated().filter(|sample| !sample.has(Mark::Retry)).max_by_key(|sample| sample.start_s) {
                Some(first_attempt) => value(first_attempt),
                // A retry may have been raised, so the smallest is nearest to the original.
                None => stated().filter_map(value).reduce(f64::min),
            }
        };
        Self {
            wall_minutes: latest(|sample| sample.requested_wall_min.get()).map(ceil_u32),
            cores: latest(|sample| (sample.requested_cores > 0).then(|| sample.requested_cores.into()))
                .map(|cores| cores as u16),
            memory_mb: latest(|sample| sample.requested_mb.get()).map(ceil_u32),
        }
    }
}
