//! A queued job, as its owner submitted it, in terms that belong to no scheduler.

use std::ops::RangeInclusive;

use crate::model::resource::Resource;
use crate::model::sizes::Requested;

#[derive(Clone, Debug)]
pub struct Job {
    /// What it asks for, as the readers will find it in the job's record.
    pub requested: Requested,
    /// Someone has submitted it again, and may have raised its requests on purpose.
    pub is_retry: bool,
    pub has_started: bool,
    pub cores: CoreRequest,
    pub wall: WallRequest,
    pub memory: SpaceRequest,
    /// `None` where the scheduler works the request out from the job's input.
    pub disk: Option<SpaceRequest>,
    pub site_times: Vec<SiteTime>,
    /// Whether its own policies and requirements are known to let it start again.
    pub may_lose_a_start: bool,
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
    pub kills: bool,
    /// The only values that it can take, rising. Empty if it can take any.
    pub choices_minutes: Vec<u32>,
    /// Whether the operator wants it edited.
    pub is_chosen: bool,
}

/// Memory or disk.
#[derive(Clone, Debug)]
pub struct SpaceRequest {
    /// `None` if it states none, or an expression.
    pub mb: Option<u32>,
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
    /// It is held, and the agent gives it its own request back.
    Rescued,
    /// It is removed, or may be: by its wrapper, or by a policy that watches its use or its starts.
    Final,
    /// Its owner has written that it must not start again, so it would be removed or wait for ever.
    Harms,
}

impl Job {
    pub fn space(&self, resource: Resource) -> Option<&SpaceRequest> {
        match resource {
            Resource::Memory => Some(&self.memory),
            Resource::Disk => self.disk.as_ref(),
            Resource::WallTime | Resource::Cores => None,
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
