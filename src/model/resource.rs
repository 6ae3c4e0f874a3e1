//! The table of resources: what each is called, and where a sample and an update keep it.

use std::ops::{Index, IndexMut};

use strum::{EnumIter, IntoStaticStr};

use super::amounts::{ReadingKind, ReadingKinds, SpaceAmounts};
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
    /// It is advised on, and never edited. Most jobs have none: ask [`Requested::resources`].
    Gpus,
}

/// Every amount is in `unit`.
pub struct Entry {
    /// As it is written in a sentence.
    pub noun: &'static str,
    pub unit: &'static str,
    /// The outcome of a job that was stopped at its limit.
    pub kill: Option<Outcome>,
    /// Shows that a job ran under a value of jobsizer's, even where the value is not known.
    pub tuned_mark: Option<Mark>,
    /// What jobs ask for, in an update.
    pub stated_request: fn(&Requested) -> Option<u32>,
    /// The advice, for a resource that is sized as a [`Space`].
    pub space: fn(&Sizes) -> Option<&Space>,
}

const WALL_TIME: Entry = Entry {
    noun: "wall time",
    unit: "min",
    kill: Some(Outcome::TimeKilled),
    tuned_mark: None,
    stated_request: |requested| requested.wall_minutes,
    space: |_| None,
};

const CORES: Entry = Entry {
    noun: "cores",
    unit: "cores",
    kill: None,
    tuned_mark: None,
    stated_request: |requested| requested.cores.map(u32::from),
    space: |_| None,
};

const MEMORY: Entry = Entry {
    noun: "memory",
    unit: "MB",
    kill: Some(Outcome::MemoryKilled),
    tuned_mark: Some(Mark::MemoryTuned),
    stated_request: |requested| requested.memory_mb,
    space: |sizes| sizes.memory.as_ref(),
};

const DISK: Entry = Entry {
    noun: "disk",
    unit: "MB",
    kill: Some(Outcome::DiskKilled),
    tuned_mark: Some(Mark::DiskTuned),
    stated_request: |requested| requested.disk_mb,
    space: |sizes| sizes.disk.as_ref(),
};

const GPUS: Entry = Entry {
    noun: "GPUs",
    unit: "GPUs",
    kill: None,
    tuned_mark: None,
    stated_request: |requested| requested.gpus.map(u32::from),
    space: |_| None,
};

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
            Self::Gpus => &GPUS,
        }
    }

    /// A job's amounts of this resource, in its unit. [`Sample`] has a method for each.
    #[inline(always)]
    pub(super) fn amounts_of(self, job: &Sample) -> SpaceAmounts<Option<f64>> {
        let (time, cores) = (&job.amounts.time, &job.amounts.cores);
        let of_space = |space: &SpaceAmounts| SpaceAmounts {
            used: space.used.get(),
            enforced: space.enforced.get(),
            requested: space.requested.get(),
            tuned: space.tuned.get(),
            granted: space.granted.get(),
            provisioned: space.provisioned.get(),
            lost_at: space.lost_at.get(),
        };
        match self {
            Self::WallTime => SpaceAmounts {
                used: job.wall_s().map(|wall_s| wall_s / 60.0),
                requested: time.requested_min.get(),
                tuned: time.tuned_min.get(),
                ..SpaceAmounts::default()
            },
            Self::Cores => SpaceAmounts {
                used: job.cores_burnt(),
                requested: cores.requested.get(),
                tuned: cores.tuned.get(),
                granted: cores.granted.get(),
                provisioned: cores.provisioned.get(),
                ..SpaceAmounts::default()
            },
            Self::Memory => of_space(&job.amounts.memory),
            Self::Disk => of_space(&job.amounts.disk),
            Self::Gpus => SpaceAmounts {
                // A highest value does not say how much of the time was used.
                used: job.amounts.gpus.busy.get().filter(|_| job.readings.gpus_busy == ReadingKind::Peak),
                requested: job.amounts.gpus.requested.get(),
                granted: job.amounts.gpus.granted.get(),
                ..SpaceAmounts::default()
            },
        }
    }

    #[inline]
    pub(super) fn reading_of(self, kinds: &ReadingKinds) -> ReadingKind {
        match self {
            Self::WallTime | Self::Cores | Self::Gpus => ReadingKind::Peak,
            Self::Memory => kinds.memory,
            Self::Disk => kinds.disk,
        }
    }

    pub fn has_killed(self, job: &Sample) -> bool {
        self.entry().kill == Some(job.outcome)
    }
}

/// One value for each resource.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct PerResource<T>([T; 5]);

impl<T> PerResource<T> {
    pub fn from_fn(value_of: impl FnMut(Resource) -> T) -> Self {
        Self([Resource::WallTime, Resource::Cores, Resource::Memory, Resource::Disk, Resource::Gpus].map(value_of))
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
