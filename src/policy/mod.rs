//! A window to advice, with reasons. No I/O and no clock.

mod advice;
mod auto;
pub mod evidence;
mod gpus;
mod largest_needs;
mod published;
mod requests;
pub mod settings;
pub mod steps;
#[cfg(test)]
mod tests;
mod trail;
mod worse;

pub use self::advice::{Advice, Part, Parts};
use self::evidence::{Evidence, StuckTest};
use self::requests::{Classes, SubmittedRequest};
use self::settings::{PolicyConfig, PolicyName};
pub use self::trail::Trail;
pub use crate::model::abstention::Abstention;
use crate::model::kin::{KeyKind, Relation};
use crate::model::resource::{PerResource, Resource};
use crate::model::sizes::{Requested, WallTime};
use crate::model::task::{System, TaskKey};
use crate::model::words::counted;
use crate::window::Jobs;
use crate::window::watermark::Watermarks;

/// Everything that a policy may look at.
pub struct Subject<'a> {
    pub jobs: &'a Jobs,
    pub config: &'a PolicyConfig,
    pub watermarks: &'a Watermarks,
    /// Of a task or a family.
    pub key: &'a TaskKey,
}

impl Subject<'_> {
    pub fn advise(&self, trail: &mut Trail) -> Advice {
        let Self { jobs, config, .. } = *self;
        let kind = KeyKind::of(self.key);
        let stuck = StuckTest::of(jobs);
        let evidence: PerResource<Vec<Evidence>> = PerResource::from_fn(|resource| match (resource, kind) {
            // Cores kill no job, so they are sized from the successes that show a wall time. Nor do GPUs.
            (Resource::Cores | Resource::Gpus, _)
            | (Resource::WallTime | Resource::Disk, KeyKind::Kin(Relation::Far)) => Vec::new(),
            _ => evidence::gather(jobs, resource, &stuck),
        });
        let classes = Classes::of(jobs, config.needs(config.min_ladder_jobs));
        let task = Task::new(self, &classes, &classes.requests()[0]);
        let mut advice = match config.name {
            PolicyName::Auto => auto::advise(self, &classes, &evidence, &stuck, trail),
            name if kind.is_kin() => {
                Advice::of(&task, Parts::withheld(Abstention::NotInPolicy, &format!("the {name} rule has no kin")))
            }
            name => Advice::of(&task, published::advise(name, &task)),
        };
        gpus::advise(self, &mut advice);
        if kind == KeyKind::Task {
            advice.largest_needs = largest_needs::of(jobs, &evidence, config);
            advice.warnings.extend(warning_of_reused_ids(jobs));
        }
        let are_alike = matches!(kind, KeyKind::Task | KeyKind::Kin(Relation::Near));
        if let Some(finding) = worse::finding(jobs, config.max_retry_share, are_alike) {
            advice.withhold_all(Abstention::WorseWhenEdited, &finding);
        }
        advice
    }
}

fn warning_of_reused_ids(jobs: &Jobs) -> Option<String> {
    (!jobs.superseded.is_empty()).then(|| {
        let num_left_out = counted(jobs.superseded.len(), "successful run");
        format!("a later run has the id of {num_left_out}, and only the last run of an id counts; give each job an id of its own")
    })
}

/// A task's jobs, and one request that they are sized for.
#[derive(Clone, Copy)]
struct Task<'a> {
    jobs: &'a Jobs,
    config: &'a PolicyConfig,
    /// Whether the jobs' system never retries one that outgrows its request.
    is_kill_final: bool,
    requested: Requested,
    /// The core count that wall time and memory are stated for.
    at_cores: Option<u16>,
}

impl<'a> Task<'a> {
    fn new(subject: &Subject<'a>, classes: &Classes, class: &SubmittedRequest) -> Self {
        let Subject { jobs, config, .. } = *subject;
        let requested = classes.stated(class, jobs, config.needs(config.min_ladder_jobs));
        let last_ran_on = || jobs.finished.iter().rev().find_map(|sample| sample.cores());
        Self {
            jobs,
            config,
            is_kill_final: subject.key.system_of_jobs().is_some_and(System::is_kill_final),
            requested,
            at_cores: requested.cores.or_else(last_ran_on),
        }
    }

    fn wall_time(&self, estimated_minutes: u32) -> WallTime {
        WallTime { estimated_minutes, at_cores: self.at_cores, cpu_work_hs06_s: None }
    }
}
