//! What the operator allows. `[apply]` in `config/jobsizer.toml` explains each setting.

use std::ops::RangeInclusive;

use xxhash_rust::xxh3::xxh3_64;

use crate::model::resource::{PerResource, Resource};
use crate::model::task::TaskKey;

/// A job that fits its own request needs no more starts than this.
pub const MAX_STARTS: usize = 3;

#[derive(Clone, Debug)]
pub struct Rules {
    /// The resources whose requests may change.
    pub edits: PerResource<bool>,
    /// The amounts that may be asked for, in each resource's unit.
    pub bounds: PerResource<RangeInclusive<u32>>,
    pub canary_percent: u8,
    pub lower_final_limits: bool,
    pub rerun_in_place: bool,
    /// Whether a job that cannot climb by itself may start on a ladder's first rung.
    pub rescue_as_retry: bool,
    /// How far a time limit that kills stands above the longest run.
    pub time_limit_margin_percent: u32,
    pub soft_margin_percent: u32,
    /// So many rescues in one task stop its lowering until newer advice comes.
    pub max_rescues: usize,
}

/// The safe choice of each.
impl Default for Rules {
    fn default() -> Self {
        Self {
            edits: PerResource::from_fn(|resource| resource == Resource::WallTime),
            bounds: PerResource::from_fn(|resource| match resource {
                Resource::WallTime => 1..=2760,
                Resource::Cores | Resource::Gpus => 1..=64,
                Resource::Memory => 50..=131_072,
                Resource::Disk => 1..=1_048_576,
            }),
            canary_percent: 100,
            lower_final_limits: false,
            rerun_in_place: false,
            rescue_as_retry: true,
            time_limit_margin_percent: 100,
            soft_margin_percent: 0,
            max_rescues: 3,
        }
    }
}

impl Rules {
    /// What an agent is set to edit has no bearing on an owner, who is also the one to choose a limit that is final.
    pub fn for_owner(&self) -> Self {
        Self { edits: PerResource::from_fn(|_| true), canary_percent: 100, lower_final_limits: true, ..self.clone() }
    }

    /// The same tasks on every schedd, and a larger share includes every smaller one.
    pub fn is_in_canary(&self, task: &TaskKey) -> bool {
        xxh3_64(task.as_str().as_bytes()) % 100 < self.canary_percent.into()
    }

    pub fn least(&self, resource: Resource) -> u32 {
        *self.bounds[resource].start()
    }

    pub fn most(&self, resource: Resource) -> u32 {
        *self.bounds[resource].end()
    }
}
