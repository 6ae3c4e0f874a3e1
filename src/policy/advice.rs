//! What a policy returns: for each resource a value or the reason for none.

use strum::{EnumIter, IntoEnumIterator, IntoStaticStr};

use super::Task;
use crate::model::resource::Resource;
use crate::model::segment::Segment;
use crate::model::sizes::{Cores, Requested, Sizes, Space, WallTime};
use crate::window::watermark::AwaitedWatermark;

/// Why a part of the advice is null. The names are metric labels.
#[derive(Clone, Copy, Debug, PartialEq, Eq, EnumIter, IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum Abstention {
    TooFewJobs,
    Unsettled,
    TailUnknown,
    TooLong,
    AutomaticSplitting,
    NotParallel,
    NotInPolicy,
    Excluded,
    KinDisagree,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Part<T> {
    pub value: Result<T, Abstention>,
    pub reason: String,
}

impl<T> Part<T> {
    pub fn given(value: T, reason: impl Into<String>) -> Self {
        Self { value: Ok(value), reason: reason.into() }
    }

    pub fn withheld(why: Abstention, reason: impl Into<String>) -> Self {
        Self { value: Err(why), reason: reason.into() }
    }

    pub(super) fn too_few(found: usize, needed: usize, what: &str) -> Self {
        Self::withheld(Abstention::TooFewJobs, format!("too few jobs: {found} {what}, {needed} needed"))
    }

    /// Whether more jobs would give a value.
    pub(super) fn lacks_jobs(&self) -> bool {
        matches!(self.value, Err(Abstention::TooFewJobs | Abstention::Unsettled))
    }

    fn verdict(&self) -> (Option<Abstention>, &str) {
        (self.value.as_ref().err().copied(), &self.reason)
    }
}

/// The advice for one kind of job.
#[derive(Clone, Debug, PartialEq)]
pub struct Parts {
    pub wall_time: Part<WallTime>,
    pub cores: Part<Cores>,
    pub memory: Part<Space>,
    pub disk: Part<Space>,
}

impl Parts {
    pub fn withheld(why: Abstention, reason: &str) -> Self {
        Self {
            wall_time: Part::withheld(why, reason),
            cores: Part::withheld(why, reason),
            memory: Part::withheld(why, reason),
            disk: Part::withheld(why, reason),
        }
    }

    pub fn withhold(&mut self, resource: Resource, why: Abstention, reason: String) {
        match resource {
            Resource::WallTime => self.wall_time = Part::withheld(why, reason),
            Resource::Cores => self.cores = Part::withheld(why, reason),
            Resource::Memory => self.memory = Part::withheld(why, reason),
            Resource::Disk => self.disk = Part::withheld(why, reason),
        }
    }

    pub fn sizes(&self) -> Sizes {
        Sizes {
            wall_time: self.wall_time.value.ok(),
            cores: self.cores.value.ok(),
            memory: self.memory.value.clone().ok(),
            disk: self.disk.value.clone().ok(),
        }
    }

    pub fn reason(&self, resource: Resource) -> &str {
        self.verdict(resource).1
    }

    pub fn abstentions(&self) -> impl Iterator<Item = (Resource, Abstention)> {
        Resource::iter().filter_map(|resource| Some((resource, self.verdict(resource).0?)))
    }

    fn verdict(&self, resource: Resource) -> (Option<Abstention>, &str) {
        match resource {
            Resource::WallTime => self.wall_time.verdict(),
            Resource::Cores => self.cores.verdict(),
            Resource::Memory => self.memory.verdict(),
            Resource::Disk => self.disk.verdict(),
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Advice {
    /// The request, and the core count, that `parts` are for.
    pub requested: Requested,
    pub at_cores: Option<u16>,
    pub parts: Parts,
    pub segments: Vec<Segment>,
    pub warnings: Vec<String>,
    /// The advice may change without any new record when one of these is reached.
    pub awaited: Vec<AwaitedWatermark>,
}

impl Advice {
    pub(super) fn of(task: &Task, parts: Parts) -> Self {
        let Task { requested, at_cores, .. } = *task;
        Self { requested, at_cores, parts, segments: Vec::new(), warnings: Vec::new(), awaited: Vec::new() }
    }

    pub fn withhold_all(&mut self, why: Abstention, reason: &str) {
        self.parts = Parts::withheld(why, reason);
        self.segments.clear();
        self.warnings.clear();
    }
}
