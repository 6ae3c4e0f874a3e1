//! A job's memory and disk: a ladder where it is retried, or else one request.

use super::job::{CoreRange, Overrun, SpaceRequest};
use super::note::{Step, require};
use super::planner::Planner;
use super::pool::Slot;
use super::scaling::memory_on;
use super::{Note, SpacePlan};
use crate::model::resource::Resource;
use crate::model::sizes::Space;

/// The top of a ladder that was cut short is worth a start of its own if it is this many times the rung before.
const LEAST_LAST_STEP: f64 = 1.5;

/// One resource of one job.
pub(super) struct SpacePlanner<'a> {
    planner: &'a Planner<'a>,
    resource: Resource,
    own: &'a SpaceRequest,
    advice: &'a Space,
    /// What else the job needs of a slot.
    needs: Slot,
}

impl Planner<'_> {
    /// `None` if there is no advice on `resource`, or it is switched off.
    pub(super) fn space(&self, resource: Resource, needs: Slot) -> Option<SpacePlanner<'_>> {
        if !self.rules.edits[resource] {
            return None;
        }
        let (own, advice) = (self.job.space(resource)?, self.update.sizes.space(resource)?);
        Some(SpacePlanner { planner: self, resource, own, advice, needs })
    }

    /// The memory request, at the job's own cores, that leaves enough on every core count of `range`.
    pub(super) fn needed_memory_mb(&self, range: &CoreRange) -> Option<i64> {
        let advice = self.update.sizes.memory.as_ref()?;
        let request_mb = advice.request_mb?;
        let own_cores = self.job.cores.count;
        let needed_on = |cores| {
            let reserve_mb = if cores == own_cores { 0 } else { self.job.memory.resized_reserve_mb };
            let mb = memory_on(cores, request_mb, advice, own_cores).max(self.rules.least(Resource::Memory).into());
            mb + i64::from(reserve_mb) - range.extra_mb(own_cores, cores)
        };
        range.counts.clone().map(needed_on).max()
    }
}

