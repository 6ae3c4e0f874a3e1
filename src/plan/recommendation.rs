//! The decision for a job whose owner changes it by hand: one set of values that can be requested together.
//!
//! The plan is the one that an agent would follow. An owner can do three things more: choose a limit whose kill is
//! final, change the program's threads, and try twice the request where nothing shows how much jobs need.

use std::borrow::Borrow;

use strum::IntoEnumIterator;

use super::history::History;
use super::job::{Job, Overrun, SpaceRequest};
use super::planner::Planner;
use super::pool::AssumedPool;
use super::selection::{JobAdvice, NoAdvice, advice_for_job};
use super::{Note, Plan, Rules, SpacePlan, decide};
use crate::model::abstention::Abstention;
use crate::model::resource::{PerResource, Resource};
use crate::model::rounding::{round_up, wall_step_minutes};
use crate::model::scaling::wall_ratio;
use crate::model::sizes::{Gpus, Requested, Sizes, Space};
use crate::model::task::TaskKey;
use crate::model::update::Update;

/// On fewer cores, the longest run must fit the owner's time with this much to spare. The run is a guess, after all.
const ROOM_ON_FEWER_CORES: f64 = 1.25;
/// A task that loses this share of its jobs at a limit needs more, even if nobody knows how much.
const OFTEN_KILLED: f64 = 0.05;

#[derive(Clone, Debug, PartialEq)]
pub struct Recommendation {
    pub submitted: Requested,
    /// Each is meant for a job that gets one attempt.
    pub amounts: PerResource<Option<Amount>>,
    /// The memory for each attempt, where a job that outgrows it is retried. Two or more, or none.
    pub memory_attempts_mb: Vec<u32>,
    /// What changes of its GPUs. The count is in `amounts` too.
    pub gpus: Gpus,
    /// Whether passing the time kills the job. The amount is then a limit with a margin, and not the estimate.
    pub time_kills: bool,
    /// Why the advice on a resource is not followed.
    pub notes: PerResource<Option<Note>>,
    pub history: History,
    /// The evidence, or why there is none.
    pub advice: Result<JobAdvice, NoAdvice>,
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
    /// There is no advice that may be followed, so the submitted request stands.
    Kept,
    /// Jobs are killed at the submitted request, and no success shows how much they need.
    Doubled,
}

/// As [`decide`](super::decide), for the job's owner. `rules` are the operator's.
pub fn recommend<U: Borrow<Update>>(
    job: &Job,
    mut lookup: impl FnMut(&TaskKey) -> Option<U>,
    rules: &Rules,
) -> Recommendation {
    let advice = advice_for_job(&job.facts(), &mut lookup);
    let mut result = Recommendation::as_submitted(job, advice.clone());
    result.time_kills |= job.task.system().has_time_limit();
    let (rules, pool) = (rules.for_owner(), AssumedPool::of(job.task.system()));
    let by_hand = advice.as_ref().ok().map(|advice| (as_its_owner_sees_it(job, advice, result.time_kills), advice));
    let planner = by_hand.as_ref().map(|(job, advice)| Planner {
        job,
        advice,
        update: &advice.update,
        rules: &rules,
        pool: &pool,
        now_s: None,
    });
    if let Some(planner) = &planner {
        result.follow_plans(planner);
    }
    if job.is_opted_out || !job.is_known_kind {
        return result;
    }
    if let Some(of_task) = lookup(&job.task) {
        result.double_what_kills(of_task.borrow());
        result.cover_successes(job, of_task.borrow(), &rules);
    }
    if let Some(planner) = planner.filter(Planner::may_lower) {
        result.move_to_advised_cores(&planner);
    }
    result.move_to_advised_gpus(job);
    result
}

/// A job that states no memory or disk is taken to ask for the most that its task's own jobs would be given.
fn as_its_owner_sees_it(job: &Job, advice: &JobAdvice, time_kills: bool) -> Job {
    let own_advice = |resource| advice.update.sizes.space(resource).filter(|_| advice.lenders[resource].is_none());
    let most_mb =
        own_advice(Resource::Memory).and_then(|memory| memory.request_mb.max(memory.ladder_mb.last().copied()));
    // Disk is not retried, so a few jobs are too few to replace the site's default.
    let disk_mb = job.own_mb(Resource::Disk).or(own_advice(Resource::Disk).and_then(|disk| disk.request_mb));
    Job {
        time_kills,
        // The owner submits anew, and with that sets a wrapper's threshold too.
        memory: SpaceRequest { mb: job.memory.mb.or(most_mb), is_limit_fixed: false, ..job.memory.clone() },
        disk: disk_mb.map(|mb| SpaceRequest::literal(Some(mb), Overrun::Final)),
        ..job.clone()
    }
}

impl Recommendation {
    fn as_submitted(job: &Job, advice: Result<JobAdvice, NoAdvice>) -> Self {
        let kept = |resource| job.requested.amount(resource).map(|value| Amount { value, basis: Basis::Kept });
        Self {
            submitted: job.requested,
            amounts: PerResource::from_fn(kept),
            memory_attempts_mb: Vec::new(),
            gpus: Gpus::default(),
            time_kills: job.time_kills,
            notes: PerResource::default(),
            history: History::default(),
            advice,
        }
    }

