//! A window to advice, with reasons. No I/O and no clock.

mod auto;
mod published;
mod requests;
pub mod settings;
pub mod steps;

use strum::{EnumIter, IntoStaticStr};

pub use self::auto::is_stuck;
use crate::model::resource::Resource;
use crate::model::sizes::{Cores, Requested, Sizes, Space, WallTime};
use crate::policy::settings::{PolicyConfig, PolicyName};
use crate::window::Jobs;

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

    fn too_few(found: usize, needed: usize, what: &str) -> Self {
        Self::withheld(Abstention::TooFewJobs, format!("too few jobs: {found} {what}, {needed} needed"))
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Advice {
    pub wall_time: Part<WallTime>,
    pub cores: Part<Cores>,
    pub memory: Part<Space>,
    pub warnings: Vec<String>,
}

impl Advice {
    pub fn withheld(why: Abstention, reason: &str) -> Self {
        let (wall_time, cores, memory) =
            (Part::withheld(why, reason), Part::withheld(why, reason), Part::withheld(why, reason));
        Self { wall_time, cores, memory, warnings: Vec::new() }
    }

    pub fn sizes(&self) -> Sizes {
        Sizes {
            wall_time: self.wall_time.value.ok(),
            cores: self.cores.value.ok(),
            memory: self.memory.value.clone().ok(),
            disk: None,
        }
    }

    pub fn reason(&self, resource: Resource) -> &str {
        match resource {
            Resource::WallTime => &self.wall_time.reason,
            Resource::Cores => &self.cores.reason,
            Resource::Memory => &self.memory.reason,
            Resource::Disk => "",
        }
    }

    pub fn abstentions(&self) -> impl Iterator<Item = (Resource, Abstention)> {
        let parts = [
            (Resource::WallTime, self.wall_time.value.err()),
            (Resource::Cores, self.cores.value.err()),
            (Resource::Memory, self.memory.value.as_ref().err().copied()),
        ];
        parts.into_iter().filter_map(|(resource, why)| Some((resource, why?)))
    }
}

/// Each step to each number, for `explain`. Costs nothing unless it is recording.
#[derive(Debug, Default)]
pub struct Trail(Option<Vec<(Resource, String)>>);

impl Trail {
    pub fn recording() -> Self {
        Self(Some(Vec::new()))
    }

    pub fn steps(&self, wanted: Resource) -> impl Iterator<Item = &str> {
        self.0.iter().flatten().filter(move |(resource, _)| *resource == wanted).map(|(_, step)| step.as_str())
    }

    fn note(&mut self, resource: Resource, step: std::fmt::Arguments) {
        if let Some(steps) = &mut self.0 {
            steps.push((resource, step.to_string()));
        }
    }
}

/// Everything that a policy may look at.
pub struct Task<'a> {
    pub jobs: &'a Jobs,
    pub config: &'a PolicyConfig,
    pub requested: Requested,
    /// The core count that wall time and memory are stated for.
    pub at_cores: Option<u16>,
}

impl<'a> Task<'a> {
    pub fn new(jobs: &'a Jobs, config: &'a PolicyConfig) -> Self {
        let requested = requests::latest(jobs);
        let last_ran_on = || jobs.finished.iter().rev().find_map(|sample| sample.cores.get());
        Self { jobs, config, requested, at_cores: requested.cores.or_else(last_ran_on) }
    }

    pub fn advise(&self, trail: &mut Trail) -> Advice {
        match self.config.name {
            PolicyName::Auto => auto::advise(self, trail),
            name => published::advise(name, self),
        }
    }

    fn wall_time(&self, estimated_minutes: u32) -> WallTime {
        WallTime { estimated_minutes, at_cores: self.at_cores, cpu_work_hs06_s: None }
    }
}
