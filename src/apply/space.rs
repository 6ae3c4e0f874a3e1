//! A job's memory and disk: a ladder where it is retried, or else one request.

use super::job::{CoreRange, Overrun, SpaceRequest};
use super::plan::{Planner, SpacePlan};
use super::pool::Slot;
use super::rules::{self, Decision, Note, is_in_bounds, memory_on, require};
use crate::model::resource::Resource;
use crate::model::sizes::Space;

/// One resource of one job.
pub(super) struct SpacePlanner<'a> {
    planner: &'a Planner<'a>,
    resource: Resource,
    own: &'a SpaceRequest,
    advice: &'a Space,
    /// The most that a slot can give, where that is known.
    largest_mb: Option<u32>,
}

impl Planner<'_> {
    /// `None` if there is no advice on `resource`, or it is switched off. `needs` are the job's other needs.
    pub fn space(&self, resource: Resource, needs: Slot) -> Option<SpacePlanner<'_>> {
        let advice = self.update.sizes.space(resource).filter(|_| self.config.edits(resource))?;
        let largest_mb = self.pool.most(resource, needs);
        Some(SpacePlanner { planner: self, resource, own: self.job.space(resource)?, advice, largest_mb })
    }

    /// The memory request, at the job's own cores, that leaves enough on every core count of `range`.
    pub fn needed_memory_mb(&self, range: &CoreRange) -> Option<i64> {
        let advice = self.update.sizes.memory.as_ref()?;
        let request_mb = advice.request_mb?;
        let own_cores = self.job.cores.count;
        let needed_on = |cores| {
            let reserve_mb = if cores == own_cores { 0 } else { self.job.memory.resized_reserve_mb };
            let mb = memory_on(cores, request_mb, advice, own_cores).max(self.config.min_memory_mb.into());
            mb + i64::from(reserve_mb) - range.extra_mb(own_cores, cores)
        };
        range.counts.clone().map(needed_on).max()
    }
}

