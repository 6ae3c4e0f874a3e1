//! Keeps a [`Recommendation`] above every job that has succeeded.
//!
//! Advice may let a rare job overrun, because an agent rescues it. Nothing rescues a job whose owner has pasted a
//! value, and owners paste one value for all of a task's jobs, whatever those asked for.

use super::Rules;
use super::job::Job;
use super::recommendation::{Amount, Basis, Recommendation};
use crate::model::largest::Needs;
use crate::model::resource::{PerResource, Resource};
use crate::model::rounding::{ceil_u32, round_up, space_step_mb, wall_step_minutes};
use crate::model::sizes::Requested;
use crate::model::update::Update;

/// A job that is to be warned of its limit, as all of Nextflow's are, asks for a signal 30 s before it. Slurm may send
/// that 60 s earlier still, and the job dies of it.
const SIGNAL_LEAD_S: f64 = 90.0;
/// Peaks are sampled, so the true ones are a little higher.
const SPACE_PADDING: f64 = 1.05;
const SPACE_STEP_MB: u32 = 50;
/// A job that was killed as it grew needs more than it had reached. A raise must be this far above that.
const ABOVE_A_KILL: f64 = 1.25;
/// No job keeps every core busy all the time.
const CPU_TIME_PADDING: f64 = 1.1;
const LIMITS: [Resource; 3] = [Resource::WallTime, Resource::Memory, Resource::Disk];

/// What the task's own jobs have shown. Where the job's input is known, the needs are of jobs with a like one.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct History {
    /// Where the advice was lifted: the need, of a job with this request, that it was too low for.
    pub lifted_for: PerResource<Option<u32>>,
    /// Whether any job has failed, was killed or is a retry. Something then decides what follows a failure.
    pub has_failures: bool,
    /// Of successes with any request, but for retries that asked for more.
    first_attempts: Level,
    retries: Level,
    /// Of successes that asked for no more than this job.
    own_floors: PerResource<Option<Floor>>,
    most_cpu_s: Option<u32>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
struct Level {
    most_requested: Requested,
    floors: PerResource<Option<Floor>>,
}

/// In the unit of its resource.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Floor {
    /// Under this, a job that succeeded would have died.
    least: u32,
    with_margin: u32,
}

/// The jobs that one value is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Attempts {
    /// Retries get values of their own.
    First,
    All,
}

/// One value for every job of a task.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shared {
    /// The recommendation holds for all.
    Same(u32),
    /// It is too little for a job that needed `need`.
    Lifted { value: u32, need: u32 },
    /// No value does: it would raise the usual job for the sake of a few others, or lower those without evidence.
    /// Each job keeps its own request.
    LeftOut { need: Option<u32> },
}

impl Shared {
    pub fn value(self) -> Option<u32> {
        match self {
            Self::Same(value) | Self::Lifted { value, .. } => Some(value),
            Self::LeftOut { .. } => None,
        }
    }
}

impl Floor {
    fn of(resource: Resource, needs: Needs, rules: &Rules) -> Option<Self> {
        if resource == Resource::WallTime {
            let wall_s = f64::from(needs.wall_s?);
            let least = ceil_u32((wall_s + SIGNAL_LEAD_S) / 60.0);
            let factor = 1.0 + f64::from(rules.time_limit_margin_percent) / 100.0;
            return Some(Self { least, with_margin: ceil_u32(factor * wall_s / 60.0).max(least) });
        }
        let least = if resource == Resource::Memory { needs.memory_mb? } else { needs.disk_mb? };
        Some(Self { least, with_margin: rounded(resource, f64::from(least) * SPACE_PADDING) })
    }

    /// What to ask for in place of `value`, if that is too little. The margin alone lifts nothing past `submitted`.
    fn lift(self, resource: Resource, value: u32, submitted: Option<u32>) -> Option<u32> {
        let ceiling =
            submitted.into_iter().chain([value]).max().filter(|most| submitted.is_some() && self.least <= *most);
        let within_ceiling = |amount: u32| amount.min(ceiling.unwrap_or(u32::MAX));
        // The same job peaks alike in each run, but may take much longer in the next.
        let enough = if resource == Resource::WallTime { within_ceiling(self.with_margin) } else { self.least };
        (value < enough).then(|| within_ceiling(rounded(resource, self.with_margin.into())))
    }
}

