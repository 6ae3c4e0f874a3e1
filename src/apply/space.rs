//! A job's memory: a ladder where it is retried, or else one request.

use super::job::{CoreRange, Retry};
use super::plan::{Planner, SpacePlan};
use super::rules::{self, Decision, Note, is_memory_in_bounds, memory_on, require};
use crate::model::sizes::Space;

impl Planner<'_> {
    pub fn ladder(&self) -> Decision<SpacePlan> {
        let own = &self.job.memory;
        let Some(advice) = self.update.sizes.memory.as_ref().filter(|_| self.config.memory) else { return Ok(None) };
        let (Retry::ByLadder { own_top_mb }, Some(own_mb)) = (own.retry, own.mb) else { return Ok(None) };
        if advice.ladder_mb.is_empty() || !rules::may_take_space(self.job, self.update) {
            return Ok(None);
        }

        let rungs_mb: Vec<i64> = advice.ladder_mb.iter().map(|mb| self.on_own_cores(*mb, advice)).collect();
        require(rungs_mb.is_sorted_by(|low, high| low < high), Note::OutOfBounds)?;
        require(rungs_mb.iter().all(|mb| is_memory_in_bounds(*mb, self.config)), Note::OutOfBounds)?;

        let mut rungs_mb: Vec<u32> = rungs_mb.into_iter().map(|mb| mb as u32).collect();
        let top_mb = own_mb.max(own_top_mb.unwrap_or(0));
        if rungs_mb.last() < Some(&top_mb) {
            rungs_mb.push(top_mb);
        }
        Ok((rungs_mb.len() > 1).then_some(SpacePlan::Ladder { rungs_mb }))
    }

    pub fn single_request(&self, range: &CoreRange) -> Decision<SpacePlan> {
        let own = &self.job.memory;
        let Some(advice) = &self.update.sizes.memory else { return Ok(None) };
        let Some(advised_mb) = rules::usable_request_mb(self.update, self.config)? else { return Ok(None) };
        let Some(needed_mb) = self.needed_mb(range) else { return Ok(None) };
        let on_own_cores_mb = self.on_own_cores(advised_mb, advice);
        require(is_memory_in_bounds(on_own_cores_mb, self.config), Note::OutOfBounds)?;
        require(is_memory_in_bounds(needed_mb, self.config), Note::OutOfBounds)?;
        require(range.fewest() == range.most() || self.job.cores.has_known_slope, Note::Expression)?;
        let own_mb = i64::from(own.mb.ok_or(Note::Expression)?);

        if needed_mb < own_mb {
            require(rules::may_take_space(self.job, self.update), Note::Raised)?;
        } else if own.is_limit_fixed {
            require(on_own_cores_mb <= own_mb, Note::NeedsResubmission)?;
            return Ok(None);
        }
        Ok((needed_mb != own_mb).then_some(SpacePlan::Single { mb: needed_mb as u32 }))
    }

    /// The request, at the job's own cores, that leaves enough on every core count of `range`.
    pub fn needed_mb(&self, range: &CoreRange) -> Option<i64> {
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

    fn on_own_cores(&self, mb: u32, advice: &Space) -> i64 {
        memory_on(self.job.cores.count, mb, advice, self.job.cores.count)
    }
}
