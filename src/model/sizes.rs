//! The values that a policy advises, as they appear in an update.

use serde::{Deserialize, Serialize};

use super::resource::Resource;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Sizes {
    pub wall_time: Option<WallTime>,
    pub cores: Option<Cores>,
    pub memory: Option<Space>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub disk: Option<Space>,
}

impl Sizes {
    pub fn is_empty(&self) -> bool {
        self.wall_time.is_none() && self.cores.is_none() && self.memory.is_none() && self.disk.is_none()
    }

    pub fn space(&self, resource: Resource) -> Option<&Space> {
        (resource.entry().space)(self)
    }

    /// `None` for a resource that is not sized as a [`Space`].
    pub fn space_mut(&mut self, resource: Resource) -> Option<&mut Option<Space>> {
        match resource {
            Resource::WallTime | Resource::Cores => None,
            Resource::Memory => Some(&mut self.memory),
            Resource::Disk => Some(&mut self.disk),
        }
    }

    pub fn copy_part(&mut self, resource: Resource, from: &Self) {
        match self.space_mut(resource) {
            Some(space) => *space = from.space(resource).cloned(),
            None if resource == Resource::Cores => self.cores = from.cores,
            None => self.wall_time = from.wall_time,
        }
    }

    pub fn has_same_part(&self, resource: Resource, other: &Self) -> bool {
        match resource {
            Resource::WallTime => self.wall_time == other.wall_time,
            Resource::Cores => self.cores == other.cores,
            space => self.space(space) == other.space(space),
        }
    }

    pub fn has(&self, resource: Resource) -> bool {
        match resource {
            Resource::WallTime => self.wall_time.is_some(),
            Resource::Cores => self.cores.is_some(),
            space => self.space(space).is_some(),
        }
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

/// Memory or disk: a job that outgrows it is stopped, and may be tried again with more.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Space {
    /// Safe where a kill is final. Includes the padding.
    pub request_mb: Option<u32>,
    pub padding_mb: Option<u32>,
    pub at_cores: Option<u16>,
    pub per_core_mb: Option<u32>,
    /// `false` if the slope is a rule of thumb, by which no memory should be taken away.
    pub per_core_measured: bool,
    /// The amounts to try, one after the other, where a stopped job is retried.
    pub ladder_mb: Vec<u32>,
}

/// A request as it was submitted.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Requested {
    pub wall_minutes: Option<u32>,
    pub cores: Option<u16>,
    pub memory_mb: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub disk_mb: Option<u32>,
}

impl Requested {
    pub fn amount(&self, resource: Resource) -> Option<u32> {
        (resource.entry().stated_request)(self)
    }

    /// Whether a job that asks for `other` asks for no more time, cores or memory than this.
    pub fn covers(&self, other: &Self) -> bool {
        let is_covered = |resource| self.amount(resource).is_none_or(|amount| other.amount(resource) <= Some(amount));
        [Resource::WallTime, Resource::Cores, Resource::Memory].into_iter().all(is_covered)
    }
}
