//! One job and its task's advice, to the values that the job should have. No I/O, no clock.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;

use strum::{EnumIter, EnumMessage, IntoStaticStr};

use super::ad::{Ad, quote, words};
use super::ledger::{MEMORY_LIMIT, RETRY_BODY};
use super::limits::Limits;
use crate::advice::update::Update;
use crate::config::ApplyConfig;
use crate::policy::sizes::Memory;
use crate::policy::steps::wall_ratio;
use crate::records::task::System;

/// A plain job's promise that it uses however many cores its slot has.
const RESIZABLE: &str = "JobSizerResizable";
/// Once resized, WMAgent's wrapper kills this far below the slot's memory.
const WATCHDOG_RESERVE_MB: i64 = 50;
/// What WMAgent's expression adds to the time of a resizable job.
const WMAGENT_STARTUP_MINUTES: u32 = 15;
const WALL_ATTRIBUTES: [&str; 4] =
    ["MaxWallTimeMins", "EstimatedWallTimeMins", "OriginalMaxWallTimeMins", "EstimatedSingleCoreMins"];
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
pub fn memory_on(cores: u16, mb: u32, memory: &Memory, own_cores: u16) -> i64 {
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

    fn is_memory_in_bounds(&self, mb: i64) -> bool {
        (self.config.min_memory_mb.into()..=self.config.max_memory_mb.into()).contains(&mb)
    }

    fn own_shape(&self) -> Shape {
        let ad = self.job.ad;
        let bound = |name| {
            let cores = ad.number(name).filter(|_| ad.is_true("WMCore_ResizeJob"));
            cores.map_or(self.cores, |cores| (cores as u16).max(1))
        };
        let slope_mb = ad.amount("ExtraMemory").unwrap_or(0);
        let cores = bound("MinCores").min(self.cores)..=bound("MaxCores").max(self.cores);
        Shape { cores, added_core_mb: slope_mb, removed_core_mb: slope_mb }
    }

    fn new_shape(&mut self) -> Option<Shape> {
        let (ad, limits, advised) = (self.job.ad, self.job.limits, self.update.sizes.cores?);
        let is_wmagent = self.has_memory_inputs && ad.mentions("RequestCpus", "WMCore_ResizeJob");
        let is_resizable = match is_wmagent {
            true => ad.is_true("WMCore_ResizeJob") || self.config.resize_wmagent,
            false => ad.is_true(RESIZABLE) && self.job.system == System::Htcondor && !self.has_memory_inputs,
        };
        is_resizable.then_some(())?;
        let is_in_bounds = (1..=advised.max).contains(&advised.min) && advised.max <= self.config.max_cores;
        self.require(is_in_bounds, Note::OutOfBounds)?;
        self.require(self.may_take_memory(), Note::Raised)?;
        self.require(self.memory_mb.is_some() && self.is_wall_literal(), Note::Expression)?;
        let is_read = limits.may_read(&WALL_ATTRIBUTES)
            || limits.may_read(&MEMORY_ATTRIBUTES)
            || limits.may_read(&["RequestCpus"]);
        self.require(!is_read, Note::ReadByPolicy)?;
        // A retry of the job's own would replace the memory expression by a number.
        self.require(ad.get("TransformOnEvict").is_none(), Note::Expression)?;

        // On fewer cores a job runs longer. WMAgent's own time limit is far off; another may not be.
        let may_shrink = is_wmagent || !limits.has_policy();
        let (minutes, at_cores) = self.advised_wall().or(self.wall_minutes.zip(Some(self.cores))).unwrap_or((0, 1));
        let fits = |cores: &u16| slowest_on(*cores, minutes.into(), at_cores) <= self.config.max_wall_minutes.into();
        let fewest = if may_shrink { advised.min } else { advised.min.max(self.cores) };
        let min = (fewest..=advised.max).find(fits);
        self.require(min.is_some(), if may_shrink { Note::OutOfBounds } else { Note::ReadByPolicy })?;
        self.require(!is_wmagent || self.stays_matchable(minutes, at_cores, advised.max), Note::OutOfBounds)?;

        let (own_mb, memory) = (self.memory_mb?, self.update.sizes.memory.as_ref());
        let own_slope_mb = ad.amount("ExtraMemory").filter(|_| is_wmagent);
        let slope_mb = memory.and_then(|memory| memory.per_core_mb);
        let is_measured = memory.is_some_and(|memory| memory.per_core_measured) && slope_mb.is_some();
        let added_core_mb = if is_measured { slope_mb } else { slope_mb.max(own_slope_mb) };
        let added_core_mb = added_core_mb.unwrap_or(own_mb.div_ceil(self.cores.into()));
        let mut shape = Shape { cores: min?..=advised.max, added_core_mb, removed_core_mb: added_core_mb };
        let is_covered = self.needed_mb(&shape).is_some_and(|mb| mb <= own_mb.into());
        if !(is_measured && self.config.memory && is_covered) {
            shape.removed_core_mb = 0;
        }
        let largest_mb = i64::from(own_mb) + self.extra_mb(&shape, advised.max);
        self.require(largest_mb <= self.config.max_memory_mb.into(), Note::OutOfBounds)?;
        Some(shape)
    }

    fn extra_mb(&self, shape: &Shape, cores: u16) -> i64 {
        let slope_mb = if cores > self.cores { shape.added_core_mb } else { shape.removed_core_mb };
        i64::from(slope_mb) * (i64::from(cores) - i64::from(self.cores))
    }

    fn is_wall_literal(&self) -> bool {
        self.wall_minutes.is_some() || self.job.ad.get("MaxWallTimeMins").is_none()
    }

    /// Minutes, and the cores that they are for.
    fn advised_wall(&mut self) -> Option<(u32, u16)> {
        let wall = self.update.sizes.wall_time.filter(|_| self.config.wall_time)?;
        let bounds = self.config.min_wall_minutes..=self.config.max_wall_minutes;
        self.require(bounds.contains(&wall.estimated_minutes), Note::OutOfBounds)?;
        Some((wall.estimated_minutes, wall.at_cores.unwrap_or(self.cores).max(1)))
    }

    fn set_wall(&mut self, shape: &Shape, is_resized: bool) -> Option<()> {
        // A new core range needs a time to match, with or without advice on time.
        let own = self.wall_minutes.filter(|_| is_resized).zip(Some(self.cores));
        let (advised_minutes, at_cores) = self.advised_wall().or(own)?;
        self.require(self.is_wall_literal(), Note::Expression)?;
        self.require(!self.job.limits.may_read(&WALL_ATTRIBUTES), Note::ReadByPolicy)?;

        let cores = if self.has_wall_inputs { self.cores } else { *shape.cores.start() };
        let minutes = u32::try_from(slowest_on(cores, advised_minutes.into(), at_cores)).unwrap_or(u32::MAX);
        // No job runs past its kill limit, so a longer pilot would be of no use to it.
        let minutes = minutes.min(self.job.ad.amount("MaxWallTimeMinsRun").unwrap_or(u32::MAX));
        let max_minutes = self.config.max_wall_minutes;
        self.require(is_resized || minutes <= max_minutes, Note::OutOfBounds)?;
        let is_divided = self.has_wall_inputs && self.job.ad.is_true("WMCore_ResizeJob");
        let stays_matchable = self.stays_matchable(advised_minutes, at_cores, *shape.cores.end());
        self.require(!is_divided || stays_matchable, Note::OutOfBounds)?;
        let minutes = minutes.min(max_minutes);
        self.require(self.may_lower || self.wall_minutes.is_some_and(|own| minutes >= own), Note::Raised)?;
        if self.wall_minutes == Some(minutes) && !is_resized {
            return None;
        }

        let cap_minutes = self.wall_minutes.unwrap_or(u32::MAX).clamp(minutes, max_minutes);
        let name = if self.has_wall_inputs { "OriginalMaxWallTimeMins" } else { "MaxWallTimeMins" };
        self.set(name, if minutes < cap_minutes { growing(minutes, cap_minutes) } else { minutes.to_string() });
        self.set("EstimatedWallTimeMins", minutes);
        if self.has_wall_inputs {
            let core_minutes = self.core_minutes(advised_minutes, at_cores, *shape.cores.end());
            let cap = cap_minutes.min(max_minutes.saturating_sub(WMAGENT_STARTUP_MINUTES));
            self.set(
                "EstimatedSingleCoreMins",
                growing(core_minutes, core_minutes.max(cap.saturating_mul(cores.into()))),
            );
        }
        self.sized.summary.push(format!("{minutes} min"));
        Some(())
    }

    /// WMAgent divides this by the cores, as if scaling were perfect. It is not, so the figure has
    /// to be that of the most cores.
    fn core_minutes(&self, minutes: u32, at_cores: u16, max_cores: u16) -> u32 {
        let most = max_cores.max(at_cores);
        let fraction = self.update.sizes.cores.and_then(|cores| cores.serial_fraction);
        let fraction = fraction.filter(|fraction| (0.0..=1.0).contains(fraction)).unwrap_or(1.0);
        let ratio = if most == at_cores { 1.0 } else { wall_ratio(fraction.into(), at_cores, most) };
        (f64::from(minutes) * f64::from(most) * ratio).ceil() as u32
    }

    /// Whether WMAgent's expression still asks for a time that pilots have, on the job's own cores.
    fn stays_matchable(&self, minutes: u32, at_cores: u16, max_cores: u16) -> bool {
        let asked_minutes = self.core_minutes(minutes, at_cores, max_cores) / u32::from(self.cores.min(max_cores));
        asked_minutes.saturating_add(WMAGENT_STARTUP_MINUTES) <= self.config.max_wall_minutes
    }

    /// The most memory that the job's own retry would reach; 0 if it has none and may be given one.
    fn retry_top_mb(&self) -> Option<u32> {
        let ad = self.job.ad;
        let Some(transforms) = ad.get("TransformOnEvict") else {
            return (self.config.install_retry && self.job.can_install_retry).then_some(0);
        };
        transforms.eq_ignore_ascii_case("\"RequestMemory\"").then_some(())?;
        // The three forms of condor_submit's retry_request_memory.
        if ad.mentions(RETRY_BODY, "RetryRequestMemory") {
            let rungs: Option<Vec<u32>> = words(ad.get("RetryRequestMemory")?).map(|mb| mb.parse().ok()).collect();
            rungs?.into_iter().max()
        } else if ad.get("MaxRequestMemory").is_some() {
            ad.amount("MaxRequestMemory")
        } else {
            ad.get(RETRY_BODY)?.rsplit_once("SET RequestMemory ")?.1.strip_suffix('"')?.parse().ok()
        }
    }

    /// Returns whether the job can climb a ladder, and was given one.
    fn set_ladder(&mut self) -> bool {
        let Some(rungs_mb) = self.rungs_mb() else { return false };
        let (first_mb, top_mb) = (rungs_mb[0], rungs_mb[rungs_mb.len() - 1]);
        // The next rung follows from the request alone, so the job's own retry state stays its own.
        let next: String = rungs_mb[1..].iter().map(|mb| format!("RequestMemory < {mb} ? {mb} : ")).collect();
        let body = format!(
            "REQUIREMENTS (VacateReasonCode == 21 || VacateReasonCode == 34) && VacateReasonSubCode == 102 \
             && RequestMemory < {top_mb}\x1eEVALSET RequestMemory {next}RequestMemory"
        );
        self.set("RequestMemory", first_mb);
        self.set("TransformOnEvict", quote("RequestMemory"));
        self.set(RETRY_BODY, quote(&body));
        let rungs: Vec<String> = rungs_mb.iter().map(u32::to_string).collect();
        self.sized.summary.push(format!("ladder {} MB", rungs.join(" ")));
        true
    }

    /// Two or more, rising, and ending no lower than the job would have got by itself.
    fn rungs_mb(&mut self) -> Option<Vec<u32>> {
        let (job, memory) = (self.job, self.update.sizes.memory.as_ref()?);
        // CRAB and WMAgent kill by themselves, and so may a policy; another may forbid a second start.
        let is_final = job.system != System::Htcondor
            || self.has_memory_inputs
            || job.limits.may_read(&MEMORY_ATTRIBUTES)
            || job.limits.may_read(&START_COUNTERS);
        (!is_final && self.may_take_memory() && !memory.ladder_mb.is_empty()).then_some(())?;
        let own_top_mb = self.retry_top_mb()?.max(self.memory_mb?);
        let on_own_cores = |mb: &u32| memory_on(self.cores, *mb, memory, self.cores);
        let rungs_mb: Vec<i64> = memory.ladder_mb.iter().map(on_own_cores).collect();
        let is_sound =
            rungs_mb.is_sorted_by(|low, high| low < high) && rungs_mb.iter().all(|mb| self.is_memory_in_bounds(*mb));
        self.require(is_sound, Note::OutOfBounds)?;
        let mut rungs_mb: Vec<u32> = rungs_mb.into_iter().map(|mb| mb as u32).collect();
        if rungs_mb.last() < Some(&own_top_mb) {
            rungs_mb.push(own_top_mb);
        }
        (rungs_mb.len() > 1).then_some(rungs_mb)
    }

    /// The request, at the job's own cores, that leaves enough on every core count of `shape`.
    fn needed_mb(&self, shape: &Shape) -> Option<i64> {
        let memory = self.update.sizes.memory.as_ref()?;
        let request_mb = memory.request_mb?;
        let needed_mb = |cores| {
            let reserve_mb = if self.has_memory_inputs && cores != self.cores { WATCHDOG_RESERVE_MB } else { 0 };
            let mb = memory_on(cores, request_mb, memory, self.cores).max(self.config.min_memory_mb.into());
            mb + reserve_mb - self.extra_mb(shape, cores)
        };
        shape.cores.clone().map(needed_mb).max()
    }

    fn single_request_mb(&mut self, shape: &Shape) -> Option<u32> {
        let memory = self.update.sizes.memory.as_ref()?;
        let (advised_mb, needed_mb) = (memory.request_mb?, self.needed_mb(shape)?);
        let on_own_cores_mb = memory_on(self.cores, advised_mb, memory, self.cores);
        let is_in_bounds =
            [advised_mb.into(), on_own_cores_mb, needed_mb].iter().all(|mb| self.is_memory_in_bounds(*mb));
        self.require(is_in_bounds, Note::OutOfBounds)?;
        let has_slope = shape.cores.start() == shape.cores.end()
            || self.job.ad.get("ExtraMemory").is_none()
            || self.job.ad.number("ExtraMemory") >= Some(0.0);
        self.require(self.memory_mb.is_some() && has_slope, Note::Expression)?;
        let own_mb = i64::from(self.memory_mb?);
        if needed_mb < own_mb {
            self.require(self.may_take_memory(), Note::Raised)?;
        } else if self.job.system == System::Wmagent || self.has_memory_inputs {
            self.require(on_own_cores_mb <= own_mb, Note::NeedsResubmission);
            return None;
        }
        (needed_mb != own_mb).then_some(needed_mb as u32)
    }

    fn set_memory_and_cores(&mut self, request_mb: Option<u32>, resized: Option<&Shape>) {
        self.sized.summary.extend(request_mb.map(|mb| format!("{mb} MB")));
        if let Some(mb) = request_mb.filter(|_| self.has_memory_inputs || resized.is_none()) {
            self.set(if self.has_memory_inputs { "OriginalMemory" } else { "RequestMemory" }, mb);
        }
        let (Some(shape), Some(base_mb)) = (resized, request_mb.or(self.memory_mb)) else { return };
        let (own, min, max, slope_mb) = (self.cores, *shape.cores.start(), *shape.cores.end(), shape.added_core_mb);
        let slope = match shape.removed_core_mb == slope_mb || min >= own {
            true => slope_mb.to_string(),
            false => format!("(RequestCpus > {own} ? {slope_mb} : 0)"),
        };
        if self.has_memory_inputs {
            self.set("WMCore_ResizeJob", true);
            self.set("MinCores", min);
            self.set("MaxCores", max);
            self.set("ExtraMemory", slope);
        } else {
            // Without the memory in this count, a job would wait for its largest size.
            let affordable = format!("{own} + int(floor(real(TARGET.Memory - {base_mb}) / {}))", slope_mb.max(1));
            let in_slot = format!("max({{{min}, min({{{max}, TARGET.Cpus, {affordable}}})}})");
            self.set("RequestCpus", format!("isUndefined(TARGET.Cpus) ? {} : {in_slot}", own.clamp(min, max)));
            self.set("RequestMemory", format!("{base_mb} + {slope} * (RequestCpus - {own})"));
        }
        self.sized.summary.push(format!("{min} to {max} cores"));
    }
}
