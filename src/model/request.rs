//! One set of values that a person can request together.
//!
//! An update states wall time and memory for the cores that its jobs asked for, and may advise
//! other cores. Read side by side, those numbers would overrun.

use strum::IntoEnumIterator;

use super::resource::{PerResource, Resource};
use super::rounding::{round_up, wall_step_minutes};
use super::sizes::{Requested, Space};

use super::update::{PINNED, Update};

/// A task that loses this share of its jobs at a limit needs more, even if nobody knows how much.
const OFTEN_KILLED: f64 = 0.05;
/// A time at which jobs are killed stands this far above the longest success.
const LIMIT_HEADROOM: f64 = 1.25;

#[derive(Clone, Debug, PartialEq)]
pub struct Request {
    pub submitted: Requested,
    /// Each is meant for a job that gets one attempt.
    pub amounts: PerResource<Option<Amount>>,
    /// The memory for each attempt, where a job that outgrows it is retried. Two or more, or none.
    pub memory_attempts_mb: Vec<u32>,
    /// The time to ask for where passing it kills the job: an estimate may fail one job in 100.
    pub wall_limit_minutes: Option<u32>,
}

/// In the unit of its resource.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Amount {
    pub value: u32,
    pub basis: Basis,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Basis {
    Advised,
    /// There is no advice, so the submitted request stands.
    Kept,
    /// Jobs are killed at the submitted request, and no success shows how much they need.
    Doubled,
}

impl Request {
    pub fn of(update: &Update) -> Self {
        let amounts = PerResource::from_fn(|resource| amount_on_own_cores(update, resource));
        let mut request =
            Self { submitted: update.requested, amounts, memory_attempts_mb: Vec::new(), wall_limit_minutes: None };
        request.memory_attempts_mb = memory_attempts_mb(update, amounts[Resource::Memory]);
        request.wall_limit_minutes = wall_limit_minutes(update, amounts[Resource::WallTime]);
        request.move_to_advised_cores(update);
        request
    }

    pub fn value(&self, resource: Resource) -> Option<u32> {
        self.amounts[resource].map(|amount| amount.value)
    }

    /// What a job's first attempt asks for, where it may be retried.
    pub fn first_attempt(&self, resource: Resource) -> Option<u32> {
        let first_mb = self.memory_attempts_mb.first().copied().filter(|_| resource == Resource::Memory);
        first_mb.or(self.value(resource))
    }

    pub fn changes(&self, resource: Resource) -> bool {
        let submitted = self.submitted.amount(resource);
        self.value(resource) != submitted || self.first_attempt(resource) != submitted
    }

    pub fn changes_anything(&self) -> bool {
        Resource::iter().any(|resource| self.changes(resource))
    }

    /// The cores that wall time and memory are stated for move to the nearest advised count.
    fn move_to_advised_cores(&mut self, update: &Update) {
        let sizes = &update.sizes;
        let Some(range) = sizes.cores else { return };
        let stated_for =
            sizes.wall_time.and_then(|wall| wall.at_cores).or(sizes.memory.as_ref().and_then(|memory| memory.at_cores));
        let own_cores = u32::from(stated_for.or(update.requested.cores).unwrap_or(range.max).max(1));
        let cores = own_cores.min(range.max.into()).max(range.min.into()).max(1);

        // Nothing promises that more cores are quicker, and fewer cannot be slower than in proportion.
        let stretched = |minutes: u32| match cores < own_cores {
            true => rounded_minutes(f64::from(minutes) * f64::from(own_cores) / f64::from(cores)),
            false => minutes,
        };
        // Fewer cores are not worth a job that outlasts the time that its owner allowed.
        let wall_minutes = self.value(Resource::WallTime).map(stretched);
        let is_too_slow = cores < own_cores && wall_minutes > update.requested.wall_minutes.or(wall_minutes);
        if is_too_slow {
            self.amounts[Resource::Cores] = Some(Amount { value: own_cores, basis: Basis::Kept });
            return;
        }

        self.amounts[Resource::Cores] = Some(Amount { value: cores, basis: Basis::Advised });
        self.wall_limit_minutes = self.wall_limit_minutes.map(stretched);
        if let Some(wall) = &mut self.amounts[Resource::WallTime] {
            wall.value = stretched(wall.value);
        }
        let single_mb = self.amounts[Resource::Memory].iter_mut().map(|amount| &mut amount.value);
        for mb in single_mb.chain(&mut self.memory_attempts_mb) {
            *mb = with_added_cores_mb(*mb, sizes.memory.as_ref(), own_cores, cores);
        }
    }
}

