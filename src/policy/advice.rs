//! What a policy returns: for each resource a value or the reason for none.

use strum::IntoEnumIterator;

use super::Task;
use crate::model::abstention::Abstention;
use crate::model::resource::{PerResource, Resource};
use crate::model::segment::Segment;
use crate::model::sizes::{Cores, Gpus, Requested, Sizes, Space, WallTime};
use crate::window::watermark::AwaitedWatermark;

#[derive(Clone, Debug, PartialEq)]
pub struct Part<T> {
    pub value: Result<T, Abstention>,
    /// For memory or disk that has a ladder and no single request.
    pub why_no_request: Option<Abstention>,
    pub reason: String,
}

impl<T> Part<T> {
    pub fn given(value: T, reason: impl Into<String>) -> Self {
        Self { value: Ok(value), why_no_request: None, reason: reason.into() }
    }

    pub fn withheld(why: Abstention, reason: impl Into<String>) -> Self {
        Self { value: Err(why), why_no_request: None, reason: reason.into() }
    }

    pub(super) fn too_few(found: usize, needed: usize, what: &str) -> Self {
        let what = if found == 1 { what.replacen("successes", "success", 1) } else { what.to_owned() };
        Self::withheld(Abstention::TooFewJobs, format!("too few jobs: {found} {what}, {needed} needed"))
    }

    /// Whether more jobs would give a value.
    pub(super) fn lacks_jobs(&self) -> bool {
        self.value.as_ref().is_err_and(|why| why.is_lack_of_jobs())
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
    /// `None` for jobs that ask for no GPU.
    pub gpus: Option<Part<Gpus>>,
}

impl Parts {
    pub fn withheld(why: Abstention, reason: &str) -> Self {
        Self {
            wall_time: Part::withheld(why, reason),
            cores: Part::withheld(why, reason),
            memory: Part::withheld(why, reason),
            disk: Part::withheld(why, reason),
            gpus: None,
        }
    }

    pub fn withhold(&mut self, resource: Resource, why: Abstention, reason: String) {
        match resource {
            Resource::WallTime => self.wall_time = Part::withheld(why, reason),
            Resource::Cores => self.cores = Part::withheld(why, reason),
            Resource::Memory => self.memory = Part::withheld(why, reason),
            Resource::Disk => self.disk = Part::withheld(why, reason),
            Resource::Gpus => self.gpus = Some(Part::withheld(why, reason)),
        }
    }

    pub fn sizes(&self) -> Sizes {
        Sizes {
            wall_time: self.wall_time.value.ok(),
            cores: self.cores.value.ok(),
            memory: self.memory.value.clone().ok(),
            disk: self.disk.value.clone().ok(),
            gpus: self.gpus.as_ref().and_then(|gpus| gpus.value.ok()),
            withheld: PerResource::from_fn(|resource| match resource {
                Resource::Memory => self.verdict(resource).0.or(self.memory.why_no_request),
                Resource::Disk => self.verdict(resource).0.or(self.disk.why_no_request),
                _ => self.verdict(resource).0,
            }),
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
            Resource::Gpus => self.gpus.as_ref().map_or((None, ""), Part::verdict),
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
    /// The most that any job has shown that it needs, whatever it asked for. A family has none.
    pub largest_needs: PerResource<Option<u32>>,
    pub warnings: Vec<String>,
    /// Those of `warnings` that are about idle GPUs.
    pub gpu_warnings: Vec<String>,
    /// The advice may change without any new record when one of these is reached.
    pub awaited: Vec<AwaitedWatermark>,
}

impl Advice {
    pub(super) fn of(task: &Task, parts: Parts) -> Self {
        let Task { requested, at_cores, .. } = *task;
        Self {
            requested,
            at_cores,
            parts,
            segments: Vec::new(),
            largest_needs: PerResource::default(),
            warnings: Vec::new(),
            gpu_warnings: Vec::new(),
            awaited: Vec::new(),
        }
    }

    pub fn withhold_all(&mut self, why: Abstention, reason: &str) {
        self.parts = Parts::withheld(why, reason);
        self.parts.gpus = self.requested.gpus.map(|_| Part::withheld(why, reason));
        self.segments.clear();
        self.warnings.clear();
        self.gpu_warnings.clear();
    }
}