fn rounded(resource: Resource, amount: f64) -> u32 {
    let is_time = resource == Resource::WallTime;
    round_up(amount, if is_time { wall_step_minutes(amount) } else { space_step_mb(amount, SPACE_STEP_MB) })
}

impl Recommendation {
    /// Lifts what was lowered under the need of a job with this request, though never past that request. A pin stands.
    pub(super) fn cover_successes(&mut self, job: &Job, of_task: &Update, rules: &Rules) {
        let (largest, jobs, time_kills) = (&of_task.largest, of_task.jobs, self.time_kills);
        let floors = |needs: Needs| {
            PerResource::from_fn(|resource| {
                let is_limit = LIMITS.contains(&resource) && (resource != Resource::WallTime || time_kills);
                if is_limit && !of_task.is_part_pinned(resource) { Floor::of(resource, needs, rules) } else { None }
            })
        };
        let (of_any_request, retries) = (largest.needed_by(None, job.input_size), largest.retries.unwrap_or_default());
        let own_floors = floors(largest.needed_by(Some(&job.requested), job.input_size));
        self.history = History {
            lifted_for: PerResource::default(),
            has_failures: jobs.failed + jobs.memory_killed + jobs.time_killed + jobs.disk_killed > 0
                || largest.retries.is_some(),
            first_attempts: Level { most_requested: largest.successes.requested, floors: floors(of_any_request) },
            retries: Level { most_requested: retries.requested, floors: floors(retries.needed) },
            own_floors,
            most_cpu_s: of_any_request.cpu_s,
        };

        for resource in LIMITS {
            let (Some(amount), Some(floor)) = (&mut self.amounts[resource], own_floors[resource]) else { continue };
            let submitted = self.submitted.amount(resource);
            let lifted =
                floor.lift(resource, amount.value, submitted).map(|value| value.min(submitted.unwrap_or(value)));
            if let Some(value) = lifted.filter(|value| *value > amount.value) {
                (amount.value, self.history.lifted_for[resource]) = (value, Some(floor.least));
            }
        }
        if !of_task.is_part_pinned(Resource::Memory) {
            self.raise_past_kills(largest.killed_at_mb, jobs.succeeded > 0);
        }
    }

    /// Where memory is polled, a job may be at six times its limit when it is killed, and twice the limit is no help.
    fn raise_past_kills(&mut self, killed_at_mb: Option<u32>, has_successes: bool) {
        let (Some(amount), Some(killed_at_mb)) = (self.amounts[Resource::Memory], killed_at_mb) else { return };
        let is_guess =
            amount.basis == Basis::Doubled || (!has_successes && Some(amount.value) > self.submitted.memory_mb);
        let value = rounded(Resource::Memory, ABOVE_A_KILL * f64::from(killed_at_mb));
        if is_guess && value > amount.value {
            self.amounts[Resource::Memory] = Some(Amount { value, ..amount });
            self.history.lifted_for[Resource::Memory] = Some(killed_at_mb);
            self.memory_attempts_mb.last_mut().into_iter().for_each(|top_mb| *top_mb = value.max(*top_mb));
        }
    }

    /// For lines that say which request they are for. They need not hold for jobs that ask for more.
    pub fn for_its_request_alone(&self) -> Self {
        let first_attempts = Level { most_requested: self.submitted, floors: self.history.own_floors };
        Self { history: History { first_attempts, ..self.history }, ..self.clone() }
    }

