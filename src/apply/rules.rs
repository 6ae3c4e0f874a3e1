//! What may be applied, and what may be lowered. The agent and the renderers all ask here.

use strum::{EnumIter, EnumMessage, IntoStaticStr};
use xxhash_rust::xxh3::xxh3_64;

use super::job::{Job, Overrun};
use super::settings::ApplyConfig;
use crate::model::resource::Resource;
use crate::model::sizes::{Space, WallTime};
use crate::model::task::TaskKey;
use crate::model::update::Update;

/// A job that fits its own request needs no more starts than this.
pub const MAX_STARTS: usize = 3;

/// Why advice, or a part of it, was not applied. The name is the metric's label.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, EnumIter, EnumMessage, IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum Note {
    #[strum(message = "nothing is lowered for a retry, or a job that asks for more than its task did")]
    Raised,
    #[strum(message = "left alone: a user has edited a value that jobsizer set")]
    UserEdited,
    #[strum(message = "a request is left alone because a removal or hold policy reads it")]
    ReadByPolicy,
    #[strum(message = "a request is left alone because it is an expression")]
    Expression,
    #[strum(message = "advice outside the bounds in [apply] is not applied")]
    OutOfBounds,
    #[strum(message = "needs resubmission with more memory: WMAgent fixes the kill threshold at submission")]
    NeedsResubmission,
    #[strum(message = "left alone: a value could not be saved and restored exactly")]
    Unportable,
    #[strum(message = "left alone: the owner has set JobSizerOptOut")]
    OptedOut,
    #[strum(message = "left alone: rescued once, after a value that jobsizer set was too small")]
    Rescued,
    #[strum(message = "not lowered until newer advice comes: several jobs of the task needed a rescue")]
    Paused,
    #[strum(message = "no limit is lowered: the job's own policy or requirements may not let it start again")]
    NotRestartable,
    #[strum(message = "no limit is lowered: a kill could be final, and apply.lower_final_limits is off")]
    FinalKill,
    #[strum(message = "disk is not lowered: the advice is no more than the job's input")]
    BelowInput,
    #[strum(
        message = "warning: the advice is more than any slot of the pool can give, so the largest slot is the limit"
    )]
    LargerThanAnySlot,
    #[strum(
        message = "warning: nothing is raised, because no slot that fits the job is known; see apply.largest_slot_*"
    )]
    NoSlotKnown,
    #[strum(message = "no time is written, because no slot of the pool reads MaxWallTimeMins")]
    TimeUnread,
}

impl Note {
    /// It is the same for every task, so it is said once.
    pub fn is_of_the_pool(self) -> bool {
        self == Self::TimeUnread
    }
}

/// A value to set; or nothing to do; or advice that is withheld, and why.
pub type Decision<T> = Result<Option<T>, Note>;

pub fn require(condition: bool, otherwise: Note) -> Result<(), Note> {
    if condition { Ok(()) } else { Err(otherwise) }
}

/// The same tasks on every schedd, and a larger share includes every smaller one.
pub fn is_in_canary(key: &TaskKey, percent: u8) -> bool {
    xxh3_64(key.as_str().as_bytes()) % 100 < percent.into()
}

/// The request that the advice was learnt under.
#[derive(Clone, Copy, Debug)]
pub struct UsualRequest {
    pub resource: Resource,
    pub amount: u32,
}

/// The parts of [`may_lower`]'s comparison, for an adapter that has to spell it in its own language.
pub fn usual_requests(update: &Update) -> impl Iterator<Item = UsualRequest> {
    let resources = [Resource::WallTime, Resource::Memory, Resource::Cores];
    resources
        .into_iter()
        .filter_map(|resource| Some(UsualRequest { resource, amount: update.requested.amount(resource)? }))
}

/// The owner of a job that asks for more than its task did knows something that the records do not.
pub fn may_lower(job: &Job, update: &Update) -> bool {
    !job.is_retry && update.requested.covers(&job.requested)
}

/// A job that has started before may have been stopped for want of space.
pub fn may_take_space(job: &Job, update: &Update) -> bool {
    may_lower(job, update) && !job.has_started
}

/// A limit that kills is lowered only where the job survives that, or the operator has chosen it.
pub fn may_lower_limit(overrun: Overrun, config: &ApplyConfig) -> Result<(), Note> {
    match overrun {
        Overrun::Climbs { .. } | Overrun::Rescued => Ok(()),
        Overrun::Final => require(config.lower_final_limits, Note::FinalKill),
        Overrun::Harms => Err(Note::NotRestartable),
    }
}

/// The advice on time, if it is switched on and within the bounds.
pub fn usable_wall_time(update: &Update, config: &ApplyConfig) -> Decision<WallTime> {
    let Some(wall) = update.sizes.wall_time.filter(|_| config.wall_time) else { return Ok(None) };
    require(is_in_bounds(Resource::WallTime, wall.estimated_minutes.into(), config), Note::OutOfBounds)?;
    Ok(Some(wall))
}

/// The one request for memory or disk that is safe where a kill is final, if it is switched on and within the bounds.
pub fn usable_request_mb(resource: Resource, update: &Update, config: &ApplyConfig) -> Decision<u32> {
    let space = update.sizes.space(resource).filter(|_| config.edits(resource));
    let Some(request_mb) = space.and_then(|space| space.request_mb) else { return Ok(None) };
    require(is_in_bounds(resource, request_mb.into(), config), Note::OutOfBounds)?;
    Ok(Some(request_mb))
}

pub fn is_in_bounds(resource: Resource, amount: i64, config: &ApplyConfig) -> bool {
    u32::try_from(amount).is_ok_and(|amount| config.bounds(resource).contains(&amount))
}

/// What `mb`, as advised, comes to on `cores`.
pub fn memory_on(cores: u16, mb: u32, memory: &Space, own_cores: u16) -> i64 {
    let at_cores = memory.at_cores.unwrap_or(own_cores).max(1);
    let added_cores = i64::from(cores) - i64::from(at_cores);
    let slope_mb = match memory.per_core_mb {
        Some(slope_mb) if added_cores > 0 || memory.per_core_measured => slope_mb,
        None if added_cores > 0 => mb.div_ceil(at_cores.into()),
        _ => 0,
    };
    i64::from(mb) + i64::from(slope_mb) * added_cores
}

/// The longest that `minutes` on `at_cores` can become on `cores`.
pub fn slowest_on(cores: u16, minutes: u64, at_cores: u16) -> u64 {
    minutes.saturating_mul(at_cores.max(cores).into()).div_ceil(cores.max(1).into())
}
