//! A job, as its owner submitted it, in terms that belong to no scheduler.

use std::ops::RangeInclusive;

use super::selection::JobFacts;
use crate::model::resource::Resource;
use crate::model::sample::{Mark, Sample};
use crate::model::sizes::Requested;
use crate::model::task::{System, TaskKey};
use crate::model::update::Update;

#[derive(Clone, Debug)]
pub struct Job {
    pub task: TaskKey,
    /// From `records.family`.
    pub family: Option<TaskKey>,
    /// By this and its input, it is given the advice of like jobs.
    pub requested: Requested,
    pub input_size: Option<f64>,
    pub is_opted_out: bool,
    /// Whether it is a batch job of a kind whose limits and reruns are understood.
    pub is_known_kind: bool,
    /// It has a sandbox, asks for retries itself, or its owner says that a second run does no harm.
    pub may_run_twice: bool,
    /// Someone has submitted it again, and may have raised its requests on purpose.
    pub is_retry: bool,
    pub has_started: bool,
    pub cores: CoreRequest,
    pub wall: WallRequest,
    /// The time in `wall` is not just matched on: the job is killed at it, for good.
    pub time_kills: bool,
    pub memory: SpaceRequest,
    /// `None` where the scheduler works the request out from the job's input.
    pub disk: Option<SpaceRequest>,
    pub site_times: Vec<SiteTime>,
    /// Whether any policy may remove, hold or evict it.
    pub has_policy: bool,
}

#[derive(Clone, Debug)]
pub struct CoreRequest {
    pub count: u16,
    /// Just `count`, unless the job resizes itself.
    pub range: CoreRange,
    /// Whether the memory that it gets for each core of `range` is a plain number.
    pub has_known_slope: bool,
    /// `None` without its owner's or the operator's consent.
    pub resizing: Option<Resizing>,
    pub is_read_by_policy: bool,
}

/// The core counts that a job may run on, and the memory that it gets for each core more or fewer.
#[derive(Clone, Debug)]
pub struct CoreRange {
    pub counts: RangeInclusive<u16>,
    pub added_core_mb: u32,
    pub removed_core_mb: u32,
}

/// Who fits the job's requests to the slot that it gets.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Resizing {
    /// Its own formulas do, and only their inputs are set.
    ByOwnFormulas,
    ByOurFormulas,
}

#[derive(Clone, Debug)]
pub struct WallRequest {
    /// The time that it is matched on. `None` if it states none, or an expression.
    pub minutes: Option<u32>,
    pub is_expression: bool,
    /// The time at which it is killed, where that is stated apart.
    pub limit_minutes: Option<u32>,
    pub is_read_by_policy: bool,
    /// Whether anything in the pool would read it, as far as the operator cares.
    pub is_worth_writing: bool,
    /// The job works out its time from core-minutes, which are set as well.
    pub has_formula: bool,
    /// That formula is in use: it divides the core-minutes by the cores.
    pub is_divided_by_cores: bool,
    /// What the formula adds.
    pub startup_minutes: u32,
}

/// A time request under a name of the site's own.
#[derive(Clone, Debug)]
pub struct SiteTime {
    pub name: String,
    pub minutes: u32,
    /// `None` if passing it does not stop the job.
    pub overrun: Option<Overrun>,
    /// The only values that it can take, rising. Empty if it can take any.
    pub choices_minutes: Vec<u32>,
    /// Whether the operator wants it edited.
    pub is_chosen: bool,
}

/// Memory or disk.
#[derive(Clone, Debug)]
pub struct SpaceRequest {
    /// For its first run. `None` if it states none, or an expression whose value is unknown.
    pub mb: Option<u32>,
    /// It is an expression, and may come to more after a run.
    pub is_expression: bool,
    pub is_read_by_policy: bool,
    /// What the job takes before it has done anything.
    pub input_mb: u32,
    pub overrun: Overrun,
    /// Whether the job has a retry of its own, even one that cannot be used.
    pub has_own_retry: bool,
    /// Its wrapper's kill threshold was fixed at submission, so a raise would not help.
    pub is_limit_fixed: bool,
    /// Once resized, its wrapper kills this far below what the slot has.
    pub resized_reserve_mb: u32,
}