    /// One value for `attempts` of all the task's jobs. `None` if the recommendation has no amount of `resource`.
    pub fn shared(&self, resource: Resource, attempts: Attempts) -> Option<Shared> {
        let Amount { value, basis } = self.amounts[resource]?;
        let submitted = self.submitted.amount(resource);
        let have_others_asked_for_more = submitted.is_some() && self.most_requested(resource, attempts) > submitted;
        if resource == Resource::Cores {
            let is_safe = !have_others_asked_for_more && self.leaves_enough_on(value, attempts);
            return Some(if is_safe { Shared::Same(value) } else { Shared::LeftOut { need: None } });
        }
        let floor = self.floor(resource, attempts);
        let lifted = floor.and_then(|floor| Some((floor.lift(resource, value, submitted)?, floor.least)));
        Some(match lifted {
            Some((_, need)) if submitted.is_some_and(|own| value <= own && own < need) => {
                Shared::LeftOut { need: Some(need) }
            }
            _ if basis == Basis::Kept && have_others_asked_for_more => Shared::LeftOut { need: None },
            Some((value, need)) => Shared::Lifted { value, need },
            None => Shared::Same(value),
        })
    }

    /// The memory for each attempt of all the task's jobs, where every job is retried until the last. Empty if there
    /// is no ladder, or if jobs that ask for more would lose a start on each of its rungs.
    pub fn shared_memory_attempts_mb(&self) -> Vec<u32> {
        let are_others_larger = self.submitted.memory_mb.is_some()
            && self.most_requested(Resource::Memory, Attempts::First) > self.submitted.memory_mb
            && self.shared(Resource::Memory, Attempts::First).and_then(Shared::value).is_none();
        let mut attempts_mb = if are_others_larger { Vec::new() } else { self.memory_attempts_mb.clone() };
        if let (Some(top_mb), Some(floor)) = (attempts_mb.last().copied(), self.floor(Resource::Memory, Attempts::All))
            && top_mb < floor.least
        {
            // A job that fits its own request needs no more starts than before.
            attempts_mb.pop_if(|top_mb| Some(*top_mb) > self.submitted.memory_mb);
            attempts_mb.push(floor.with_margin);
        }
        attempts_mb
    }

    /// Enough for every success among `attempts`, whatever the advice is.
    pub fn enough_for(&self, resource: Resource, attempts: Attempts) -> Option<u32> {
        self.floor(resource, attempts).map(|floor| rounded(resource, floor.with_margin.into()))
    }

    pub fn most_requested(&self, resource: Resource, attempts: Attempts) -> Option<u32> {
        self.levels(attempts).filter_map(|level| level.most_requested.amount(resource)).max()
    }

    /// Whether a retry that asked for more of `resource` has succeeded with a need that no first attempt had.
    pub fn have_retries_needed_more(&self, resource: Resource) -> bool {
        self.floor(resource, Attempts::All) > self.floor(resource, Attempts::First)
    }

    fn floor(&self, resource: Resource, attempts: Attempts) -> Option<Floor> {
        self.levels(attempts).filter_map(|level| level.floors[resource]).max()
    }

    fn levels(&self, attempts: Attempts) -> impl Iterator<Item = &Level> {
        let retries = (attempts == Attempts::All).then_some(&self.history.retries);
        std::iter::once(&self.history.first_attempts).chain(retries)
    }

    /// Time and memory were restated for `cores` from the needs of like jobs, so they must not be for others too.
    fn leaves_enough_on(&self, cores: u32, attempts: Attempts) -> bool {
        let own_cores = self.submitted.cores.map_or(cores, u32::from);
        let is_as_restated = |resource| matches!(self.shared(resource, attempts), None | Some(Shared::Same(_)));
        if cores >= own_cores {
            return cores == own_cores || is_as_restated(Resource::Memory);
        }
        // A job's memory may be stated for each core, and would fall with them.
        let has_memory = !matches!(self.shared(Resource::Memory, attempts), Some(Shared::LeftOut { .. }));
        // The typical job may be serial, and a rare one not.
        let busy_minutes = self
            .history
            .most_cpu_s
            .map(|cpu_s| (CPU_TIME_PADDING * f64::from(cpu_s) / f64::from(cores) + SIGNAL_LEAD_S) / 60.0);
        let limit_minutes = self.value(Resource::WallTime).filter(|_| self.time_kills);
        let has_time = busy_minutes.zip(limit_minutes).is_none_or(|(busy, limit)| busy <= limit.into());
        has_memory && has_time && is_as_restated(Resource::WallTime)
    }
}