impl SpacePlanner<'_> {
    /// A start on less than is safe, for a job that gets more if that fails. It may lose `max_lost_starts` starts.
    pub fn ladder(&self, max_lost_starts: usize) -> Decision<SpacePlan> {
        let Planner { job, update, config, pool, .. } = self.planner;
        let Some(own_mb) = self.own.mb else { return Ok(None) };
        let is_retried = match self.own.overrun {
            Overrun::Climbs { .. } => true,
            Overrun::Rescued => config.rescue_as_retry,
            Overrun::Final | Overrun::Harms => false,
        };
        let is_stopped = pool.enforces[self.resource] || self.own.is_read_by_policy;
        if !is_retried || !is_stopped || self.advice.ladder_mb.is_empty() || !rules::may_take_space(job, update) {
            return Ok(None);
        }

        let mut rungs_mb = self.advised_rungs_mb()?;
        rungs_mb.retain(|mb| *mb >= own_mb || self.may_go_down_to(*mb).is_ok());
        let Overrun::Climbs { own_top_mb } = self.own.overrun else {
            let first_mb = rungs_mb.first().copied().filter(|mb| *mb < own_mb);
            return Ok(first_mb.map(|mb| SpacePlan::FirstTry { mb }));
        };

        self.thin_out(&mut rungs_mb, own_mb, max_lost_starts);
        let top_mb = own_mb.max(own_top_mb.unwrap_or(0));
        if rungs_mb.last() < Some(&top_mb) {
            rungs_mb.push(top_mb);
        }
        let ceiling_mb = self.largest_mb.unwrap_or(top_mb).max(own_mb);
        rungs_mb.iter_mut().for_each(|mb| *mb = ceiling_mb.min(*mb));
        rungs_mb.dedup();
        Ok((rungs_mb.len() > 1).then_some(SpacePlan::Ladder { rungs_mb }))
    }

    /// The one request that is enough for nearly every job of the task, on every core count of `range`.
    pub fn single_request(&self, range: &CoreRange) -> Decision<SpacePlan> {
        let Planner { job, update, config, .. } = self.planner;
        let Some(advised_mb) = rules::usable_request_mb(self.resource, update, config)? else { return Ok(None) };
        let on_own_cores_mb = self.on_own_cores(advised_mb);
        let (mut needed_mb, mut extra_mb) = (on_own_cores_mb, 0);
        if self.resource == Resource::Memory {
            require(range.fewest() == range.most() || job.cores.has_known_slope, Note::Expression)?;
            needed_mb = self.planner.needed_memory_mb(range).unwrap_or(needed_mb);
            extra_mb = range.extra_mb(job.cores.count, range.fewest().max(job.cores.count)) as u32;
        }
        require(is_in_bounds(self.resource, on_own_cores_mb, config), Note::OutOfBounds)?;
        require(is_in_bounds(self.resource, needed_mb, config), Note::OutOfBounds)?;
        let (needed_mb, own_mb) = (needed_mb as u32, self.own.mb.ok_or(Note::Expression)?);

        if needed_mb < own_mb {
            require(rules::may_take_space(job, update), Note::Raised)?;
            rules::may_lower_limit(self.own.overrun, config)?;
            self.may_go_down_to(needed_mb)?;
            return Ok(Some(SpacePlan::Single { mb: needed_mb }));
        }
        if self.own.is_limit_fixed {
            require(on_own_cores_mb <= own_mb.into(), Note::NeedsResubmission)?;
            return Ok(None);
        }
        let raised_mb = needed_mb.min(self.largest_mb.unwrap_or(0).saturating_sub(extra_mb));
        Ok((raised_mb > own_mb).then_some(SpacePlan::Single { mb: raised_mb }))
    }

    /// The warning to give if the job would be raised to more than a slot is known to have.
    pub fn shortfall(&self) -> Option<Note> {
        let can_climb = matches!(self.own.overrun, Overrun::Climbs { .. });
        let top_rung_mb = self.advice.ladder_mb.last().copied().filter(|_| can_climb);
        let wanted_mb = self.on_own_cores(self.advice.request_mb.max(top_rung_mb)?);
        let is_raise = wanted_mb > self.own.mb?.into() && !self.own.is_limit_fixed;
        if !is_raise || !is_in_bounds(self.resource, wanted_mb, self.planner.config) {
            return None;
        }
        match self.largest_mb {
            Some(largest_mb) => (wanted_mb > largest_mb.into()).then_some(Note::LargerThanAnySlot),
            None => Some(Note::NoSlotKnown),
        }
    }

    fn advised_rungs_mb(&self) -> Result<Vec<u32>, Note> {
        let rungs_mb: Vec<i64> = self.advice.ladder_mb.iter().map(|mb| self.on_own_cores(*mb)).collect();
        require(rungs_mb.is_sorted_by(|low, high| low < high), Note::OutOfBounds)?;
        require(rungs_mb.iter().all(|mb| is_in_bounds(self.resource, *mb, self.planner.config)), Note::OutOfBounds)?;
        Ok(rungs_mb.into_iter().map(|mb| mb as u32).collect())
    }

    /// Each rung below the job's own request can cost it a start. This keeps the first of them and,
    /// if two may be lost, the lowest that is enough for nearly every job.
    fn thin_out(&self, rungs_mb: &mut Vec<u32>, own_mb: u32, max_lost_starts: usize) {
        let lower_mb = &rungs_mb[..rungs_mb.partition_point(|mb| *mb < own_mb)];
        if lower_mb.len() <= max_lost_starts {
            return;
        }
        let safe_mb = self.advice.request_mb.map_or(i64::MAX, |mb| self.on_own_cores(mb));
        let second_mb = lower_mb[1..].iter().find(|mb| i64::from(**mb) >= safe_mb).or(lower_mb.last());
        let kept_mb: Vec<u32> = lower_mb.first().into_iter().chain(second_mb).copied().take(max_lost_starts).collect();
        rungs_mb.retain(|mb| *mb >= own_mb || kept_mb.contains(mb));
    }

    fn may_go_down_to(&self, mb: u32) -> Result<(), Note> {
        // More disk than usual speaks of more input, which says nothing of the job's other needs.
        let usual_mb = self.planner.update.requested.amount(self.resource);
        require(usual_mb.is_none() || self.own.mb <= usual_mb, Note::Raised)?;
        require(mb > self.own.input_mb, Note::BelowInput)?;
        require(Some(mb) > self.planner.too_small[self.resource], Note::Paused)
    }

    /// Disk does not follow the cores.
    fn on_own_cores(&self, mb: u32) -> i64 {
        let cores = self.planner.job.cores.count;
        if self.resource == Resource::Memory { memory_on(cores, mb, self.advice, cores) } else { mb.into() }
    }
}
