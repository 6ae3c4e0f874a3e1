//! The values that a policy advises, as they appear in an update.

use serde::{Deserialize, Serialize};
use strum::IntoEnumIterator;

use super::abstention::Abstention;
use super::by_part;
use super::resource::{PerResource, Resource};
use super::rounding::ceil_u32;
use super::sample::Sample;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Sizes {
    pub wall_time: Option<WallTime>,
    pub cores: Option<Cores>,
    pub memory: Option<Space>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub disk: Option<Space>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub gpus: Option<Gpus>,
    /// Why a part has no value or, if it has a ladder, no single request. Ask [`Sizes::why_none`].
    #[serde(default, with = "by_part", skip_serializing_if = "by_part::is_empty")]
    pub withheld: PerResource<Option<Abstention>>,
}

impl Sizes {
    /// No value for any resource. GPUs get no reason, as for a job that asks for none.
    pub fn none(why: Abstention) -> Self {
        Self {
            withheld: PerResource::from_fn(|resource| (resource != Resource::Gpus).then_some(why)),
            ..Self::default()
        }
    }

    /// `None` where the part has a value, and for the GPUs of jobs that ask for none.
    pub fn why_none(&self, resource: Resource) -> Option<Abstention> {
        self.why_incomplete(resource).filter(|_| !self.has(resource))
    }

    /// As [`Sizes::why_none`], but memory or disk that has a ladder and no single request has a reason too.
    pub fn why_incomplete(&self, resource: Resource) -> Option<Abstention> {
        if resource == Resource::Gpus {
            return self.withheld[resource];
        }
        let lacks_request = self.space(resource).is_some_and(|space| space.request_mb.is_none());
        (lacks_request || !self.has(resource)).then(|| self.withheld[resource].unwrap_or(Abstention::Unstated))
    }

    pub fn withhold(&mut self, resource: Resource, why: Abstention) {
        let is_asked_for = resource != Resource::Gpus || self.gpus.is_some() || self.withheld[resource].is_some();
        self.copy_part(resource, &Self::default());
        self.withheld[resource] = is_asked_for.then_some(why);
    }

    pub fn is_empty(&self) -> bool {
        !Resource::iter().any(|resource| self.has(resource))
    }

    pub fn space(&self, resource: Resource) -> Option<&Space> {
        (resource.entry().space)(self)
    }

    /// `None` for a resource that is not sized as a [`Space`].
    pub fn space_mut(&mut self, resource: Resource) -> Option<&mut Option<Space>> {
        match resource {
            Resource::WallTime | Resource::Cores | Resource::Gpus => None,
            Resource::Memory => Some(&mut self.memory),
            Resource::Disk => Some(&mut self.disk),
        }
    }

    pub fn copy_part(&mut self, resource: Resource, from: &Self) {
        self.withheld[resource] = from.withheld[resource];
        match resource {
            Resource::WallTime => self.wall_time = from.wall_time,
            Resource::Cores => self.cores = from.cores,
            Resource::Memory => self.memory.clone_from(&from.memory),
            Resource::Disk => self.disk.clone_from(&from.disk),
            Resource::Gpus => self.gpus = from.gpus,
        }
    }

    pub fn has_same_part(&self, resource: Resource, other: &Self) -> bool {
        match resource {
            Resource::WallTime => self.wall_time == other.wall_time,
            Resource::Cores => self.cores == other.cores,
            Resource::Gpus => self.gpus == other.gpus,
            space => self.space(space) == other.space(space),
        }
    }

    pub fn has(&self, resource: Resource) -> bool {
        match resource {
            Resource::WallTime => self.wall_time.is_some(),
            Resource::Cores => self.cores.is_some(),
            Resource::Gpus => self.gpus.is_some(),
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

/// A value that is `None` stays as it was submitted.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Gpus {
    /// Only where it is fewer than the jobs ask for.
    pub count: Option<u16>,
    /// The least memory that a card must have. Includes the margin.
    pub min_memory_mb: Option<u32>,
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
    /// `None` for a job without GPUs.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub gpus: Option<u16>,
    /// The least memory that it asks a card to have.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub gpu_memory_mb: Option<u32>,
}

impl Requested {
    pub fn of(job: &Sample) -> Self {
        let amount = |resource: Resource| job.requested(resource).map(ceil_u32);
        let gpus = job.requested_gpus();
        Self {
            wall_minutes: amount(Resource::WallTime),
            cores: job.requested_cores(),
            memory_mb: amount(Resource::Memory),
            disk_mb: amount(Resource::Disk),
            gpus,
            gpu_memory_mb: gpus.and(job.amounts.gpus.memory_requested_mb.get()).map(ceil_u32),
        }
    }

    /// Those that bear on such a job: every one, but GPUs only if it asks for some.
    pub fn resources(&self) -> impl Iterator<Item = Resource> + use<> {
        let has_gpus = self.gpus.is_some();
        Resource::iter().filter(move |resource| has_gpus || *resource != Resource::Gpus)
    }

    pub fn amount(&self, resource: Resource) -> Option<u32> {
        (resource.entry().stated_request)(self)
    }

    /// Whether a job that asks for `other` asks for no more time, cores or memory than this, and for just as many
    /// GPUs. With fewer it may run longer, so another count is another kind of job.
    pub fn covers(&self, other: &Self) -> bool {
        let is_covered =
            |resource| self.amount(resource).zip(other.amount(resource)).is_none_or(|(own, its)| its <= own);
        self.gpus == other.gpus && [Resource::WallTime, Resource::Cores, Resource::Memory].into_iter().all(is_covered)
    }
}
