//! A window to advice, with reasons. No I/O and no clock.

mod advice;
mod auto;
pub mod evidence;
mod published;
mod requests;
pub mod settings;
pub mod steps;
mod trail;

pub use self::advice::{Abstention, Advice, Part, Parts};
use self::requests::{Classes, Request};
use self::settings::{PolicyConfig, PolicyName};
pub use self::trail::Trail;
use crate::model::kin::KinFamily;
use crate::model::sizes::{Requested, WallTime};
use crate::window::Jobs;
use crate::window::watermark::Watermarks;

/// Everything that a policy may look at.
pub struct Subject<'a> {
    pub jobs: &'a Jobs,
    pub config: &'a PolicyConfig,
    pub watermarks: &'a Watermarks,
    /// Where the jobs are those of a family of kin.
    pub kin: Option<KinFamily<'a>>,
}

impl Subject<'_> {
    pub fn advise(&self, trail: &mut Trail) -> Advice {
        let classes = Classes::of(self.jobs, self.config.needs(self.config.min_ladder_jobs));
        let task = Task::new(self, &classes, &classes.requests()[0]);
        match (self.config.name, self.kin) {
            (PolicyName::Auto, _) => auto::advise(self, &classes, trail),
            (name, None) => Advice::of(&task, published::advise(name, &task)),
            (name, Some(_)) => {
                Advice::of(&task, Parts::withheld(Abstention::NotInPolicy, &format!("the {name} rule has no kin")))
            }
        }
    }
}

/// A task's jobs, and one request that they are sized for.
#[derive(Clone, Copy)]
struct Task<'a> {
    jobs: &'a Jobs,
    config: &'a PolicyConfig,
    requested: Requested,
    /// The core count that wall time and memory are stated for.
    at_cores: Option<u16>,
}

impl<'a> Task<'a> {
    fn new(subject: &Subject<'a>, classes: &Classes, class: &Request) -> Self {
        let Subject { jobs, config, .. } = *subject;
        let requested = classes.stated(class, jobs, config.needs(config.min_ladder_jobs));
        let last_ran_on = || jobs.finished.iter().rev().find_map(|sample| sample.cores.get());
        Self { jobs, config, requested, at_cores: requested.cores.or_else(last_ran_on) }
    }

    fn wall_time(&self, estimated_minutes: u32) -> WallTime {
        WallTime { estimated_minutes, at_cores: self.at_cores, cpu_work_hs06_s: None }
    }
}