    /// Just what an agent with `rules` would do to the job's time and memory, and nothing that only its owner can.
    pub fn as_edited<U: Borrow<Update>>(
        job: &Job,
        mut lookup: impl FnMut(&TaskKey) -> Option<U>,
        rules: &Rules,
    ) -> Self {
        let pool = AssumedPool::of(job.task.system());
        let decision = decide(job, &mut lookup, &pool, rules, None);
        let once = decide(&never_retried(job), lookup, &pool, rules, None).plan;
        let mut result = Self { notes: decision.plan.notes, ..Self::as_submitted(job, decision.advice) };
        // A job that may not run twice gets no lower limit at all.
        let single_mb = decision.plan.memory.as_ref().and(once.memory.as_ref()).map(SpacePlan::first_mb);
        result.advise(Resource::Memory, single_mb);
        result.advise(Resource::WallTime, decision.plan.wall.map(|wall| wall.request.first));
        result.take_attempts(&decision.plan, job);
        result
    }

    /// For a task's usual job, from that task's update alone.
    pub fn of_own_jobs(update: &Update, time_kills: bool, rules: &Rules) -> Self {
        let job = Job { time_kills, ..Job::usual(update) };
        recommend(&job, |key| (*key == job.task).then_some(update), rules)
    }

    pub fn value(&self, resource: Resource) -> Option<u32> {
        self.amounts[resource].map(|amount| amount.value)
    }

    /// What a job's first attempt asks for, where it may be retried.
    pub fn first_attempt(&self, resource: Resource) -> Option<u32> {
        match (resource, self.memory_attempts_mb.first()) {
            (Resource::Memory, Some(first_mb)) => Some(*first_mb),
            _ => self.value(resource),
        }
    }

    pub fn changes(&self, resource: Resource) -> bool {
        let submitted = self.submitted.amount(resource);
        self.value(resource) != submitted || self.first_attempt(resource) != submitted
    }

    pub fn changes_anything(&self) -> bool {
        self.changes_gpus() || Resource::iter().any(|resource| self.changes(resource))
    }

    /// The advice, if some of it is the kin's.
    pub fn borrowing(&self) -> Option<&JobAdvice> {
        self.advice.as_ref().ok().filter(|advice| advice.lenders != PerResource::default())
    }

    /// One plan is for the job as it is, and one for a pool that would not run it again.
    fn follow_plans(&mut self, planner: &Planner) {
        let job = planner.job;
        let once = Planner { job: &never_retried(job), ..*planner }.plan();
        self.notes = once.notes;
        for resource in [Resource::WallTime, Resource::Memory, Resource::Disk] {
            self.advise(resource, advised_amount(resource, &once, job, &planner.update.sizes));
        }
        self.take_attempts(&planner.plan(), job);
    }

    fn advise(&mut self, resource: Resource, value: Option<u32>) {
        if let Some(value) = value {
            self.amounts[resource] = Some(Amount { value, basis: Basis::Advised });
        }
    }

    /// A job that gets one attempt never asks for less than the first of several. For small jobs that could happen,
    /// because a rung has a fixed least padding.
    fn take_attempts(&mut self, plan: &Plan, job: &Job) {
        let attempts_mb = plan.memory.as_ref().map(|memory| memory.attempts_mb(job.memory.mb));
        self.memory_attempts_mb = attempts_mb.filter(|attempts_mb| attempts_mb.len() > 1).unwrap_or_default();
        let first_mb = self.memory_attempts_mb.first().copied();
        if self.value(Resource::Memory).is_some_and(|single_mb| Some(single_mb) < first_mb) {
            self.advise(Resource::Memory, first_mb);
        }
    }

    /// The kills of `of_task` were at its usual request, and say nothing of a job that asks for something else.
    fn double_what_kills(&mut self, of_task: &Update) {
        let jobs = of_task.jobs;
        let num_ended = jobs.succeeded + jobs.failed + jobs.memory_killed + jobs.time_killed + jobs.disk_killed;
        for resource in Resource::iter() {
            let (Some(submitted), Some(amount)) = (self.submitted.amount(resource), self.amounts[resource]) else {
                continue;
            };
            let num_killed = jobs.num_kills_at_own_request(resource);
            let is_often_killed = num_killed > 0 && f64::from(num_killed) >= OFTEN_KILLED * f64::from(num_ended);
            let has_answer = match amount.basis {
                // An estimate is never above a request that kills, so one that equals it may be too low as well.
                Basis::Advised => resource != Resource::WallTime || amount.value != submitted,
                Basis::Kept | Basis::Doubled => self.notes[resource].is_some(),
            };
            let is_operators = of_task.is_pinned() || of_task.sizes.why_none(resource) == Some(Abstention::Excluded);
            if !is_often_killed || has_answer || is_operators || of_task.requested.amount(resource) != Some(submitted) {
                continue;
            }
            let value = submitted.saturating_mul(2);
            self.amounts[resource] = Some(Amount { value, basis: Basis::Doubled });
            if resource == Resource::Memory && self.memory_attempts_mb.last().is_some_and(|top_mb| *top_mb < value) {
                self.memory_attempts_mb.push(value);
            }
        }
    }