fn amount_on_own_cores(update: &Update, resource: Resource) -> Option<Amount> {
    let submitted = update.requested.amount(resource);
    let advised = match resource {
        Resource::WallTime => update.sizes.wall_time.map(|wall| wall.estimated_minutes),
        Resource::Cores => None,
        Resource::Memory => single_mb(update.sizes.space(resource), submitted),
        // Disk is not retried, so a few jobs are too few to replace the site's default.
        Resource::Disk if submitted.is_none() => update.sizes.disk.as_ref().and_then(|disk| disk.request_mb),
        Resource::Disk => single_mb(update.sizes.space(resource), submitted),
    };
    let (jobs, num_killed) = (update.jobs, update.jobs.num_kills(resource));
    let num_ended = jobs.succeeded + jobs.failed + jobs.memory_killed + jobs.time_killed + jobs.disk_killed;
    let is_often_killed = num_killed > 0 && f64::from(num_killed) >= OFTEN_KILLED * f64::from(num_ended);
    // An estimate is never above a request that kills, so one that equals it may be too low as well.
    let has_no_answer = advised.is_none() || (resource == Resource::WallTime && advised == submitted);
    if let Some(submitted) = submitted.filter(|_| is_often_killed && has_no_answer && update.policy != PINNED) {
        return Some(Amount { value: submitted.saturating_mul(2), basis: Basis::Doubled });
    }
    let kept = submitted.map(|value| Amount { value, basis: Basis::Kept });
    advised.map(|value| Amount { value, basis: Basis::Advised }).or(kept)
}

/// Without enough jobs to lower a request, a ladder that starts above it still shows that it is too low.
fn single_mb(space: Option<&Space>, submitted_mb: Option<u32>) -> Option<u32> {
    let space = space?;
    let is_too_low = submitted_mb.is_none() || space.ladder_mb.first().copied() > submitted_mb;
    space.request_mb.or(space.ladder_mb.last().copied().filter(|_| is_too_low))
}

fn memory_attempts_mb(update: &Update, single: Option<Amount>) -> Vec<u32> {
    // These systems kill a job themselves, and do not give it more the next time.
    let Some(memory) = update.sizes.memory.as_ref().filter(|_| !update.system.is_kill_final()) else {
        return Vec::new();
    };
    let mut attempts_mb = memory.ladder_mb.clone();
    let top_mb = single.map(|single| single.value).max(update.requested.memory_mb);
    if !attempts_mb.is_empty() && attempts_mb.last().copied() < top_mb {
        attempts_mb.extend(top_mb);
    }
    if attempts_mb.len() < 2 { Vec::new() } else { attempts_mb }
}

fn wall_limit_minutes(update: &Update, estimate: Option<Amount>) -> Option<u32> {
    let estimate = estimate?;
    let longest_s = update.percentiles.wall_s.map(|spread| spread.max.0).filter(|_| update.policy != PINNED);
    let Some(longest_s) = longest_s.filter(|_| estimate.basis == Basis::Advised) else { return Some(estimate.value) };
    let with_headroom = rounded_minutes(LIMIT_HEADROOM * longest_s / 60.0);
    Some(with_headroom.min(update.requested.wall_minutes.unwrap_or(u32::MAX)).max(estimate.value))
}

/// Fewer cores take no memory away.
fn with_added_cores_mb(mb: u32, memory: Option<&Space>, own_cores: u32, cores: u32) -> u32 {
    let per_core_mb = memory.and_then(|memory| memory.per_core_mb).unwrap_or(mb.div_ceil(own_cores));
    mb.saturating_add(per_core_mb.saturating_mul(cores.saturating_sub(own_cores)))
}

fn rounded_minutes(minutes: f64) -> u32 {
    round_up(minutes, wall_step_minutes(minutes))
}