/// What becomes of a job that outgrows its request.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Overrun {
    /// It starts again with more, by itself. `own_top_mb` is the most that its own retry would reach.
    Climbs { own_top_mb: Option<u32> },
    /// It starts again as it was submitted.
    RunsAgain,
    /// It is removed, or may be: by its wrapper, or by a policy that watches its use or its starts.
    Final,
}

impl Job {
    /// A batch job that has never run, with literal requests, a sandbox and no policy of its own.
    pub fn plain(task: TaskKey, family: Option<TaskKey>, requested: Requested, input_size: Option<f64>) -> Self {
        let is_kill_final = task.system().is_kill_final();
        let is_limit_fixed = task.system() == System::Wmagent;
        let space = |mb, retried| SpaceRequest::literal(mb, if is_kill_final { Overrun::Final } else { retried });
        Self {
            task,
            family,
            requested,
            input_size,
            is_opted_out: false,
            is_known_kind: true,
            may_run_twice: true,
            is_retry: false,
            has_started: false,
            cores: CoreRequest::fixed(requested.cores.unwrap_or(1).max(1)),
            wall: WallRequest::literal(requested.wall_minutes),
            time_kills: false,
            memory: SpaceRequest { is_limit_fixed, ..space(requested.memory_mb, Overrun::Climbs { own_top_mb: None }) },
            disk: requested.disk_mb.map(|mb| space(Some(mb), Overrun::RunsAgain)),
            site_times: Vec::new(),
            has_policy: false,
        }
    }

    /// A plain job with the request that most of a task's jobs have, and an unknown input.
    pub fn usual(update: &Update) -> Self {
        Self::plain(update.key(), None, update.requested, None)
    }

    /// The job as it was submitted, as far as the record of its run shows.
    pub fn of_run(task: TaskKey, family: Option<TaskKey>, run: &Sample) -> Self {
        Self {
            is_opted_out: run.has(Mark::OptedOut),
            is_known_kind: !run.has(Mark::NeverEdited),
            may_run_twice: !run.has(Mark::WorksInPlace),
            is_retry: run.has(Mark::Retry),
            // CRAB states its limit apart from the time that a job is matched on.
            time_kills: run.has(Mark::WallIsLimit) && task.system() != System::Crab,
            ..Self::plain(task, family, Requested::of(run), run.input_size.get())
        }
    }

    pub(super) fn facts(&self) -> JobFacts<'_> {
        let Self { task, family, requested, input_size, .. } = self;
        JobFacts { task, family: family.as_ref(), requested: *requested, input_size: *input_size }
    }

    /// Its request for memory or disk.
    pub fn own_mb(&self, resource: Resource) -> Option<u32> {
        self.space(resource)?.mb
    }

    pub fn space(&self, resource: Resource) -> Option<&SpaceRequest> {
        match resource {
            Resource::Memory => Some(&self.memory),
            Resource::Disk => self.disk.as_ref(),
            _ => None,
        }
    }
}

impl CoreRequest {
    pub fn fixed(count: u16) -> Self {
        let range = CoreRange { counts: count..=count, added_core_mb: 0, removed_core_mb: 0 };
        Self { count, range, has_known_slope: true, resizing: None, is_read_by_policy: false }
    }
}

impl WallRequest {
    pub fn literal(minutes: Option<u32>) -> Self {
        Self {
            minutes,
            is_expression: false,
            limit_minutes: None,
            is_read_by_policy: false,
            is_worth_writing: true,
            has_formula: false,
            is_divided_by_cores: false,
            startup_minutes: 0,
        }
    }
}

impl SpaceRequest {
    pub fn literal(mb: Option<u32>, overrun: Overrun) -> Self {
        Self {
            mb,
            is_expression: false,
            is_read_by_policy: false,
            input_mb: 0,
            overrun,
            has_own_retry: false,
            is_limit_fixed: false,
            resized_reserve_mb: 0,
        }
    }
}

impl CoreRange {
    pub fn fewest(&self) -> u16 {
        *self.counts.start()
    }

    pub fn most(&self) -> u16 {
        *self.counts.end()
    }

    /// What a job that asks for `own_cores` gets on `cores`, beyond its request.
    pub fn extra_mb(&self, own_cores: u16, cores: u16) -> i64 {
        let slope_mb = if cores > own_cores { self.added_core_mb } else { self.removed_core_mb };
        i64::from(slope_mb) * (i64::from(cores) - i64::from(own_cores))
    }
}