    /// The cores move to the nearest advised count, and wall time and memory are restated for it.
    fn move_to_advised_cores(&mut self, planner: &Planner) {
        let (sizes, rules) = (&planner.update.sizes, planner.rules);
        let Some(range) = sizes.cores else { return };
        let stated_for =
            sizes.wall_time.and_then(|wall| wall.at_cores).or(sizes.memory.as_ref().and_then(|memory| memory.at_cores));
        let own_cores = u32::from(self.submitted.cores.or(stated_for).unwrap_or(range.max).max(1));
        let cores = own_cores.min(range.max.into()).max(range.min.into()).max(1);
        if cores > own_cores.max(rules.most(Resource::Cores)) {
            self.notes[Resource::Cores] = Some(Note::OutOfBounds);
            return;
        }

        // Nothing promises that more cores are quicker.
        if let Some(wall) = self.amounts[Resource::WallTime].filter(|_| cores < own_cores) {
            let Some(value) = self.minutes_on_fewer_cores(wall.value, own_cores, cores, planner) else {
                self.amounts[Resource::Cores] = Some(Amount { value: own_cores, basis: Basis::Kept });
                return;
            };
            self.amounts[Resource::WallTime] = Some(Amount { value, ..wall });
        }
        self.amounts[Resource::Cores] = Some(Amount { value: cores, basis: Basis::Advised });
        let single_mb = self.amounts[Resource::Memory].iter_mut().map(|amount| &mut amount.value);
        for mb in single_mb.chain(&mut self.memory_attempts_mb) {
            *mb = with_added_cores_mb(*mb, sizes.memory.as_ref(), own_cores, cores);
        }
    }

    /// `None` if a job might outlast the time that its owner allowed: fewer cores are not worth that.
    ///
    /// Only the parallel part of a job slows down, so serial code takes as long on one core. That part is measured on
    /// the typical job, so a time that kills still allows for one that slows in proportion, within the owner's time.
    fn minutes_on_fewer_cores(&self, minutes: u32, own_cores: u32, cores: u32, planner: &Planner) -> Option<u32> {
        let serial_fraction = planner.update.sizes.cores.and_then(|range| range.serial_fraction);
        let serial_fraction = serial_fraction.filter(|fraction| (0.0..=1.0).contains(fraction)).unwrap_or(0.0);
        let slowed = |minutes: u32, serial_fraction: f32| {
            f64::from(minutes) * wall_ratio(serial_fraction.into(), own_cores as u16, cores as u16)
        };
        let wanted = slowed(minutes, if self.time_kills { 0.0 } else { serial_fraction });
        let wanted = round_up(wanted, wall_step_minutes(wanted));
        let Some(own_minutes) = self.submitted.wall_minutes else { return Some(wanted) };
        let longest = slowed(planner.longest_run_minutes().unwrap_or(minutes), serial_fraction);
        let has_room = planner.update.jobs.time_killed == 0 && ROOM_ON_FEWER_CORES * longest <= own_minutes.into();
        (wanted <= own_minutes || has_room).then_some(wanted.min(own_minutes))
    }
}

fn never_retried(job: &Job) -> Job {
    Job { memory: SpaceRequest { overrun: Overrun::Final, ..job.memory.clone() }, ..job.clone() }
}

/// What `plan` gives the job, or its own request where the advice bears that out.
fn advised_amount(resource: Resource, plan: &Plan, job: &Job, sizes: &Sizes) -> Option<u32> {
    if resource == Resource::WallTime {
        let is_borne_out = sizes.wall_time.is_some() && plan.notes[resource].is_none();
        return plan.wall.map(|wall| wall.request.first).or(job.wall.minutes.filter(|_| is_borne_out));
    }
    if let Some(mb) = plan.space(resource).map(SpacePlan::first_mb) {
        return Some(mb);
    }
    let (space, own_mb) = (sizes.space(resource)?, job.own_mb(resource)?);
    if plan.notes[resource].is_some() {
        return None;
    }
    if space.request_mb.is_some() || job.requested.amount(resource).is_none() {
        return Some(own_mb);
    }
    // Without enough jobs to lower a request, a ladder that starts above it still shows that it is too low.
    let is_too_low = space.ladder_mb.first().is_some_and(|first_mb| *first_mb > own_mb);
    if is_too_low { space.ladder_mb.last().copied() } else { None }
}

/// Fewer cores take no memory away.
fn with_added_cores_mb(mb: u32, memory: Option<&Space>, own_cores: u32, cores: u32) -> u32 {
    let per_core_mb = memory.and_then(|memory| memory.per_core_mb).unwrap_or(mb.div_ceil(own_cores));
    mb.saturating_add(per_core_mb.saturating_mul(cores.saturating_sub(own_cores)))
}