impl SpacePlanner<'_> {
    /// A start on less than is safe, for a job that gets more if that fails. It may lose `max_lost_starts` starts.
    pub fn ladder(&self, max_lost_starts: usize) -> Step<SpacePlan> {
        let planner = self.planner;
        if self.advice.ladder_mb.is_empty() || self.own.overrun == Overrun::Final {
            return Ok(None);
        }
        let own_mb = self.own.mb.ok_or(Note::Expression)?;
        let mut rungs_mb = self.advised_rungs_mb(own_mb)?;
        let is_stopped = planner.pool.enforces(self.resource) || self.own.is_read_by_policy;
        if !is_stopped || rungs_mb.iter().all(|mb| *mb == own_mb) {
            return Ok(None);
        }
        require(planner.may_lower(), Note::Raised)?;
        let own_top_mb = match planner.overrun(self.own.overrun)? {
            Overrun::Climbs { own_top_mb } => own_top_mb,
            Overrun::RunsAgain if planner.rules.rescue_as_retry => return self.first_rung(rungs_mb, own_mb),
            Overrun::RunsAgain => return Ok(None),
            Overrun::Final => return require(planner.rules.lower_final_limits, Note::FinalKill).map(|()| None),
        };

        let top_mb = own_mb.max(own_top_mb.unwrap_or(0));
        if rungs_mb.last() < Some(&top_mb) {
            rungs_mb.push(top_mb);
        }
        let ceiling_mb = self.largest_mb().unwrap_or(top_mb).max(own_mb);
        rungs_mb.iter_mut().for_each(|mb| *mb = ceiling_mb.min(*mb));
        let mut rungs_mb = self.usable_rungs_mb(rungs_mb, own_mb)?;
        self.thin_out(&mut rungs_mb, own_mb, max_lost_starts);
        self.drop_small_last_step(&mut rungs_mb, own_mb);
        Ok((rungs_mb.len() > 1).then_some(SpacePlan::Ladder { rungs_mb }))
    }

    /// The one request that is enough for nearly every job of the task, on every core count of `range`.
    pub fn single_request(&self, range: &CoreRange) -> Step<SpacePlan> {
        let Planner { job, pool, .. } = self.planner;
        let Some(advised_mb) = self.advice.request_mb else { return Ok(None) };
        self.planner.require_in_bounds(self.resource, advised_mb.into())?;
        let own_mb = self.own.mb.ok_or(Note::Expression)?;
        let (mut needed_mb, mut extra_mb) = (self.on_own_cores(advised_mb), 0);
        if self.resource == Resource::Memory {
            require(range.fewest() == range.most() || job.cores.has_known_slope, Note::Expression)?;
            needed_mb = self.planner.needed_memory_mb(range).unwrap_or(needed_mb);
            extra_mb = range.extra_mb(job.cores.count, range.fewest().max(job.cores.count)) as u32;
        }
        if needed_mb < own_mb.into() {
            return self.lowered(self.planner.require_in_bounds(self.resource, needed_mb)?, own_mb);
        }

        let measured_mb = self.raised_only_as_measured(advised_mb, own_mb);
        if measured_mb <= own_mb.into() {
            return Ok(None);
        }
        require(!self.own.is_limit_fixed, Note::NeedsResubmission)?;
        require(!self.own.is_expression, Note::Expression)?;
        let wanted_mb = self.planner.require_in_bounds(self.resource, measured_mb)?;
        let raised_mb = wanted_mb.min(self.largest_mb().unwrap_or(0).saturating_sub(extra_mb));
        if raised_mb <= own_mb {
            return Ok(None);
        }
        pool.admits(self.resource, raised_mb)?;
        Ok(Some(SpacePlan::Single { mb: raised_mb }))
    }

    /// The warning to give if the job would be raised to more than a slot is known to have.
    pub fn shortfall(&self) -> Option<Note> {
        let can_climb = matches!(self.own.overrun, Overrun::Climbs { .. });
        let top_rung_mb = if can_climb { self.advice.ladder_mb.last().copied() } else { None };
        let own_mb = self.own.mb?;
        let wanted_mb = self.raised_only_as_measured(self.advice.request_mb.max(top_rung_mb)?, own_mb);
        let wanted_mb = self.planner.require_in_bounds(self.resource, wanted_mb).ok()?;
        if wanted_mb <= own_mb || self.own.is_limit_fixed {
            return None;
        }
        match self.largest_mb() {
            Some(largest_mb) => (wanted_mb > largest_mb).then_some(Note::LargerThanAnySlot),
            None => Some(Note::NoSlotKnown),
        }
    }

    /// How far the job's request is above the first amount that the advice would try.
    pub fn unneeded_mb(&self) -> u32 {
        let first_rung_mb = if self.own.overrun == Overrun::Final { None } else { self.advice.ladder_mb.first() };
        let first_mb = first_rung_mb.copied().or(self.advice.request_mb).map(|mb| self.on_own_cores(mb));
        self.own.mb.zip(first_mb).map_or(0, |(own_mb, first_mb)| (i64::from(own_mb) - first_mb).max(0) as u32)
    }

    fn lowered(&self, mb: u32, own_mb: u32) -> Step<SpacePlan> {
        let planner = self.planner;
        if self.is_same_slot(mb, own_mb) {
            return Ok(None);
        }
        require(planner.may_lower(), Note::Raised)?;
        let is_final = planner.overrun(self.own.overrun)? == Overrun::Final;
        if is_final {
            require(planner.rules.lower_final_limits, Note::FinalKill)?;
            planner.require_own_evidence(self.resource)?;
        }
        self.may_ask_for(mb, own_mb)?;
        Ok(Some(if is_final { SpacePlan::Single { mb } } else { SpacePlan::FirstTry { mb } }))
    }

    /// For a job that cannot climb: its second attempt is its own request.
    fn first_rung(&self, mut rungs_mb: Vec<u32>, own_mb: u32) -> Step<SpacePlan> {
        rungs_mb.retain(|mb| *mb < own_mb);
        rungs_mb.push(own_mb);
        let first_mb = self.usable_rungs_mb(rungs_mb, own_mb)?[0];
        Ok((first_mb < own_mb).then_some(SpacePlan::FirstTry { mb: first_mb }))
    }

    /// The advised ladder on the job's own cores. It never falls.
    fn advised_rungs_mb(&self, own_mb: u32) -> Result<Vec<u32>, Note> {
        require(self.advice.ladder_mb.is_sorted_by(|low, high| low < high), Note::OutOfBounds)?;
        let restated = |mb: &u32| {
            let rung_mb = self.raised_only_as_measured(*mb, own_mb);
            // A request that is an expression raises itself, as its owner sees fit.
            let rung_mb = if self.own.is_expression { rung_mb.min(own_mb.into()) } else { rung_mb };
            rung_mb.min(self.planner.rules.most(self.resource).max(own_mb).into())
        };
        self.planner
            .require_in_bounds(self.resource, self.on_own_cores(self.advice.ladder_mb[0]).min(own_mb.into()))?;
        self.planner.require_in_bounds(self.resource, self.advice.ladder_mb[0].into())?;
        Ok(self.advice.ladder_mb.iter().map(|mb| restated(mb) as u32).collect())
    }

    /// Those of `rungs_mb` that the job may ask for, one for each size of slot: 50 and 100 MB are both a slot of
    /// 128 MB, and would be killed alike. The last rung is the job's own request or more, and so is the result's.
    /// If the job could have started lower and now cannot, the error says why.
    fn usable_rungs_mb(&self, rungs_mb: Vec<u32>, own_mb: u32) -> Result<Vec<u32>, Note> {
        let (mut usable_mb, mut objection) = (Vec::<u32>::new(), None);
        for mb in rungs_mb {
            if let Err(note) = self.may_ask_for(mb, own_mb) {
                objection = objection.or(Some(note));
                continue;
            }
            usable_mb.pop_if(|below_mb| self.is_same_slot(*below_mb, mb));
            usable_mb.push(mb);
        }
        if usable_mb.last() < Some(&own_mb) {
            usable_mb.pop_if(|below_mb| self.is_same_slot(*below_mb, own_mb));
            usable_mb.push(own_mb);
        }
        match objection {
            Some(note) if usable_mb == [own_mb] => Err(note),
            _ => Ok(usable_mb),
        }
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

    /// Where a bound has cut the ladder short, its top may lie just above the rung before. A job that outgrows that
    /// one would seldom fit the top, so it goes there at once. The first rung stays, and so does any up to the request.
    fn drop_small_last_step(&self, rungs_mb: &mut Vec<u32>, own_mb: u32) {
        let [_, .., before_mb, top_mb] = rungs_mb[..] else { return };
        let is_cut_short = self.advice.ladder_mb.last().is_some_and(|mb| self.on_own_cores(*mb) > top_mb.into());
        if is_cut_short && before_mb > own_mb && f64::from(top_mb) < LEAST_LAST_STEP * f64::from(before_mb) {
            rungs_mb.remove(rungs_mb.len() - 2);
        }
    }

    fn may_ask_for(&self, mb: u32, own_mb: u32) -> Result<(), Note> {
        if mb == own_mb {
            return Ok(());
        }
        if mb < own_mb {
            // More disk than usual speaks of more input, which says nothing of the job's other needs.
            let usual_mb = self.planner.update.requested.amount(self.resource);
            require(usual_mb.is_none_or(|usual_mb| own_mb <= usual_mb), Note::Raised)?;
            require(mb > self.own.input_mb, Note::BelowInput)?;
            self.planner.require_not_paused(self.resource, mb)?;
        }
        self.planner.pool.admits(self.resource, mb)
    }

    fn is_same_slot(&self, lower_mb: u32, higher_mb: u32) -> bool {
        let provisioned_mb = |mb| self.planner.pool.provisioned_mb(self.resource, mb);
        provisioned_mb(lower_mb) >= provisioned_mb(higher_mb)
    }

    fn largest_mb(&self) -> Option<u32> {
        self.planner.pool.most(self.resource, self.needs)
    }

    /// `mb` on the job's own cores. A guessed slope may keep a request from falling, and never raises it: advice of
    /// 100 MB on one core comes to 800 on eight, but a job that asks for 500 stays at 500.
    fn raised_only_as_measured(&self, mb: u32, own_mb: u32) -> i64 {
        let restated_mb = self.on_own_cores(mb);
        if self.advice.per_core_measured { restated_mb } else { restated_mb.min(mb.max(own_mb).into()) }
    }

    /// Disk does not follow the cores.
    fn on_own_cores(&self, mb: u32) -> i64 {
        let cores = self.planner.job.cores.count;
        if self.resource == Resource::Memory { memory_on(cores, mb, self.advice, cores) } else { mb.into() }
    }
}
