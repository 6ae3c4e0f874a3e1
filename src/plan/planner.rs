//! The order in which a job's resources are planned, and the conditions that they share.

use super::job::{CoreRange, Job, Overrun};
use super::note::require;
use super::pool::{LostStart, Pool, Slot};
use super::selection::JobAdvice;
use super::{MAX_STARTS, Note, Plan, Rules, SpacePlan};
use crate::model::resource::{PerResource, Resource};
use crate::model::update::Update;

/// All that the plan for one job depends on.
pub(super) struct Planner<'a> {
    pub job: &'a Job,
    pub advice: &'a JobAdvice,
    /// That of `advice`.
    pub update: &'a Update,
    pub rules: &'a Rules,
    pub pool: &'a dyn Pool,
    pub now_s: Option<i64>,
}

impl Planner<'_> {
    pub fn plan(&self) -> Plan {
        let mut plan = match self.may_edit() {
            Ok(()) => self.plan_resources(),
            Err(note) => Plan { notes: PerResource::from_fn(|_| Some(note)), ..Plan::default() },
        };
        if plan.memory.is_none() && plan.notes[Resource::Memory].is_some() {
            plan.held_back_mb = self.space(Resource::Memory, self.own_needs()).map_or(0, |memory| memory.unneeded_mb());
        }
        plan
    }

    fn may_edit(&self) -> Result<(), Note> {
        require(!self.job.is_opted_out, Note::OptedOut)?;
        require(self.job.is_known_kind, Note::UnknownKind)?;
        require(self.rules.is_in_canary(&self.job.task), Note::OutsideCanary)
    }

    fn plan_resources(&self) -> Plan {
        let mut plan = Plan::default();
        self.plan_cores_and_time(&mut plan);
        let range = plan.cores.clone().unwrap_or_else(|| self.job.cores.range.clone());
        let mut needs = self.own_needs();
        if plan.cores.is_some() && range.fewest() > self.job.cores.count {
            needs.cores = range.fewest().into();
            needs.memory_mb += range.extra_mb(self.job.cores.count, range.fewest()) as u32;
        }
        plan.disk = self.plan_space(Resource::Disk, needs, &range, &mut plan);
        needs.disk_mb = needs.disk_mb.max(plan.disk.as_ref().map_or(0, SpacePlan::first_mb));
        plan.memory = self.plan_space(Resource::Memory, needs, &range, &mut plan);

        let has_margin = self.rules.edits[Resource::Memory] && self.rules.soft_margin_percent > 0;
        if has_margin && self.update.sizes.memory.is_some() && !self.is_borrowed(Resource::Memory) {
            plan.soft_margin_percent = Some(self.rules.soft_margin_percent);
        }
        plan
    }

    fn plan_cores_and_time(&self, plan: &mut Plan) {
        let advised_wall = plan.accept(Resource::WallTime, self.advised_wall());
        plan.cores = plan.accept(Resource::Cores, self.new_core_range(advised_wall));
        let range = plan.cores.clone().unwrap_or_else(|| self.job.cores.range.clone());
        plan.wall = plan.accept(Resource::WallTime, self.wall(advised_wall, &range, plan.cores.is_some()));
        for own in &self.job.site_times {
            let time = plan.accept(Resource::WallTime, self.site_time(own, advised_wall, range.fewest()));
            plan.site_times.extend(time);
        }
    }

    fn plan_space(&self, resource: Resource, needs: Slot, range: &CoreRange, plan: &mut Plan) -> Option<SpacePlan> {
        let space = self.space(resource, needs)?;
        plan.notes[resource] = space.shortfall();
        // A resized job's memory is a formula, which a climb would replace by a number.
        if resource == Resource::Disk || plan.cores.is_none() {
            // Any other limit that is lowered can cost one start, however many there are.
            let is_other_limit_lowered = plan.is_trial(self.job);
            let ladder = plan.accept(resource, space.ladder(MAX_STARTS - 1 - usize::from(is_other_limit_lowered)));
            if ladder.is_some() {
                return ladder;
            }
        }
        plan.accept(resource, space.single_request(range))
    }

    /// What the job needs of a slot, as it was submitted.
    pub fn own_needs(&self) -> Slot {
        Slot {
            cores: self.job.cores.count.into(),
            memory_mb: self.job.own_mb(Resource::Memory).unwrap_or(0),
            disk_mb: self.job.own_mb(Resource::Disk).unwrap_or(0),
        }
    }

    pub fn is_borrowed(&self, resource: Resource) -> bool {
        self.advice.lenders[resource].is_some()
    }

    /// The upper bound is against raises: no amount up to the job's own request is too much.
    pub fn require_in_bounds(&self, resource: Resource, amount: i64) -> Result<u32, Note> {
        let most = self.rules.most(resource).max(self.job.requested.amount(resource).unwrap_or(0));
        let amount = u32::try_from(amount).ok().filter(|amount| (self.rules.least(resource)..=most).contains(amount));
        amount.ok_or(Note::OutOfBounds)
    }

    /// The owner of a job that asks for more than its task did knows something that the records do not. A job that has
    /// started before may have been stopped for want of what it asks for.
    pub fn may_lower(&self) -> bool {
        !self.job.is_retry && !self.job.has_started && self.update.requested.covers(&self.job.requested)
    }

    /// What really becomes of the job at a limit of ours, where `usual` is what its scheduler would do.
    pub fn overrun(&self, usual: Overrun) -> Result<Overrun, Note> {
        if usual == Overrun::Final {
            return Ok(Overrun::Final);
        }
        require(self.job.may_run_twice || self.rules.rerun_in_place, Note::WorksInPlace)?;
        match self.pool.lost_start(self.longest_run_minutes()) {
            LostStart::Harmless => Ok(usual),
            LostStart::EndedBySite => Ok(Overrun::Final),
            LostStart::EndedByOwner => Err(Note::NotRestartable),
        }
    }

    /// A limit whose kill is final is lowered only on what the task's own jobs have shown, and lately.
    pub fn require_own_evidence(&self, resource: Resource) -> Result<(), Note> {
        let is_fresh = self.now_s.is_none_or(|now_s| self.update.is_fresh(now_s));
        require(self.update.is_part_pinned(resource) || (is_fresh && !self.is_borrowed(resource)), Note::NoOwnEvidence)
    }

    /// Advice that is newer than a rescue has had the chance to learn from it.
    pub fn require_not_paused(&self, resource: Resource, amount: u32) -> Result<(), Note> {
        let too_small = self.pool.too_small(resource, self.update.as_of.timestamp(), self.rules.max_rescues);
        require(too_small.is_none_or(|too_small| amount > too_small), Note::Paused)
    }

    /// The longest that a job of the task is known or expected to run.
    pub fn longest_run_minutes(&self) -> Option<u32> {
        let seen = self.update.percentiles.wall_s.map(|wall_s| (wall_s.max.0 / 60.0).ceil() as u32);
        let estimated = self.update.sizes.wall_time.map(|wall| wall.estimated_minutes);
        seen.into_iter().chain(estimated).max()
    }
}
