//! The table of resources: what each is called, and where a sample and an update keep it.

use std::ops::{Index, IndexMut};

use strum::{EnumIter, IntoStaticStr};

use super::sample::{Mark, Outcome, Sample};
use super::sizes::{Requested, Sizes, Space};

/// The names are metric labels, and the fields of an update.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, EnumIter, IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum Resource {
    WallTime,
    Cores,
    Memory,
    Disk,
}

/// Every amount is in `unit`.
pub struct Entry {
    /// As it is written in a sentence.
    pub noun: &'static str,
    pub unit: &'static str,
    /// The outcome of a job that was stopped at its limit.
    pub kill: Option<Outcome>,
    pub used: fn(&Sample) -> Option<f64>,
    /// The figure that the kill looks at.
    pub enforced: fn(&Sample) -> Option<f64>,
    /// What the last run was allowed, where the record says.
    pub granted: fn(&Sample) -> Option<f64>,
    /// The most that an earlier run was granted and stopped at.
    pub lost_at: fn(&Sample) -> Option<f64>,
    pub requested: fn(&Sample) -> Option<f64>,
    /// Whether the job ran, or first ran, with an amount that jobsizer advised.
    pub is_tuned: fn(&Sample) -> bool,
    /// The same request, in an update.
    pub stated_request: fn(&Requested) -> Option<u32>,
    /// The advice, for a resource that is sized as a [`Space`].
    pub space: fn(&Sizes) -> Option<&Space>,
}

const WALL_TIME: Entry = Entry {
    noun: "wall time",
    unit: "min",
    kill: Some(Outcome::TimeKilled),
    used: wall_minutes,
    enforced: wall_minutes,
    granted: |_| None,
    lost_at: |_| None,
    requested: |job| job.requested_wall_min.get(),
    is_tuned: |job| job.advised_wall_min.get().is_some(),
    stated_request: |requested| requested.wall_minutes,
    space: |_| None,
};

const CORES: Entry = Entry {
    noun: "cores",
    unit: "cores",
    kill: None,
    used: Sample::cores_burnt,
    enforced: Sample::cores_burnt,
    granted: |job| job.cores.get().map(f64::from),
    lost_at: |_| None,
    requested: |job| job.requested_cores.get().map(f64::from),
    is_tuned: |_| false,
    stated_request: |requested| requested.cores.map(u32::from),
    space: |_| None,
};

const MEMORY: Entry = Entry {
    noun: "memory",
    unit: "MB",
    kill: Some(Outcome::MemoryKilled),
    used: |job| job.used_mb.get(),
    enforced: |job| job.enforced_mb.get(),
    granted: |job| job.granted_mb.get(),
    lost_at: |job| job.lost_at_mb.get(),
    requested: |job| job.requested_mb.get(),
    is_tuned: |job| job.has(Mark::MemoryTuned),
    stated_request: |requested| requested.memory_mb,
    space: |sizes| sizes.memory.as_ref(),
};

const DISK: Entry = Entry {
    noun: "disk",
    unit: "MB",
    kill: Some(Outcome::DiskKilled),
    used: |job| job.disk_used_mb.get(),
    enforced: |job| job.disk_used_mb.get(),
    granted: |job| job.disk_granted_mb.get(),
    lost_at: |job| job.disk_lost_at_mb.get(),
    requested: |job| job.disk_requested_mb.get(),
    is_tuned: |job| job.has(Mark::DiskTuned),
    stated_request: |requested| requested.disk_mb,
    space: |sizes| sizes.disk.as_ref(),
};

fn wall_minutes(job: &Sample) -> Option<f64> {
    job.wall_s.get().map(|wall_s| wall_s / 60.0)
}

impl Resource {
    /// Those that are sized as a [`Space`].
    pub const SPACES: [Self; 2] = [Self::Memory, Self::Disk];

    #[inline]
    pub const fn entry(self) -> &'static Entry {
        match self {
            Self::WallTime => &WALL_TIME,
            Self::Cores => &CORES,
            Self::Memory => &MEMORY,
            Self::Disk => &DISK,
        }
    }

    pub fn has_killed(self, job: &Sample) -> bool {
        self.entry().kill == Some(job.outcome)
    }
}

/// One value for each resource.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct PerResource<T>([T; 4]);

impl<T> PerResource<T> {
    pub fn from_fn(value_of: impl FnMut(Resource) -> T) -> Self {
        Self([Resource::WallTime, Resource::Cores, Resource::Memory, Resource::Disk].map(value_of))
    }
}

impl<T> Index<Resource> for PerResource<T> {
    type Output = T;

    fn index(&self, resource: Resource) -> &T {
        &self.0[resource as usize]
    }
}

impl<T> IndexMut<Resource> for PerResource<T> {
    fn index_mut(&mut self, resource: Resource) -> &mut T {
        &mut self.0[resource as usize]
    }
}
