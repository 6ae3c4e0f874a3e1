//! One job and its task's advice, to the values that the job should have. No I/O, no clock.

mod cores;
mod memory;
mod wall;

use std::collections::BTreeSet;
use std::ops::RangeInclusive;

use strum::{EnumIter, EnumMessage, IntoStaticStr};

use super::ad::Ad;
use super::ledger::{ESTIMATE, MEMORY_LIMIT};
use super::limits::Limits;
use crate::apply::settings::ApplyConfig;
use crate::model::sizes::Space;
use crate::model::task::System;
use crate::model::update::Update;

/// A plain job's promise that it uses however many cores its slot has.
const RESIZABLE: &str = "JobSizerResizable";
/// Once resized, WMAgent's wrapper kills this far below the slot's memory.
const WATCHDOG_RESERVE_MB: i64 = 50;
/// What WMAgent's expression adds to the time of a resizable job.
const WMAGENT_STARTUP_MINUTES: u32 = 15;
const WALL_ATTRIBUTES: [&str; 4] = ["MaxWallTimeMins", ESTIMATE, "OriginalMaxWallTimeMins", "EstimatedSingleCoreMins"];
const MEMORY_ATTRIBUTES: [&str; 3] = ["RequestMemory", "MemoryProvisioned", MEMORY_LIMIT];
const START_COUNTERS: [&str; 4] = ["NumJobStarts", "NumShadowStarts", "JobRunCount", "NumVacates"];

/// What sizing reads, beside the attributes that it writes.
pub const ATTRIBUTES: [&str; 5] = ["NumJobStarts", "OriginalCpus", "RetryRequestMemory", "MaxRequestMemory", RESIZABLE];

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
}

pub struct Job<'a> {
    /// Without any of the agent's edits.
    pub ad: &'a Ad,
    pub system: System,
    pub is_retry: bool,
    pub limits: &'a Limits,
    /// Whether this HTCondor runs `TransformOnEvict`. An older one ignores it without a word.
    pub can_install_retry: bool,
}

#[derive(Debug, Default)]
pub struct Sized {
    pub values: Vec<(&'static str, String)>,
    /// The same in a few words each.
    pub summary: Vec<String>,
    pub notes: BTreeSet<Note>,
}

/// The core counts that a job may run on, and the memory that it gets for each core more or fewer.
struct Shape {
    cores: RangeInclusive<u16>,
    added_core_mb: u32,
    removed_core_mb: u32,
}

struct Sizer<'a> {
    job: &'a Job<'a>,
    update: &'a Update,
    config: &'a ApplyConfig,
    cores: u16,
    /// The request is WMAgent's expression, whose inputs are edited in its place.
    has_wall_inputs: bool,
    has_memory_inputs: bool,
    wall_minutes: Option<u32>,
    memory_mb: Option<u32>,
    may_lower: bool,
    sized: Sized,
}

pub fn size(job: &Job, update: &Update, config: &ApplyConfig) -> Sized {
    let Some(mut sizer) = Sizer::new(job, update, config) else {
        return Sized { notes: [Note::Expression].into(), ..Sized::default() };
    };
    if update.system == System::Family {
        // Tasks of a family differ too much for anything that a retry does not make safe.
        if config.memory {
            sizer.set_ladder();
        }
        return sizer.sized;
    }
    let resized = if config.cores { sizer.new_shape() } else { None };
    let is_resized = resized.is_some();
    let shape = resized.unwrap_or_else(|| sizer.own_shape());
    sizer.set_wall(&shape, is_resized);
    let is_on_ladder = config.memory && !is_resized && sizer.set_ladder();
    let request_mb = if config.memory && !is_on_ladder { sizer.single_request_mb(&shape) } else { None };
    sizer.set_memory_and_cores(request_mb, is_resized.then_some(&shape));
    if config.memory && config.soft_margin_percent > 0 && update.sizes.memory.is_some() {
        sizer.set(MEMORY_LIMIT, format!("RequestMemory * {} / 100", 100 + config.soft_margin_percent));
        sizer.sized.summary.push(format!("soft margin {}%", config.soft_margin_percent));
    }
    sizer.sized
}

/// It grows by itself, so that a job that lost its pilot asks for more before any sweep sees it.
/// It must not depend on the job's status: the pilot would refuse the job that it had matched.
pub fn growing(minutes: u32, cap: impl std::fmt::Display) -> String {
    format!("min({{{minutes} * (1 + (NumJobStarts ?: 0)), {cap}}})")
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

impl<'a> Sizer<'a> {
    /// `None` if there is no telling how many cores the job runs on.
    fn new(job: &'a Job, update: &'a Update, config: &'a ApplyConfig) -> Option<Self> {
        let ad = job.ad;
        let cores = match ad.get("RequestCpus") {
            None => 1,
            Some(_) if ad.mentions("RequestCpus", "OriginalCpus") => ad.amount("OriginalCpus")?,
            Some(_) => ad.amount("RequestCpus")?,
        };
        let has_wall_inputs = ad.mentions("MaxWallTimeMins", "OriginalMaxWallTimeMins");
        let has_memory_inputs = ad.mentions("RequestMemory", "OriginalMemory");
        let wall_minutes = ad.amount(if has_wall_inputs { "OriginalMaxWallTimeMins" } else { "MaxWallTimeMins" });
        let memory_mb = ad.amount(if has_memory_inputs { "OriginalMemory" } else { "RequestMemory" });

        let requested = update.requested;
        let asks = [
            (wall_minutes.max(ad.amount("MaxWallTimeMinsRun")), requested.wall_minutes),
            (memory_mb, requested.memory_mb),
            (Some(cores), requested.cores.map(u32::from)),
        ];
        let asks_for_more = asks.iter().any(|(own, usual)| usual.is_some() && own > usual);
        Some(Self {
            job,
            update,
            config,
            cores: cores.try_into().ok()?,
            has_wall_inputs,
            has_memory_inputs,
            wall_minutes,
            memory_mb,
            may_lower: !job.is_retry && !asks_for_more,
            sized: Sized::default(),
        })
    }

    fn set(&mut self, name: &'static str, value: impl ToString) {
        self.sized.values.push((name, value.to_string()));
    }

    /// `Some` if the condition holds; if not, the note says why nothing is done.
    fn require(&mut self, condition: bool, otherwise: Note) -> Option<()> {
        if !condition {
            self.sized.notes.insert(otherwise);
        }
        condition.then_some(())
    }

    /// A job that has started before may have been stopped for want of memory.
    fn may_take_memory(&self) -> bool {
        self.may_lower && self.job.ad.amount("NumJobStarts").is_none()
    }
}
